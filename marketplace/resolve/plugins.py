"""From a Request to a Resolution: a package for each wanted plugin and all that it depends on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from marketplace.diagnose.dependents import installed_dependencies
from marketplace.fetch.workspace import parallel
from marketplace.model.errors import MktError, attempt, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import PluginPin
from marketplace.resolve.choice import Choice
from marketplace.resolve.marketplaces import Marketplaces, Refresh
from marketplace.resolve.offers import offer_for
from marketplace.resolve.package import Package, Ranges, describe_ranges
from marketplace.resolve.restore import as_installed
from marketplace.resolve.staging import require_not_denied, require_permission
from marketplace.state.records import Record

_MAX_ROUNDS = 100
_DEPENDENCY_CODES = {
    "not_found": "dependency_resolution_failed",
    "plugin_policy_blocked": "dependency_policy_blocked",
    "plugin_denied": "dependency_policy_blocked",
}


class Request(NamedTuple):
    """What is installed is kept, unless a pin differs or `renew` names it."""

    wanted: Sequence[PluginId]
    installed: Mapping[PluginId, Record] = {}
    pins: Mapping[PluginId, PluginPin] = {}
    renew: Collection[PluginId] = ()
    for_lock: bool = False  # whether what is chosen goes into a lock
    takes_denied: bool = False  # for content that is only to be read


class Resolution(NamedTuple):
    packages: dict[PluginId, Package]  # of each wanted plugin that can be had whole
    failures: dict[PluginId, list[MktError]]  # of each that cannot

    @property
    def errors(self) -> list[MktError]:
        return [error for errors in self.failures.values() for error in errors]

    def require_whole(self) -> dict[PluginId, Package]:
        raise_all(self.errors)
        return self.packages


def resolve(marketplaces: Marketplaces, request: Request) -> Resolution:
    resolver, failures = _Resolver(marketplaces, request), dict[PluginId, list[MktError]]()
    while wanted := [plugin for plugin in request.wanted if plugin not in failures]:
        resolution = resolver.settle(wanted)
        if not resolution.failures:
            return Resolution(resolution.packages, failures)
        failures |= resolution.failures
    return Resolution({}, failures)


def as_pinned_or_installed(marketplaces: Marketplaces, record: Record) -> Package:
    """An install's files as its source has them."""
    installation, plugin = marketplaces.installation, record.plugin
    if not (pin := installation.pins(record.slot).plugins.get(plugin)):
        return as_installed(marketplaces, record)
    offer = offer_for(marketplaces, plugin, pin, None)
    require_permission(installation, marketplaces.session, offer)
    return Choice(marketplaces, offer, (), None, pin, False, True).fetch(())


class _Need(NamedTuple):
    chain: tuple[PluginId, ...]  # from a wanted plugin down to this one
    asked: Ranges

    @property
    def plugin(self) -> PluginId:
        return self.chain[-1]


