"""`update` and `outdated`."""

from collections.abc import Sequence
from functools import partial

import click

from marketplace.cli import changing, comparisons, options, sessions
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording
from marketplace.model.errors import MktError
from marketplace.model.ids import MANAGED, RECORD_SCOPES
from marketplace.model.jsontext import JsonObject, present
from marketplace.ops import outdated as outdated_op
from marketplace.ops import update as op
from marketplace.resolve.comparison import Comparison
from marketplace.state.records import Record


@click.command()
@click.argument("plugins", nargs=-1, shell_complete=INSTALLED)
@options.scope(None, choices=RECORD_SCOPES, help="Whose install.  [default: the nearest]")
@click.option("-a", "--all", "everything", is_flag=True, help="Every plugin that applies here.")
@options.no_new_code()
@options.shared(changes=True, fetches=True, seeks_lock=True, subject=options.plugin_and_scope)
def update(call: Call, plugins: tuple[str, ...], scope: str | None, everything: bool) -> int:
    """Bring plugins up to their sources, showing what changes.

    \b
    Examples:
      mkt update --all --dry-run
      mkt update lint --no-new-code --json
    """
    if everything == bool(plugins):
        raise options.usage("Name a plugin, or give --all.")
    plan = partial(op.update, typed=plugins, scope=scope)
    planner = comparisons.heeding_no_new_code(
        call, plan, lambda result: result.compared + result.left_behind
    )
    return changing.run(call, planner, partial(_word, plugins))


@click.command()
@click.argument("plugins", nargs=-1, shell_complete=INSTALLED)
@options.shared(fetches=True, checks=True, seeks_lock=True)
def outdated(call: Call, plugins: tuple[str, ...]) -> int:
    """List plugins whose content has changed at the source.

    Exits 1 if there are any, and 2 if a source could not be asked.
    """
    return sessions.inspect(call, partial(outdated_op.outdated, typed=plugins), _word_lag)


def _word(typed: Sequence[str], result: op.Result, is_done: bool) -> Wording:
    removal = "removed, as its publisher asks. Its data is kept."
    others = [_row(record, "removed", f"{record.plugin}: {removal}") for record in result.removed]
    others += map(_held, result.held)
    others += [_failed(record, error) for record, error in result.failed]
    rows = [*map(comparisons.to_json, result.compared), *others]
    # Scopes often share one copy.
    distinct = dict.fromkeys(
        tuple(comparisons.lines(each, is_done=is_done)) for each in result.compared
    )
    lines = [line for group in distinct for line in group] + [row["message"] for row in others]
    lines += comparisons.reload_lines(result.left_behind)
    if not is_done and (moved := [e for e in result.compared if e.status != "unchanged"]):
        lines.append(
            f"`mkt diff {moved[0].package.id if len(moved) == 1 else 'PLUGIN'}` shows the text."
        )
    if is_done and any(each.status != "unchanged" for each in result.compared):
        lines.append("Restart Claude Code to apply the changes.")
    fields = present(
        results=rows, plugins=list(map(comparisons.to_json, result.left_behind)) or None
    )
    if len(typed) == 1:
        own = next(row for row in rows if row["pluginId"] == str(result.named[0]))
        fields = {"plugin": typed[0]} | own | fields
    failure = next((row["failureCode"] for row in others if row["status"] == "failed"), None)
    compared, lines = (
        result.compared + result.left_behind,
        lines or ["No plugins are installed here."],
    )
    question = comparisons.question(compared)
    return Wording(lines, fields, question, failure, result.is_fresh, compared=compared)


def _held(held: op.Held) -> JsonObject:
    record, pin, is_managed = held
    advice = f"`mkt unpin {record.plugin}` lets it move."
    if is_managed:
        advice = "Only your administrator can move it."
    elif not pin.held:
        advice = f"The lock of {record.slot.project} pins it. Run `mkt update` there."
    if record.version != pin.version:
        advice = f"{record.version} is installed; `mkt sync` puts the pin back. {advice}"
    message = f"{record.plugin}: held at {pin.version}. {advice}"
    return _row(record, "skipped", message) | {"newVersion": record.version, "skipReason": "held"}


def _failed(record: Record, error: MktError) -> JsonObject:
    if error.code == "engine_range":
        skipped = _row(record, "skipped", f"{error.message} It stays at {record.version}.")
        return skipped | {"newVersion": record.version, "skipReason": "engine_range"}
    return _row(record, "failed", error.message) | {"failureCode": error.code} | error.fields


def _row(record: Record, status: str, message: str) -> JsonObject:
    row = {"pluginId": str(record.plugin), "scope": record.slot.scope, "oldVersion": record.version}
    return row | {"status": status, "updateOutcome": status, "message": message}


def _word_lag(result: outdated_op.Result) -> Wording:
    behind, held, elsewhere, unchecked, lock_commands = result
    by_command: dict[str | None, list[Comparison]] = {}
    for each in behind:
        by_command.setdefault(lock_commands.get(each.package.id), []).append(each)
    lines = []
    for command, group in by_command.items():
        lines += comparisons.behind_lines(group, command and f"{command} --upgrade")
    if not behind:
        where = " here" if elsewhere else ""
        current = f"All {'other ' if held else ''}plugins{where} are up to date."
        lines = ["Nothing that could be checked is outdated." if unchecked else current]
    for each in held:
        advice = "" if each.slot == MANAGED else f" `mkt unpin {each.package.id}` lets it move."
        lines.append(f"{_lag(each)}, and is held.{advice}")
    lines += (
        f"{_lag(each)} in {record.slot.project}. Run `mkt update` there."
        for record, each in elsewhere
    )
    rows = [
        *map(comparisons.to_json, behind),
        *(comparisons.to_json(e) | {"held": True} for e in held),
    ]
    others = [
        comparisons.to_json(each)
        | {"scope": record.slot.scope, "projectPath": str(record.slot.project)}
        for record, each in elsewhere
    ]
    failure = "check_incomplete" if unchecked else "outdated" if behind else None
    return Wording(lines, {"results": rows, "elsewhere": others}, failure=failure)


def _lag(comparison: Comparison) -> str:
    package, old = comparison.package, comparison.before and comparison.before.version
    newer = "its source" if old == package.version else package.version
    return f"{package.id} {old} is behind {newer}"
