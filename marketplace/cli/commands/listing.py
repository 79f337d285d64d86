"""`list`."""

from collections.abc import Mapping

import click

from marketplace.cli import options, output
from marketplace.cli.entries import entry_fields, show_entries, summary
from marketplace.cli.options import Call
from marketplace.cli.problems import error_messages, problem_fields
from marketplace.cli.reporting import installation_for
from marketplace.diagnose.plugins import PluginState
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.manifest import MCP_SERVERS
from marketplace.model.text import human_size, plural
from marketplace.ops import listing as op
from marketplace.origins.base import Origin
from marketplace.state.installation import Installation


@click.command("list")
@click.option("-a", "--all", "everything", is_flag=True, help="Also other projects' installs.")
@click.option("--available", is_flag=True, help="Also what the added marketplaces offer.")
@click.option(
    "--data-size", is_flag=False, flag_value="", metavar="[PLUGIN]", help="Measure saved data."
)
@click.option("--tokens", is_flag=True, help="Estimate what they add to every conversation.")
@options.shared()
def list_plugins(
    call: Call, everything: bool, available: bool, data_size: str | None, tokens: bool
) -> None:
    """List the plugins that apply here, installed or only declared."""
    installation = installation_for(call)
    states, sizes = op.list_plugins(installation), {}
    if data_size is not None:
        sizes = op.data_sizes(installation, (state.id for state in states), data_size)
    offered = op.list_available(installation) if available else {}
    costs = op.token_costs(states) if tokens else {}
    if call.json:
        rows = [
            _row(installation, state, sizes.get(state.id))
            | present(tokens=costs.get(state.id) if state.loads else None)
            for state in states
        ]
        entries = [
            entry_fields(p, e) | present(source=e.written.get("source")) for p, e in offered.items()
        ]
        output.say_json({"installed": rows, "available": entries} if available else rows)
    else:
        shown = [state for state in states if everything or _applies(installation, state)]
        if shown:
            _show_installed(installation, shown, sizes, costs)
        output.say(_footer(len(shown), len(states) - len(shown)))
        output.say(_left_above(installation, shown))
        if tokens:
            output.say(
                [f"About {plural(sum(costs.values()), 'token')} in every conversation here."]
            )
        if available:
            click.echo()
            show_entries([(str(p), summary(entry)) for p, entry in offered.items()])
    output.warn(installation.warnings)


def _row(installation: Installation, state: PluginState, data_size: int | None) -> JsonObject:
    record, plugin, project = state.record, state.plugin, state.slot.project
    row = present(
        id=str(state.id),
        version=(record.version if record else state.version) or "unknown",
        scope=state.slot.scope,
        enabled=state.is_enabled,
        installed=bool(record or state.id.is_in_skills_folder),
        projectPath=project and str(project),
        source=_source(state),
    )
    if folder := record.folder if record and state.is_in_place else state.folder:
        row["installPath"] = str(folder)
    if record:
        row |= present(installedAt=record.installed_at, lastUpdated=record.last_updated)
        row |= present(commit=record.commit, auto=record.is_auto or None)
        row["projectEnabled"] = bool(installation.settings("project").switch(state.id))
    if state.is_in_place:
        version = plugin.own.version if plugin and plugin.own else None
        row |= present(readFromFolder=str(state.folder), folderVersion=version)
    if plugin:
        if servers := plugin.servers(MCP_SERVERS):
            row |= {
                "mcpServers": servers,
                "mcpServerNamespace": plugin.manifest.name or state.id.name,
            }
        row |= present(hasUserConfig=bool(plugin.manifest.options) or None)
    if data_size is not None:
        row["dataDirSize"] = {"bytes": data_size, "human": human_size(data_size)}
    return row | problem_fields(state)


def _source(state: PluginState) -> str | None:
    if not state.marketplace or not state.entry or not isinstance(state.entry.origin, Origin):
        return None
    return str(state.marketplace.source if state.entry.folder else state.entry.origin)


def _applies(installation: Installation, state: PluginState) -> bool:
    return not state.record or installation.applies(state.record)


def _footer(shown: int, hidden: int) -> list[str]:
    if hidden:
        rest = f"{plural(hidden, 'install')} in other projects: `mkt list --all`."
        return [rest if shown else f"No plugins apply here. {rest}"]
    return [] if shown else ["No plugins are installed. Try `mkt search WORD`."]


def _left_above(installation: Installation, states: list[PluginState]) -> list[str]:
    """Why a project's plugins are off in its subfolder."""
    off = (s for s in states if s.slot.scope == "project" and not installation.deciding_scope(s.id))
    projects = {state.slot.project for state in off}
    above = (folder for folder in installation.project.parents if folder in projects)
    return [f"The settings of {each} apply only when Claude Code starts there." for each in above]


def _show_installed(
    installation: Installation,
    states: list[PluginState],
    sizes: Mapping[PluginId, int],
    costs: Mapping[PluginId, int],
) -> None:
    rows, notes = [], []
    for state in states:
        version, record = state.version or "unknown", state.record
        commit = (record.commit or "")[:7] if record else ""
        origin = f"{'' if commit in version else commit} {_source(state) or ''}".strip()
        is_here = _applies(installation, state)
        row = [str(state.id), version, state.slot.scope, _status(state) if is_here else "elsewhere"]
        if sizes:
            row.append(human_size(sizes[state.id]) if state.id in sizes else "")
        if costs:
            row.append(f"{costs.get(state.id, 0):,}" if state.loads else "")
        rows.append([*row, origin])
        where = (
            []
            if state.slot.project in (None, installation.project)
            else [f"in {state.slot.project}"]
        )
        notes.append(where + [f"! {message}" for message in error_messages(state)])
    headings = ["PLUGIN", "VERSION", "SCOPE", "STATUS", *(["DATA"] if sizes else [])]
    output.table([*headings, *(["TOKENS"] if costs else []), "SOURCE"], rows, notes)


def _status(state: PluginState) -> str:
    if state.loads:
        is_held = state.pin and state.pin.held
        return "impaired" if state.errors else "held" if is_held else "enabled"
    if not state.record and not state.plugin:
        return "absent"
    if not state.is_enabled:
        return "disabled"
    return "failing" if state.is_chosen else "shadowed"
