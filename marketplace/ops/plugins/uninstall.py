"""`uninstall` and `prune`."""

from collections.abc import Sequence
from pathlib import Path

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.editing.removing import remove_key, remove_record, require_optional
from marketplace.ops.lookup.dependents import dependents, installed_dependencies, unneeded
from marketplace.ops.lookup.selection import not_installed, pick
from marketplace.state.configuration import Configuration
from marketplace.state.settings import Settings


def uninstall(
    config: Configuration,
    typed: Sequence[str],
    scope: str,
    project: Path | None,
    *,
    keep_data: bool,
    prune: bool,
) -> Result:
    project = (project or config.places.project) if scope in ("project", "local") else None
    plugins = {_find(config, text, scope, project): text for text in typed}
    results = [
        {"plugin": text} | _remove(config, plugin, scope, project, keep_data)
        for plugin, text in plugins.items()
    ]
    lines = [result["message"] for result in results]
    fields = results[0] if len(results) == 1 else {"scope": scope, "results": results}
    graph = installed_dependencies(config)
    for plugin in plugins:
        if plugin not in graph and (left := dependents(graph, plugin)):
            config.warn(f"{', '.join(map(str, left))} will not load without {plugin}.")
        if config.is_enabled(plugin) and plugin not in graph:
            config.warn(f"The {config.deciding_scope(plugin)} settings still enable {plugin}.")
    if prune:
        pruned = prune_unneeded(config, scope, keep_data=keep_data)
        return Result(lines + pruned.lines, fields | {"pruned": pruned.fields["pruned"]})
    if spare := unneeded(config, scope):
        names = ", ".join(record.plugin.name for record in spare)
        lines.append(f"No longer needed: {names}. `mkt prune --scope {scope}` removes them.")
    return Result(lines, fields)


def prune_unneeded(config: Configuration, scope: str, *, keep_data: bool = False) -> Result:
    spare = unneeded(config, scope)
    for record in spare:
        _remove(config, record.plugin, scope, record.project, keep_data)
    names = [str(record.plugin) for record in spare]
    line = f"Removed {plural(len(names), 'auto-installed plugin')}: {', '.join(names)}"
    lines = [line if names else f"Nothing to prune (scope: {scope})."]
    return Result(lines, {"scope": scope, "pruned": names}, question="Remove them?")


def _find(config: Configuration, text: str, scope: str, project: Path | None) -> PluginId:
    records = config.records.all()
    here = [
        record.plugin for record in records if (record.scope, record.project) == (scope, project)
    ]
    for settings in _files_of(config, scope, project):
        settings.require_readable()
        here += settings.plugins
    if plugin := pick(text, here):
        return plugin
    known = [record.plugin for record in records] + config.mentioned_plugins()
    if not (plugin := pick(text, known)):
        if PluginId.parse(text).marketplace == "skills-dir":
            raise MktError("directory_loaded", f"{text} is a folder in your skills. Delete that.")
        raise not_installed(text, known)
    require_optional(config, plugin)
    elsewhere = sorted(
        config.records.of(plugin), key=lambda r: not r.applies_in(config.places.project)
    )
    other = elsewhere[0].scope if elsewhere else config.deciding_scope(plugin)
    flags = f"--scope {other}"
    if elsewhere and not elsewhere[0].applies_in(config.places.project):
        flags += f" --project {elsewhere[0].project}"
    message = f"{plugin} is not installed at {scope} scope. Try `mkt uninstall {plugin} {flags}`."
    raise MktError("not_installed_at_scope", message, installedScope=other)


def _files_of(config: Configuration, scope: str, project: Path | None) -> list[Settings]:
    if scope == "local" and project:
        return [s for s in config.project_settings(project) if s.scope == "local"]
    return [] if scope == "managed" else [config.settings(scope, project)]


def _remove(
    config: Configuration, plugin: PluginId, scope: str, project: Path | None, keep_data: bool
) -> JsonObject:
    require_optional(config, plugin)
    gone: list[str] = []
    while record := config.records.find(plugin, scope, project):
        gone = remove_record(config, record, keep_data=keep_data)
    # Worktrees share one local file, and in the home folder project scope is user scope.
    relied_on = [
        config.settings(r.scope, r.project)
        for r in config.records.each(plugin)
        if r.scope != "managed"
    ]
    for settings in _files_of(config, scope, project):
        if settings not in relied_on:
            remove_key(config, settings, plugin)
    message = f"Successfully uninstalled plugin: {plugin.name} (scope: {scope})"
    if gone:
        message += f". Its {', '.join(gone)} went too; `mkt undo` brings all back"
    if left := [
        r.scope for r in config.records.each(plugin) if r.applies_in(config.places.project)
    ]:
        message += f". It is still installed at {' and '.join(left)} scope"
    return {"pluginId": str(plugin), "scope": scope, "keptData": keep_data, "message": message}
