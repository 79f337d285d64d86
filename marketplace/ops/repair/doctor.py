"""`doctor`: each thing that is wrong with a configuration, and one plan that repairs them."""

from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.repair.checkup import problems
from marketplace.ops.resolving.markets import Markets
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration


def doctor(config: Configuration, session: Session, *, fix: bool) -> Result:
    """Repairs are made in memory even without `fix`, so later checks see past earlier faults."""
    markets = Markets(config, session)
    markets.heeds_project = False
    rows: list[JsonObject] = []
    for code, message, repair, fetches in problems(markets):
        row = {"code": code, "message": message, "fixable": bool(repair), "fixed": False}
        if repair and (fix or not fetches):
            try:
                repair()
                row["fixed"] = fix
            except MktError as error:
                row |= {
                    "message": f"{message} The repair failed: {error.message}",
                    "fixable": False,
                }
        rows.append(row)
    lines = [f"{'fixed' if row['fixed'] else row['code']}: {row['message']}" for row in rows]
    left = [row for row in rows if not row["fixed"]]
    if fixable := sum(bool(row["fixable"]) for row in left):
        lines.append(f"`mkt doctor --fix` repairs {fixable} of {plural(len(left), 'problem')}.")
    return Result(
        lines or ["No problems found."],
        {"problems": rows},
        failure="problems_found" if left else None,
    )
