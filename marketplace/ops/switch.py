"""`enable` and `disable`, which change settings only."""

from collections.abc import Sequence
from typing import NamedTuple

from marketplace.diagnose.dependents import closure, dependents, installed_dependencies
from marketplace.diagnose.loading import warn_of_namesakes
from marketplace.model.errors import MktError
from marketplace.model.ids import SCOPES, PluginId
from marketplace.resolve.selection import not_installed, pick, pick_from_skills
from marketplace.state.settings import Settings
from marketplace.transaction.draft import Draft


class Switched(NamedTuple):
    typed: str
    plugin: PluginId
    scope: str
    was_so: bool


def switch(draft: Draft, typed: Sequence[str], scope: str | None, *, on: bool) -> list[Switched]:
    for layer in draft.layers:
        layer.require_readable()  # an unreadable one may be the one that decides
    results = []
    for plugin, text in {_find(draft, text): text for text in typed}.items():
        if on:
            draft.policy.check_plugin(plugin)
        else:
            draft.policy.check_optional(plugin)
        settings = _target(draft, plugin, scope)
        was_so = _is_so(draft, settings, plugin, on, is_named=bool(scope))
        if not was_so:
            _set(draft, settings, plugin, on)
        results.append(Switched(text, plugin, settings.scope, was_so))
    plugins = [result.plugin for result in results]
    if on:
        warn_of_namesakes(draft, plugins)
    else:
        _require_no_dependents(draft, plugins)
    return results


def disable_all(draft: Draft) -> set[PluginId]:
    disabled = set()
    for layer in draft.layers:
        layer.require_readable()
        for plugin, is_on in layer.switches.items():
            if draft.policy.requires(plugin):
                draft.warn(f"{plugin} stays on: managed settings require it.")
            elif is_on:
                draft.set_enabled(layer, plugin, False)
                disabled.add(plugin)
    return disabled


def _find(draft: Draft, text: str) -> PluginId:
    known = draft.mentioned_plugins() + [record.plugin for record in draft.records_here()]
    if plugin := pick(text, known) or pick_from_skills(draft, text):
        return plugin
    if PluginId.parse(text).is_internal:
        return PluginId.parse(text)
    raise not_installed(draft, text, known)


def _is_so(draft: Draft, settings: Settings, plugin: PluginId, on: bool, *, is_named: bool) -> bool:
    if draft.policy.requires(plugin):
        return True
    if (current := settings.switch(plugin)) is not None:
        return current is on
    # Claude Code's own are on without a key, and a named scope may be meant to override another.
    if plugin.is_internal or (is_named and draft.deciding_scope(plugin)):
        return False
    return draft.is_enabled(plugin) is on


def _set(draft: Draft, settings: Settings, plugin: PluginId, on: bool) -> None:
    draft.set_enabled(settings, plugin, on)
    if on:
        _enable_dependencies(draft, plugin, settings)
    if settings.is_heeded and draft.is_enabled(plugin) is not on:
        draft.warn(f"The {draft.deciding_scope(plugin)} settings override this for {plugin}.")


def _target(draft: Draft, plugin: PluginId, scope: str | None) -> Settings:
    nearest = next((layer for layer in draft.layers if layer.switch(plugin) is not None), None)
    if not scope:
        recorded = (record.slot.scope for record in draft.records_here() if record.plugin == plugin)
        return nearest or draft.settings(next(recorded, "user"))
    settings = draft.settings(scope)
    is_outranked = nearest and SCOPES.index(scope) < SCOPES.index(nearest.scope)
    if nearest and is_outranked and settings.switch(plugin) is None:
        message = f"{plugin} is set at {nearest.scope} scope, which outranks {scope} scope."
        advice = f"Use --scope {nearest.scope}."
        raise MktError(
            "not_installed_at_scope", f"{message} {advice}", installedScope=nearest.scope
        )
    return settings


def _enable_dependencies(draft: Draft, plugin: PluginId, settings: Settings) -> None:
    graph = installed_dependencies(draft)
    needed = [other for other in closure(graph, [plugin]) if other != plugin]
    if missing := [str(p) for p in needed if p not in graph]:
        message = f"{plugin} needs {', '.join(missing)}. Run `mkt install {plugin}` to get that."
        raise MktError("dependency_missing", message, dependencies=missing)
    for dependency in needed:
        draft.policy.check_plugin(dependency, "dependency_policy_blocked")
        if not draft.is_enabled(dependency):
            draft.set_enabled(settings, dependency, True)
    if off := [str(p) for p in needed if not draft.is_enabled(p)]:
        message = f"{plugin} needs {', '.join(off)}, which a higher scope turns off."
        raise MktError("dependency_disabled", message, dependencies=off)


def _require_no_dependents(draft: Draft, plugins: list[PluginId]) -> None:
    graph = installed_dependencies(draft)
    for plugin in plugins:
        needing = [other for other in dependents(graph, plugin) if draft.is_enabled(other)]
        if needing and not draft.is_enabled(plugin):
            ids = list(map(str, needing))
            raise MktError(
                "required_by_dependents",
                f"{plugin} is needed by {', '.join(ids)}. "
                f"Run `mkt disable {' '.join(ids)} {plugin}`.",
                reverseDependents=[other.name for other in needing],
                disableFirst=ids,
            )
