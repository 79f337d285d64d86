"""`uninstall` and `prune`."""

from collections.abc import Sequence
from typing import NamedTuple

from marketplace.diagnose.dependents import dependents, installed_dependencies, unneeded
from marketplace.edit import removing
from marketplace.edit.removing import Removal
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId, Slot
from marketplace.resolve.selection import not_installed, pick
from marketplace.transaction.draft import Draft


class Uninstalled(NamedTuple):
    typed: str
    removal: Removal
    remaining_scopes: list[str]


class Result(NamedTuple):
    plugins: list[Uninstalled]
    unneeded: list[PluginId]  # pruned, if that was asked for


def uninstall(
    draft: Draft, typed: Sequence[str], slot: Slot, *, keep_data: bool, prunes: bool
) -> Result:
    plugins, results = {_find(draft, text, slot): text for text in typed}, []
    for plugin, text in plugins.items():
        removal = removing.uninstall(draft, plugin, slot, keep_data=keep_data)
        left = [record.slot.scope for record in draft.applying(draft.records.of(plugin))]
        results.append(Uninstalled(text, removal, list(dict.fromkeys(left))))
    graph = installed_dependencies(draft)
    for plugin in (plugin for plugin in plugins if plugin not in graph):
        if needing := dependents(graph, plugin):
            draft.warn(f"{', '.join(map(str, needing))} will not load without {plugin}.")
        if draft.is_enabled(plugin):
            draft.warn(f"The {draft.deciding_scope(plugin)} settings still enable {plugin}.")
    if prunes:
        return Result(results, prune(draft, slot.scope, keep_data=keep_data))
    return Result(results, [record.plugin for record in unneeded(draft, draft.slot(slot.scope))])


def prune(draft: Draft, scope: str, *, keep_data: bool = False) -> list[PluginId]:
    spare = unneeded(draft, draft.slot(scope))
    return [removing.uninstall(draft, r.plugin, r.slot, keep_data=keep_data).plugin for r in spare]


def _find(draft: Draft, text: str, slot: Slot) -> PluginId:
    here = list(draft.records.at(slot))
    for settings in removing.settings_of(draft, slot):
        settings.require_readable()
        here += settings.switches
    if plugin := pick(text, here):
        return plugin
    known = draft.records.plugins + draft.mentioned_plugins()
    if not (plugin := pick(text, known)):
        raise not_installed(draft, text, known)
    draft.policy.check_optional(plugin)
    records = draft.applying(draft.records.of(plugin)) or draft.records.of(plugin)
    other = records[0].slot if records else Slot(draft.deciding_scope(plugin) or "user")
    flags = f"--scope {other.scope}"
    if other.project not in (None, draft.project):
        flags += f" --project {other.project}"
    message = (
        f"{plugin} is not installed at {slot.scope} scope. Try `mkt uninstall {plugin} {flags}`."
    )
    raise MktError("not_installed_at_scope", message, installedScope=other.scope)
