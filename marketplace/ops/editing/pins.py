"""Reading a lock's pins for a plan, and keeping the lock current with what the plan installs."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from marketplace.model.content import content_hash
from marketplace.model.entries import plugin_source
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock, PluginPin
from marketplace.ops.editing.removing import in_use
from marketplace.ops.marketplaces.add import declare
from marketplace.ops.resolving.market import Market
from marketplace.ops.resolving.markets import Markets, Refresh
from marketplace.ops.resolving.package import Package, installed_files
from marketplace.ops.resolving.resolver import Resolver
from marketplace.state.configuration import Configuration
from marketplace.state.receipts import read_receipt
from marketplace.state.settings import Settings


def follow(markets: Markets, settings: Settings) -> dict[str, PluginPin]:
    """Hold the marketplaces at the lock beside `settings`, and return its plugins' pins."""
    lock = markets.config.lock(settings) or Lock({}, {})
    held = {n: p for n, p in lock.marketplaces.items() if settings.label(n) in (None, p.source)}
    for name, pin in held.items():
        if markets.pins.setdefault(name, pin)[1:] != pin[1:]:
            markets.config.warn(
                f'Two locks pin "{name}" differently; {settings.lock_path} gives way.'
            )
    return {
        key: pin for key, pin in lock.plugins.items() if PluginId.parse(key).marketplace in held
    }


def warn_of_other_pins(config: Configuration, market: Market) -> None:
    """All projects share the one copy, which a plan is about to move."""
    for settings, lock in config.locks().items():
        if (pin := lock.marketplaces.get(market.name)) and not market.is_at(pin):
            config.warn(f'{settings.lock_path} pins another state of "{market.name}".')


def release(
    markets: Markets,
    pins: dict[str, PluginPin],
    plugins: Iterable[PluginId],
    whole: Collection[str] = (),
) -> list[PluginId]:
    """Let these plugins, and the `whole` marketplaces, move. Returns all that may move with them.

    Claude Code reads relative plugins from the marketplace's one copy, so they move together.
    A plugin with a repository of its own moves the marketplace only if its entry has changed.
    """
    moving = list(plugins)
    names = {plugin.marketplace for plugin in moving if plugin.marketplace in markets.pins}
    pinned = Markets(markets.config, markets.session, register=False)
    fresh = Markets(markets.config, markets.session, register=False)
    pinned.pins = dict(markets.pins)
    fresh.open(dict.fromkeys(names, Refresh.YES))
    freed = set(whole)
    for name, marketplace in moving:
        if marketplace in names and marketplace not in freed:
            try:
                entry = pinned[marketplace].catalog.entries.get(name, {})
                same = entry == fresh[marketplace].catalog.entries.get(name)
            except MktError:  # the pinned commit may be gone, which is a reason to move
                entry, same = {}, False
            if not same or isinstance(entry.get("source"), str):
                freed.add(marketplace)
    for key, pin in list(pins.items()):
        plugin = PluginId.parse(key)
        along = plugin.marketplace in freed and pin.is_relative
        if plugin in moving or along or plugin.marketplace in whole:
            del pins[key]
            moving.append(plugin)
    for name in freed:
        markets.pins.pop(name, None)
    return list(dict.fromkeys(moving))


def record_pins(
    markets: Markets,
    settings: Settings,
    packages: Mapping[PluginId, Package],
    also: Iterable[Market] = (),
) -> list[MktError]:
    """Pin these in the lock beside `settings`, which then declares their marketplaces too.

    Other pins follow a marketplace that has moved. Returns why any of them could not.
    """
    config = markets.config
    lock = config.lock(settings) or Lock({}, {})
    marketplaces = dict(lock.marketplaces)
    used = {
        market.name: market for market in (*(p.listed.market for p in packages.values()), *also)
    }
    for name, market in used.items():
        if not settings.declaration(name):
            declare(config, market, settings)
        marketplaces[name] = market.pin(settings.label(name) or "")
    others = (
        p for p in map(PluginId.parse, lock.plugins) if p not in packages and p.marketplace in used
    )
    stale = [p for p in others if _is_left_behind(used[p.marketplace], p, lock.plugins[str(p)])]
    kept = {
        k: pin
        for k, pin in lock.plugins.items()
        if PluginId.parse(k) not in stale or not pin.is_relative
    }
    resolver = Resolver(markets, None, kept)
    followers = {p: package for p, package in resolver.resolve_each(stale).items() if p in stale}
    renewed = {str(p): pin_of(config, package) for p, package in {**followers, **packages}.items()}
    config.set_lock(settings, in_use(settings, Lock(marketplaces, lock.plugins | renewed)))
    return [error for errors in resolver.failures.values() for error in errors]


def _is_left_behind(market: Market, plugin: PluginId, pin: PluginPin) -> bool:
    if market.lacks(plugin.name):
        return True
    entry = market.catalog.entries[plugin.name]
    if pin.is_relative and not pin.release and pin.commit not in (None, market.commit):
        return True
    label = plugin_source(entry, market.catalog.plugin_root).label
    return label != pin.source or entry.get("version", pin.version) != pin.version


def pin_of(config: Configuration, package: Package) -> PluginPin:
    listed, (commit, release, download) = package.listed, package.revision
    if package.copy:
        digest = package.hash
    else:
        record = next(r for r in config.records.of(listed.id) if r.version == package.version)
        receipt = read_receipt(config.places, record)
        digest = receipt.hash if receipt else content_hash(installed_files(config, record))
    if listed.is_in_place:  # its folder's own commit would move with every commit of the lock
        return PluginPin(listed.source.label, package.plugin.version or "unknown", digest)
    return PluginPin(listed.source.label, package.version, digest, commit, release, download)


def repin(markets: Markets, market: Market, projects: Iterable[Path] = ()) -> None:
    """After a marketplace has moved: bring each lock that pins it to its new state."""
    config = markets.config
    for settings, lock in config.locks(*projects).items():
        if market.name not in lock.marketplaces:
            continue
        for error in record_pins(markets, settings, {}, [market]):
            config.warn(f"{settings.lock_path} keeps an old pin. {error.message}")
        if (config.lock(settings) or lock).plugins != lock.plugins:
            config.warn(f"{settings.lock_path} has new pins. Run `mkt sync` there to install them.")
