"""What the plugins of the catalog need of each other."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

from marketplace.authoring.catalog import pointers
from marketplace.authoring.catalog.entries import note_of
from marketplace.authoring.catalog.file import CatalogFile
from marketplace.authoring.catalog.proposals import Proposal
from marketplace.content.plugin import Plugin
from marketplace.fetch.workspace import parallel
from marketplace.model import ranges
from marketplace.model.errors import MktError, attempt
from marketplace.model.ids import PluginId
from marketplace.model.manifest import Dependency
from marketplace.resolve.fetcher import Fetcher
from marketplace.state.installation import Installation

Needs = Mapping[str, list[Dependency]]  # by the plugin that has them


def listed_needs(
    installation: Installation,
    catalog: CatalogFile,
    fetcher: Fetcher,
    leaving: Collection[str] = (),
) -> Needs:
    """Where a plugin cannot be read, only its entry's, with a warning."""
    names = [name for name in catalog.entries if name not in leaving]
    found = {}
    for name, got in zip(names, parallel(partial(_read, catalog, fetcher), names), strict=True):
        if isinstance(got, MktError):
            installation.warn(f"What the plugin.json of {name} needs is not known. {got.message}")
            got = catalog.entries[name].manifest.needs(PluginId(name, catalog.name))
        found[name] = got
    return found


def unmet(catalog: CatalogFile, proposals: Mapping[str, Proposal]) -> dict[str, MktError]:
    """The proposals that bring a need which the catalog, with all of them, would not meet."""
    failures: dict[str, MktError] = {}
    for name, proposal in proposals.items():
        known = proposal.before.manifest.needs(proposal.package.id) if proposal.before else []
        for need in (need for need in proposal.package.needs if need not in known):
            if error := attempt(partial(_require_met, catalog, proposals, need)):
                failures.setdefault(name, error)
    return failures


def is_range_at_stake(proposal: Proposal) -> bool:
    before = proposal.review.comparison.before
    return bool(proposal.vendored and before and before.release != proposal.package.release)


def outgrown(listed: Needs, proposals: Mapping[str, Proposal]) -> dict[str, MktError]:
    """The proposals that would take a plugin out of a range that another one asks for."""
    failures = {}
    needs = {**listed, **{name: proposal.package.needs for name, proposal in proposals.items()}}
    for dependent, needed, asked in _ranges(needs):
        moving = proposals.get(needed.name)
        is_at_stake = moving and moving.package.id == needed and is_range_at_stake(moving)
        if moving and is_at_stake and not ranges.satisfies(moving.package.release, asked):
            message = f"It is now at {moving.package.release}, but {dependent} needs {asked}."
            failures[needed.name] = MktError("dependency_version_conflict", message)
    return failures


def _ranges(needs: Needs) -> Iterator[tuple[str, PluginId, str]]:
    for dependent, dependencies in needs.items():
        yield from ((dependent, needed, asked) for needed, asked in dependencies if asked)


def _read(catalog: CatalogFile, fetcher: Fetcher, name: str) -> list[Dependency]:
    entry, plugin = catalog.entries[name], PluginId(name, catalog.name)
    if entry.folder:
        return Plugin.for_install(catalog.root / entry.folder, entry).manifest.needs(plugin)
    if note := note_of(entry):
        dependencies = entry.manifest.dependencies + note.dependencies
        return entry.manifest._replace(dependencies=dependencies).needs(plugin)
    return fetcher.package(catalog.offer(name, entry)).needs


def _require_met(catalog: CatalogFile, proposals: Mapping[str, Proposal], need: Dependency) -> None:
    needed, asked = need
    if needed.marketplace != catalog.name:
        if needed.marketplace not in catalog.catalog.may_depend_on:
            cause = f"It needs {needed}, which installs only from that marketplace."
            advice = "If your users have it, list it in allowCrossMarketplaceDependenciesOn."
            raise MktError("dependency_resolution_failed", f"{cause} {advice}")
        return
    if needed.name not in proposals and needed.name not in catalog.entries:
        message = f"It needs {needed.name}. Add that first, with `mkt catalog add`."
        raise MktError("dependency_missing", message)
    if not asked:
        return
    release = _local_release(catalog, proposals, needed.name, asked)
    if not release or not ranges.is_range(asked) or not ranges.satisfies(release, asked):
        message = f"It needs {needed.name} {asked}, and this catalog has {release or 'no version'}."
        raise MktError("dependency_version_conflict", message)


def _local_release(
    catalog: CatalogFile, proposals: Mapping[str, Proposal], name: str, asked: str
) -> str | None:
    proposal = proposals.get(name)
    entry = proposal.package.offer.entry if proposal else catalog.entries[name]
    if not entry.folder:
        cause = f"It needs {name} {asked}, and for a range Claude Code takes upstream's newest tag"
        raise pointers.refusal(f"{cause}, whatever a pointer to {name} pins")
    if proposal:
        return proposal.package.plugin.manifest.version
    return Plugin.for_install(catalog.root / entry.folder, entry).manifest.version
