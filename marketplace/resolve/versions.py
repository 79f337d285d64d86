"""The versions that a plugin has had, and the one that a typed revision means."""

import posixpath
import re
from typing import NamedTuple

from marketplace.content.catalog import Catalog
from marketplace.fetch.git import Repository
from marketplace.model import jsontext, ranges
from marketplace.model.content import Revision, is_commit
from marketplace.model.errors import MktError, attempt
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import MarketplacePin, PluginPin
from marketplace.model.manifest import MANIFEST, parse_manifest
from marketplace.model.sources import CATALOG_PATH, Git
from marketplace.model.text import abridged
from marketplace.origins.git import GitOrigin
from marketplace.resolve import staging
from marketplace.resolve.fetching import require_on_ref
from marketplace.resolve.marketplaces import Marketplaces, Refresh
from marketplace.resolve.offers import find_offer, offer_at
from marketplace.resolve.package import Offer, Package, offer_in

_SHOWN = 12


class Known(NamedTuple):
    versions: dict[str, Revision]  # the newest first
    commits: list[str]


def known_versions(marketplaces: Marketplaces, offer: Offer) -> Known:
    """A version that was never tagged is the last commit whose manifest gave it."""
    workspace, name = marketplaces.session.workspace, offer.id.name
    if not (source := offer.repository):
        published = offer.origin.published_versions(workspace)
        return Known({version: Revision(release=version) for version in published}, [])
    remote, found = Repository(workspace, source), dict[str, Revision]()
    folder = offer.entry.folder or (isinstance(offer.origin, GitOrigin) and offer.origin.subfolder)
    paths = [posixpath.normpath(f"{folder or '.'}/{file}") for file in (MANIFEST, "plugin.json")]
    history = remote.history_of(source.ref, paths)
    for commit, data in history.contents.items():
        if version := parse_manifest(jsontext.salvage(data.decode(errors="replace"))).version:
            found.setdefault(version, Revision(commit))
    if not found and offer.entry.folder and offer.entry.version:
        catalogs = remote.history_of(source.ref, [source.path or CATALOG_PATH])
        for commit, data in catalogs.contents.items():
            if version := _listed_version(data, name):
                found.setdefault(version, Revision(commit))
    tagged = remote.tags(ranges.tag_prefix(name))
    found |= {version: Revision(commit) for version, commit in tagged.items()}
    ordered = dict.fromkeys([*ranges.newest_first(found, ()), *found])
    return Known({version: found[version] for version in ordered}, history.commits)


def package_for(marketplaces: Marketplaces, plugin: PluginId, typed: str) -> Package:
    """`typed` is a version, an npm range, a tag or a commit."""
    marketplaces.load_all({plugin.marketplace: Refresh.IF_STALE})
    offer = find_offer(marketplaces, plugin)
    if offer.repository and is_commit(typed):
        return package_at(marketplaces, plugin, Revision(typed))
    known = known_versions(marketplaces, offer)
    if revision := _meant(marketplaces, offer, typed, known):
        return package_at(marketplaces, plugin, revision)
    listed = list(known.versions)
    if not listed:
        present = package_at(marketplaces, plugin, Revision())
        is_in_range = ranges.is_range(typed) and ranges.satisfies(present.release, typed)
        if typed == present.version or is_in_range:
            return present
        listed = [present.version]
    message = (
        f'{plugin} has no version, tag or commit "{typed}". It has: {abridged(listed, _SHOWN)}.'
    )
    raise MktError("revision_not_found", message, knownVersions=listed)


def package_at(marketplaces: Marketplaces, plugin: PluginId, revision: Revision) -> Package:
    """A relative plugin comes with the entry of that time, as it may have moved or gone since."""
    installation, session = marketplaces.installation, marketplaces.session
    present = marketplaces.load(plugin.marketplace)
    entry = present.catalog.entries.get(plugin.name)
    is_inside = isinstance(present.source, Git) and (not entry or entry.folder)
    if is_inside and revision.commit and not revision.release:
        offer = offer_at(marketplaces, plugin, MarketplacePin("", revision.commit))
    else:
        offer = offer_in(present, plugin)
    staging.require_permission(installation, session, offer)
    return staging.fetch_package(installation, session, offer, revision)


def require_reachable(
    marketplaces: Marketplaces, offer: Offer, pin: PluginPin, *, has_ranges: bool = False
) -> None:
    """A pin may hold its source back, but not lead it elsewhere."""
    source, policy = offer.repository, marketplaces.installation.policy
    is_present = offer.entry.folder and pin.commit == offer.marketplace.commit
    if not source or not pin.commit or is_present:
        return
    remote, ref = Repository(marketplaces.session.workspace, source), source.ref
    if pin.release and (has_ranges or not ref):
        ref = f"refs/tags/{ranges.tag_prefix(offer.id.name)}{pin.release}"
    # Under an allowlist, a catalog's own commit is the one that was approved.
    may_precede = pin.held and is_commit(ref) and policy.allowlist is None
    if not (may_precede and (remote.workspace.offline or remote.leads_to(ref, pin.commit))):
        require_on_ref(policy, remote, ref, pin.commit)


def _meant(marketplaces: Marketplaces, offer: Offer, typed: str, known: Known) -> Revision | None:
    if typed in known.versions:
        return known.versions[typed]
    source, workspace = offer.repository, marketplaces.session.workspace
    if source and (tagged := Repository(workspace, source).tags("").get(typed)):
        return Revision(tagged)
    # A version that is a commit may have a folder's hash after it.
    short = re.fullmatch("([0-9a-f]{7,63})(-[0-9a-f]{8})?", typed)
    if short and len(commits := [c for c in known.commits if c.startswith(short[1])]) == 1:
        return Revision(commits[0])
    fitting = ranges.newest_first(known.versions, [typed]) if ranges.is_range(typed) else []
    return known.versions[fitting[0]] if fitting else None


def _listed_version(data: bytes, name: str) -> str | None:
    catalog = attempt(lambda: Catalog(jsontext.salvage(data.decode(errors="replace")), ""))
    entry = catalog.entries.get(name) if isinstance(catalog, Catalog) else None
    return entry.version if entry else None
