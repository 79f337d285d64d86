"""`enable` and `disable`, which change settings only."""

from collections.abc import Sequence

from marketplace.model.errors import MktError
from marketplace.model.ids import SCOPES, PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.editing.removing import require_optional
from marketplace.ops.lookup.dependents import closure, dependents, installed_dependencies
from marketplace.ops.lookup.selection import not_installed, pick, records_here
from marketplace.state.configuration import Configuration
from marketplace.state.settings import Settings, is_on


def switch(config: Configuration, typed: Sequence[str], scope: str | None, *, on: bool) -> Result:
    for layer in config.layers:
        layer.require_readable()  # an unreadable one may be the one that decides
    plugins = {_find(config, text): text for text in typed}
    results = [
        {"plugin": text} | _switch(config, plugin, scope, on) for plugin, text in plugins.items()
    ]
    if not on:
        _require_no_dependents(config, list(plugins))
    fields = results[0] if len(results) == 1 else {"results": results}
    return Result([result["message"] for result in results], fields)


def disable_all(config: Configuration) -> Result:
    count = set()
    for layer in config.layers:
        layer.require_readable()
        for plugin in layer.plugins:
            if config.policy.requires(plugin):
                config.warn(f"{plugin} stays on: managed settings require it.")
            elif is_on(layer.enabled[str(plugin)]):
                layer.set_enabled(plugin, False)
                count.add(plugin)
    return Result([f"Disabled {plural(len(count), 'plugin')}"], {"all": True})


def _find(config: Configuration, text: str) -> PluginId:
    known = config.mentioned_plugins() + [record.plugin for record in records_here(config)]
    if plugin := pick(text, known):
        return plugin
    if PluginId.parse(text).is_internal:
        return PluginId.parse(text)
    raise not_installed(text, known)


def _switch(config: Configuration, plugin: PluginId, scope: str | None, on: bool) -> JsonObject:
    config.policy.check_plugin(plugin) if on else require_optional(config, plugin)
    settings, verb = _target(config, plugin, scope), "enabled" if on else "disabled"
    result: JsonObject = {"pluginId": str(plugin), "scope": settings.scope}
    current = settings.enabled.get(str(plugin))
    implied = (
        None
        if plugin.is_internal or (scope and config.deciding_scope(plugin))
        else config.is_enabled(plugin)
    )
    if (implied if current is None else is_on(current)) is on or config.policy.requires(plugin):
        message = f"Plugin {plugin.name} is already {verb} (scope: {settings.scope})"
        return result | {"alreadyInGoalState": True, "message": message}
    settings.set_enabled(plugin, on)
    if on:
        _enable_dependencies(config, plugin, settings)
    if config.is_enabled(plugin) is not on:
        config.warn(f"The {config.deciding_scope(plugin)} settings override this for {plugin}.")
    return result | {
        "message": f"Successfully {verb} plugin: {plugin.name} (scope: {settings.scope})"
    }


def _target(config: Configuration, plugin: PluginId, scope: str | None) -> Settings:
    nearest = next((layer for layer in config.layers if str(plugin) in layer.enabled), None)
    if not scope:
        recorded = next((r.scope for r in records_here(config) if r.plugin == plugin), "user")
        return nearest or config.settings(recorded)
    settings = config.settings(scope)
    if (
        nearest
        and str(plugin) not in settings.enabled
        and SCOPES.index(scope) < SCOPES.index(nearest.scope)
    ):
        message = f"{plugin} is set at {nearest.scope} scope, which outranks {scope} scope."
        raise MktError(
            "not_installed_at_scope",
            f"{message} Use --scope {nearest.scope}.",
            installedScope=nearest.scope,
        )
    return settings


def _enable_dependencies(config: Configuration, plugin: PluginId, settings: Settings) -> None:
    graph = installed_dependencies(config)
    needed = closure(graph, [plugin])[1:]
    if missing := [str(p) for p in needed if p not in graph]:
        message = f"{plugin} needs {', '.join(missing)}. Run `mkt install {plugin}` to get that."
        raise MktError("dependency_missing", message, dependencies=missing)
    for dependency in needed:
        config.policy.check_plugin(dependency, "dependency_policy_blocked")
        if not config.is_enabled(dependency):
            settings.set_enabled(dependency, True)
    if off := [str(p) for p in needed if not config.is_enabled(p)]:
        message = f"{plugin} needs {', '.join(off)}, which a higher scope turns off."
        raise MktError("dependency_disabled", message, dependencies=off)


def _require_no_dependents(config: Configuration, plugins: list[PluginId]) -> None:
    graph = installed_dependencies(config)
    for plugin in plugins:
        needing = [other for other in dependents(graph, plugin) if config.is_enabled(other)]
        if needing and not config.is_enabled(plugin):
            ids = list(map(str, needing))
            raise MktError(
                "required_by_dependents",
                f"{plugin} is needed by {', '.join(ids)}. "
                f"Run `mkt disable {' '.join(ids)} {plugin}`.",
                reverseDependents=[other.name for other in needing],
                disableFirst=ids,
            )
