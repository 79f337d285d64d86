"""`outdated`: which installed or locked plugins differ from their sources."""

from collections.abc import Sequence
from typing import NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId, Slot
from marketplace.resolve.comparison import Comparison, compare_packages
from marketplace.resolve.freshness import OFFLINE_NOTE, Lag, ask_sources, lag_of, runs_command
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.pins import pin_of
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.selection import pick, pick_record
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation
from marketplace.state.receipts import installed_hash
from marketplace.state.records import Record


class Result(NamedTuple):
    behind: list[Comparison]
    held: list[Comparison]  # behind too, as was asked
    elsewhere: list[tuple[Record, Comparison]]  # other projects' installs
    unchecked: list[MktError]
    lock_commands: dict[PluginId, str]  # for those that are locked but not installed


def outdated(installation: Installation, session: Session, typed: Sequence[str]) -> Result:
    slots = dict.fromkeys(map(installation.slot, ("project", "user")))
    locked = {s: list(installation.pins(s).plugins) for s in slots if installation.is_locked(s)}
    known = [plugin for plugins in locked.values() for plugin in plugins]
    named = [pick(text, known) or pick_record(installation, text).plugin for text in typed]
    chosen = [r for r in installation.records.all() if not typed or r.plugin in named]
    here = (record for record in installation.records_here() if not typed or record.plugin in named)
    records = [record for record in here if not _is_superseded(installation, record)]
    foreign = (record for record in chosen if not installation.applies(record))
    elsewhere = [r for r in foreign if r.slot.project and r.slot.project.is_dir()]
    marketplaces = Marketplaces(installation, session)
    ask_sources(marketplaces, records)
    lag, compared = lag_of(marketplaces, records), {(r.plugin, r.slot.scope) for r in records}
    for slot, plugins in locked.items():
        uncompared = (plugin for plugin in plugins if (plugin, slot.scope) not in compared)
        wanted = [plugin for plugin in uncompared if not typed or plugin in named]
        _add_lag_of_lock(marketplaces, slot, wanted, lag)
    lag.unchecked.extend(error.about(name) for name, error in marketplaces.refresh_failures.items())
    for error in lag.unchecked:
        installation.warn(f"Not checked: {error.message}")
    if session.workspace.offline:
        installation.warn(OFFLINE_NOTE)
    held = [each for each in lag.behind if _is_held(installation, each)]
    behind = [each for each in lag.behind if not _is_held(installation, each)]
    installed = {record.plugin for record in installation.records_here()}
    commands = {
        each.package.id: installation.settings_for(each.slot).lock_command
        for each in behind
        if each.package.id not in installed
    }
    return Result(behind, held, _lag_elsewhere(marketplaces, elsewhere), lag.unchecked, commands)


def _is_superseded(installation: Installation, record: Record) -> bool:
    """Whether its lock has moved on since the last sync. The lock is then what to compare."""
    slot = installation.slot(record.slot.scope)
    pin = installation.pins(slot).plugins.get(record.plugin)
    if not pin or not pin.commit or not installation.is_locked(slot):
        return False
    return pin.hash != installed_hash(installation.places, record)


def _is_held(installation: Installation, comparison: Comparison) -> bool:
    pins = installation.pins(installation.slot(comparison.slot.scope))
    pin = pins.plugins.get(comparison.package.id)
    return bool(pin and pin.held) or bool(installation.managed_pin(comparison.package.id))


def _add_lag_of_lock(
    marketplaces: Marketplaces, slot: Slot, plugins: list[PluginId], lag: Lag
) -> None:
    """The pinned files are fetched only for a plugin that has moved."""
    installation, pins = marketplaces.installation, marketplaces.installation.pins(slot).plugins
    wanted = [plugin for plugin in plugins if not runs_command(marketplaces, plugin)]
    newest = resolve(marketplaces, Request(wanted, renew=wanted, for_lock=True))
    found = (plugin for plugin in wanted if plugin in newest.packages)
    moved = [p for p in found if pin_of(installation, newest.packages[p], pins[p]) != pins[p]]
    pinned = resolve(marketplaces, Request(moved, pins=pins, takes_denied=True))
    for plugin in (plugin for plugin in moved if plugin in pinned.packages):
        comparison = compare_packages(slot, pinned.packages[plugin], newest.packages[plugin])
        if comparison.status != "unchanged":
            lag.behind.append(comparison)
    lag.unchecked.extend(newest.errors + pinned.errors)


def _lag_elsewhere(
    marketplaces: Marketplaces, records: list[Record]
) -> list[tuple[Record, Comparison]]:
    """Each folder is compared once, however many projects share it."""
    samples = {record.folder: record for record in reversed(records)}
    behind, unchecked = lag_of(marketplaces, list(samples.values()))
    for error in unchecked:
        marketplaces.installation.warn(f"Not checked, for another project: {error.message}")
    by_install = {(each.package.id, each.slot): each for each in behind}
    pairs = ((r, by_install.get((r.plugin, samples[r.folder].slot))) for r in records)
    return [(record, comparison) for record, comparison in pairs if comparison]
