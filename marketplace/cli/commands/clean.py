"""`clean`."""

import click

from marketplace.cli import changing, options, sessions
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, report
from marketplace.model.text import human_size, plural
from marketplace.ops import clean as op

_NOUNS = {
    "version": "old version",
    "store": "stored download",
    "leftover": "leftover",
    "history": "set-aside item",
}


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also drop the undo history.")
@options.shared(changes=True)
def clean(call: Call, everything: bool) -> int:
    """Free old versions, unused downloads and expired data."""
    places = sessions.places_to_write()
    if call.dry_run:
        found, recovery = op.survey(places, everything=everything), None
    else:
        found, recovery = op.clean(places, changing.on_wait, everything=everything)
    total = sum(garbage.bytes for garbage in found)
    lines = [f"{'Would free' if call.dry_run else 'Freed'} {human_size(total)}."]
    for kind, noun in _NOUNS.items():
        if sizes := [garbage.bytes for garbage in found if garbage.kind == kind]:
            lines.append(f"  {plural(len(sizes), noun)}: {human_size(sum(sizes))}")
    actions = [{"action": "delete", **each._asdict(), "path": str(each.path)} for each in found]
    fields = {"bytes": total, "changed": bool(found), "actions": actions}
    return report(
        call,
        Wording(lines if found else ["Nothing to clean."], fields),
        [str(recovery)] if recovery else [],
    )
