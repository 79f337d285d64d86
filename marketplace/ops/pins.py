"""Reading a lock's pins for a plan, and keeping the lock current with what the plan installs."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from marketplace.model.content import content_hash
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock, MarketplacePin, PluginPin
from marketplace.model.sources import Source
from marketplace.ops.market import Market
from marketplace.ops.markets import Markets, Refresh
from marketplace.ops.package import Package, installed_files
from marketplace.ops.removing import in_use
from marketplace.ops.resolve import Resolver
from marketplace.state.configuration import Configuration
from marketplace.state.receipts import read_receipt
from marketplace.state.settings import Settings


def declared_label(settings: Settings, name: str) -> str | None:
    """The source as the file spells it, which is the same on every machine."""
    try:
        return str(
            Source.from_json(settings.get(settings.declarations_key, name, "source")).storable()
        )
    except MktError:
        return None


def follow(markets: Markets, settings: Settings) -> dict[str, PluginPin]:
    """Hold the marketplaces at the lock beside `settings`, and return its plugins' pins."""
    lock = markets.config.lock(settings) or Lock({}, {})
    held = {
        n: p
        for n, p in lock.marketplaces.items()
        if declared_label(settings, n) in (None, p.source)
    }
    for name, pin in held.items():
        if markets.pins.setdefault(name, pin)[1:] != pin[1:]:
            markets.config.warn(
                f'Two locks pin "{name}" differently; {settings.lock_path} gives way.'
            )
    return {
        key: pin for key, pin in lock.plugins.items() if PluginId.parse(key).marketplace in held
    }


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
        along = plugin.marketplace in freed and pin.source.startswith("./")
        if plugin in moving or along or plugin.marketplace in whole:
            del pins[key]
            moving.append(plugin)
    for name in freed:
        markets.pins.pop(name, None)
    return list(dict.fromkeys(moving))


def record_pins(
    config: Configuration,
    settings: Settings,
    packages: Mapping[PluginId, Package],
    markets: Iterable[Market] = (),
) -> None:
    """Pin these in the lock beside `settings`, which then declares their marketplaces too."""
    lock = config.lock(settings) or Lock({}, {})
    marketplaces, plugins = dict(lock.marketplaces), dict(lock.plugins)
    used = {package.listed.market.name: package.listed.market for package in packages.values()}
    for name, market in (used | {market.name: market for market in markets}).items():
        if not settings.declaration(name):
            settings.declare(
                name, market.source.storable() if settings.scope != "user" else market.source
            )
        commit = market.commit if market.source.is_git else None
        marketplaces[name] = MarketplacePin(
            declared_label(settings, name) or "", commit, market.download
        )
    for plugin, package in packages.items():
        plugins[str(plugin)] = pin_of(config, package)
    config.set_lock(settings, in_use(settings, Lock(marketplaces, plugins)))


def pin_of(config: Configuration, package: Package) -> PluginPin:
    listed, (commit, release, download) = package.listed, package.revision
    if package.copy:
        digest = content_hash(package.copy.files)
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
        ours = {
            k: pin
            for k, pin in lock.plugins.items()
            if PluginId.parse(k).marketplace == market.name
        }
        stays = lock.marketplaces[market.name].commit == market.commit
        moved = [key for key, pin in ours.items() if pin.source.startswith("./") and not stays]
        resolver = Resolver(
            markets, None, {k: p for k, p in lock.plugins.items() if k not in moved}
        )
        packages = resolver.resolve_each([PluginId.parse(key) for key in ours])
        for plugin, errors in resolver.failures.items():
            config.warn(f"{settings.lock_path} keeps its old pin of {plugin}. {errors[0].message}")
        own = {plugin: p for plugin, p in packages.items() if plugin.marketplace == market.name}
        record_pins(config, settings, own, [market])
        if (config.lock(settings) or lock).plugins != lock.plugins:
            config.warn(f"{settings.lock_path} has new pins. Run `mkt sync` there to install them.")
