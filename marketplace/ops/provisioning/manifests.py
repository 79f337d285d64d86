"""A settings file in its role as a manifest: what it wants, and whether its lock agrees."""

from pathlib import Path
from typing import NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.ids import SCOPES, PluginId
from marketplace.model.lockfile import Lock
from marketplace.state.configuration import Configuration
from marketplace.state.settings import Settings, enabled_plugins


class Manifest(NamedTuple):
    scope: str  # where its plugins are installed
    settings: Settings | None  # None for managed settings
    plugins: list[PluginId]
    marketplaces: list[str]


def manifests(config: Configuration, scope: str | None, baseline: Path | None) -> list[Manifest]:
    """The project's comes first, so that its pins win where two locks differ."""
    if baseline:
        settings = config.settings_file(baseline, "baseline")
        if not settings.exists:
            raise MktError("not_found", f"There is no file at {baseline}.")
        settings.require_readable()
        config.layers.insert(0, settings)
        return [Manifest("user", settings, settings.wanted, settings.declared_names)]
    found = []
    for settings in dict.fromkeys(
        config.settings(s) for s in ("project", "user", "local") if scope in (None, s)
    ):
        settings.require_readable()
        # A managed plugin's dependency is installed with it, but has to be switched on by the user.
        wanted = [
            p for p in settings.wanted if settings.project or not _came_with_managed(config, p)
        ]
        found.append(Manifest(settings.scope, settings, wanted, settings.declared_names))
    if scope not in SCOPES:
        policy = config.policy
        found.append(
            Manifest(
                "managed", None, enabled_plugins(policy.enabled_plugins), list(policy.declarations)
            )
        )
    return found


def _came_with_managed(config: Configuration, plugin: PluginId) -> bool:
    return [(r.scope, r.is_auto) for r in config.records.each(plugin) if not r.project] == [
        ("managed", True)
    ]


def disagreements(settings: Settings, lock: Lock) -> list[str]:
    """As far as can be told without a catalog."""
    found = [
        f"{plugin} is not in the lock"
        for plugin in settings.wanted
        if str(plugin) not in lock.plugins
    ]
    found += [
        f"{key} is locked, but not in the settings"
        for key in lock.plugins
        if key not in settings.enabled
    ]
    for name in dict.fromkeys([*settings.declared_names, *lock.marketplaces]):
        pin, label = lock.marketplaces.get(name), settings.label(name)
        if not pin or pin.source != label:
            found.append(
                f'"{name}" is {label or "undeclared"} in the settings, '
                f"and {pin.source if pin else 'absent'} in the lock"
            )
    missing = {PluginId.parse(key).marketplace for key in lock.plugins} - lock.marketplaces.keys()
    return found + [f'"{name}" is not in the lock' for name in sorted(missing)]