class _Resolver:
    def __init__(self, marketplaces: Marketplaces, request: Request) -> None:
        self._marketplaces = marketplaces
        self._installation = marketplaces.installation
        self._request = request
        self._chosen: dict[tuple[PluginId, Ranges], Package | MktError] = {}

    def settle(self, wanted: Sequence[PluginId]) -> Resolution:
        """A package's needs are known only once it is fetched, so go round until nothing moves."""
        packages: dict[PluginId, Package] = {}
        for _ in range(_MAX_ROUNDS):
            needs = self._needs(wanted, packages)
            self._choose([need for need in needs if (need.plugin, need.asked) not in self._chosen])
            chosen = {need.plugin: self._chosen[need.plugin, need.asked] for need in needs}
            before = packages
            packages = {plugin: got for plugin, got in chosen.items() if isinstance(got, Package)}
            if before.keys() == packages.keys() and all(before[p] is packages[p] for p in packages):
                failures: dict[PluginId, list[MktError]] = {}
                for need in needs:
                    if error := _failure(need, chosen[need.plugin], packages):
                        failures.setdefault(need.chain[0], []).append(error)
                return Resolution(packages, failures)
        message = "The dependencies are too deep, or never settle."
        raise MktError("dependency_resolution_failed", message)

    def _needs(self, wanted: Sequence[PluginId], known: Mapping[PluginId, Package]) -> list[_Need]:
        queue: list[tuple[PluginId, ...]] = [(plugin,) for plugin in dict.fromkeys(wanted)]
        seen, asked = set(wanted), dict[PluginId, set[tuple[PluginId, str]]]()
        for chain in queue:
            for needed, text in known[chain[-1]].needs if chain[-1] in known else ():
                if text:
                    asked.setdefault(needed, set()).add((chain[-1], text))
                if needed not in seen:
                    seen.add(needed)
                    queue.append((*chain, needed))
        for dependent, needed, text in self._installed_ranges(seen):
            asked.setdefault(needed, set()).add((dependent, text))
        return [_Need(chain, tuple(sorted(asked.get(chain[-1], ())))) for chain in queue]

    def _installed_ranges(
        self, resolved: set[PluginId]
    ) -> Iterator[tuple[PluginId, PluginId, str]]:
        """Other installed plugins have a say in whatever is about to be fetched."""
        request = self._request
        if all(plugin in request.installed and plugin not in request.renew for plugin in resolved):
            return
        for dependent, needs in installed_dependencies(self._installation).items():
            # A lock is the team's, so what one person has installed beside it has no say.
            has_say = dependent in request.installed or not (request.pins or request.for_lock)
            if dependent not in resolved and has_say:
                yield from ((dependent, needed, text) for needed, text in needs if text)

    def _choose(self, needs: list[_Need]) -> None:
        refresh: dict[str, Refresh] = {}
        for plugin in (need.plugin for need in needs):
            is_settled = plugin in self._request.installed or plugin in self._request.pins
            urge = Refresh.NO if is_settled else Refresh.IF_STALE
            urge = Refresh.YES if plugin in self._request.renew else urge
            refresh[plugin.marketplace] = max(urge, refresh.get(plugin.marketplace, urge))
        self._marketplaces.load_all(refresh)
        due: list[Choice] = []
        for need in needs:
            if isinstance(got := attempt(partial(self._keep_or_prepare, need)), Choice):
                due.append(got)
            else:
                self._chosen[need.plugin, need.asked] = self._unless_denied(got)
        due.sort(key=lambda choice: not choice.offer.origin.server)  # copy while the others wait
        origins = [choice.offer.origin for choice in due]
        for choice, got in zip(due, parallel(lambda c: c.fetch(origins), due), strict=True):
            self._chosen[choice.offer.id, choice.asked] = self._unless_denied(got)

    def _unless_denied(self, got: Package | MktError) -> Package | MktError:
        if isinstance(got, MktError) or self._request.takes_denied:
            return got
        return attempt(partial(require_not_denied, self._installation, got)) or got

    def _keep_or_prepare(self, need: _Need) -> Package | Choice:
        plugin, request = need.plugin, self._request
        installation, session = self._installation, self._marketplaces.session
        installation.policy.check_plugin(plugin)
        self._require_allowed(need)
        record, pin = request.installed.get(plugin), request.pins.get(plugin)
        if not request.takes_denied:  # as far as can be told without a fetch
            version, hashes = (pin.version, [pin.hash]) if pin else (None, [])
            installation.check_content(plugin, version, lambda: hashes)
        offer = offer_for(self._marketplaces, plugin, pin, record)
        renews = plugin in request.renew
        choice = Choice(
            self._marketplaces, offer, need.asked, record, pin, renews, request.for_lock
        )
        if record and (package := choice.installed()):
            if package.fits(need.asked):
                return package
            if not request.renew and not request.for_lock:
                raise MktError(
                    "dependency_version_conflict",
                    f"{package.release} is installed, but {describe_ranges(need.asked)}. "
                    f"Run `mkt uninstall {plugin} --scope {record.slot.scope} --keep-data` first.",
                )
        if offer.origin.program and len(need.chain) > 1:
            cause = "It runs a command, so it is never installed as a dependency."
            raise MktError("dependency_resolution_failed", f"{cause} Run `mkt install {plugin}`.")
        require_permission(installation, session, offer)
        return choice

    def _require_allowed(self, need: _Need) -> None:
        plugin, home = need.plugin, need.chain[0].marketplace
        is_accepted = plugin in self._request.installed and self._installation.is_enabled(plugin)
        if plugin.marketplace == home or is_accepted:
            return
        if plugin.marketplace not in self._marketplaces.load(home).catalog.may_depend_on:
            raise MktError(
                "dependency_resolution_failed",
                f'"{home}" does not list "{plugin.marketplace}" in '
                "allowCrossMarketplaceDependenciesOn. "
                f"If you trust it, run `mkt install {plugin}` first.",
            )


def _failure(
    need: _Need, got: Package | MktError, packages: Mapping[PluginId, Package]
) -> MktError | None:
    chain = need.chain
    if isinstance(got, Package):
        if not got.staged or not (cycle := _entry_cycle(need.plugin, packages)):
            return None
        chain = (*chain, *cycle)
        got = MktError("dependency_resolution_failed", "These depend on each other in a cycle.")
    code = _DEPENDENCY_CODES.get(got.code, got.code) if len(chain) > 1 else got.code
    return MktError(code, got.message, **got.fields).about(" → ".join(map(str, chain)))


def _entry_cycle(start: PluginId, packages: Mapping[PluginId, Package]) -> tuple[PluginId, ...]:
    """A way back to `start` by catalog entries. Claude Code loads a cycle of plugin.json files."""
    queue: list[tuple[PluginId, ...]] = [(start,)]
    seen = set()
    for path in queue:
        for needed, _ in packages[path[-1]].offer.entry.manifest.needs(path[-1]):
            if needed == start:
                return (*path[1:], start)
            if needed in packages and needed not in seen:
                seen.add(needed)
                queue.append((*path, needed))
    return ()
