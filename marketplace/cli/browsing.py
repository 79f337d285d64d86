"""The commands that show plugins."""

import click

from marketplace.cli import options, output
from marketplace.cli.completion import AVAILABLE
from marketplace.cli.options import Flags
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.state.configuration import Configuration
from marketplace.state.places import Places


@click.command("list")
@click.option("--available", is_flag=True, help="Also what the added marketplaces offer.")
@click.option(
    "--data-size", is_flag=False, flag_value="", metavar="[PLUGIN]", help="Measure saved data."
)
@options.shared()
def list_plugins(flags: Flags, available: bool, data_size: str | None) -> None:
    """List installed plugins, and those declared but absent."""
    from marketplace.ops.plugins import listing

    config = Configuration(Places.from_environment())
    rows = listing.list_plugins(config)
    if data_size is not None:
        listing.add_data_sizes(config, rows, data_size)
    offered = listing.list_available(config) if available else []
    if flags.json:
        output.say_json({"installed": rows, "available": offered} if available else rows)
    else:
        _show_installed(config, rows)
        if available:
            click.echo()
            _show_entries(offered)
    output.warn(config.warnings)


@click.command()
@click.argument("words", nargs=-1, required=True)
@options.shared()
def search(flags: Flags, words: tuple[str, ...]) -> None:
    """Search the added marketplaces, offline.

    \b
    Example:
      mkt search code review
    """
    from marketplace.ops.plugins import search as op

    config = Configuration(Places.from_environment())
    hits = op.search(config, words)
    if flags.json:
        header = {"command": "search", "outcome": "ok", "changed": False, "actions": []}
        output.say_json(header | {"results": hits, "warnings": config.warnings})
    else:
        _show_entries(hits)
        output.warn(config.warnings)


@click.command()
@click.argument("plugin", shell_complete=AVAILABLE)
@options.shared(fetches=True)
def details(flags: Flags, plugin: str) -> int:
    """Show all that a plugin holds and runs, installed or not."""
    from marketplace.cli import running
    from marketplace.ops.plugins import details as op

    with running.fetching(flags) as session:
        return running.inspect(flags, lambda config: op.details(config, session, plugin))


def _show_installed(config: Configuration, rows: list[JsonObject]) -> None:
    if not rows:
        output.say(["No plugins are installed. Try `mkt install PLUGIN --marketplace OWNER/REPO`."])
        return
    cells, notes, has_sizes = [], [], any("dataDirSize" in row for row in rows)
    for row in rows:
        is_here = row.get("projectPath") in (None, str(config.places.project))
        commit = row.get("commit", "")[:7]
        origin = f"{'' if commit in row['version'] else commit} {row.get('source', '')}".strip()
        size = [row.get("dataDirSize", {}).get("human", "")] if has_sizes else []
        cells.append(
            [row["id"], row["version"], row["scope"], _status(row, is_here), *size, origin]
        )
        where = [] if is_here else [f"in {row['projectPath']}"]
        notes.append(where + [f"! {error}" for error in row.get("errors", ())])
    headings = ["PLUGIN", "VERSION", "SCOPE", "STATUS", *["DATA"] * has_sizes, "SOURCE"]
    output.table(headings, cells, notes)


def _status(row: JsonObject, is_here: bool) -> str:
    if not row["installed"]:
        return "absent"
    if not is_here:
        return "elsewhere"
    if not row["enabled"]:
        return "disabled"
    return "failing" if "errors" in row else "enabled"


def _show_entries(entries: list[JsonObject]) -> None:
    rows = [
        [
            str(PluginId(entry["name"], entry["marketplaceName"]))
            + " (installed)" * entry.get("installed", False),
            " ".join(str(entry.get("description", "")).split()),
        ]
        for entry in entries
    ]
    output.table(["PLUGIN", "DESCRIPTION"], rows) if rows else output.say(["No plugins found."])
