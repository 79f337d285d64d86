"""Choosing a revision for each wanted plugin and for all that they depend on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from marketplace.fetch.workspace import attempt, parallel
from marketplace.model.content import content_hash
from marketplace.model.entries import dependencies, plugin_source
from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import PluginPin
from marketplace.ops.dependents import installed_dependencies
from marketplace.ops.markets import Markets, Refresh
from marketplace.ops.package import (
    Listed,
    Package,
    Ranges,
    Revision,
    describe_ranges,
    installed_files,
    installed_plugin,
)
from marketplace.state.receipts import read_receipt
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
        self.trusts_disk = True  # False when the bytes must be the source's, as for a lock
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
            if dependent not in resolved:
                yield from ((dependent, d.plugin, d.range) for d in found if d.range)

    def _choose(self, needs: list[Need]) -> None:
        refresh: dict[str, Refresh] = {}
        for need in needs:
            plugin = need.plugin
            urge = Refresh.NO if self.record(plugin) else Refresh.IF_STALE
            urge = Refresh.YES if plugin in self.renew else urge
            refresh[plugin.marketplace] = max(urge, refresh.get(plugin.marketplace, urge))
        self.markets.open(refresh)
        to_fetch: list[tuple[Need, Listed]] = []
        for need in needs:
            got = attempt(partial(self._keep_or_list, need))
            if isinstance(got, Listed):
                to_fetch.append((need, got))
            else:
                self._chosen[need.plugin, need.ranges] = got
        listings = [listed for _, listed in to_fetch]
        fetched = parallel(lambda job: self._fetch(*job, listings), to_fetch)
        for (need, _), package in zip(to_fetch, fetched, strict=True):
            self._chosen[need.plugin, need.ranges] = package

    def _keep_or_list(self, need: Need) -> Package | Listed:
        plugin, record = need.plugin, self.record(need.plugin)
        self.config.policy.check_plugin(plugin)
        self._require_allowed(need)
        listed = find_listed(self.markets, plugin)
        if record and plugin not in self.renew and (package := self._installed(listed, record)):
            if package.fits(need.ranges):
                return package
            if not self.renew:
                message = f"{package.release} is installed, but {describe_ranges(need.ranges)}."
                raise MktError(
                    "dependency_version_conflict", f"{message} Try `mkt update {plugin}`."
                )
        from marketplace.ops.staging import require_permission

        is_dependency = len(need.chain) > 1
        require_permission(self.config, self.markets.session, listed, is_dependency=is_dependency)
        return listed

    def _pin(self, listed: Listed) -> PluginPin | None:
        pin = self.pins.get(str(listed.id))
        return pin if pin and pin.source == listed.source.label else None

    def _installed(self, listed: Listed, record: Record) -> Package | None:
        """The installed copy, if it will do."""
        pin, revision = self._pin(listed), Revision.of_record(record)
        if not self.config.records.folder(record).is_dir() or record.problem:
            return None
        if pin or not self.trusts_disk:
            receipt = read_receipt(self.config.places, record)
            if listed.is_in_place:
                return None
            if pin:
                actual = (
                    receipt.hash if receipt else content_hash(installed_files(self.config, record))
                )
                if (actual, record.version, record.commit) != (pin.hash, pin.version, pin.commit):
                    return None
                revision = Revision.of_pin(pin)
            elif not receipt or not revision.commit or self._has_moved(listed, revision):
                return None
        return Package(
            listed, installed_plugin(self.config, record, listed.entry), record.version, revision
        )

    def _has_moved(self, listed: Listed, revision: Revision) -> bool:
        """Whether the catalog now names another commit than the installed one."""
        relative = listed.source.kind == "relative"
        named = listed.market.commit if relative else listed.source.fields.get("sha")
        return not revision.release and named not in (None, revision.commit)

    def _fetch(self, need: Need, listed: Listed, listings: list[Listed]) -> Package:
        from marketplace.ops import releases, staging

        session, source = self.markets.session, listed.source
        neighbours = [
            other.source.path
            for other in listings
            if (other.source[:2], other.source.ref) == (source[:2], source.ref)
        ]
        fetch = partial(staging.fetch_package, self.config, session, listed, neighbours=neighbours)
        if pin := self._pin(listed):
            package = staging.from_seed(session, listed, pin) or fetch(Revision.of_pin(pin))
            if not package.copy or content_hash(package.copy.files) != pin.hash:
                message = "Its content does not match the hash in the lock."
                raise MktError(
                    "hash_mismatch",
                    f"{message} If that is right, run `mkt lock --upgrade {listed.id}`.",
                )
            if package.fits(need.ranges):
                return package if listed.is_in_place else package._replace(version=pin.version)
        record = self.record(listed.id)
        if record and not self.trusts_disk and listed.id not in self.renew:
            revision = Revision.of_record(record)
            if not self._has_moved(listed, revision) and (package := fetch(revision)).fits(
                need.ranges
            ):
                return package
        if unchanged := record and not need.ranges and self._unchanged(listed, record):
            return unchanged
        return releases.best(self.config, session, listed, need.ranges, fetch)

    def _unchanged(self, listed: Listed, record: Record) -> Package | None:
        """Spare the fetch when entry and commit are as at the install, and the copy is whole."""
        receipt, remote = (
            read_receipt(self.config.places, record),
            listed.repository(self.markets.session),
        )
        if (
            not receipt
            or not remote
            or receipt.entry != listed.digest
            or "resolvedVersion" in record.fields
        ):
            return None
        relative = listed.source.kind == "relative"
        tip = listed.market.commit if relative else remote.tip(listed.source.ref)
        if tip != record.commit or installed_files(self.config, record) != receipt.files:
            return None
        plugin = installed_plugin(self.config, record, listed.entry)
        return Package(listed, plugin, record.version, Revision(record.commit))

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


def find_listed(markets: Markets, plugin: PluginId, *, may_refresh: bool = True) -> Listed:
    if may_refresh and plugin.name not in markets[plugin.marketplace].catalog.entries:
        markets.open({plugin.marketplace: Refresh.YES})  # it may be new
    market = markets[plugin.marketplace]
    entry = market.catalog.entry(plugin.name, plugin.marketplace)
    if not plugin.is_valid:
        message = "A name starts with a letter or digit and holds only those, '.', '_' and '-'."
        raise MktError("invalid_plugin_id", message)
    return Listed(plugin, market, entry, plugin_source(entry, market.catalog.plugin_root))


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
