"""Which state of a marketplace to keep as the one copy that all projects share.

Claude Code loads a pinned plugin from its own folder, but only while that copy's catalog lists it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from marketplace.content.marketplace import Marketplace
from marketplace.content.plugin import Plugin
from marketplace.diagnose.dependents import installed_plugin
from marketplace.diagnose.marketplaces import diagnose_marketplace
from marketplace.diagnose.plugins import held_servers
from marketplace.model.errors import MktError
from marketplace.model.ids import MANAGED, PluginId
from marketplace.model.lockfile import MarketplacePin, PluginPin
from marketplace.model.sources import Remote
from marketplace.resolve.marketplaces import Marketplaces, Refresh
from marketplace.resolve.package import Package
from marketplace.state.fingerprints import source_hashes
from marketplace.state.installation import Installation
from marketplace.state.receipts import has_own_folder, receipt_of
from marketplace.state.records import Record

_Users = Sequence[tuple[PluginId, Plugin]]


def copies_for(
    marketplaces: Marketplaces,
    packages: Iterable[Package],
    staying: Iterable[Record] = (),
    *,
    follows_locks: bool = False,
) -> list[Marketplace]:
    """Of each loaded marketplace, a state that serves the packages and, if it can, other pins."""
    installation, every, kept = marketplaces.installation, list(packages), list(staying)
    chosen = []
    for marketplace in marketplaces.loaded:
        ours = [package for package in every if package.id.marketplace == marketplace.name]
        users = [(package.id, package.plugin) for package in ours]
        held = _as_managed_lock_has_it(marketplaces, marketplace)
        if not held and follows_locks and _exposed(installation, marketplace, ours):
            held = _in_state(
                marketplaces, marketplace, marketplaces.terms.pins.get(marketplace.name)
            )
        if held and not stopped(held, users):
            warn_of_stopped_pins(installation, held)
            chosen.append(held)
            continue
        if not isinstance(marketplace.source, Remote) or not (
            marketplace.is_staged or stopped(marketplace, users)
        ):
            chosen.append(marketplace)
            continue
        records = [*pinned_records(installation, marketplace.name), *kept]
        unpinned = {package.id for package in ours if not package.pin}
        others = _as_users(
            installation, (r for r in records if r.plugin not in unpinned), marketplace.name
        )
        best = best_of(_candidates(marketplaces, marketplace, ours), users, others)
        if lost := stopped(best, users):
            cause = f'No one state of "{best.name}" lets all its pinned plugins load'
            raise MktError(
                "pins_conflict", f"{cause}: {', '.join(map(str, lost))} would not. Upgrade that."
            )
        if best is not marketplace and not best.is_staged:
            needing = stopped(marketplace, [*users, *others])[0]
            installation.warn(
                f'The copy of "{best.name}" stays as it is, so that {needing} still loads.'
            )
        warn_of_stopped_pins(installation, best)
        chosen.append(best)
    for copy in chosen:
        for plugin in _exposed(installation, copy, every):
            installation.warn(
                f'Managed settings name "{copy.name}", so Claude Code takes the entry of {plugin} '
                "from the marketplace's copy, and on a reload its files. They differ from its pin."
            )
    return chosen


def _exposed(
    installation: Installation, copy: Marketplace, packages: Iterable[Package]
) -> list[PluginId]:
    """Pinned plugins that policy lets this copy override, and that it has otherwise."""
    if not isinstance(copy.source, Remote):
        return []

    def differs(name: str, pin: PluginPin) -> bool:
        entry, folder = copy.catalog.entries.get(name), copy.folder_of(name)
        if entry and pin.entry not in (None, entry.declares):
            return True
        if not folder or not folder.is_dir() or pin.commit == copy.commit:
            return False
        return pin.hash not in source_hashes(folder, copy.root)

    ours = (p for p in packages if p.id.marketplace == copy.name)
    is_vouched = installation.policy.vouches_for(copy.name, copy.source)
    return sorted({p.id for p in ours if is_vouched and p.pin and differs(p.id.name, p.pin)})


def _as_managed_lock_has_it(marketplaces: Marketplaces, present: Marketplace) -> Marketplace | None:
    """A reload takes a managed plugin from the copy, whatever its record says."""
    installation, name = marketplaces.installation, present.name
    required = (plugin for plugin in installation.policy.wanted if plugin.marketplace == name)
    if not any(installation.managed_pin(p) and present.folder_of(p.name) for p in required):
        return None
    return _in_state(marketplaces, present, installation.pins(MANAGED).marketplaces[name])


def _in_state(
    marketplaces: Marketplaces, present: Marketplace, state: MarketplacePin | None
) -> Marketplace:
    if not state or not state.commit or present.is_at(state):
        return present
    stored = diagnose_marketplace(marketplaces.installation, present.name).stored
    if stored and stored.source == present.source and stored.is_at(state):
        return stored
    return marketplaces.load_at(present.name, state)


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


def _candidates(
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
    marketplaces.load_all({name: Refresh.YES})
    yield marketplaces.load(name)
