"""What each settings file requires of a machine, and the packages that satisfy it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import MANAGED, SCOPES, PluginId, Slot
from marketplace.model.lockfile import Lock
from marketplace.model.sources import Inline
from marketplace.resolve.marketplaces import Marketplaces, Refresh, Terms
from marketplace.resolve.package import Package
from marketplace.resolve.pins import marketplace_pins
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation
from marketplace.state.records import Record
from marketplace.state.settings import Settings

_BANS = (
    "plugin_denied",
    "plugin_policy_blocked",
    "dependency_policy_blocked",
    "marketplace_policy_blocked",
)


class Requirements(NamedTuple):
    slot: Slot  # where its plugins are installed
    settings: Settings
    plugins: list[PluginId]
    marketplaces: list[str]


class Refusal(NamedTuple):
    """Something that settings require and the organization forbids."""

    slot: Slot
    subject: PluginId | str  # or a marketplace's name
    error: MktError


class Provision(NamedTuple):
    marketplaces: Marketplaces
    packages: list[tuple[Requirements, dict[PluginId, Package]]]
    refusals: list[Refusal]


def requirements_of(installation: Installation, scope: str | None) -> list[Requirements]:
    """The project's come first, so that its pins win where two locks differ."""
    if baseline := installation.baseline:
        baseline.require_readable()
        return [Requirements(Slot("user"), baseline, baseline.wanted, baseline.declared_names)]
    found, scopes = [], [each for each in ("project", "user", "local") if scope in (None, each)]
    for settings in dict.fromkeys(map(installation.settings, scopes)):
        settings.require_readable()
        wanted, slot = settings.wanted, installation.slot(settings.scope)
        if not settings.project:
            wanted = [plugin for plugin in wanted if not _came_with_managed(installation, plugin)]
        found.append(Requirements(slot, settings, wanted, settings.declared_names))
    if scope not in SCOPES:
        managed = installation.managed
        found.append(Requirements(MANAGED, managed, managed.wanted, managed.declared_names))
    return found


def provide(
    installation: Installation,
    session: Session,
    required: list[Requirements],
    *,
    locked: bool,
    is_kept: Callable[[Record], bool],
) -> Provision:
    """Every package that is not banned, or every cause of failure."""
    requests, refresh = [], dict[str, Refresh]()
    for each in required:
        _check_lock(installation, each.settings, locked, [])
        requests.append(request := _request(installation, session, each, is_kept))
        due = (p for p in each.plugins if p not in request.installed and p not in request.pins)
        names = [*each.marketplaces, *(plugin.marketplace for plugin in each.plugins)]
        refresh = dict.fromkeys(names, Refresh.NO) | refresh
        refresh |= {plugin.marketplace: Refresh.IF_STALE for plugin in due}
    held = marketplace_pins(installation, (each.slot for each in required))
    marketplaces = Marketplaces(installation, session, Terms(held, heeds_project=True))
    marketplaces.load_all(refresh)
    broken = {n: got for n in refresh if isinstance(got := marketplaces.try_load(n), MktError)}
    failures = [Refusal(required[0].slot, name, e.about(name)) for name, e in broken.items()]
    packages = []
    for each, request in zip(required, requests, strict=True):
        wanted = [plugin for plugin in request.wanted if plugin.marketplace not in broken]
        resolution = resolve(marketplaces, request._replace(wanted=wanted))
        for plugin, causes in resolution.failures.items():
            failures += (Refusal(each.slot, plugin, cause) for cause in causes)
        packages.append((each, resolution.packages))
    if not all(failure.error.code in _BANS for failure in failures):
        raise_all([with_advice(e, installation, slot, name) for slot, name, e in failures])
    for each, found in packages:
        _check_lock(installation, each.settings, locked, _unpinned(marketplaces, each, found))
    return Provision(marketplaces, packages, failures)


