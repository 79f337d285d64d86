"""A marketplace.json. Entries are judged one by one, so a bad one fails only itself."""

import json
from functools import cached_property

from marketplace.model import schema, shapes
from marketplace.model.content import text_hash
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.jsontext import (
    JsonObject,
    as_list,
    as_object,
    as_text,
    as_version,
    canonical,
)
from marketplace.model.manifest import KINDS, Manifest, parse_manifest
from marketplace.model.shapes import STRING, record
from marketplace.origins import parse_origin
from marketplace.origins.base import INVALID_ENTRY, Origin
from marketplace.origins.relative import Relative

METADATA_FIELDS = dict.fromkeys(("description", "version", "pluginRoot"), STRING)
CATALOG_FIELDS = dict.fromkeys(("$schema", "name", "description", "version"), STRING) | {
    "owner": record({"name": shapes.TEXT, "email": STRING, "url": STRING}, "name"),
    "plugins": shapes.ARRAY,
    "metadata": record(METADATA_FIELDS),
    "renames": schema.ANYTHING,
    "forceRemoveDeletedPlugins": shapes.BOOLEAN,
    "allowCrossMarketplaceDependenciesOn": shapes.STRINGS,
}
CATALOG_SHAPE = record(CATALOG_FIELDS, "name", "owner", "plugins")
# What a record keeps of its entry, and Claude Code then prefers to the catalog's.
_SNAPSHOT_FIELDS = (
    "commands", "agents", "skills", "hooks", "outputStyles", "themes", "defaultEnabled",
    "dependencies", "workflows", "channels", "mcpServers", "lspServers", "monitors", "settings",
    "userConfig", "experimental",
)  # fmt: skip


class Entry:
    """Each part is parsed when it is first needed, as a catalog may have thousands."""

    def __init__(self, written: JsonObject, plugin_root: str | None = None) -> None:
        self.written = written
        self._plugin_root = plugin_root
        self.description = as_text(written.get("description"))
        self.version = as_version(written.get("version"))
        self.has_headers_helper = "headersHelper" in written

    @cached_property
    def manifest(self) -> Manifest:
        return parse_manifest(self.written)

    @cached_property
    def origin(self) -> Origin | MktError:
        try:
            return parse_origin(self.written, self._plugin_root)
        except MktError as error:
            return error

    @property
    def folder(self) -> str | None:
        """Where its files lie in the marketplace, if they do."""
        return self.origin.folder if isinstance(self.origin, Relative) else None

    @property
    def keywords(self) -> list[str]:
        fields = ("category", "displayName", "keywords", "tags")
        found = (word for field in fields for word in as_list(self.written.get(field)))
        return [word for word in found if isinstance(word, str)]

    @property
    def exclusive_fields(self) -> list[str]:
        """With "strict": false, these components and a plugin.json exclude each other."""
        if self.written.get("strict") is not False:
            return []
        return [kind.field for kind in KINDS if kind.entry_adds and kind in self.manifest.kinds]

    def require_origin(self) -> Origin:
        if isinstance(self.origin, MktError):
            raise self.origin
        return self.origin

    def require_valid(self) -> None:
        shapes.require(schema.INSTALLABLE_ENTRY(self.written), "error_validation", INVALID_ENTRY)

    def snapshot(self, *, is_pinned: bool = False) -> JsonObject:
        """A record's `entryDeclarations`. Called external, a plugin stays put on a reload."""
        kept = {field: self.written[field] for field in _SNAPSHOT_FIELDS if field in self.written}
        kept["strict"] = self.written.get("strict", True)
        if self.folder and not is_pinned:
            return kept | {"relativeSource": str(self.origin)}
        return kept | {"sourceIsExternal": True}

    @property
    def digest(self) -> str:
        """Of all that it says about what gets installed."""
        said = self.snapshot(), self.require_origin().label, self.written.get("version")
        return text_hash(canonical(said), 24)

    @property
    def declares(self) -> str:
        """A digest of the components that it adds to the plugin's files."""
        return text_hash(canonical(self.snapshot(is_pinned=True)), 24)

    def without(self, *fields: str) -> "Entry":
        rest = {key: value for key, value in self.written.items() if key not in fields}
        return Entry(rest, self._plugin_root)

    def as_installed(self, snapshot: JsonObject | None) -> "Entry":
        """Claude Code loads a plugin by what its entry declared at the install."""
        if not snapshot:
            return self
        return Entry(self.without(*_SNAPSHOT_FIELDS).written | snapshot, self._plugin_root)


NO_ENTRY = Entry({})


class Catalog:
    def __init__(self, data: JsonObject, source: object) -> None:
        subject = f"The catalog of {source} is invalid"
        shapes.require(CATALOG_SHAPE(data), "manifest_invalid", subject)
        self._data = data
        self.name: str = data["name"]
        self.removes_deleted_plugins: bool = data.get("forceRemoveDeletedPlugins", False)
        self.may_depend_on: list[str] = data.get("allowCrossMarketplaceDependenciesOn", [])
        renames = as_object(data.get("renames")).items()
        self.renames = {old: new for old, new in renames if isinstance(new, str | None)}
        plugin_root = as_text(data.get("metadata", {}).get("pluginRoot"))
        self.entries: dict[str, Entry] = {}
        for entry in map(as_object, data["plugins"]):
            if (name := as_text(entry.get("name"))) and name not in self.entries:
                self.entries[name] = Entry(entry, plugin_root)

    @cached_property
    def text(self) -> str:
        return json.dumps(self._data, indent=2, ensure_ascii=False)

    def require_entry(self, name: str, marketplace: str) -> Entry:
        if name in self.entries:
            return self.entries[name]
        successor = self.successor(name)
        if successor == name:
            advice = did_you_mean(name, self.entries) or f" Try `mkt search {name}`."
        elif successor:
            advice = f" It is now called {successor}; `mkt migrate` moves an installed one."
        else:
            advice = " Its publisher has withdrawn it."
        message = f'Plugin "{name}" not found in marketplace "{marketplace}".{advice}'
        raise MktError("not_found", message)

    def successor(self, name: str) -> str | None:
        """Follow `renames`: the listed name, None if withdrawn, or `name` if it leads nowhere."""
        current, seen = name, set()
        while current not in self.entries:
            if current in seen or current not in self.renames:
                return name
            seen.add(current)
            if (following := self.renames[current]) is None:
                return None
            current = following
        return current
