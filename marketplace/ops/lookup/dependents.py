"""Which installed plugins need which."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from marketplace.model.entries import Dependency
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.state.configuration import Configuration
from marketplace.state.plugin import Plugin
from marketplace.state.records import Record

Graph = Mapping[PluginId, list[Dependency]]


def dependencies_of(config: Configuration, record: Record) -> list[Dependency]:
    entry = record.entry_as_installed({})
    with suppress(MktError):  # a plugin that does not load needs nothing
        return Plugin(config.readable(config.records.folder(record)), entry).dependencies(
            record.plugin
        )
    return []


def installed_dependencies(config: Configuration) -> Graph:
    """Of the plugins that apply in this project."""
    here = (r for r in config.records.all() if r.applies_in(config.places.project))
    return {record.plugin: dependencies_of(config, record) for record in here}


def dependents(graph: Graph, plugin: PluginId) -> list[PluginId]:
    return [
        p for p, needs in graph.items() if p != plugin and any(d.plugin == plugin for d in needs)
    ]


def warn_of_dependents(config: Configuration, marketplace: str, fate: str) -> None:
    """For a marketplace name that goes: the plugins that still need something under it."""
    for record in {(r.plugin, r.version): r for r in config.records.all()}.values():
        for needed, _ in dependencies_of(config, record):
            if needed.marketplace == marketplace != record.plugin.marketplace:
                config.warn(f"{record.plugin} will not load: it needs {needed}, {fate}.")


def closure(graph: Graph, roots: Iterable[PluginId]) -> list[PluginId]:
    reached = list(dict.fromkeys(roots))
    seen = set(reached)
    for plugin in reached:
        for needed, _ in graph.get(plugin, ()):
            if needed not in seen:
                seen.add(needed)
                reached.append(needed)
    return reached


def unneeded(config: Configuration, scope: str) -> list[Record]:
    """Records at a scope that came as dependencies, and that nothing needs any more."""
    project = config.project_for(scope)
    # A user's plugin serves every project, so every project's plugins may need it.
    records = [r for r in config.records.all() if project is None or r.applies_in(project)]
    spare = [r for r in records if r.is_auto and (r.scope, r.project) == (scope, project)]
    graph: dict[PluginId, list[Dependency]] = {}
    for record in records if spare else ():
        graph.setdefault(record.plugin, []).extend(dependencies_of(config, record))
    kept = [r.plugin for r in records if r not in spare]
    needed = closure(graph, (d.plugin for plugin in kept for d in graph.get(plugin, ())))
    return [r for r in spare if r.plugin not in needed and not config.policy.requires(r.plugin)]
