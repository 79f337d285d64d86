"""Which installed plugins need which."""

from collections.abc import Iterable, Mapping

from marketplace.content.catalog import NO_ENTRY, Entry
from marketplace.content.plugin import Plugin
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId, Slot
from marketplace.model.manifest import Dependency
from marketplace.state.installation import Installation
from marketplace.state.records import Record

Graph = Mapping[PluginId, list[Dependency]]


def installed_plugin(installation: Installation, record: Record, entry: Entry = NO_ENTRY) -> Plugin:
    folder = installation.readable(record.folder)
    return Plugin.for_install(folder, entry.as_installed(record.snapshot))


def dependencies_of(installation: Installation, record: Record) -> list[Dependency]:
    try:
        return installed_plugin(installation, record).manifest.needs(record.plugin)
    except MktError:
        return []  # a plugin that does not load needs nothing


def installed_dependencies(here: Installation) -> Graph:
    """Of the plugins that apply in this project."""
    records = reversed(here.applying(here.records.all()))
    first = {record.plugin: record for record in records}
    return {plugin: dependencies_of(here, first[plugin]) for plugin in reversed(first)}


def dependents(graph: Graph, plugin: PluginId) -> list[PluginId]:
    return [
        other
        for other, needs in graph.items()
        if other != plugin and any(need.plugin == plugin for need in needs)
    ]


def warn_of_dependents(installation: Installation, marketplace: str, fate: str) -> None:
    """For a marketplace name that goes: the plugins that still need something under it."""
    for record in {(r.plugin, r.version): r for r in installation.records.all()}.values():
        for needed, _ in dependencies_of(installation, record):
            if needed.marketplace == marketplace != record.plugin.marketplace:
                installation.warn(f"{record.plugin} will not load: it needs {needed}, {fate}.")


def closure(graph: Graph, roots: Iterable[PluginId]) -> list[PluginId]:
    reached = list(dict.fromkeys(roots))
    seen = set(reached)
    for plugin in reached:
        for needed, _ in graph.get(plugin, ()):
            if needed not in seen:
                seen.add(needed)
                reached.append(needed)
    return reached


def unneeded(here: Installation, slot: Slot) -> list[Record]:
    """Records at a slot that came as dependencies, and that nothing needs any more."""
    # A user's plugin serves every project, so every project's plugins may need it.
    records = here.applying(here.records.all()) if slot.project else here.records.all()
    spare = [record for record in records if record.is_auto and record.slot == slot]
    graph: dict[PluginId, list[Dependency]] = {}
    for record in records if spare else ():
        graph.setdefault(record.plugin, []).extend(dependencies_of(here, record))
    kept = [record.plugin for record in records if record not in spare]
    needed = closure(graph, (need.plugin for plugin in kept for need in graph.get(plugin, ())))
    return [r for r in spare if r.plugin not in needed and not here.policy.requires(r.plugin)]
