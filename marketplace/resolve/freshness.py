"""How installed plugins differ from what their sources have now."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from marketplace.content.marketplace import Marketplace
from marketplace.diagnose.marketplaces import diagnose_marketplace
from marketplace.fetch.git import Repository
from marketplace.fetch.workspace import parallel
from marketplace.model.content import Revision
from marketplace.model.errors import MktError, attempt
from marketplace.model.ids import PluginId
from marketplace.origins.git import GitOrigin
from marketplace.resolve.comparison import Comparison, compare_with
from marketplace.resolve.marketplaces import Marketplaces, Refresh
from marketplace.resolve.offers import find_offer
from marketplace.resolve.package import Offer, Package
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.session import Session
from marketplace.resolve.versions import package_at
from marketplace.state.installation import Installation
from marketplace.state.records import Record

OFFLINE_NOTE = "Offline: compared with what is stored on this machine, not with the sources."


class Lag(NamedTuple):
    behind: list[Comparison]
    unchecked: list[MktError]


def ask_sources(marketplaces: Marketplaces, records: Sequence[Record]) -> None:
    """Refresh the marketplaces, and meanwhile the repositories that their stored catalogs name.

    A catalog seldom changes those, so waiting for it first would only add round trips.
    """
    installation, policy = marketplaces.installation, marketplaces.installation.policy
    used = dict.fromkeys((record.plugin.marketplace for record in records), Refresh.YES)
    states = (diagnose_marketplace(installation, name) for name in used)
    catalogs = {s.name: s.stored.catalog for s in states if s.stored and not s.problems}

    def look_ahead(record: Record) -> None:
        catalog = catalogs.get(record.plugin.marketplace)
        entry = catalog.entries.get(record.plugin.name) if catalog else None
        if not entry or not isinstance(entry.origin, GitOrigin) or record.release:
            return
        source = entry.origin.repository
        policy.check_plugin(record.plugin)
        policy.check_repository(source.url, source.ref)
        remote = Repository(marketplaces.session.workspace, source)
        if remote.tip(source.ref) != record.commit and not entry.origin.subfolder:
            remote.fetch(source.ref)

    # Whatever fails in looking ahead fails again, and is reported, when the plugin is resolved.
    jobs: list[Callable[[], object]] = [
        partial(marketplaces.load_all, used),
        partial(parallel, look_ahead, records),
    ]
    parallel(lambda job: job(), jobs)


def lag_of(marketplaces: Marketplaces, records: Sequence[Record]) -> Lag:
    """No plugin's command is run to find out."""
    installation, lag = marketplaces.installation, Lag([], [])
    for slot in dict.fromkeys(record.slot for record in records):
        at_slot = (record.plugin for record in records if record.slot == slot)
        wanted = [plugin for plugin in at_slot if not runs_command(marketplaces, plugin)]
        installed = installation.records.at(slot)
        resolution = resolve(marketplaces, Request(wanted, installed, renew=wanted))
        packages = [package for plugin, package in resolution.packages.items() if plugin in wanted]
        compared = (compare_with(marketplaces, slot, installed[p.id], p) for p in packages)
        lag.behind.extend(each for each in compared if each.status != "unchanged")
        lag.unchecked.extend(resolution.errors)
    return lag


def unpinned_inside(installation: Installation, copies: Iterable[Marketplace]) -> list[Record]:
    """The installs here that a reload of Claude Code would take from these new copies."""
    moved = {copy.name: copy for copy in copies if copy.is_staged}
    records = (r for r in installation.records_here() if not r.survives_reload)
    return [
        record
        for record in records
        if (copy := moved.get(record.plugin.marketplace)) and copy.folder_of(record.plugin.name)
    ]


def warn_of_reloads(
    marketplaces: Marketplaces, copies: Iterable[Marketplace], packages: Iterable[Package]
) -> list[Comparison]:
    """For a command that moves a copy on its way to other plugins."""
    installation, placed = marketplaces.installation, {p.id for p in packages if p.staged}
    found = []
    for copy in copies:
        if any(record.plugin not in placed for record in unpinned_inside(installation, [copy])):
            found += changes_on_reload(installation, marketplaces.session, copy, placed)
    for each in found:
        plugin, what = each.package.id, "new or changed code" if each.code else "other content"
        installation.warn(
            f"A reload of Claude Code now gives {plugin} {what}, from its marketplace's new copy. "
            f"`mkt diff {plugin}` shows it."
        )
    return found


def changes_on_reload(
    installation: Installation, session: Session, copy: Marketplace, but: Collection[PluginId] = ()
) -> list[Comparison]:
    """What a new copy, under the name that the records have, does to the unpinned plugins in it."""
    marketplaces, found = Marketplaces(installation, session, given=[copy]), []
    for record in installation.records_here():
        name = copy.catalog.successor(record.plugin.name)
        is_inside = record.plugin.marketplace == copy.name and name and copy.folder_of(name)
        if not name or not is_inside or record.survives_reload or record.plugin in but:
            continue
        try:
            package = package_at(marketplaces, PluginId(name, copy.name), Revision())
            found.append(compare_with(marketplaces, record.slot, record, package))
        except MktError as error:
            installation.warn(error.about(str(record.plugin)).message)
    return [each for each in found if each.status != "unchanged"]


def runs_command(marketplaces: Marketplaces, plugin: PluginId) -> bool:
    offer = attempt(partial(find_offer, marketplaces, plugin))
    if isinstance(offer, Offer) and offer.origin.program:
        cause = "needs a command to be run; only `mkt update` does that."
        marketplaces.installation.warn(f"{plugin} {cause}")
        return True
    return False
