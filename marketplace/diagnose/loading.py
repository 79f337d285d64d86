"""All the plugins of one start: which install of each is chosen, and what they need of another."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from marketplace.content.plugin import Plugin
from marketplace.diagnose.pins import OVERRIDDEN, REALIGN, overrides_pin, pin_problems
from marketplace.diagnose.plugins import (
    Inspector,
    PluginState,
    denial_problems,
    has_files,
    switch_problems,
)
from marketplace.diagnose.problems import Effect, Problem, of_plugin
from marketplace.model import ranges
from marketplace.model.errors import attempt
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import PluginPin
from marketplace.model.manifest import MANIFEST, Dependency
from marketplace.state.document import Document
from marketplace.state.installation import Installation
from marketplace.system import files


def plugins_here(here: Installation, inspector: Inspector | None = None) -> list[PluginState]:
    """Each install that applies, each enabled plugin that has none, and the skills folders' own."""
    inspector = inspector or Inspector(here)
    states = []
    for plugin, records in here.records.by_plugin.items():
        states += _with_choice([inspector.state(here, plugin, r) for r in here.applying(records)])
    states = [_with_pin(here, state) for state in states]
    installed = {state.id for state in states}
    for plugin in here.mentioned_plugins():
        is_wanted = here.is_enabled(plugin) or any(
            s.flaws and s.switch(plugin) for s in here.layers
        )
        if is_wanted and plugin not in installed and not plugin.is_internal:
            states += _with_choice([inspector.state(here, plugin, None)])
    states += _from_skills_folders(here, inspector, states)
    _add_dependency_problems({state.id: state for state in states if state.is_chosen})
    return states


def chosen_plugins(here: Installation) -> dict[PluginId, PluginState]:
    return {state.id: state for state in plugins_here(here) if state.is_chosen}


def warn_of_namesakes(here: Installation, plugins: Iterable[PluginId]) -> None:
    """Of each of these plugins that is enabled from more than one marketplace."""
    enabled = [p for p in here.mentioned_plugins() if here.is_enabled(p) and not p.is_internal]
    for name in dict.fromkeys(plugin.name for plugin in plugins):
        if len(namesakes := [str(plugin) for plugin in enabled if plugin.name == name]) > 1:
            here.warn(
                f"{name} is enabled from {len(namesakes)} marketplaces: {', '.join(namesakes)}. "
                f"`mkt disable {namesakes[0]}` turns one off."
            )


def surviving(needs: Mapping[PluginId, Collection[PluginId]]) -> set[PluginId]:
    """Of plugins that would load by themselves, those whose dependencies all load as well."""
    alive = set(needs)
    while fallen := {plugin for plugin in alive if not alive.issuperset(needs[plugin])}:
        alive -= fallen
    return alive


def needs_at_load(state: PluginState) -> list[Dependency]:
    """An entry's dependencies count only where there is no plugin.json."""
    return (state.plugin.own or state.plugin.manifest).needs(state.id) if state.plugin else []


def skills_folder_plugins(parent: Path) -> Iterator[tuple[PluginId, Path]]:
    """They have no marketplace and no record, and go by their manifest's name."""
    for folder in files.children(parent):
        if os.path.exists(folder / MANIFEST):
            plugin = attempt(partial(Plugin, folder))
            name = plugin.manifest.name if isinstance(plugin, Plugin) else None
            yield PluginId(name or folder.name, "skills-dir"), folder


def _with_choice(installs: list[PluginState]) -> list[PluginState]:
    """The first whose files are there. Scope gives no precedence."""
    present = (state for state in installs if state.folder and has_files(state.folder))
    chosen = installs[0] if len(installs) == 1 else next(present, next(iter(installs), None))
    return [state._replace(is_chosen=state is chosen) for state in installs]


def _with_pin(here: Installation, state: PluginState) -> PluginState:
    """For a pinned plugin, a catalog that stops it is a fault of the copy, which `sync` mends."""
    record = state.record
    pin = attempt(partial(here.pin_in_force, record)) if record and state.is_chosen else None
    if not record or not isinstance(pin, PluginPin):
        return state  # a damaged lock is a problem of its own
    problems = []
    for problem in state.problems:
        if problem.code in ("plugin-not-found", "server-held"):
            effect = Effect.IMPAIRS if problem.effect is Effect.NONE else problem.effect
            problem = problem._replace(remedy="It is pinned: run `mkt sync`.", effect=effect)
        problems.append(problem)
    if state.plugin and not state.is_in_place:
        problems += pin_problems(here.places, record, pin)
    if (copy := state.marketplace) and overrides_pin(here.policy, copy, state.id.name, pin):
        found = of_plugin(state.id, "pin-not-in-effect", copy.root, OVERRIDDEN, REALIGN)
        problems.append(found._replace(effect=Effect.IMPAIRS))
    return state._replace(problems=problems, pin=pin)


