"""`list` and `search`."""

from collections.abc import Mapping

import click

from marketplace.cli import options, output
from marketplace.cli.options import Call
from marketplace.cli.problems import problem_fields
from marketplace.cli.reporting import installation_for
from marketplace.content.catalog import Entry
from marketplace.diagnose.plugins import PluginState
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.manifest import MCP_SERVERS
from marketplace.model.text import human_size
from marketplace.ops import listing as op
from marketplace.ops import search as search_op
from marketplace.origins.base import Origin
from marketplace.state.installation import Installation


@click.command("list")
@click.option("--available", is_flag=True, help="Also what the added marketplaces offer.")
@click.option(
    "--data-size", is_flag=False, flag_value="", metavar="[PLUGIN]", help="Measure saved data."
)
@options.shared()
def list_plugins(call: Call, available: bool, data_size: str | None) -> None:
    """List installed plugins, and those declared but absent."""
    installation = installation_for(call)
    states, sizes = op.list_plugins(installation), {}
    if data_size is not None:
        sizes = op.data_sizes(installation, (state.id for state in states), data_size)
    offered = op.list_available(installation) if available else {}
    if call.json:
        rows = [_row(installation, state, sizes.get(state.id)) for state in states]
        entries = [
            _entry_row(p, e) | present(source=e.written.get("source")) for p, e in offered.items()
        ]
        output.say_json({"installed": rows, "available": entries} if available else rows)
    else:
        _show_installed(installation, states, sizes)
        if available:
            click.echo()
            _show_entries(installation, offered)
    output.warn(installation.warnings)


@click.command()
@click.argument("words", nargs=-1, required=True)
@options.shared()
def search(call: Call, words: tuple[str, ...]) -> None:
    """Search the added marketplaces, offline.

    \b
    Example:
      mkt search code review
    """
    installation = installation_for(call)
    hits, records = search_op.search(installation, words), installation.records
    if call.json:
        rows = [
            _entry_row(p, entry) | {"installed": bool(records.of(p))} for p, entry in hits.items()
        ]
        output.say_json(
            output.envelope("search", {"results": rows, "warnings": installation.warnings})
        )
    else:
        _show_entries(installation, hits)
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


def _entry_row(plugin: PluginId, entry: Entry) -> JsonObject:
    return present(
        pluginId=str(plugin),
        name=plugin.name,
        marketplaceName=plugin.marketplace,
        description=entry.description,
        version=entry.version,
    )


def _show_installed(
    installation: Installation, states: list[PluginState], sizes: Mapping[PluginId, int]
) -> None:
    if not states:
        output.say(["No plugins are installed. Try `mkt install PLUGIN --marketplace OWNER/REPO`."])
        return
    rows, notes = [], []
    for state in states:
        version, record = state.version or "unknown", state.record
        commit = (record.commit or "")[:7] if record else ""
        origin = f"{'' if commit in version else commit} {_source(state) or ''}".strip()
        is_here = not record or installation.applies(record)
        row = [str(state.id), version, state.slot.scope, _status(state) if is_here else "elsewhere"]
        if sizes:
            row.append(human_size(sizes[state.id]) if state.id in sizes else "")
        rows.append([*row, origin])
        where = (
            []
            if state.slot.project in (None, installation.project)
            else [f"in {state.slot.project}"]
        )
        notes.append(where + [f"! {problem.message}" for problem in state.errors])
    headings = ["PLUGIN", "VERSION", "SCOPE", "STATUS", *(["DATA"] if sizes else []), "SOURCE"]
    output.table(headings, rows, notes)


def _status(state: PluginState) -> str:
    if state.loads:
        is_held = state.pin and state.pin.held
        return "impaired" if state.errors else "held" if is_held else "enabled"
    if not state.record and not state.plugin:
        return "absent"
    if not state.is_enabled:
        return "disabled"
    return "failing" if state.is_chosen else "shadowed"


def _show_entries(installation: Installation, entries: Mapping[PluginId, Entry]) -> None:
    rows = []
    for plugin, entry in entries.items():
        name = f"{plugin} (installed)" if installation.records.of(plugin) else str(plugin)
        rows.append([name, " ".join((entry.description or "").split())])
    if rows:
        output.table(["PLUGIN", "DESCRIPTION"], rows)
    else:
        output.say(["No plugins found."])
