"""`uninstall` and `prune`."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from marketplace.diagnose.dependents import dependents, installed_dependencies, unneeded
from marketplace.edit import evicting, removing
from marketplace.edit.removing import Removal
from marketplace.model.errors import MktError
from marketplace.model.ids import PROJECT_SCOPES, PluginId, Slot
from marketplace.resolve.selection import not_installed, pick
from marketplace.transaction.draft import Draft


class Uninstalled(NamedTuple):
    typed: str
    removal: Removal
    remaining: list[str]  # each a scope, with its folder if that is another


class Result(NamedTuple):
    plugins: list[Uninstalled]
    unneeded: dict[str, list[PluginId]]  # by scope; pruned, if that was asked for


def uninstall(
    draft: Draft, typed: Sequence[str], slot: Slot | None, *, keep_data: bool, prunes: bool
) -> Result:
    slots = {text: slot or _default_slot(draft, text) for text in typed}
    plugins, results = {_find(draft, text, slots[text]): text for text in typed}, []
    for plugin, text in plugins.items():
        removal = removing.uninstall(draft, plugin, slots[text], keep_data=keep_data)
        left = dict.fromkeys(record.slot for record in draft.applying(draft.records.of(plugin)))
        results.append(Uninstalled(text, removal, [_named(draft, each) for each in left]))
        _warn_of_shared_switch(draft, removal, left)
    for plugin in _warn_of_dependents(draft, plugins):
        if draft.is_enabled(plugin):
            draft.warn(f"The {draft.deciding_scope(plugin)} settings still enable {plugin}.")
    scopes = dict.fromkeys(each.scope for each in slots.values())
    if prunes:
        return Result(results, {s: prune(draft, s, keep_data=keep_data) for s in scopes})
    return Result(results, {s: [r.plugin for r in unneeded(draft, draft.slot(s))] for s in scopes})


def uninstall_everywhere(draft: Draft, typed: Sequence[str]) -> list[Uninstalled]:
    everywhere, results = draft.every_settings(), []
    known = [*draft.records.plugins, *(p for settings in everywhere for p in settings.switches)]
    plugins = {}
    for text in typed:
        if not (plugin := pick(text, known)):
            raise not_installed(draft, text, known)
        plugins[plugin] = text
    for plugin, text in plugins.items():
        draft.policy.check_optional(plugin)
        for record in draft.records.of(plugin):
            evicting.evict(draft, record, everywhere, is_denied=False)
            results.append(Uninstalled(text, Removal(plugin, record.slot, []), []))
        evicting.switch_off(draft, plugin, everywhere)
        evicting.warn_if_enabled(draft, plugin, everywhere)
    _warn_of_dependents(draft, plugins)
    return results


def _named(draft: Draft, slot: Slot) -> str:
    return f"{slot.scope} scope" if slot.project in (None, draft.project) else f"the {slot}"


def _warn_of_shared_switch(draft: Draft, removal: Removal, left: Iterable[Slot]) -> None:
    """Worktrees share their local settings, and a start in one gives it an install of its own."""
    plugin, slot, _ = removal
    if slot.scope != "local" or not draft.is_enabled(plugin):
        return
    if commands := [f"`{_command(draft, plugin, s)}`" for s in left if s.scope == "local"]:
        cause = f"{plugin} still loads here, as all of a repository shares its local settings."
        draft.warn(f"{cause} To stop that, run {' and '.join(commands)}.")


def _command(draft: Draft, plugin: PluginId, slot: Slot) -> str:
    command = f"mkt uninstall {plugin} --scope {slot.scope}"
    if slot.project in (None, draft.project):
        return command
    return f"{command} --project {shlex.quote(str(slot.project))}"


def _warn_of_dependents(draft: Draft, plugins: Iterable[PluginId]) -> list[PluginId]:
    """Returns those of which no install is left here."""
    graph = installed_dependencies(draft)
    gone = [plugin for plugin in plugins if plugin not in graph]
    for plugin in gone:
        if needing := dependents(graph, plugin):
            draft.warn(f"{', '.join(map(str, needing))} will not load without {plugin}.")
    return gone


def prune(draft: Draft, scope: str, *, keep_data: bool = False) -> list[PluginId]:
    spare = unneeded(draft, draft.slot(scope))
    return [removing.uninstall(draft, r.plugin, r.slot, keep_data=keep_data).plugin for r in spare]


def _default_slot(draft: Draft, text: str) -> Slot:
    """User scope, unless that lacks the plugin and only one other scope here has it."""
    user = draft.slot("user")
    if pick(text, _plugins_at(draft, user)):
        return user
    having = [s for s in map(draft.slot, PROJECT_SCOPES) if pick(text, _plugins_at(draft, s))]
    return having[0] if len(having) == 1 else user


def _plugins_at(draft: Draft, slot: Slot) -> list[PluginId]:
    plugins = list(draft.records.at(slot))
    for settings in removing.settings_of(draft, slot):
        settings.require_readable()
        plugins += settings.switches
    return plugins


def _find(draft: Draft, text: str, slot: Slot) -> PluginId:
    if plugin := pick(text, _plugins_at(draft, slot)):
        return plugin
    known = draft.records.plugins + draft.mentioned_plugins()
    if not (plugin := pick(text, known)):
        raise not_installed(draft, text, known)
    draft.policy.check_optional(plugin)
    records = draft.applying(draft.records.of(plugin)) or draft.records.of(plugin)
    other = records[0].slot if records else Slot(draft.deciding_scope(plugin) or "user")
    advice = f"Try `{_command(draft, plugin, other)}`."
    message = f"{plugin} is not installed at {slot.scope} scope. {advice}"
    raise MktError("not_installed_at_scope", message, installedScope=other.scope)
