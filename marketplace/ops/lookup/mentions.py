"""Which settings files speak of a given marketplace, as opposed to another of the same name."""

from collections.abc import Iterable
from pathlib import Path

from marketplace.model.ids import PluginId
from marketplace.model.sources import Source
from marketplace.state.configuration import Configuration
from marketplace.state.settings import Settings


def known_source(config: Configuration, name: str, projects: Iterable[Path] = ()) -> Source | None:
    """Its registered source, or else the first that any known settings declare."""
    if (known := config.registry.find(name)) and known.source:
        return known.source
    declared = [
        *config.declarations(name),
        *(s.declaration(name) for s in config.every_settings(*projects)),
    ]
    return next((d.source for d in declared if d and d.source), None)


def settings_about(
    config: Configuration, name: str, projects: Iterable[Path] = ()
) -> list[Settings]:
    """Every known file, less the projects to which the name means some other source."""
    projects = list(projects)
    source, strangers = known_source(config, name, projects), set()
    recorded = {r.project for r in config.records.all() if r.plugin.marketplace == name}
    for project in config.known_projects(*projects):
        layers = config.project_settings(project)
        for declared in filter(None, (layer.declaration(name) for layer in layers)):
            differs = source and declared.source and not declared.source.resembles(source)
            if differs and project not in recorded:
                config.warn(f'{declared.file} is left alone: its "{name}" is {declared.source}.')
                strangers.update(layers)
    for project in sorted(p for p in recorded if p and not p.is_dir()):
        config.warn(f"The settings of {project} could not be reached: that folder is gone.")
    found = [settings for settings in config.every_settings(*projects) if settings not in strangers]
    for settings in found:
        is_involved = settings.project in recorded or name.encode() in (
            settings.raw or name.encode()
        )
        if settings.problem and not is_involved:
            config.warn(settings.problem.message)
        else:
            settings.require_readable()
    return [settings for settings in found if not settings.problem]


def ids_in(keys: Iterable[str], marketplace: str) -> list[PluginId]:
    return [plugin for plugin in map(PluginId.parse, keys) if plugin.marketplace == marketplace]
