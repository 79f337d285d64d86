"""Choosing a revision for each wanted plugin and for all that they depend on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from marketplace.fetch.workspace import attempt, parallel
from marketplace.model.entries import dependencies
from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import PluginPin
from marketplace.ops.lookup.dependents import installed_dependencies
from marketplace.ops.resolving.choice import Choice, find_listed
from marketplace.ops.resolving.markets import Markets, Refresh
from marketplace.ops.resolving.package import (
    Package,
    Ranges,
    describe_ranges,
)
from marketplace.state.records import Record

_MAX_ROUNDS = 100
_DEPENDENCY_CODES = {
    "not_found": "dependency_resolution_failed",
    "plugin_policy_blocked": "dependency_policy_blocked",
}


class Need(NamedTuple):
    chain: tuple[PluginId, ...]  # from a wanted plugin down to this one
    ranges: Ranges

    @property
    def plugin(self) -> PluginId:
        return self.chain[-1]


class Resolver:
    """Keeps what is installed at its scope, if any, unless a pin differs or `renew` names it."""

    def __init__(
        self,
        markets: Markets,
        scope: str | None,
        pins: Mapping[str, PluginPin] | None = None,
        renew: Collection[PluginId] = (),
    ) -> None:
        self.markets = markets
        self.config = markets.config
        self.scope = scope
        self.pins = pins or {}
        self.renew = renew
        self.for_lock = False  # whether what is resolved goes into a lock
        self.failures: dict[PluginId, list[MktError]] = {}  # by wanted plugin
        self._chosen: dict[tuple[PluginId, Ranges], Package | MktError] = {}

    def resolve(self, wanted: Sequence[PluginId]) -> dict[PluginId, Package]:
        """All or nothing: a failure names every cause."""
        packages = self.resolve_each(wanted)
        raise_all([error for errors in self.failures.values() for error in errors])
        return packages

    def resolve_each(self, wanted: Sequence[PluginId]) -> dict[PluginId, Package]:
        """Leaves out, and notes in `failures`, each wanted plugin that cannot be had whole."""
        while wanted := [plugin for plugin in wanted if plugin not in self.failures]:
            packages = self._settle(wanted)
            if self.failures.keys().isdisjoint(wanted):
                return packages
        return {}

    def record(self, plugin: PluginId) -> Record | None:
        scope = self.scope
        return (
            self.config.records.find(plugin, scope, self.config.project_for(scope))
            if scope
            else None
        )

    def _settle(self, wanted: Sequence[PluginId]) -> dict[PluginId, Package]:
        """A package's needs are known only once it is fetched, so go round until nothing moves."""
        packages: dict[PluginId, Package] = {}
        for _ in range(_MAX_ROUNDS):
            needs = self._needs(wanted, packages)
            self._choose([n for n in needs if (n.plugin, n.ranges) not in self._chosen])
            chosen = {need.plugin: self._chosen[need.plugin, need.ranges] for need in needs}
            settled = {plugin: got for plugin, got in chosen.items() if isinstance(got, Package)}
            if settled.keys() == packages.keys() and all(
                settled[p] is packages[p] for p in settled
            ):
                for need in needs:
                    self._note_failure(need, chosen[need.plugin], packages)
                return packages
            packages = settled
        raise MktError(
            "dependency_resolution_failed", "The dependencies are too deep, or never settle."
        )

    def _needs(
        self, wanted: Sequence[PluginId], packages: Mapping[PluginId, Package]
    ) -> list[Need]:
        queue: list[tuple[PluginId, ...]] = [(plugin,) for plugin in dict.fromkeys(wanted)]
        seen, ranges = set(wanted), dict[PluginId, set[tuple[PluginId, str]]]()
        for chain in queue:
            package = packages.get(chain[-1])
            for needed, asked in package.plugin.dependencies(chain[-1]) if package else ():
                if asked:
                    ranges.setdefault(needed, set()).add((chain[-1], asked))
                if needed not in seen:
                    seen.add(needed)
                    queue.append((*chain, needed))
        for dependent, needed, asked in self._installed_ranges(seen):
            ranges.setdefault(needed, set()).add((dependent, asked))
        return [Need(chain, tuple(sorted(ranges.get(chain[-1], ())))) for chain in queue]

    def _installed_ranges(
        self, resolved: set[PluginId]
    ) -> Iterator[tuple[PluginId, PluginId, str]]:
        """Other installed plugins have a say in whatever is about to be fetched."""
        if all(self.record(plugin) and plugin not in self.renew for plugin in resolved):
            return
        for dependent, found in installed_dependencies(self.config).items():
            # A lock is the team's, so what one person has installed beside it has no say.
            has_say = self.record(dependent) or not (self.pins or self.for_lock)
            if dependent not in resolved and has_say:
                yield from ((dependent, d.plugin, d.range) for d in found if d.range)

    def _choose(self, needs: list[Need]) -> None:
        refresh: dict[str, Refresh] = {}
        for need in needs:
            plugin = need.plugin
            urge = Refresh.NO if self.record(plugin) else Refresh.IF_STALE
            urge = Refresh.YES if plugin in self.renew else urge
            refresh[plugin.marketplace] = max(urge, refresh.get(plugin.marketplace, urge))
        self.markets.open(refresh)
        to_fetch: list[Choice] = []
        for need in needs:
            got = attempt(partial(self._keep_or_prepare, need))
            if isinstance(got, Choice):
                to_fetch.append(got)
            else:
                self._chosen[need.plugin, need.ranges] = got
        folders: dict[tuple[str, str | None], list[str]] = {}  # of each repository and ref
        for source in (choice.listed.source for choice in to_fetch):
            if source.kind == "git-subdir":
                folders.setdefault((source.location, source.ref), []).append(source.path)

        def fetch(choice: Choice) -> Package:
            source = choice.listed.source
            return choice.fetch(folders.get((source.location, source.ref), ()))

        for choice, package in zip(to_fetch, parallel(fetch, to_fetch), strict=True):
            self._chosen[choice.listed.id, choice.ranges] = package

    def _keep_or_prepare(self, need: Need) -> Package | Choice:
        plugin = need.plugin
        self.config.policy.check_plugin(plugin)
        self._require_allowed(need)
        listed, pin = find_listed(self.markets, plugin), self.pins.get(str(plugin))
        record, renews = self.record(plugin), plugin in self.renew
        choice = Choice(self.markets, listed, need.ranges, record, pin, renews, self.for_lock)
        if package := choice.installed():
            if package.fits(need.ranges):
                return package
            if not self.renew and not self.for_lock:
                raise MktError(
                    "dependency_version_conflict",
                    f"{package.release} is installed, but {describe_ranges(need.ranges)}. "
                    f"Run `mkt uninstall {plugin} --scope {self.scope} --keep-data` first.",
                )
        from marketplace.ops.resolving.staging import require_permission

        is_dependency = len(need.chain) > 1
        require_permission(self.config, self.markets.session, listed, is_dependency=is_dependency)
        return choice

    def _require_allowed(self, need: Need) -> None:
        plugin, home = need.plugin, need.chain[0].marketplace
        if plugin.marketplace == home or (self.record(plugin) and self.config.is_enabled(plugin)):
            return
        if plugin.marketplace not in self.markets[home].catalog.may_depend_on:
            raise MktError(
                "dependency_resolution_failed",
                f'"{home}" does not list "{plugin.marketplace}" in '
                "allowCrossMarketplaceDependenciesOn. "
                f"If you trust it, run `mkt install {plugin}` first.",
            )

    def _note_failure(
        self, need: Need, got: Package | MktError, packages: Mapping[PluginId, Package]
    ) -> None:
        chain = need.chain
        if isinstance(got, Package):
            if not got.copy or not (cycle := _entry_cycle(need.plugin, packages)):
                return
            chain = (*chain, *cycle)
            got = MktError("dependency_resolution_failed", "These depend on each other in a cycle.")
        code = _DEPENDENCY_CODES.get(got.code, got.code) if len(chain) > 1 else got.code
        error = MktError(code, got.message, **got.fields).about(" → ".join(map(str, chain)))
        self.failures.setdefault(chain[0], []).append(error)


def _entry_cycle(start: PluginId, packages: Mapping[PluginId, Package]) -> tuple[PluginId, ...]:
    """A way back to `start` by catalog entries. Claude Code loads a cycle of plugin.json files."""
    queue: list[tuple[PluginId, ...]] = [(start,)]
    seen = set()
    for path in queue:
        for needed, _ in dependencies(path[-1], packages[path[-1]].listed.entry):
            if needed == start:
                return (*path[1:], start)
            if needed in packages and needed not in seen:
                seen.add(needed)
                queue.append((*path, needed))
    return ()
