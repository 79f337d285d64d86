"""Carrying a plugin to a new id: keys, options, secrets, records, folders, data and pins."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import as_list, as_object, canonical, dotted
from marketplace.model.lockfile import Lock
from marketplace.ops.editing.placing import require_own_folder
from marketplace.ops.editing.removing import note_keychain, retire_folder
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.document import Document
from marketplace.state.leases import is_in_use
from marketplace.state.records import Record
from marketplace.state.settings import ENABLED, OPTIONS, Settings
from marketplace.system import files


def move_plugin(
    config: Configuration,
    session: Session,
    old: PluginId,
    new: PluginId,
    everywhere: Iterable[Settings],
) -> None:
    for settings in everywhere:
        rename_keys(settings, old, new)
        if (lock := config.lock(settings)) and str(old) in lock.plugins:
            plugins = {
                str(new) if key == str(old) else key: pin for key, pin in lock.plugins.items()
            }
            config.set_lock(settings, Lock(lock.marketplaces, plugins))
    rename_key(config.credentials, "pluginSecrets", str(old), to=str(new))
    if config.records.of(old):
        note_keychain(config, new, "must be entered again")
        _move_records(config, session, old, new)
    data, target = config.places.data(old), config.places.data(new)
    if os.path.lexists(data) and not is_same_place(data, target):
        if files.children(target):
            message = f"Both {data} and {target} hold data. Move one of them away first."
            raise MktError("conflict", message)
        config.move(data, target)


def rename_keys(settings: Settings, old: PluginId, new: PluginId) -> None:
    rename_key(settings, ENABLED, str(old), to=str(new), may_differ=True)
    rename_key(settings, OPTIONS, str(old), to=str(new))


def rename_key(
    document: Document, section: str, key: str, *, to: str, may_differ: bool = False
) -> None:
    """Where both keys are there, the new one stays. Saved values are never dropped for it."""
    document.require_readable()
    entries = document.section(section)
    if key not in entries or to not in entries:
        document.rename(section, key, to=to)
    elif may_differ or canonical(entries[key]) == canonical(entries[to]):
        document.delete(section, key)
    else:
        both = f'"{dotted([section, key])}" and "{to}"'
        raise MktError("conflict", f"{document.path} has both {both}, and they differ. Delete one.")


def rename_inline(source: Any, old: str, new: str) -> None:
    """In an inline source object: its own name, and its entries' dependencies."""
    if as_object(source).get("source") == "settings":
        if source.get("name") == old:
            source["name"] = new
        for entry in as_list(source.get("plugins")):
            rename_dependencies(entry, old, new)


def rename_dependencies(holder: Any, old: str, new: str) -> None:
    """In a catalog entry or its snapshot, point dependencies at a marketplace's new name."""
    listed = as_object(holder).get("dependencies")
    for index, item in enumerate(listed if isinstance(listed, list) else ()):
        if isinstance(item, str) and (parts := item.split("@"))[1:2] == [old]:
            holder["dependencies"][index] = "@".join([parts[0], new, *parts[2:]])
        elif as_object(item).get("marketplace") == old:
            item["marketplace"] = new


def is_same_place(one: Path, other: Path) -> bool:
    """Also true where the disk ignores case."""
    return one == other or (one.exists() and other.exists() and one.samefile(other))


def _move_records(config: Configuration, session: Session, old: PluginId, new: PluginId) -> None:
    records, already = config.records.of(old), config.records.of(new)
    config.records.upgrade()
    if already:
        config.records.replace_all(old, [])
    else:
        config.records.rename("plugins", str(old), to=str(new))
    require_own_folder(config, new)
    taken, moved = {record.where for record in already}, []
    for record in records:
        renamed = Record(new, record.fields)
        if old.name != new.name:  # Claude Code takes a fresh snapshot of the new entry
            renamed = renamed.replace(entryDeclarations=None)
        if record.where not in taken:
            moved.append(renamed.replace(installPath=str(config.records.folder(renamed))))
        _copy_folder(config, session, record, config.records.folder(renamed))
    config.records.replace_all(new, already + moved)
    versions = config.places.versions(old)
    if not is_same_place(versions, config.places.versions(new)):
        if any(is_in_use(folder) for folder in files.children(versions)):
            for record in records:
                retire_folder(config, record)
        else:
            config.set_aside(versions)
            config.set_aside(config.places.receipt(versions / "-").parent)


def _copy_folder(config: Configuration, session: Session, record: Record, target: Path) -> None:
    """A copy, so that the old name works until the new one is whole."""
    folder, places = config.records.folder(record), config.places
    if target in config.first or not folder.is_dir() or is_same_place(folder, target):
        return
    copy = session.staged_copy(folder)
    for marker in (".in_use", ".orphaned_at"):
        files.remove(copy / marker)
    config.place(copy, target)
    if places.receipt(folder).exists():
        config.place(session.staged_copy(places.receipt(folder)), places.receipt(target))
