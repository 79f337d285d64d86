"""`install`: one or several plugins, with their marketplace if it is new, or nothing at all."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from marketplace.model.errors import MktError, did_you_mean, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.sources import Source
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.editing import pins, placing
from marketplace.ops.lookup.dependents import closure, dependents
from marketplace.ops.lookup.health import offered
from marketplace.ops.lookup.selection import parse_plugin, pick
from marketplace.ops.marketplaces.add import declare, find_or_add
from marketplace.ops.plugins import configure
from marketplace.ops.resolving.markets import Markets, Refresh
from marketplace.ops.resolving.package import Package
from marketplace.ops.resolving.resolver import Resolver
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.places import checkout_root
from marketplace.state.plugin import Plugin
from marketplace.state.settings import is_on


class Request(NamedTuple):
    plugins: Sequence[str]
    scope: str
    source: Source | None
    marketplace_scope: str | None
    options: Mapping[str, str]


def install(config: Configuration, session: Session, request: Request) -> Result:
    scope, settings = request.scope, config.settings(request.scope)
    settings.require_readable()
    config.records.require_readable()
    markets = Markets(config, session)
    resolver = Resolver(markets, scope, pins.follow(markets, settings))
    resolver.for_lock = config.lock(settings) is not None
    _hold_other_locks(markets)
    wanted = _identify(markets, request)
    fresh = [plugin for plugin in wanted if not resolver.record(plugin)]
    packages = resolver.resolve(wanted)
    graph = {plugin: package.plugin.dependencies(plugin) for plugin, package in packages.items()}
    added = [plugin for plugin in packages if plugin not in wanted and not resolver.record(plugin)]
    placing.put_all(config, session, scope, packages, wanted)
    results = []
    for plugin in wanted:
        if record := resolver.record(plugin):
            config.records.put(record.replace(auto=None))
        package = packages[plugin]
        starts_off = package.plugin.manifest.get("defaultEnabled") is False
        stays_off = starts_off and not is_on(settings.enabled.get(str(plugin)))
        settings.set_enabled(plugin, not stays_off or bool(dependents(graph, plugin)))
        brought = [needed for needed in closure(graph, [plugin]) if needed in added]
        options = configure.apply_on_install(config, plugin, package.plugin, request.options)
        results.append(_describe(config, package, scope, plugin in fresh, brought) | options)
    if request.marketplace_scope:
        for name in {plugin.marketplace for plugin in packages}:
            declare(config, markets[name], config.settings(request.marketplace_scope))
    if config.lock(settings):
        raise_all(pins.record_pins(markets, settings, packages))
    placing.install_node_packages(config, session, (p for p in packages.values() if p.copy))
    _advise(config, markets, scope, packages)
    lines = [result["message"] for result in results]
    fields = results[0] if len(results) == 1 else {"scope": scope, "results": results}
    if len(results) == 1 and not request.source:
        fields["plugin"] = request.plugins[0]
    return Result(lines, fields | ({"refreshFailed": True} if markets.refresh_failures else {}))


def _identify(markets: Markets, request: Request) -> list[PluginId]:
    config = markets.config
    if request.source:
        registered = set(config.registry.view)
        market = find_or_add(markets, request.source)
        is_settled = market.name in registered and config.declarations(market.name)
        if not request.marketplace_scope and not is_settled:
            declare(config, market, config.user)
        return list(dict.fromkeys(PluginId(text, market.name) for text in request.plugins))
    typed = [parse_plugin(text) for text in request.plugins]
    if all(plugin.marketplace for plugin in typed):
        return list(dict.fromkeys(typed))
    return list(dict.fromkeys(p if p.marketplace else _search(markets, p.name) for p in typed))


def _search(markets: Markets, name: str) -> PluginId:
    """Stored catalogs first; if none has the name, fresh ones and those only declared."""
    config = markets.config
    if plugin := pick(name, offered(config)):
        return plugin
    names = list(dict.fromkeys([*config.registry.view, *config.declared_names()]))
    peek = Markets(config, markets.session, register=False)
    peek.pins = markets.pins
    peek.open(dict.fromkeys(names, Refresh.YES))
    known = []
    for marketplace in names:
        with suppress(MktError):
            known += [PluginId(entry, marketplace) for entry in peek[marketplace].catalog.entries]
    if plugin := pick(name, known):
        return plugin
    advice = did_you_mean(name, (plugin.name for plugin in known))
    if "/" in name:
        advice = f" If that is a marketplace, run `mkt install PLUGIN --marketplace {name}`."
    advice = advice or f" Name its source: `mkt install {name} --marketplace OWNER/REPO`."
    raise MktError("not_found", f'Plugin "{name}" not found in any added marketplace.{advice}')


def _hold_other_locks(markets: Markets) -> None:
    """A refresh would move the one copy that this project's or the user's lock relies on."""
    for scope in ("project", "user"):
        with suppress(MktError):
            lock = markets.config.lock(markets.config.settings(scope))
            markets.held.update(lock.marketplaces if lock else ())


def _describe(
    config: Configuration, package: Package, scope: str, is_new: bool, added: list[PluginId]
) -> JsonObject:
    plugin = package.listed.id
    result: JsonObject = {"plugin": str(plugin), "pluginId": str(plugin), "scope": scope}
    result |= {"version": package.version, "dependencies": list(map(str, added))}
    message = f"Successfully installed plugin: {plugin} (scope: {scope})"
    if not is_new and not package.copy:
        message = f'Plugin "{plugin}" is already installed (scope: {scope})'
        result["installedVersion"] = package.version
        if (available := _available(package)) and available != package.version:
            result["availableVersion"] = available
            message += f". {available} is available: `mkt update {plugin}`"
    if added:
        count = plural(len(added), "dependency").replace("ys", "ies")
        message += f" (+ {count}: {', '.join(dependency.name for dependency in added)})"
    if any(
        layer.enabled.get(str(plugin)) is False for layer in config.layers
    ) and not config.is_enabled(plugin):
        config.warn(
            f"{plugin} is off in {config.deciding_scope(plugin)} settings. "
            f"`mkt enable {plugin}` turns it on."
        )
    return result | {"message": message}


def _available(package: Package) -> str | None:
    listed = package.listed
    with suppress(MktError):
        if listed.source.kind == "relative" and not package.revision.release:
            return Plugin(listed.market.root / listed.source.path, listed.entry).version
    return None


def _advise(
    config: Configuration, markets: Markets, scope: str, packages: Mapping[PluginId, Package]
) -> None:
    markets.warn_of_refresh_failures()
    settings = config.settings(scope)
    if settings.scope != "project":
        return
    for name in {plugin.marketplace for plugin in packages} - set(settings.declared_names):
        config.warn(
            f'The project does not declare the marketplace "{name}", so teammates lack it. '
            "Run this again with --marketplace-scope project."
        )
    root = checkout_root(config.places.project)
    if (
        root
        and not settings.exists
        and root != config.places.project
        and (root / ".claude").is_dir()
    ):
        config.warn(f"This starts a second .claude folder; the repository has one in {root}.")
