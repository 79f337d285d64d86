"""`update`: content decides, not the version string."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from marketplace.diagnose.marketplaces import suggest_migration
from marketplace.edit import pinning, placing, registering
from marketplace.edit.removing import remove_record, remove_switch
from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import MANAGED, PluginId, Slot
from marketplace.model.lockfile import PluginPin
from marketplace.model.text import abridged
from marketplace.resolve.comparison import Comparison, compare_with
from marketplace.resolve.copies import copies_for
from marketplace.resolve.freshness import OFFLINE_NOTE, ask_sources, lag_of, unpinned_inside
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.selection import pick_records, unsynced
from marketplace.resolve.session import Session
from marketplace.state.records import Record
from marketplace.transaction.draft import Draft


class Held(NamedTuple):
    record: Record
    pin: PluginPin
    is_managed: bool


class Result(NamedTuple):
    named: list[PluginId]
    compared: list[Comparison]
    held: list[Held]
    removed: list[Record]  # as their publishers ask
    failed: list[tuple[Record, MktError]]  # these keep their installed versions
    left_behind: list[Comparison]  # others, whose marketplace has moved
    is_fresh: bool


def update(draft: Draft, session: Session, typed: Sequence[str], scope: str | None) -> Result:
    """With nothing typed, all that apply here."""
    named, marketplaces = pick_records(draft, typed, scope), Marketplaces(draft, session)
    holds = [held for record in named if (held := _hold_on(draft, record))]
    records = [record for record in named if all(record != held.record for held in holds)]
    ask_sources(marketplaces, records)
    removed = [record for record in records if _is_withdrawn(marketplaces, record)]
    for record in removed:
        remove_record(draft, record, keep_data=True)
        remove_switch(draft, draft.settings(record.slot.scope), record.plugin)
    by_slot: dict[Slot, list[Record]] = {}
    for record in (record for record in records if record not in removed):
        by_slot.setdefault(_slot_to_update(draft, record), []).append(record)
    result = Result([record.plugin for record in named], [], holds, removed, [], [], True)
    for slot, renewed in by_slot.items():
        _renew(marketplaces, slot, renewed, result)
    if not result.compared:
        raise_all([error for _, error in result.failed if error.code != "engine_range"])
    _apply(draft, marketplaces, result)
    for marketplace in marketplaces.loaded:
        suggest_migration(draft, marketplace)
    marketplaces.warn_of_refresh_failures()
    if not typed and (absent := unsynced(draft)):
        listed = abridged(list(map(str, absent)), 3)
        draft.warn(f"Declared but not installed, so not updated: {listed}. Run `mkt sync`.")
    if session.workspace.offline:
        draft.warn(OFFLINE_NOTE)
    return result._replace(is_fresh=not marketplaces.refresh_failures)


def _slot_to_update(draft: Draft, record: Record) -> Slot:
    """A locked checkout gets a record of its own, and leaves other worktrees' as they are."""
    own = draft.slot(record.slot.scope)
    return own if draft.is_locked(own) else record.slot


def _hold_on(draft: Draft, record: Record) -> Held | None:
    """By `mkt pin`, by the administrator's lock, or by that of another checkout."""
    if pin := draft.managed_pin(record.plugin):
        return Held(record, pin, is_managed=True)
    slot = _slot_to_update(draft, record)
    pin = draft.pins(slot).plugins.get(record.plugin)
    if pin and (pin.held or slot != draft.slot(slot.scope)):
        return Held(record, pin, is_managed=False)
    return None


def _renew(marketplaces: Marketplaces, slot: Slot, records: list[Record], result: Result) -> None:
    installation, wanted = marketplaces.installation, [record.plugin for record in records]
    installed = {record.plugin: record for record in installation.records_here(slot.scope)}
    pins = installation.pins(slot).without_plugins(wanted).plugins
    request = Request(wanted, installed, pins, renew=wanted, for_lock=installation.is_locked(slot))
    packages, failures = resolve(marketplaces, request)
    result.failed.extend((installed[plugin], errors[0]) for plugin, errors in failures.items())
    for plugin, package in packages.items():
        if plugin in wanted or package.staged:
            result.compared.append(compare_with(marketplaces, slot, installed.get(plugin), package))


def _apply(draft: Draft, marketplaces: Marketplaces, result: Result) -> None:
    every = [each.package for each in result.compared]
    # One that its publisher has withdrawn is no reason to keep an old catalog.
    staying = [record for record, error in result.failed if error.code != "not_found"]
    copies = copies_for(marketplaces, every, staying)
    others = [r for r in unpinned_inside(draft, copies) if r.plugin not in result.named]
    behind, unchecked = lag_of(marketplaces, others)
    result.left_behind.extend(behind)
    for error in unchecked:
        draft.warn(error.message)
    registering.register_all(draft, copies)
    for slot in dict.fromkeys(each.slot for each in result.compared):
        compared = [each for each in result.compared if each.slot == slot]
        settings = draft.user if slot == MANAGED else draft.settings_for(slot)
        packages = {each.package.id: each.package for each in compared}
        lockable = (
            e.package for e in compared if not e.before or settings.switch(e.package.id) is not None
        )
        pins = draft.pins(slot).plugins
        pinning.record_pins(draft, slot, lockable, copies)
        _warn_of_moved_pins(draft, slot, pins, compared)
        old = [each.package.id for each in compared if each.before]
        placing.put_all(draft, marketplaces.session, slot, packages, old)
    result.compared[:] = [
        each._replace(package=placing.with_pin_of(draft, each.package, each.slot))
        for each in result.compared
    ]


def _warn_of_moved_pins(
    draft: Draft, slot: Slot, old: Mapping[PluginId, PluginPin], compared: list[Comparison]
) -> None:
    """An install that ran ahead of its lock is unchanged here, but not for teammates."""
    new = draft.pins(slot).plugins
    for plugin in (each.package.id for each in compared if each.status == "unchanged"):
        if plugin in old and old[plugin].hash != new[plugin].hash:
            move = f"from {old[plugin].version} to the installed {new[plugin].version}"
            draft.warn(f"The lock's pin of {plugin} moves {move}.")


def _is_withdrawn(marketplaces: Marketplaces, record: Record) -> bool:
    """Whether its catalog has dropped it, and wants it uninstalled."""
    plugin = record.plugin
    if isinstance(marketplace := marketplaces.try_load(plugin.marketplace), MktError):
        return False  # resolving it reports the cause
    if marketplaces.installation.policy.requires(plugin) or record.slot == MANAGED:
        return False
    catalog = marketplace.catalog
    return catalog.removes_deleted_plugins and catalog.successor(plugin.name) not in catalog.entries
