"""`search`."""

import click

from marketplace.cli import options, output
from marketplace.cli.entries import entry_fields, show_entries, summary
from marketplace.cli.options import Call
from marketplace.cli.progress import Progress
from marketplace.cli.reporting import Wording, installation_for, report
from marketplace.cli.sessions import open_session
from marketplace.cli.sources import marketplace_source
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.text import abridged, plural
from marketplace.ops import search as op


@click.command()
@click.argument("words", nargs=-1)
@click.option("--marketplace", metavar="SOURCE", help="Search only this one, without adding it.")
@options.shared(fetches=True)
def search(call: Call, words: tuple[str, ...], marketplace: str | None) -> None:
    """Find plugins by name, description, skill or command.

    \b
    Examples:
      mkt search code review
      mkt search --marketplace acme/tools
    """
    if not words and marketplace is None:
        raise options.usage("Give a word to search for, or --marketplace.")
    installation = installation_for(call)
    source = marketplace_source(call, marketplace)
    with open_session(call, Progress(), applies=False) as session:
        hits, corrections = op.search(installation, session, words, source)
    for typed, meant in corrections.items():
        installation.warn(f'Nothing has "{typed}", so "{meant}" was searched for.')
    if call.json:
        fields = present(results=list(map(_row, hits)), corrections=corrections or None)
        wording = Wording([f"Found {plural(len(hits), 'plugin')}."], fields)
        report(call, wording, installation.warnings)
    else:
        searched = [corrections.get(word, word) for word in " ".join(words).casefold().split()]
        show_entries([(_label(hit), _description(hit, searched)) for hit in hits])
        output.warn(installation.warnings)


def _row(hit: op.Hit) -> JsonObject:
    found = present(installed=hit.is_installed, matchedComponents=hit.components or None)
    return entry_fields(hit.plugin, hit.entry) | found


def _label(hit: op.Hit) -> str:
    return f"{hit.plugin} (installed)" if hit.is_installed else str(hit.plugin)


def _description(hit: op.Hit, words: list[str]) -> str:
    """Led by the skills and commands that matched, where nothing else in the row shows why."""
    text = summary(hit.entry)
    shown = f"{hit.plugin} {text}".casefold()
    if not hit.components or all(word in shown for word in words):
        return text
    return f"[{abridged(hit.components, 2)}] {text}"
