"""Catalog entries, as `search` and `list --available` show them."""

from collections.abc import Sequence

from marketplace.cli import output
from marketplace.content.catalog import Entry
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, present


def entry_fields(plugin: PluginId, entry: Entry) -> JsonObject:
    return present(
        pluginId=str(plugin),
        name=plugin.name,
        marketplaceName=plugin.marketplace,
        description=entry.description,
        version=entry.version,
    )


def summary(entry: Entry) -> str:
    return " ".join((entry.description or "").split())


def show_entries(rows: Sequence[tuple[str, str]]) -> None:
    if rows:
        output.table(["PLUGIN", "DESCRIPTION"], rows)
    else:
        output.say(["No plugins found."])
