"""The marketplace.json of the current folder, and its edits."""

import json
from pathlib import Path
from typing import Any

from marketplace.content.catalog import Catalog, Entry
from marketplace.content.marketplace import Marketplace
from marketplace.model import jsontext, names
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.ids import PluginId
from marketplace.model.jsonedit import JsonEditor
from marketplace.model.jsontext import JsonObject, KeyPath, as_object, canonical
from marketplace.model.sources import CATALOG_PATH, Local
from marketplace.resolve.package import Offer
from marketplace.transaction.draft import Draft
from marketplace.transaction.steps import WriteFile


class CatalogFile:
    """`entries` stay as they were read; edits go to the text."""

    def __init__(self, draft: Draft, new_name: str | None = None) -> None:
        self.root = draft.project
        self._draft = draft
        self._path = self.root / CATALOG_PATH
        self._original = draft.text(self._path)
        text = self._read() if self._original is not None else _new_text(self._path, new_name)
        data = jsontext.parse_object(text, self._path, "manifest_invalid")
        self.catalog = Catalog(data, self.root)
        self.name, self.entries = self.catalog.name, self.catalog.entries
        if new_name not in (None, self.name):
            message = f'The catalog here is already named "{self.name}". Leave out --name.'
            raise MktError("name_mismatch", message)
        self._editor = JsonEditor(text)
        self._length = len(data["plugins"])
        self._positions: dict[str, list[int]] = {}  # a name can be listed twice
        for position, entry in enumerate(data["plugins"]):
            self._positions.setdefault(str(as_object(entry).get("name")), []).append(position)

    def require_entry(self, name: str) -> Entry:
        if name not in self.entries:
            advice = did_you_mean(name, self.entries)
            raise MktError("not_found", f'{self._path} does not list "{name}".{advice}')
        return self.entries[name]

    def offer(self, name: str, entry: Entry) -> Offer:
        """As this catalog offers a plugin, or would with that entry."""
        marketplace = Marketplace(self.name, Local(str(self.root)), self.root, self.catalog, None)
        return Offer(PluginId(name, self.name), marketplace, entry, entry.require_origin())

    def put(self, name: str, entry: JsonObject) -> None:
        if name in self.entries:
            self._change(("plugins", self._positions[name][0]), self.entries[name].written, entry)
            return
        self._editor.set(("plugins", self._length), entry)
        self._length += 1
        if name in self.catalog.renames:
            self._editor.delete(("renames", name))

    def remove(self, name: str) -> None:
        for position in self._positions[name]:
            self._editor.delete(("plugins", position))
        if name in self.catalog.renames.values():  # renames must end at an entry, or at null
            self._editor.set(("renames", name), None)

    def save(self) -> None:
        if (text := str(self._editor)) != self._original:
            self._draft.add_steps(WriteFile(self._path, text, self._original))

    def _read(self) -> str:
        data = (self._original or "").encode(errors="surrogateescape")
        return jsontext.decode(data, self._path, "manifest_invalid")

    def _change(self, key: KeyPath, old: Any, new: Any) -> None:
        if not isinstance(old, dict) or not isinstance(new, dict):
            if canonical(old) != canonical(new):
                self._editor.set(key, new)
            return
        for field, value in new.items():
            if field in old:
                self._change((*key, field), old[field], value)
            else:
                self._editor.set((*key, field), value)
        for field in old.keys() - new.keys():
            self._editor.delete((*key, field))


def _new_text(path: Path, name: str | None) -> str:
    if name is None:
        advice = "To start one, run `mkt catalog add` with --name NAME."
        raise MktError("manifest_missing", f"There is no catalog at {path}. {advice}")
    if refused := names.refusal(name, Local("")):
        code = refused.error(Local("")).code
        raise MktError(code, f"{refused} Choose another.", reason=refused.reason)
    data = {"name": name, "description": "Reviewed plugins", "owner": {"name": name}, "plugins": []}
    return json.dumps(data, indent=2) + "\n"
