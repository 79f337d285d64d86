"""`migrate`."""

from functools import partial

import click

from marketplace.cli import changing, comparisons, options
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, did, renamed_line
from marketplace.edit.renaming import Renamed
from marketplace.model.jsontext import JsonObject
from marketplace.ops import migrate as op


@click.command()
@click.option(
    "--rename", "renames", metavar="OLD=NEW", multiple=True, help="Choose a new name. Repeatable."
)
@options.projects()
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if there is work.")
@options.no_new_code()
@options.shared(changes=True, fetches=True)
def migrate(call: Call, renames: tuple[str, ...]) -> int:
    """Follow renames and fix refused names, losing nothing.

    \b
    Examples:
      mkt migrate --dry-run
      mkt migrate --rename claude-plugins-acme=acme --yes
    """
    chosen = options.pairs(renames, "OLD=NEW")
    plan = partial(op.migrate, chosen=chosen)
    planner = comparisons.heeding_no_new_code(call, plan, lambda result: result.left_behind)
    if call.check:
        return changing.check(call, planner, _word, "migration_needed")
    return changing.run(call, planner, _word, needs_yes=True)


def _word(result: op.Result, is_done: bool) -> Wording:
    rows = [_row(move, is_done) for move in result.moves]
    if result.upgraded_records:
        message = f"{did(is_done, 'upgrade')} the install records to version 2."
        rows.insert(0, {"kind": "records", "message": message})
    lines = [row["message"] for row in rows]
    lines += (line for error in result.stuck for line in error.message.split("\n"))
    idle = (
        "Nothing to migrate." if result.is_fresh else "Nothing to migrate in what could be checked."
    )
    failure = result.stuck[0].code if result.stuck else None
    lines += comparisons.reload_lines(result.left_behind)
    fields = {"migrations": rows, "plugins": list(map(comparisons.to_json, result.left_behind))}
    return Wording(
        lines or [idle],
        fields,
        "Apply this migration?",
        failure,
        result.is_fresh,
        compared=result.left_behind,
    )


def _row(move: Renamed | op.Succession, is_done: bool) -> JsonObject:
    if isinstance(move, Renamed):
        return {
            "kind": "marketplace",
            "from": move.old,
            "to": move.new,
            "message": renamed_line(*move, is_done=is_done),
        }
    row = {"kind": "plugin", "from": str(move.old), "to": move.new and str(move.new)}
    if move.new:
        return row | {"message": f"{did(is_done, 'rename')} {move.old} to {move.new}."}
    cause = "which its publisher withdrew. Its data is kept."
    return row | {"message": f"{did(is_done, 'uninstall')} {move.old}, {cause}"}
