"""Which state of a marketplace to keep as the one copy that all projects share.

Claude Code loads a pinned plugin from its own folder, but only while that copy's catalog lists it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from marketplace.content.marketplace import Marketplace
from marketplace.content.plugin import Plugin
from marketplace.diagnose.dependents import installed_plugin
from marketplace.diagnose.marketplaces import diagnose_marketplace
from marketplace.diagnose.plugins import held_servers
from marketplace.model.errors import MktError
from marketplace.model.ids import MANAGED, PluginId
from marketplace.model.sources import Remote
from marketplace.resolve.marketplaces import Marketplaces, Refresh
from marketplace.resolve.overrides import overriding_fewest, warn_of_overridden_pins
from marketplace.resolve.package import Package
from marketplace.state.installation import Installation
from marketplace.state.receipts import has_own_folder, receipt_of
from marketplace.state.records import Record

_Users = Sequence[tuple[PluginId, Plugin]]


def copies_for(
    marketplaces: Marketplaces, packages: Iterable[Package], staying: Iterable[Record] = ()
) -> list[Marketplace]:
    """Of each loaded marketplace, a state that serves the packages and, if it can, other pins."""
    every, kept, chosen = list(packages), list(staying), []
    for marketplace in marketplaces.loaded:
        ours = [package for package in every if package.id.marketplace == marketplace.name]
        held = _as_managed_lock_has_it(marketplaces, marketplace)
        if not held or stopped(held, _loaded_by(ours)):
            listing = _listing_all(marketplaces, marketplace, ours, kept)
            states = _harmless_states(marketplaces, listing, ours)
            held = overriding_fewest(marketplaces.installation, listing, states, ours)
        warn_of_stopped_pins(marketplaces.installation, held)
        warn_of_overridden_pins(marketplaces.installation, held, ours)
        chosen.append(held)
    return chosen


def _listing_all(
    marketplaces: Marketplaces, present: Marketplace, ours: list[Package], staying: list[Record]
) -> Marketplace:
    installation, users = marketplaces.installation, _loaded_by(ours)
    if not isinstance(present.source, Remote) or not (present.is_staged or stopped(present, users)):
        return present
    records = [*pinned_records(installation, present.name), *staying]
    unpinned = {package.id for package in ours if not package.pin}
    others = _as_users(installation, (r for r in records if r.plugin not in unpinned), present.name)
    candidates = chain(_known_states(marketplaces, present, ours), _newest(marketplaces, present))
    best = best_of(candidates, users, others)
    if lost := stopped(best, users):
        cause = f'No one state of "{best.name}" lets all its pinned plugins load'
        raise MktError(
            "pins_conflict", f"{cause}: {', '.join(map(str, lost))} would not. Upgrade that."
        )
    if best is not present and not best.is_staged:
        needing = stopped(present, [*users, *others])[0]
        installation.warn(
            f'The copy of "{best.name}" stays as it is, so that {needing} still loads.'
        )
    return best


def _harmless_states(
    marketplaces: Marketplaces, present: Marketplace, ours: list[Package]
) -> Iterator[Marketplace]:
    """Those beside which every plugin loads that does beside the present one."""
    installation = marketplaces.installation
    installed = installation.records.of_marketplace(present.name)
    users = [*_loaded_by(ours), *_as_users(installation, installed, present.name)]
    for state in _known_states(marketplaces, present, ours):
        if set(stopped(state, users)) <= set(stopped(present, users)):
            yield state


def _loaded_by(packages: Iterable[Package]) -> _Users:
    return [(package.id, package.plugin) for package in packages]


def _as_managed_lock_has_it(marketplaces: Marketplaces, present: Marketplace) -> Marketplace | None:
    """A reload takes a managed plugin from the copy, whatever its record says."""
    installation, name = marketplaces.installation, present.name
    required = (plugin for plugin in installation.policy.wanted if plugin.marketplace == name)
    if not any(installation.managed_pin(p) and present.folder_of(p.name) for p in required):
        return None
    state = installation.pins(MANAGED).marketplaces[name]
    stored = diagnose_marketplace(installation, name).stored
    if not state.commit or present.is_at(state):
        return present
    if stored and stored.source == present.source and stored.is_at(state):
        return stored
    return marketplaces.load_at(name, state)


def best_of(candidates: Iterable[Marketplace], ours: _Users, others: _Users = ()) -> Marketplace:
    """Later candidates are asked for only while the earlier ones fall short."""
    tried = []
    for candidate in candidates:
        tried.append((len(stopped(candidate, ours)), len(stopped(candidate, others)), candidate))
        if tried[-1][:2] == (0, 0):
            break
    return min(tried, key=lambda attempt: attempt[:2])[2]


def stopped(marketplace: Marketplace, users: _Users) -> list[PluginId]:
    """Those that would not load, or not whole, beside this catalog."""
    entries = marketplace.catalog.entries
    return [
        name
        for name, plugin in users
        if name.name not in entries or held_servers(plugin, entries[name.name])
    ]


def pinned_records(installation: Installation, name: str) -> list[Record]:
    """One for each folder of a content's own."""
    places, records = installation.places, installation.records.of_marketplace(name)
    by_folder = {r.folder: r for r in records if r.survives_reload and r.folder.name != r.version}
    receipts = ((record, receipt_of(places, record)) for record in by_folder.values())
    return [record for record, found in receipts if found and has_own_folder(places, record, found)]


def warn_of_stopped_pins(installation: Installation, marketplace: Marketplace) -> None:
    for record in pinned_records(installation, marketplace.name) if marketplace.is_staged else ():
        if stopped(marketplace, _as_users(installation, [record], marketplace.name)):
            installation.warn(
                f'The new catalog of "{marketplace.name}" stops {record.plugin} {record.version} '
                f"of the {record.slot}. `mkt sync` there brings back one that lists it."
            )


def _as_users(installation: Installation, records: Iterable[Record], name: str) -> _Users:
    users = []
    for record in (record for record in records if record.plugin.marketplace == name):
        with suppress(MktError):  # one that cannot be read loads beside no catalog
            users.append((record.plugin, installed_plugin(installation, record)))
    return users


def _known_states(
    marketplaces: Marketplaces, present: Marketplace, packages: Sequence[Package]
) -> Iterator[Marketplace]:
    name = present.name
    yield present
    stored = diagnose_marketplace(marketplaces.installation, name).stored
    if stored and stored.source == present.source:
        yield stored
    listings = (package.pin.listing(present.source) for package in packages if package.pin)
    for state in filter(None, dict.fromkeys([marketplaces.terms.pins.get(name), *listings])):
        with suppress(MktError):
            yield marketplaces.load_at(name, state)


def _newest(marketplaces: Marketplaces, present: Marketplace) -> Iterator[Marketplace]:
    marketplaces.load_all({present.name: Refresh.YES})
    yield marketplaces.load(present.name)
