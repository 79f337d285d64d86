"""Every problem of an installation, in every project that it knows."""

from collections.abc import Iterator

from marketplace.diagnose import files
from marketplace.diagnose.edits import edit_problems
from marketplace.diagnose.loading import plugins_here
from marketplace.diagnose.marketplaces import MarketplaceState, diagnose_marketplace
from marketplace.diagnose.plugins import Inspector
from marketplace.diagnose.problems import Effect, Problem, SettingsKey, of_plugin
from marketplace.model.ids import PluginId
from marketplace.state.installation import Installation
from marketplace.state.settings import Settings


def survey(installation: Installation) -> Iterator[Problem]:
    """Each once. A generator, so that a check sees the repairs that were made before it."""
    seen = set()
    for problem in _all(installation):
        if (key := (problem.code, problem.subject, problem.file, problem.cause)) not in seen:
            seen.add(key)
            yield problem


def _all(installation: Installation) -> Iterator[Problem]:
    yield from files.state_problems(installation)
    if installation.records.fault or installation.registry.fault:
        return
    yield from files.credentials_problems(installation)
    everywhere = installation.every_settings()
    for settings in everywhere:
        yield from files.settings_problems(settings)
        yield from files.lock_problems(installation, settings)
    for record in installation.records.all():
        yield from files.record_problems(installation, record)
    used = [plugin.marketplace for plugin in installation.records.plugins]
    declared = (name for settings in everywhere for name in settings.declared_names)
    for name in dict.fromkeys([*installation.registry.names, *used, *declared]):
        yield from _of_marketplace(installation, name, is_used=name in used)
    inspector = Inspector(installation)
    for record in installation.records.all():
        if not installation.applies(record):
            problems = inspector.state(installation, record.plugin, record).problems
            yield from (problem for problem in problems if problem.target is record)
    may_drop = not any(settings.fault for settings in everywhere)
    for settings in everywhere:
        for plugin in settings.switches:
            if not plugin.is_internal and not installation.records.of(plugin):
                marketplace = inspector.marketplace(plugin.marketplace)
                yield from _of_switch(
                    installation, settings, plugin, marketplace, may_drop=may_drop
                )
    yield from _of_plugins_here(installation)


def _of_marketplace(installation: Installation, name: str, *, is_used: bool) -> Iterator[Problem]:
    state = diagnose_marketplace(installation, name)
    for problem in state.problems:
        if state.registration or is_used or problem.code.endswith(("-blocked", "-refused")):
            yield problem


def _of_switch(
    installation: Installation,
    settings: Settings,
    plugin: PluginId,
    marketplace: MarketplaceState,
    *,
    may_drop: bool,
) -> Iterator[Problem]:
    """For a plugin that has no record."""

    def problem(code: str, cause: str, remedy: str = "") -> Problem:
        return of_plugin(plugin, code, settings.path, f"{settings.path} names it, {cause}.", remedy)

    key, catalog = (
        SettingsKey(settings, str(plugin)),
        marketplace.stored and marketplace.stored.catalog,
    )
    if not marketplace.source and not installation.known_source(plugin.marketplace):
        remedy = "Run `mkt marketplace add`, or `mkt uninstall`."
        found = problem("key-dangling", "but its marketplace is unknown", remedy)
        # The key is good if a teammate, or a file that cannot be read, has its marketplace.
        yield found._replace(target=key) if may_drop and settings.scope != "project" else found
    elif catalog and catalog.successor(plugin.name) != plugin.name:
        yield problem("plugin-renamed", "but it was renamed or withdrawn", "Run `mkt migrate`.")
    elif catalog and plugin.name not in catalog.entries:
        yield problem("key-dangling", "but its catalog lacks it")._replace(target=key)
    elif settings.switch(plugin) and settings not in installation.layers:
        yield problem("not-installed", "but it is not installed", "Run `mkt sync` there.")


def _of_plugins_here(installation: Installation) -> Iterator[Problem]:
    states = plugins_here(installation)
    for state in states:
        is_dangling = not state.record and not state.entry and not state.id.is_internal
        for problem in state.problems:
            if is_dangling and problem.code in ("marketplace-unknown", "plugin-not-found"):
                break  # reported with its key
            if problem.code == "marketplace-unregistered" and not state.record:
                continue  # reported as not installed
            is_idle = problem.code == "not-installed" and problem.effect is Effect.NONE
            if not is_idle and (state.is_chosen or problem.target is state.record):
                yield problem
    yield from edit_problems(installation.places, states)
