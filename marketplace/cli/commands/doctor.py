"""`doctor`."""

from functools import partial

import click

from marketplace.cli import changing, options
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import plural
from marketplace.ops import doctor as op


@click.command()
@click.option("--fix", "repairs", is_flag=True, help="Repair what can be repaired, as one plan.")
@options.shared(changes=True, fetches=True, checks=True)
def doctor(call: Call) -> int:
    """Explain what is wrong with the configuration."""
    return changing.examine(call, partial(op.doctor, fix=call.repairs), _word)


def _word(results: list[op.Examined], is_done: bool) -> Wording:
    rows = list(map(_row, results))
    fixed = "fixed" if is_done else "would fix"
    lines = [f"{fixed if row['fixed'] else row['code']}: {row['message']}" for row in rows]
    left = [each for each in results if not each.is_fixed]
    if fixable := sum(each.is_fixable for each in left):
        lines.append(f"`mkt doctor --fix` repairs {fixable} of {plural(len(left), 'problem')}.")
    failure = "problems_found" if left else None
    return Wording(lines or ["No problems found."], {"problems": rows}, failure=failure)


def _row(examined: op.Examined) -> JsonObject:
    problem, is_fixable, is_fixed, failure = examined
    plugins = list(map(str, problem.plugins))
    message = problem.cause if is_fixable or failure else problem.message
    if plugins == [problem.subject]:
        message = f"{problem.subject}: {message}"
    if failure:
        message += f" The repair failed: {failure.message}"
    row = {"code": problem.code, "message": message, "plugins": plugins}
    return row | {"fixable": is_fixable, "fixed": is_fixed}
