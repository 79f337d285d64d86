"""Taking out a plugin or a marketplace. What goes is set aside, so `mkt undo` can return it."""

from typing import Literal, NamedTuple

from marketplace.model.ids import PluginId, Slot
from marketplace.model.policy import ENABLED, OPTIONS
from marketplace.model.sources import Local
from marketplace.state.document import SECRETS
from marketplace.state.records import Record
from marketplace.state.registry import Registration
from marketplace.state.settings import Settings
from marketplace.system import files, native
from marketplace.transaction.draft import Draft

Saved = Literal["data", "options", "secrets"]


class Removal(NamedTuple):
    plugin: PluginId
    slot: Slot
    saved: list[Saved]  # what went with the plugin's last record


def uninstall(draft: Draft, plugin: PluginId, slot: Slot, *, keep_data: bool) -> Removal:
    """The record at a slot, and the switch that belongs to it."""
    draft.policy.check_optional(plugin)
    removal = Removal(plugin, slot, [])
    while record := draft.records.find(plugin, slot):
        removal = remove_record(draft, record, keep_data=keep_data)
    # Worktrees share one local file, and in the home folder project scope is user scope.
    remaining = (record.slot for record in draft.records.of(plugin))
    relied_on = [draft.settings(*other) for other in remaining if other.scope != "managed"]
    for settings in settings_of(draft, slot):
        if settings not in relied_on:
            remove_switch(draft, settings, plugin)
    return removal


def settings_of(draft: Draft, slot: Slot) -> list[Settings]:
    if slot.scope == "local" and slot.project:
        return [s for s in draft.project_settings(slot.project) if s.scope == "local"]
    return [] if slot.scope == "managed" else [draft.settings(*slot)]


def remove_record(draft: Draft, record: Record, *, keep_data: bool) -> Removal:
    others = [other for other in draft.records.of(record.plugin) if other is not record]
    draft.set_records(record.plugin, others)
    retire_folder(draft, record)
    if not any(other.slot.scope == record.slot.scope for other in draft.applying(others)):
        release_hold(draft, record.plugin, record.slot)
    saved = [] if keep_data or others else _remove_saved(draft, record.plugin)
    return Removal(record.plugin, record.slot, saved)


def remove_switch(draft: Draft, settings: Settings, plugin: PluginId) -> None:
    draft.edit(settings).delete(ENABLED, str(plugin))
    if (lock := draft.lock(settings)) and plugin in lock.plugins:
        draft.set_lock(settings, lock.without_plugins([plugin]).trimmed(settings.declared_names))


def release_hold(draft: Draft, plugin: PluginId, slot: Slot) -> None:
    path = draft.holds_path(slot)
    if (held := draft.lock_at(path)) and plugin in held.plugins:
        draft.set_lock_at(path, held.without_plugins([plugin]).trimmed(()))


def retire_folder(draft: Draft, record: Record) -> None:
    """Mark a folder that no record uses. It stays, since a running session may have it loaded."""
    is_used = any(files.is_same(o.folder, record.folder) for o in draft.records.of(record.plugin))
    if not is_used and record.folder.is_relative_to(draft.places.cache):
        draft.mark_orphaned(record.folder)


def note_keychain(draft: Draft, plugin: PluginId, consequence: str) -> None:
    if native.HAS_KEYCHAIN and not draft.credentials.secrets(plugin):
        draft.warn(f"mkt cannot reach the Keychain: any secrets of {plugin} in it {consequence}.")


def unregister(draft: Draft, known: Registration) -> None:
    draft.edit(draft.registry).delete(known.name)
    set_copy_aside(draft, known)


def set_copy_aside(draft: Draft, known: Registration) -> None:
    """A marketplace's fetched copy or wrapper; never a seed's, nor a folder of the user's own."""
    is_own = isinstance(known.source, Local) or draft.registry.local_within(known.location)
    is_copy = known.location.parent == draft.places.marketplaces and not is_own
    if is_copy or draft.places.is_wrapper(known.source):
        draft.set_aside(known.location)


def _remove_saved(draft: Draft, plugin: PluginId) -> list[Saved]:
    gone: list[Saved] = []
    data, credentials = draft.places.data(plugin), draft.edit(draft.credentials)
    if data.exists() and all(draft.places.data(other) != data for other in draft.records.plugins):
        draft.set_aside(data)
        gone.append("data")
    if plugin in draft.user.configured:
        draft.edit(draft.user).delete(OPTIONS, str(plugin))
        gone.append("options")
    note_keychain(draft, plugin, "are still there")
    if plugin in draft.credentials.plugins:
        credentials.delete(SECRETS, str(plugin))
        gone.append("secrets")
        draft.warn(
            f"The secrets of {plugin} are kept for `mkt undo`. `mkt clean --all` drops them now."
        )
    return gone
