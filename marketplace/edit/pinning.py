"""Keeping a lock current with what a plan installs."""

from collections.abc import Iterable, Mapping

from marketplace.content.marketplace import Marketplace
from marketplace.edit.registering import ensure_declared
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock, PluginPin
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package
from marketplace.resolve.pins import pin_of
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation
from marketplace.state.settings import Settings
from marketplace.transaction.draft import Draft


def record_pins(
    draft: Draft,
    marketplaces: Marketplaces,
    settings: Settings,
    packages: Mapping[PluginId, Package],
    also: Iterable[Marketplace] = (),
) -> list[MktError]:
    """Pin these in the lock beside `settings`, which then declares their marketplaces too.

    Other pins follow a marketplace that has moved. Returns why any of them could not.
    """
    lock = draft.lock(settings) or Lock()
    used = {m.name: m for m in (*(p.offer.marketplace for p in packages.values()), *also)}
    for name, marketplace in used.items():
        if not settings.declaration(name):
            ensure_declared(draft, settings, name, marketplace.source)
    others = (p for p in lock.plugins if p not in packages and p.marketplace in used)
    stale = [p for p in others if _is_left_behind(used[p.marketplace], p, lock.plugins[p])]
    kept = lock.without_plugins([plugin for plugin in stale if lock.plugins[plugin].is_relative])
    followers = resolve(marketplaces, Request(stale, pins=kept.plugins))
    renewed = {p: package for p, package in followers.packages.items() if p in stale} | {**packages}
    newer = Lock(
        {name: marketplace.pin(settings.label(name) or "") for name, marketplace in used.items()},
        {plugin: pin_of(draft, package) for plugin, package in renewed.items()},
    )
    draft.set_lock(settings, lock.with_pins(newer).trimmed(settings.declared_names))
    return followers.errors


def repin(draft: Draft, session: Session, marketplace: Marketplace) -> None:
    """After a marketplace has moved: bring each lock that pins it to its new state."""
    marketplaces = Marketplaces(draft, session, given=[marketplace])
    for settings, lock in draft.locks().items():
        if marketplace.name not in lock.marketplaces:
            continue
        for error in record_pins(draft, marketplaces, settings, {}, [marketplace]):
            draft.warn(f"{settings.lock_path} keeps an old pin. {error.message}")
        if (draft.lock(settings) or lock).plugins != lock.plugins:
            draft.warn(f"{settings.lock_path} has new pins. Run `mkt sync` there to install them.")


def warn_of_other_pins(installation: Installation, marketplace: Marketplace) -> None:
    """All projects share the one copy, which a plan is about to move."""
    for settings, lock in installation.locks().items():
        if (pin := lock.marketplaces.get(marketplace.name)) and not marketplace.is_at(pin):
            installation.warn(f'{settings.lock_path} pins another state of "{marketplace.name}".')


def _is_left_behind(marketplace: Marketplace, plugin: PluginId, pin: PluginPin) -> bool:
    if marketplace.lacks(plugin.name):
        return True
    entry = marketplace.catalog.entries[plugin.name]
    if pin.is_relative and not pin.release and pin.commit not in (None, marketplace.commit):
        return True
    return entry.require_origin().label != pin.source or entry.version not in (None, pin.version)
