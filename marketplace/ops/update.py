"""`update`: content decides, not the version string."""

from collections.abc import Sequence
from typing import NamedTuple

from marketplace.diagnose.marketplaces import suggest_migration
from marketplace.edit import pinning, placing, registering
from marketplace.edit.removing import remove_record, remove_switch
from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import PluginId, Slot
from marketplace.model.lockfile import Lock, MarketplacePin
from marketplace.resolve.comparison import Comparison, compare_with
from marketplace.resolve.freshness import OFFLINE_NOTE, ask_sources, lag_of
from marketplace.resolve.marketplaces import Marketplaces, Terms
from marketplace.resolve.pins import release
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.selection import pick_records
from marketplace.resolve.session import Session
from marketplace.state.records import Record
from marketplace.transaction.draft import Draft


class Result(NamedTuple):
    named: list[PluginId]
    compared: list[Comparison]
    removed: list[Record]  # as their publishers ask
    failed: list[tuple[Record, MktError]]  # these keep their installed versions
    left_behind: list[Comparison]  # others, whose marketplace has moved
    is_fresh: bool


def update(draft: Draft, session: Session, typed: Sequence[str], scope: str | None) -> Result:
    """With nothing typed, all that apply here."""
    records = pick_records(draft, typed, scope)
    requests, pins = _requests(draft, session, records, is_whole=not typed)
    marketplaces = Marketplaces(draft, session, Terms(pins))
    ask_sources(marketplaces, records)
    renewed = [r.installed[plugin] for r in requests.values() for plugin in r.wanted]
    removed = [record for record in renewed if _is_withdrawn(marketplaces, record)]
    for record in removed:
        remove_record(draft, record, keep_data=True)
        remove_switch(draft, draft.settings(record.slot.scope), record.plugin)
    compared, failed = dict[Slot, list[Comparison]](), list[tuple[Record, MktError]]()
    for slot, request in requests.items():
        wanted = [plugin for plugin in request.wanted if request.installed[plugin] not in removed]
        resolution = resolve(marketplaces, request._replace(wanted=wanted))
        failed += ((request.installed[p], errors[0]) for p, errors in resolution.failures.items())
        moved = (p for p in resolution.packages.values() if p.id in wanted or p.staged)
        compared[slot] = [compare_with(draft, request.installed.get(p.id), p) for p in moved]
        _keep_lock_current(draft, marketplaces, slot, compared[slot])
    every = [comparison for found in compared.values() for comparison in found]
    if not every:
        raise_all([error for _, error in failed if error.code != "engine_range"])
    left_behind = _move_copies(draft, marketplaces, every, [record for record, _ in failed])
    for slot, found in compared.items():
        packages = {each.package.id: each.package for each in found}
        placing.put_all(draft, session, slot, packages, requests[slot].installed)
    placing.install_node_packages(draft, session, (comparison.package for comparison in every))
    _advise(marketplaces)
    named = [record.plugin for record in records]
    return Result(named, every, removed, failed, left_behind, not marketplaces.refresh_failures)


def _requests(
    draft: Draft, session: Session, records: list[Record], *, is_whole: bool
) -> tuple[dict[Slot, Request], dict[str, MarketplacePin]]:
    """One for each slot. A marketplace stays at a lock's pin only if no slot needs it to move."""
    requests, pins, freed = {}, dict[str, MarketplacePin](), set()
    for slot in dict.fromkeys(record.slot for record in records):
        named = [record.plugin for record in records if record.slot == slot]
        names = {plugin.marketplace for plugin in named}
        lock = Lock() if slot.scope == "managed" else draft.pins(draft.settings(slot.scope))
        held, moving = release(draft, session, lock, named, names if is_whole else ())
        installed = draft.records.at(slot)
        wanted = [plugin for plugin in moving if plugin in installed]
        requests[slot] = Request(wanted, installed, held.plugins, moving)
        pins = {**held.marketplaces, **pins}
        freed |= names - held.marketplaces.keys()
    return requests, {name: pin for name, pin in pins.items() if name not in freed}


def _keep_lock_current(
    draft: Draft, marketplaces: Marketplaces, slot: Slot, compared: list[Comparison]
) -> None:
    """A plugin that would leave its lock torn fails the update."""
    settings = draft.settings(slot.scope)
    if slot.scope != "managed" and draft.lock(settings):
        named = {
            each.package.id: each.package
            for each in compared
            if not each.record or settings.switch(each.package.id) is not None
        }
        raise_all(pinning.record_pins(draft, marketplaces, settings, named))


def _move_copies(
    draft: Draft, marketplaces: Marketplaces, compared: list[Comparison], failed: list[Record]
) -> list[Comparison]:
    """Claude Code reads relative plugins from these. Returns what that does to those not named."""
    neighbours, done = [], [*failed, *(comparison.record for comparison in compared)]
    for marketplace in marketplaces.loaded:
        name = marketplace.name
        ours = (record for record in draft.records_here() if record.plugin.marketplace == name)
        inside = [record for record in ours if marketplace.folder_of(record.plugin.name)]
        broken = [record.plugin for record in inside if record in failed]
        if broken and marketplace.is_staged and draft.places.marketplace(name).exists():
            draft.warn(f'The copy of "{name}" stays as it is, so that {broken[0]} still loads.')
            continue
        registering.register_all(draft, [marketplace])
        if marketplace.is_staged:
            pinning.warn_of_other_pins(draft, marketplace)
            neighbours += [record for record in inside if record not in done]
    behind, unchecked = lag_of(marketplaces, neighbours)
    for error in unchecked:
        draft.warn(error.message)
    return behind


def _is_withdrawn(marketplaces: Marketplaces, record: Record) -> bool:
    """Whether its catalog has dropped it, and wants it uninstalled."""
    plugin = record.plugin
    if isinstance(marketplace := marketplaces.try_load(plugin.marketplace), MktError):
        return False  # resolving it reports the cause
    if marketplaces.installation.policy.requires(plugin) or record.slot.scope == "managed":
        return False
    catalog = marketplace.catalog
    return catalog.removes_deleted_plugins and catalog.successor(plugin.name) not in catalog.entries


def _advise(marketplaces: Marketplaces) -> None:
    for marketplace in marketplaces.loaded:
        suggest_migration(marketplaces.installation, marketplace)
    marketplaces.warn_of_refresh_failures()
    if marketplaces.session.workspace.offline:
        marketplaces.installation.warn(OFFLINE_NOTE)
