"""`marketplace update`."""

from functools import partial

import click

from marketplace.cli import changing, comparisons, options
from marketplace.cli.completion import MARKETPLACES
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, succeeded
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, present
from marketplace.ops import marketplace_update as op


@click.command()
@click.argument("name", required=False, shell_complete=MARKETPLACES)
@options.no_new_code()
@options.shared(changes=True, fetches=True, subject=options.marketplace_name)
def update(call: Call, name: str | None) -> int:
    """Refresh one marketplace, or all."""
    plan = partial(op.update, only=name)
    planner = comparisons.heeding_no_new_code(call, plan, lambda result: result.left_behind)
    return changing.run(call, planner, partial(_word, bool(name)))


def _word(is_named: bool, result: op.Result, is_done: bool) -> Wording:
    lines, rows = [], []
    for name, got in result.marketplaces.items():
        if isinstance(got, MktError):
            lines.append(
                f"{name} {'was not' if is_done else 'would not be'} updated. {got.message}"
            )
            failure = {"failureCode": got.code, "message": got.message, **got.fields}
            rows.append({"marketplace": name, "status": "failed"} | failure)
        else:
            line = succeeded(is_done, "update", f"marketplace: {name}")
            lines.append(line if got.is_staged else f"{line} (no changes)")
            status = "updated" if got.is_staged else "unchanged"
            rows.append(present(marketplace=name, status=status, commit=got.commit))
    behind = result.left_behind
    fields: JsonObject = rows[0] if is_named else {"results": rows}
    return Wording(
        lines + comparisons.behind_lines(behind),
        fields | {"plugins": list(map(comparisons.to_json, behind))},
        comparisons.question(behind),
        result.errors[0].code if result.errors else None,
    )
