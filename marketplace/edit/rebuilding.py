"""Rebuilding a damaged registry or records file from all that is left."""

import json
from pathlib import Path

from marketplace.edit.registering import write_registration
from marketplace.model import clock, jsontext
from marketplace.model.ids import PluginId, Slot, version_folder
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.manifest import MANIFEST, parse_manifest
from marketplace.model.sources import Local
from marketplace.state.document import Document
from marketplace.state.receipts import read_receipt
from marketplace.state.records import Record
from marketplace.system import files
from marketplace.transaction.draft import Draft


def rebuild_records(draft: Draft) -> None:
    """A plugin that settings name, and whose folder is in the cache, was installed."""
    plugins = as_object(_salvage(draft, draft.records).get("plugins"))
    kept = {key: rows for key, rows in plugins.items() if isinstance(rows, list)}
    draft.start_again(draft.records, json.dumps({"version": 2, "plugins": kept}, indent=2))
    for settings in draft.every_settings():
        slot = Slot(settings.scope, settings.project)
        for plugin in settings.switches:
            versions = files.children(draft.places.versions(plugin))
            live = [folder for folder in versions if not (folder / ".orphaned_at").exists()]
            if live and not draft.records.find(plugin, slot):
                newest = max(live, key=lambda folder: folder.stat().st_mtime)
                draft.put_record(_record(draft, plugin, slot, newest))


def rebuild_registry(draft: Draft) -> None:
    """A marketplace that settings declare, and that has a copy or plugins, was registered."""
    salvaged = _salvage(draft, draft.registry).items()
    kept = {name: entry for name, entry in salvaged if "source" in as_object(entry)}
    draft.start_again(draft.registry, json.dumps(kept, indent=2))
    used = [plugin.marketplace for plugin in draft.records.plugins]
    for name in dict.fromkeys([*draft.declared_names(), *used]):
        source = None if draft.records.fault else draft.known_source(name)
        was_fetched = name in used or draft.places.marketplace(name).exists()
        if source and name not in kept and (was_fetched or isinstance(source, Local)):
            write_registration(draft, name, source)


def _salvage(draft: Draft, document: Document) -> JsonObject:
    """Keep the damaged file under another name. Returns the part that can still be read."""
    text = draft.text(document.path) or ""
    kept = document.path.with_suffix(f".unreadable.{clock.epoch_milliseconds()}.kept")
    draft.write_first(kept, text)
    return jsontext.salvage(text)


def _record(draft: Draft, plugin: PluginId, slot: Slot, folder: Path) -> Record:
    declared = parse_manifest(jsontext.salvage(files.read_text(folder / MANIFEST) or "")).version
    version = declared if declared and version_folder(declared) == folder.name else folder.name
    receipt, now = read_receipt(draft.places, folder), clock.timestamp()
    commit = receipt.revision.commit if receipt else None
    return Record(plugin, slot, folder, version, now, now, commit)
