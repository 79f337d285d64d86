"""Which settings files speak of a given marketplace, as opposed to another of the same name."""

from collections.abc import Collection, Iterable

from marketplace.model.ids import PluginId
from marketplace.model.sources import is_same_marketplace
from marketplace.state.installation import Installation
from marketplace.state.settings import Settings


def settings_about(installation: Installation, name: str) -> list[Settings]:
    """Every known file, less the projects to which the name means some other source."""
    recorded = {record.slot.project for record in installation.records.of_marketplace(name)}
    for project in sorted(p for p in recorded if p and not p.is_dir()):
        installation.warn(f"The settings of {project} could not be reached: that folder is gone.")
    found, strangers = [], _strangers(installation, name, recorded)
    for settings in installation.every_settings():
        if settings in strangers:
            continue
        may_name_it = settings.raw is None or name.encode() in settings.raw
        if settings.fault and settings.project not in recorded and not may_name_it:
            installation.warn(settings.fault.message)
        else:
            settings.require_readable()
            found.append(settings)
    return found


def of_marketplace(plugins: Iterable[PluginId], name: str) -> list[PluginId]:
    return [plugin for plugin in dict.fromkeys(plugins) if plugin.marketplace == name]


def _strangers(
    installation: Installation, name: str, recorded: Collection[object]
) -> set[Settings]:
    source, found = installation.known_source(name), set()
    for project in (p for p in installation.known_projects() if p not in recorded):
        layers = installation.project_settings(project)
        for declared in filter(None, (layer.declaration(name) for layer in layers)):
            if source and declared.source and not is_same_marketplace(declared.source, source):
                installation.warn(
                    f'{declared.file} is left alone: its "{name}" is {declared.source}.'
                )
                found.update(layers)
    return found
