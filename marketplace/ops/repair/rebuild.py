"""Rebuilding a damaged registry or records file from all that is left."""

from pathlib import Path

from marketplace.model import clock, jsontext
from marketplace.model.ids import PluginId, version_folder
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.ops.lookup.mentions import known_source
from marketplace.state.configuration import Configuration
from marketplace.state.document import Document
from marketplace.state.plugin import MANIFEST
from marketplace.state.records import Record
from marketplace.state.settings import Settings
from marketplace.system import files
from marketplace.transaction.steps import WriteFile


def rebuild_records(config: Configuration) -> None:
    """A plugin that settings name, and whose folder is in the cache, was installed."""
    plugins = as_object(_start_again(config, config.records).get("plugins"))
    config.records.set("plugins", value={k: v for k, v in plugins.items() if isinstance(v, list)})
    for settings in config.every_settings():
        for plugin in settings.plugins:
            versions = files.children(config.places.versions(plugin))
            live = [folder for folder in versions if not (folder / ".orphaned_at").exists()]
            if live and not config.records.find(plugin, settings.scope, settings.project):
                newest = max(live, key=lambda folder: folder.stat().st_mtime)
                config.records.put(_record(config, plugin, settings, newest))


def rebuild_registry(config: Configuration) -> None:
    """A marketplace that settings declare, and that has a copy or plugins, was registered."""
    salvaged = _start_again(config, config.registry)
    config.registry.view.update({k: v for k, v in salvaged.items() if "source" in as_object(v)})
    used = [PluginId.parse(key).marketplace for key in config.records.section("plugins")]
    for name in dict.fromkeys([*config.declared_names(), *used]):
        source = None if config.records.problem else known_source(config, name)
        was_fetched = name in used or config.places.marketplace(name).exists()
        if source and not config.registry.find(name) and (was_fetched or source.is_local):
            config.registry.register(name, source)


def _start_again(config: Configuration, document: Document) -> JsonObject:
    """Keep the damaged file beside a blank one. Returns the part that can still be read."""
    text = config.text(document.path) or ""
    kept = document.path.with_suffix(f".unreadable.{clock.epoch_milliseconds()}.kept")
    config.first[kept] = WriteFile(kept, text, None)
    document.rebuild(document.blank)
    return jsontext.salvage(text)


def _record(config: Configuration, plugin: PluginId, settings: Settings, folder: Path) -> Record:
    receipt, manifest = (
        jsontext.salvage(files.read_text(path) or "")
        for path in (config.places.receipt(folder), folder / MANIFEST)
    )
    declared, now = str(manifest.get("version")), clock.timestamp()
    return Record(plugin, {"scope": settings.scope}).replace(
        projectPath=settings.project and str(settings.project),
        installPath=str(folder),
        version=declared if version_folder(declared) == folder.name else folder.name,
        installedAt=now,
        lastUpdated=now,
        gitCommitSha=receipt.get("commit"),
    )
