"""Carrying a plugin to a new id: keys, options, secrets, records, folders, data and pins."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from marketplace.edit.folders import unmarked_copy
from marketplace.edit.placing import require_own_folder
from marketplace.edit.removing import note_keychain, retire_folder
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.policy import ENABLED, OPTIONS
from marketplace.model.sources import Local
from marketplace.resolve.session import Session
from marketplace.state.document import SECRETS
from marketplace.state.leases import has_session, is_in_use
from marketplace.state.receipts import record_hashes
from marketplace.state.settings import Settings
from marketplace.system import files
from marketplace.transaction.draft import Draft
from marketplace.transaction.editor import Editor


def move_plugin(
    draft: Draft, session: Session, old: PluginId, new: PluginId, everywhere: Sequence[Settings]
) -> None:
    data, target = draft.places.data(old), draft.places.data(new)
    for record in draft.records.of(old) if draft.rules else ():  # a new name must not shed a ban
        draft.check_content(old, record.version, partial(record_hashes, draft.places, record))
    if not files.is_same(data, target):
        _require_idle(draft, session, old)
    for settings in everywhere:
        rename_keys(draft.edit(settings), old, new)
    draft.edit_pins(everywhere, lambda lock: lock.with_plugin_renamed(old, new))
    draft.edit(draft.credentials).merge(SECRETS, str(old), into=str(new))
    if draft.records.of(old):
        note_keychain(draft, new, "must be entered again")
        _move_records(draft, session, old, new)
    if os.path.lexists(data) and not files.is_same(data, target):
        if files.children(target):
            message = f"Both {data} and {target} hold data. Move one of them away first."
            raise MktError("conflict", message)
        draft.move(data, target)


def rename_keys(settings: Editor, old: PluginId, new: PluginId) -> None:
    settings.merge(ENABLED, str(old), into=str(new), may_differ=True)
    settings.merge(OPTIONS, str(old), into=str(new))


def _require_idle(draft: Draft, session: Session, plugin: PluginId) -> None:
    """A session keeps the id that it loaded, and would make that data folder again."""
    is_leased = any(map(is_in_use, files.children(draft.places.versions(plugin))))
    is_local = isinstance(draft.known_source(plugin.marketplace), Local)
    if is_leased or (is_local and draft.records.of(plugin) and has_session(draft.places.config)):
        cause = f"A running Claude Code may have {plugin} loaded, and save data under that name."
        if not session.is_preview:
            raise MktError("plugin_in_use", f"{cause} End that session, and run this again.")
        draft.warn(f"{cause} End that session first.")


def _move_records(draft: Draft, session: Session, old: PluginId, new: PluginId) -> None:
    records, already = draft.records.of(old), draft.records.of(new)
    draft.upgrade_records()
    if not already:
        draft.edit(draft.records).rename("plugins", str(old), to=str(new))
    draft.set_records(old, [])
    require_own_folder(draft, new)
    versions, targets = draft.places.versions(old), draft.places.versions(new)
    taken, moved = {record.slot for record in already}, []
    for record in records:
        folder = targets / record.folder.name if record.folder.parent == versions else record.folder
        # Without one, Claude Code takes a fresh snapshot of the entry that has the new name.
        snapshot = record.snapshot if old.name == new.name or record.survives_reload else None
        if record.slot not in taken:
            moved.append(record._replace(plugin=new, folder=folder, snapshot=snapshot).rewritten())
        _copy_folder(draft, session, record.folder, folder)
    draft.set_records(new, already + moved)
    if files.is_same(versions, targets):
        return
    if any(map(is_in_use, files.children(versions))):
        for record in records:
            retire_folder(draft, record)
    else:
        draft.set_aside(versions)
        draft.set_aside(draft.places.receipt(versions / "-").parent)


def _copy_folder(draft: Draft, session: Session, folder: Path, target: Path) -> None:
    """A copy, so that the old name works until the new one is whole."""
    if draft.is_placed(target) or not folder.is_dir() or files.is_same(folder, target):
        return
    draft.place(unmarked_copy(session, folder), target)
    if (receipt := draft.places.receipt(folder)).exists():
        draft.place(session.workspace.new_copy(receipt), draft.places.receipt(target))