def _request(
    installation: Installation,
    session: Session,
    required: Requirements,
    is_kept: Callable[[Record], bool],
) -> Request:
    """A start folds all the installs of a plugin that policy requires into one managed install."""
    slot, seeded = required.slot, session.seed.lock if session.seed else Lock()
    pins, wanted = dict(seeded.with_pins(installation.pins(slot)).plugins), required.plugins
    records = installation.records.at(slot)
    for plugin in filter(installation.policy.requires, wanted if slot != MANAGED else ()):
        if shared := installation.records.find(plugin, MANAGED):
            records[plugin] = shared
        if pin := installation.managed_pin(plugin):
            if pins.get(plugin, pin).hash != pin.hash:
                installation.warn(f"The managed lock holds {plugin} at {pin.version}, here too.")
            pins[plugin] = pin
    return Request(wanted, {p: record for p, record in records.items() if is_kept(record)}, pins)


def with_advice(error: MktError, installation: Installation, slot: Slot, name: object) -> MktError:
    """For a pin that its source no longer bears out."""
    if error.code not in ("hash_mismatch", "lock_invalid") or not installation.is_locked(slot):
        return error
    advice = (
        f"`{installation.settings_for(slot).lock_command} --upgrade {name}` takes what it has now."
    )
    return MktError(error.code, f"{error.message} {advice}", **error.fields)


def _came_with_managed(installation: Installation, plugin: PluginId) -> bool:
    """A managed plugin's dependency is installed with it, but switched on in user settings."""
    records = [record for record in installation.records.of(plugin) if not record.slot.project]
    return [(record.slot.scope, record.is_auto) for record in records] == [("managed", True)]


def _check_lock(
    installation: Installation, settings: Settings, locked: bool, more: list[str]
) -> None:
    if lock := installation.lock(settings):
        if found := _disagreements(settings, lock) or more:
            message = f"{settings.lock_path} is out of step: {'; '.join(found)}."
            message += f" Run `{settings.lock_command}`."
            if locked:
                raise MktError("lock_outdated", message)
            installation.warn(message)
    elif locked and settings.scope != "local":
        if settings.wanted or not settings.exists:  # or else there is nothing to lock
            message = f"There is no lock at {settings.lock_path}. Run `{settings.lock_command}`."
            raise MktError("lock_missing", message)
    elif locked:
        raise MktError("lock_missing", "There is no lock for that scope.")


def _disagreements(settings: Settings, lock: Lock) -> list[str]:
    """As far as can be told without a catalog."""
    found = [f"{p} is not in the lock" for p in settings.wanted if p not in lock.plugins]
    unnamed = (plugin for plugin in lock.plugins if settings.switch(plugin) is None)
    found += [f"{plugin} is locked, but not in the settings" for plugin in unnamed]
    for name in dict.fromkeys([*settings.declared_names, *lock.marketplaces]):
        pin, label = lock.marketplaces.get(name), settings.label(name)
        if not pin or pin.source != label:
            found.append(
                f'"{name}" is {label or "undeclared"} in the settings, '
                f"and {pin.source if pin else 'absent'} in the lock"
            )
    missing = {plugin.marketplace for plugin in lock.plugins} - lock.marketplaces.keys()
    return found + [f'"{name}" is not in the lock' for name in sorted(missing)]


def _unpinned(
    marketplaces: Marketplaces, required: Requirements, packages: Mapping[PluginId, Package]
) -> list[str]:
    if not (lock := marketplaces.installation.lock(required.settings)):
        return []
    found = []
    for marketplace in map(marketplaces.load, required.marketplaces):
        held = lock.marketplaces.get(marketplace.name)
        if held and isinstance(marketplace.source, Inline) and not marketplace.is_at(held):
            found.append(f'the catalog of "{marketplace.name}" has changed')
    for plugin, package in packages.items():
        if not package.pin or package.pin.version != package.version:
            found.append(f"{plugin} is not locked as its catalog and dependents ask")
    return found
