"""installed_plugins.json: one record for each plugin, scope and project."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from marketplace.model.entries import DECLARED_FIELDS
from marketplace.model.errors import MktError
from marketplace.model.ids import SCOPES, PluginId
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text
from marketplace.state.document import Document
from marketplace.state.places import Places

_STRINGS = (
    "scope", "installPath", "projectPath", "version", "installedAt", "lastUpdated",
    "gitCommitSha", "resolvedVersion", "sourceCommand", "sourceProducerPath",
)  # fmt: skip
FIELD_TYPES: dict[str, type] = dict.fromkeys(_STRINGS, str) | {
    "auto": bool,
    "entryDeclarations": dict,
}
_as_path = cache(Path)  # records are compared by project over and over


class Record(NamedTuple):
    plugin: PluginId
    fields: JsonObject

    @property
    def scope(self) -> str:
        return as_text(self.fields.get("scope")) or "user"

    @property
    def project(self) -> Path | None:
        path = as_text(self.fields.get("projectPath"))
        return _as_path(path) if path and self.scope in ("project", "local") else None

    @property
    def version(self) -> str:
        stored = as_text(self.fields.get("installPath")) or "unknown"
        return as_text(self.fields.get("version")) or Path(stored).name

    @property
    def release(self) -> str:
        """The version that dependency ranges are checked against."""
        return as_text(self.fields.get("resolvedVersion")) or self.version

    @property
    def commit(self) -> str | None:
        return as_text(self.fields.get("gitCommitSha"))

    @property
    def is_auto(self) -> bool:
        return self.fields.get("auto") is True

    @property
    def where(self) -> str:
        return f"{self.scope} scope" + (f" of {self.project}" if self.project else "")

    @property
    def problem(self) -> str | None:
        """What makes Claude Code refuse the whole file."""
        for name, expected in FIELD_TYPES.items():
            required = name in ("scope", "installPath")
            if (name in self.fields or required) and type(self.fields.get(name)) is not expected:
                return f'its "{name}" is missing or of the wrong type'
        return None if self.scope in (*SCOPES, "managed") else "its scope is unknown"

    def entry_as_installed(self, entry: JsonObject) -> JsonObject:
        """Claude Code loads a plugin by what its catalog entry declared at the install."""
        if not (snapshot := as_object(self.fields.get("entryDeclarations"))):
            return entry
        return {k: v for k, v in entry.items() if k not in DECLARED_FIELDS} | snapshot

    def applies_in(self, project: Path) -> bool:
        return self.project in (None, project)

    def replace(self, **fields: Any) -> "Record":
        """A field that is given as None goes."""
        merged = self.fields | fields
        return Record(self.plugin, {k: v for k, v in merged.items() if v is not None})


class Records(Document):
    failure_code = "install_records_unreadable"
    blank = '{\n  "version": 2,\n  "plugins": {}\n}'
    may_be_empty = False
    advice = "Run `mkt doctor --fix` to set it aside and rebuild it."

    def __init__(self, places: Places) -> None:
        super().__init__(places.records)
        self._places = places
        version = self.get("version")
        self.is_too_new = type(version) is int and version > 2
        if self.is_too_new:
            message = f"{self.path} has version {version}, from a newer Claude Code. Upgrade mkt."
            self.problem = MktError(self.failure_code, message)
        elif not self.problem and (version not in (1, 2) or type(self.get("plugins")) is not dict):
            message = f'{self.path} lacks a valid "version" or "plugins". {self.advice}'
            self.problem = MktError(self.failure_code, message)

    @property
    def is_version_1(self) -> bool:
        return bool(self.get("version") == 1)

    def all(self) -> list[Record]:
        self.require_readable()
        return [r for key in self.section("plugins") for r in self.of(PluginId.parse(key))]

    def of(self, plugin: PluginId) -> list[Record]:
        return list(self.each(plugin))

    def each(self, plugin: PluginId) -> Iterator[Record]:
        self.require_readable()
        is_old = self.is_version_1
        for fields in as_list(self.get("plugins", str(plugin))):
            record = Record(plugin, as_object(fields))
            if is_old:
                record = record.replace(
                    scope="user", installPath=str(self.folder(record)), isLocal=None
                )
            yield record

    def has(self, plugin: PluginId) -> bool:
        return any(self.each(plugin))

    def find(self, plugin: PluginId, scope: str, project: Path | None) -> Record | None:
        return next(
            (r for r in self.each(plugin) if (r.scope, r.project) == (scope, project)), None
        )

    def folder(self, record: Record) -> Path:
        """Derived, as Claude Code derives it: the stored path may be another home's."""
        return self._places.plugin(record.plugin, record.version)

    def put(self, record: Record) -> None:
        self.swap(self.find(record.plugin, record.scope, record.project), record)

    def swap(self, old: Record | None, new: Record) -> None:
        stored = self._stored(new.plugin)
        at = stored.index(old.fields) if old else len(stored)
        stored[at : at + 1] = [new.fields]

    def remove(self, record: Record) -> None:
        stored = self._stored(record.plugin)
        stored.remove(record.fields)
        if not stored:
            self.delete("plugins", str(record.plugin))

    def _stored(self, plugin: PluginId) -> list[JsonObject]:
        self.upgrade()
        stored = self.get("plugins", str(plugin))
        if not isinstance(stored, list) or set(map(type, stored)) != {dict}:
            self.set(
                "plugins", str(plugin), value=(stored := [r.fields for r in self.each(plugin)])
            )
        return stored

    def replace_all(self, plugin: PluginId, records: list[Record]) -> None:
        self.upgrade()
        if records:
            self.set("plugins", str(plugin), value=[record.fields for record in records])
        else:
            self.delete("plugins", str(plugin))

    def upgrade(self) -> None:
        if self.is_version_1:
            for key in list(self.section("plugins")):
                self.set("plugins", key, value=[r.fields for r in self.of(PluginId.parse(key))])
            self.set("version", value=2)
