"""The packages that a lock names."""

from collections.abc import Iterable, Mapping, Sequence

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId, Slot
from marketplace.model.lockfile import Lock
from marketplace.resolve.comparison import Comparison, compare_packages, compare_with
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package
from marketplace.resolve.plugins import Request, resolve
from marketplace.state.records import Record


def as_locked(
    marketplaces: Marketplaces,
    lock: Lock,
    plugins: Iterable[PluginId],
    installed: Mapping[PluginId, Record],
) -> dict[PluginId, Package | MktError]:
    """For each of `plugins` that the lock has. An install that matches its pin spares the fetch."""
    wanted = [plugin for plugin in plugins if plugin in lock.plugins]
    request = Request(wanted, installed, lock.plugins, takes_denied=True)
    packages, failures = resolve(marketplaces, request)
    found: dict[PluginId, Package | MktError] = {}
    for plugin in wanted:
        if plugin in failures:
            found[plugin] = failures[plugin][0]
        elif packages[plugin].pin:
            found[plugin] = packages[plugin]
        else:
            cause = f"{plugin} is not locked as its catalog and dependents ask."
            found[plugin] = MktError("lock_outdated", cause)
    return found


def compare_with_lock(
    marketplaces: Marketplaces, slot: Slot, lock: Lock, packages: Sequence[Package]
) -> list[Comparison]:
    """Where the pinned files can no longer be had, all of a package counts as new."""
    here, found = marketplaces.installation, []
    installed = {record.plugin: record for record in here.records_here(slot.scope)}
    before = as_locked(marketplaces, lock, (package.id for package in packages), installed)
    for package in packages:
        earlier = before.get(package.id)
        if isinstance(earlier, MktError):
            here.warn(f"All of {package.id} counts as new. Its old pin: {earlier.message}")
            earlier = None
        if earlier and isinstance(earlier.content, Record):
            found.append(compare_with(marketplaces, slot, earlier.content, package))
        else:
            found.append(compare_packages(slot, earlier, package))
    return found
