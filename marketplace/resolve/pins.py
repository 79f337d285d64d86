"""What a lock holds still in a plan, and what it lets go."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock, MarketplacePin, PluginPin
from marketplace.resolve.marketplaces import Marketplaces, Refresh, Terms
from marketplace.resolve.package import Package
from marketplace.resolve.session import Session
from marketplace.resolve.staging import package_hash
from marketplace.state.installation import Installation
from marketplace.state.settings import Settings


class Release(NamedTuple):
    held: Lock
    moving: list[PluginId]


def marketplace_pins(
    installation: Installation, locked: Iterable[Settings]
) -> dict[str, MarketplacePin]:
    """Where two locks differ, the first wins."""
    found: dict[str, MarketplacePin] = {}
    for settings in locked:
        for name, pin in installation.pins(settings).marketplaces.items():
            if found.setdefault(name, pin).state != pin.state:
                installation.warn(
                    f'Two locks pin "{name}" differently; {settings.lock_path} gives way.'
                )
    return found


def release(
    installation: Installation,
    session: Session,
    lock: Lock,
    plugins: Sequence[PluginId],
    whole: Collection[str],
) -> Release:
    """Let these plugins, and the `whole` marketplaces, move.

    Claude Code reads relative plugins from the marketplace's one copy, so they move together.
    A plugin with a repository of its own moves the marketplace only if its entry has changed.
    """
    names = {plugin.marketplace for plugin in plugins} & lock.marketplaces.keys()
    pinned = Marketplaces(installation, session, Terms(lock.marketplaces))
    fresh = Marketplaces(installation, session)
    fresh.load_all(dict.fromkeys(names, Refresh.YES))
    freed = set(whole)
    for name, marketplace in plugins:
        if marketplace in names and marketplace not in freed:
            try:
                old, new = (m.load(marketplace).catalog.entries.get(name) for m in (pinned, fresh))
            except MktError:  # the pinned commit may be gone, which is a reason to move
                old = new = None
            if not old or not new or old.written != new.written or old.folder:
                freed.add(marketplace)
    along = (
        plugin
        for plugin, pin in lock.plugins.items()
        if plugin.marketplace in whole or (plugin.marketplace in freed and pin.is_relative)
    )
    moving = list(dict.fromkeys([*plugins, *along]))
    marketplaces = {name: pin for name, pin in lock.marketplaces.items() if name not in freed}
    return Release(lock.without_plugins(moving)._replace(marketplaces=marketplaces), moving)


def pin_of(installation: Installation, package: Package) -> PluginPin:
    label, digest = package.offer.origin.label, package_hash(installation, package)
    if package.offer.is_in_place:  # its folder's own commit would move with each commit of the lock
        return PluginPin(label, package.plugin.manifest.version or "unknown", digest)
    return PluginPin(label, package.version, digest, *package.revision)
