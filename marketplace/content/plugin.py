"""A plugin's folder and catalog entry, read together as Claude Code reads them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marketplace.content.catalog import NO_ENTRY, Entry
from marketplace.model import jsontext, schema, shapes
from marketplace.model.content import LINK_MARKER
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.manifest import MANIFEST, Kind, combine, combine_root, parse_manifest
from marketplace.system import files, trees


class Plugin:
    def __init__(self, folder: Path, entry: Entry = NO_ENTRY) -> None:
        self.folder = folder
        self.entry = entry
        self._written = files.read_object(folder / MANIFEST, "error_validation", "its plugin.json")
        self.own = None if self._written is None else parse_manifest(self._written)
        # Without a plugin.json, the entry is the manifest.
        self.manifest = combine(self.own, entry.manifest) if self.own else entry.manifest

    @classmethod
    def for_install(cls, folder: Path, entry: Entry) -> "Plugin":
        """Only an install heeds a plugin.json at the root, and only for lack of the usual one."""
        plugin = cls(folder, entry)
        if plugin.own is None and os.path.isfile(folder / "plugin.json"):
            written = files.read_object(
                folder / "plugin.json", "error_validation", "its plugin.json"
            )
            _require_valid(written)
            plugin.manifest = combine_root(parse_manifest(written or {}), entry.manifest)
        return plugin

    def require_valid(self) -> None:
        _require_valid(self._written)

    def inside(self, path: str) -> Path | None:
        """The file or folder at `path`, unless it is missing or lies outside the plugin."""
        if not os.path.exists(os.path.join(self.folder, path)):
            return None
        target, roots = self.folder / path, [self.folder]
        if trees.only_descends(self.folder, path):  # spares resolving all that lies above
            return target
        if Path(path).parts and os.path.exists(self.folder / LINK_MARKER):
            roots.append(self.folder / Path(path).parts[0])  # there, every entry is a link
        real = Path(os.path.realpath(target))
        return target if any(real.is_relative_to(os.path.realpath(r)) for r in roots) else None

    def read_json(self, path: str) -> Any:
        target = self.inside(path)
        data = files.read_bytes(target) if target and target.is_file() else None
        if data is None:
            return None
        text = jsontext.decode(data, path, "error_validation")
        return jsontext.parse(text, path, "error_validation")

    def tables(self, kind: Kind) -> Iterator[JsonObject]:
        """What a kind's files hold, then what is written out. An unreadable file is left out."""
        for path in self.manifest.json_files(kind):
            try:
                yield as_object(self.read_json(path))
            except MktError:
                continue
        yield from (part.written for part in self.manifest.declared(kind))

    def servers(self, kind: Kind) -> dict[str, JsonObject]:
        """With the default that Claude Code spells out."""
        merged: JsonObject = {}
        for table in self.tables(kind):
            merged |= as_object(table.get(kind.field, table))
        return {
            name: {"args": []} | server if "command" in server else server
            for name, server in merged.items()
            if isinstance(server, dict)
        }


def _require_valid(written: JsonObject | None) -> None:
    if written is not None:
        faults = schema.INSTALLABLE_MANIFEST(written)
        shapes.require(faults, "error_validation", "its plugin.json is invalid")