def _from_skills_folders(
    here: Installation, inspector: Inspector, installed: list[PluginState]
) -> Iterator[PluginState]:
    taken = {s.plugin.manifest.name: s.folder for s in installed if s.plugin and s.loads}
    users, projects = here.places.config / "skills", here.project / ".claude/skills"
    first: dict[PluginId, Path] = {}
    for parent in dict.fromkeys([users, projects]):
        slot = here.slot("user" if parent == users else "project")
        for name, folder in skills_folder_plugins(parent):
            plugin, found = inspector.contents(name, folder)
            problems = [*switch_problems(here, name, None), *found]
            if (rival := taken.setdefault(name.name, folder)) != folder:
                cause = f"{rival} has the same name, and comes first."
                problems.append(of_plugin(name, "name-taken", folder / MANIFEST, cause))
            if slot.project and not _is_trusted(here):
                cause = "Claude Code loads it only once you have trusted this folder."
                problems.append(of_plugin(name, "folder-untrusted", folder / MANIFEST, cause))
            is_on = not plugin or plugin.manifest.default_enabled is not False
            is_on = here.is_enabled(name) if here.deciding_scope(name) else is_on
            is_chosen = first.setdefault(name, folder) == folder
            state = PluginState(name, slot, None, folder, plugin, None, is_on, is_chosen, problems)
            problems += denial_problems(here, state)
            yield state


def _is_trusted(here: Installation) -> bool:
    state = Document(here.places.global_state)
    folders = map(str, (here.project, *here.project.parents))
    return any(state.get("projects", folder, "hasTrustDialogAccepted") for folder in folders)


def _add_dependency_problems(chosen: Mapping[PluginId, PluginState]) -> None:
    enabled = [state for state in chosen.values() if state.is_enabled and state.plugin]
    for state in enabled:
        state.problems.extend(_version_problems(state, chosen))
    needs = {s.id: [need.plugin for need in needs_at_load(s)] for s in enabled if s.loads}
    alive = surviving(needs)
    for state in enabled:
        wanted = state.plugin.manifest.needs(state.id) if state.plugin else []
        for needed in dict.fromkeys(need.plugin for need in wanted if need.plugin not in alive):
            state.problems.append(_unsatisfied(state, needed, chosen.get(needed)))


def _unsatisfied(state: PluginState, needed: PluginId, found: PluginState | None) -> Problem:
    if found and found.plugin and not found.is_enabled:
        why, cause, remedy = "not-enabled", "is turned off", f"Run `mkt enable {needed}`."
    elif found and found.plugin:
        why, cause, remedy = "not-found", "does not load", ""
    else:
        why, cause, remedy = "not-found", "is not installed", f"Run `mkt install {needed}`."
    problem = _of_dependency(state, needed, f"It needs {needed}, which {cause}.", cause=why)
    return problem._replace(code="dependency-unsatisfied", remedy=remedy)


def _version_problems(
    state: PluginState, chosen: Mapping[PluginId, PluginState]
) -> Iterator[Problem]:
    for needed, asked in state.plugin.manifest.needs(state.id) if state.plugin else ():
        found = chosen.get(needed)
        if not asked or not found or not found.plugin or not found.is_enabled:
            continue
        release = (found.record and found.record.release) or found.version or "unknown"
        if not ranges.satisfies(release, asked):
            text = f"It needs {needed} {asked}, and {release} is installed."
            yield _of_dependency(state, needed, text, required=asked)


def _of_dependency(state: PluginState, needed: PluginId, text: str, **details: str) -> Problem:
    is_fatal = any(need.plugin == needed for need in needs_at_load(state))
    file = (state.folder or Path()) / MANIFEST
    return of_plugin(state.id, "dependency-version-unsatisfied", file, text)._replace(
        effect=Effect.STOPS if is_fatal else Effect.IMPAIRS,
        details={"dependency": str(needed), **details},
    )
