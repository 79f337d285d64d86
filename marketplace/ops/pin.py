"""`pin` and `unpin`: holding one plugin at a revision, whatever is updated around it."""

from typing import NamedTuple

from marketplace.edit import pinning, placing, registering
from marketplace.edit.removing import release_hold
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock
from marketplace.resolve.comparison import Comparison, compare_with
from marketplace.resolve.copies import copies_for
from marketplace.resolve.freshness import warn_of_reloads
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.pins import hold_at, hold_of
from marketplace.resolve.plugins import Request, as_pinned_or_installed, resolve
from marketplace.resolve.selection import pick_record
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


class Unpinned(NamedTuple):
    plugin: PluginId
    scope: str
    was_held: bool
    stays_locked: bool


def pin(
    draft: Draft, session: Session, text: str, scope: str | None, at: str | None
) -> list[Comparison]:
    """Without `at`, at what is installed. The plugin comes first, then what it brings."""
    record, marketplaces = pick_record(draft, text, scope), Marketplaces(draft, session)
    plugin, slot = record.plugin, draft.slot(record.slot.scope)
    draft.check_movable(plugin)
    if at:
        hold = hold_at(marketplaces, plugin, at)
    else:
        package = as_pinned_or_installed(marketplaces, record)
        hold = hold_of(marketplaces, package, (package.pin and package.pin.held) or package.version)
    installed = {other.plugin: other for other in draft.records_here(slot.scope)}
    pins = {**draft.pins(slot).plugins, plugin: hold}
    request = Request([plugin], installed, pins, for_lock=draft.is_locked(slot))
    packages = resolve(marketplaces, request).require_whole()
    moved = (package for package in packages.values() if package.id == plugin or package.staged)
    compared = [compare_with(marketplaces, slot, installed.get(each.id), each) for each in moved]
    copies = copies_for(marketplaces, packages.values())
    warn_of_reloads(marketplaces, copies, packages.values())
    registering.register_all(draft, copies)
    pinning.record_pins(draft, slot, packages.values(), copies)
    placing.put_all(draft, session, slot, packages, installed)
    own, first = draft.records.find(plugin, slot), draft.applying(draft.records.of(plugin))[0]
    if own and first.folder != own.folder:
        draft.warn(f"Here, {first.version} of the {first.slot} comes first and still runs.")
    return compared


def unpin(draft: Draft, text: str, scope: str | None) -> Unpinned:
    """The installed version stays until the next update."""
    record = pick_record(draft, text, scope)
    plugin, slot = record.plugin, draft.slot(record.slot.scope)
    draft.check_movable(plugin)
    hold, settings = draft.pins(slot).plugins.get(plugin), draft.settings_for(slot)
    release_hold(draft, plugin, slot)
    lock = draft.lock(settings) if draft.is_locked(slot) else None
    if lock and plugin in lock.plugins:
        freed = lock.plugins[plugin]._replace(held=None)
        draft.set_lock(settings, lock.with_pins(Lock(plugins={plugin: freed})))
    stays_locked = bool(lock and plugin in lock.plugins)
    return Unpinned(plugin, slot.scope, bool(hold and hold.held), stays_locked)
