"""A plugin's folder and catalog entry, read together as Claude Code reads them."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from marketplace.model import jsontext
from marketplace.model.entries import COMPONENT_FIELDS, Dependency, dependencies
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text
from marketplace.system import files

MANIFEST = ".claude-plugin/plugin.json"
_ENTRY_WINS = (
    "defaultEnabled", "displayName", "description", "author",
    "homepage", "repository", "license", "keywords",
)  # fmt: skip


class Plugin:
    def __init__(self, folder: Path, entry: JsonObject) -> None:
        self.folder = folder
        self.entry = entry
        self.own_manifest = files.read_object(
            folder / MANIFEST, "error_validation", "its plugin.json"
        )

    @cached_property
    def manifest(self) -> JsonObject:
        """Without a plugin.json, the entry is the manifest."""
        if self.own_manifest is None:
            return self.entry
        return self.own_manifest | {k: self.entry[k] for k in _ENTRY_WINS if k in self.entry}

    @property
    def version(self) -> str | None:
        return as_text(self.manifest.get("version")) or as_text(self.entry.get("version"))

    @property
    def options(self) -> JsonObject:
        return {k: as_object(v) for k, v in as_object(self.manifest.get("userConfig")).items()}

    @property
    def engine_ranges(self) -> list[str]:
        engines = (as_object(part.get("engines")) for part in (self.own_manifest or {}, self.entry))
        return [wanted for engine in engines if (wanted := as_text(engine.get("claude-code")))]

    @property
    def has_conflicting_manifests(self) -> bool:
        both = self.own_manifest is not None and any(f in self.entry for f in COMPONENT_FIELDS)
        return both and self.entry.get("strict") is False

    def dependencies(self, plugin: PluginId) -> list[Dependency]:
        parts = (self.entry, self.own_manifest or {})
        return list(dict.fromkeys(found for part in parts for found in dependencies(plugin, part)))

    def declared(self, field: str) -> list[Any]:
        """A component field's values, from the manifest and, where it adds to that, the entry."""
        values = as_list(self.manifest.get(field))
        values = values + as_list(as_object(self.manifest.get("experimental")).get(field))
        if self.own_manifest is not None and field in COMPONENT_FIELDS:
            return values + as_list(self.entry.get(field))
        return values

    def inside(self, path: str) -> Path | None:
        """The file or folder at `path`, unless it is missing or lies outside the plugin."""
        if not os.path.exists(os.path.join(self.folder, path)):
            return None
        target, roots = self.folder / path, [self.folder]
        if os.path.exists(self.folder / ".claude-plugin-link"):  # every entry is a link
            roots += [self.folder / Path(path).parts[0]] if Path(path).parts else []
        real = Path(os.path.realpath(target))
        return target if any(real.is_relative_to(os.path.realpath(r)) for r in roots) else None

    def read_json(self, path: str) -> Any:
        target = self.inside(path)
        data = files.read_bytes(target) if target and target.is_file() else None
        if data is None:
            return None
        return jsontext.parse(
            jsontext.decode(data, path, "error_validation"), path, "error_validation"
        )

    def tables(self, field: str, default_file: str) -> Iterator[JsonObject]:
        """A component's default file, then the files and inline objects that are declared."""
        for value in [default_file, *self.declared(field)]:
            try:
                is_file = isinstance(value, str) and value.endswith(".json")
                yield as_object(self.read_json(value) if is_file else value)
            except MktError:
                continue  # `load_problems` and `mkt validate` report it

    def servers(self, field: str, default_file: str) -> dict[str, JsonObject]:
        merged: JsonObject = {}
        for table in self.tables(field, default_file):
            merged |= as_object(table.get(field, table))
        return {name: server for name, server in merged.items() if isinstance(server, dict)}

    def load_problems(self) -> Iterator[tuple[str, JsonObject]]:
        """What Claude Code reports when it loads the plugin: a message and its detail."""
        if self.has_conflicting_manifests:
            message = (
                'It has conflicting manifests: a plugin.json, and an entry with "strict": false.'
            )
            yield message, {"type": "generic-error"}
        for field in ("commands", "agents", "skills", "hooks", "outputStyles"):
            for path in self.declared(field):
                if isinstance(path, str) and not self.inside(path):
                    detail = {"type": "path-not-found", "component": field, "path": path}
                    yield f"Its {field} path {path} is not there.", detail
        try:
            self.read_json("hooks/hooks.json")
        except MktError as error:
            yield error.message, {"type": "hook-load-failed", "path": "hooks/hooks.json"}
