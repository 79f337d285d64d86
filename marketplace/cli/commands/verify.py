"""`verify`."""

from collections import Counter
from functools import partial

import click

from marketplace.cli import changing, options
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Call
from marketplace.cli.problems import error_messages, problem_fields
from marketplace.cli.reporting import Wording
from marketplace.model.jsontext import JsonObject, present
from marketplace.ops import verify as op

_FAILURES = {
    "modified": "content_modified",
    "absent": "out_of_sync",
    "failing": "problems_found",
    "unchecked": "check_incomplete",
}


@click.command()
@click.argument("plugins", nargs=-1, shell_complete=INSTALLED)
@click.option(
    "--repair", "repairs", is_flag=True, help="Restore what differs. Plugin data is kept."
)
@options.shared(changes=True, fetches=True, checks=True, seeks_lock=True)
def verify(call: Call, plugins: tuple[str, ...]) -> int:
    """Compare installed files with the lock or recorded commit."""
    return changing.examine(call, partial(op.verify, typed=plugins, repairs=call.repairs), _word)


def _word(results: list[op.Checked], is_done: bool) -> Wording:
    rows, lines = list(map(_row, results)), []
    counts = Counter[str]()
    for checked, row in zip(results, rows, strict=True):
        if pinned := _other_pinned_version(checked):
            lines.append(f"{row['subject']}: the pin is {pinned}. Run `mkt sync`.")
            counts["at another version"] += 1
            continue
        counts[checked.status] += 1
        if row["status"] not in ("intact", "local"):
            lines.append(f"{row['subject']}: {row['status']}. {row.get('message', '')}".strip())
            for how, paths in row.get("files", {}).items():
                lines += (f"    {how} {path}" for path in paths)
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    lines.append(f"{summary or 'Nothing is installed'}.")
    if "modified" in counts:
        lines[-1] += " `mkt verify --repair` restores the files."
    statuses = {checked.status for checked in results}
    failure = next((code for status, code in _FAILURES.items() if status in statuses), None)
    return Wording(lines, {"results": rows}, failure=failure)


def _other_pinned_version(checked: op.Checked) -> str | None:
    """After a pull that moves the lock, a list of modified files would read as tampering."""
    state = checked.subject
    if checked.status != "modified" or isinstance(state, str) or not state.pin:
        return None
    return None if state.pin.version == state.version else state.pin.version


def _row(checked: op.Checked) -> JsonObject:
    state, status, difference, error = checked
    row = present(
        status=status,
        files=None if difference is None else difference._asdict(),
        message=error and error.message,
    )
    if isinstance(state, str):
        return {"marketplace": state, "subject": f"marketplace {state}"} | row
    subject = f"{state.id} {state.version}" if state.version else str(state.id)
    row |= present(pluginId=str(state.id), scope=state.slot.scope, subject=subject)
    row |= present(path=state.folder and str(state.folder))
    if status in ("failing", "absent"):
        row["message"] = " ".join(error_messages(state))
    return row | problem_fields(state)
