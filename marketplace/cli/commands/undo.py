"""`undo`."""

from datetime import datetime

import click

from marketplace.cli import changing, options, output
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, report
from marketplace.ops import undo as op
from marketplace.state.places import Places
from marketplace.transaction import journal

_NOTHING = "Nothing to undo."


@click.command()
@click.option("--list", "lists", is_flag=True, help="Show what can be undone, newest first.")
@options.shared(changes=True)
def undo(call: Call, lists: bool) -> int:
    """Reverse the last change; again for the one before."""
    if not lists:
        return changing.run(call, op.undo, _word, needs_yes=True)
    headers = (entry.header for entry in journal.undoable(Places.from_environment()))
    rows = [{key: header[key] for key in ("id", "time", "command")} for header in headers]
    if call.json or not rows:
        return report(call, Wording([] if rows else [_NOTHING], {"history": rows}))
    output.table(["TIME", "COMMAND"], [[_local(row["time"]), row["command"]] for row in rows])
    return 0


def _local(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"


def _word(undone: op.Undone | None, is_done: bool) -> Wording:
    if not undone:
        return Wording([_NOTHING], {})
    lines = [f"{'Undid' if is_done else 'Would undo'} `{undone.command}`."]
    for mark, records in (("-", undone.going), ("+", undone.returning)):
        lines += sorted({f"  {mark} {r.plugin} {r.version} ({r.slot.scope})" for r in records})
    return Wording(lines, {"undone": undone.command}, "Undo it?")
