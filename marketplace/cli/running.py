"""Running an operation from the command line: progress, the question, and the result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from marketplace.cli import output
from marketplace.cli.options import Flags
from marketplace.cli.output import Invocation
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, dotted
from marketplace.model.text import MASK, redact_json
from marketplace.ops.change import RESTART, Outcome, Planner, change, preview
from marketplace.state.configuration import Configuration
from marketplace.state.places import Places
from marketplace.system import account
from marketplace.transaction.steps import (
    CopyKey,
    DeleteKey,
    Move,
    Place,
    RestoreKey,
    SetAside,
    SetKey,
    Step,
)

if TYPE_CHECKING:
    from marketplace.ops.session import Session

_pauses: list[Callable[[], None]] = []  # stop the live display, so that a question can be read


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def places_to_write() -> Places:
    places = Places.from_environment()
    account.become_owner(places.config, places.root)
    return places


def on_wait() -> None:
    output.say(["Waiting for another mkt to finish…"], err=True)


@contextmanager
def fetching(flags: Flags) -> Iterator["Session"]:
    from marketplace.fetch.workspace import Workspace
    from marketplace.ops.session import Session

    places = places_to_write()
    with Workspace(places.own / "staging", places.store, offline=flags.offline) as workspace:
        session = Session(workspace, previewing=flags.dry_run)
        session.accepts_all, session.accepted_digest = flags.yes, flags.accept_command
        if is_interactive():
            session.ask = _ask
        if sys.stderr.isatty():
            from marketplace.cli.progress import Progress

            progress = Progress()
            workspace.on_progress = progress.update
            _pauses.append(progress.stop)
        try:
            yield session
        finally:
            _pause()


def apply(flags: Flags, planner: Planner, *, needs_yes: bool = False) -> int:
    """Without a terminal a question is skipped, or with `needs_yes`, fails the command."""
    places = places_to_write()
    if flags.dry_run:
        return report(flags, preview(places, planner))

    def confirm(outcome: Outcome) -> None:
        if flags.yes or not (needs_yes or is_interactive()):
            return
        _pause()
        output.say(_preview_lines(outcome, with_steps=False), err=True)
        output.warn(outcome.warnings)
        if not is_interactive():
            plan = [_action(step) for step in outcome.steps]
            raise MktError(
                "confirmation_required", "Nothing was changed. Pass --yes to apply this.", plan=plan
            )
        if not _ask(outcome.result.question or ""):
            raise MktError("declined", "Nothing was changed.")

    return report(flags, change(places, planner, _command_line(), confirm=confirm, on_wait=on_wait))


def check(flags: Flags, planner: Planner, code: str) -> int:
    """Change nothing, and fail with `code` if the plan has any step."""
    Invocation.is_check = True
    outcome = preview(Places.from_environment(), planner)
    unsure = "check_incomplete" if outcome.result.fields.get("refreshFailed") else None
    failure = outcome.result.failure or (code if outcome.steps else unsure)
    outcome = outcome._replace(result=outcome.result._replace(failure=failure))
    return report(flags._replace(dry_run=True), outcome)


def inspect(flags: Flags, reader: Planner) -> int:
    config = Configuration(Places.from_environment())
    return report(flags, Outcome(reader(config), [], config.warnings))


def report(flags: Flags, outcome: Outcome) -> int:
    _pause()
    result = outcome.result
    if flags.json:
        header = {"command": Invocation.name, "outcome": "failed" if result.failure else "ok"}
        common = {
            "changed": bool(outcome.steps),
            "actions": [_action(step) for step in outcome.steps],
        }
        footer: JsonObject = {"message": "\n".join(result.lines), "warnings": outcome.warnings}
        footer |= {"failureCode": result.failure} if result.failure else {}
        output.say_json(
            header | common | result.fields | footer | ({"dryRun": True} if flags.dry_run else {})
        )
    else:
        output.say(_preview_lines(outcome) if flags.dry_run and outcome.steps else result.lines)
        output.warn(outcome.warnings)
    return 2 if result.failure == "check_incomplete" else 1 if result.failure else 0


def _pause() -> None:
    for stop in _pauses:
        stop()


def _ask(question: str) -> bool:
    _pause()
    *context, last = question.split("\n")
    output.say(context, err=True)
    return click.confirm(output.clean(last), err=True)


def _command_line() -> str:
    """For the undo history. Values after an equals sign may be secrets."""
    words = (
        f"{word.partition('=')[0]}=…" if "=" in word else word
        for word in map(output.clean, sys.argv[1:])
    )
    return " ".join(["mkt", *words])


def _preview_lines(outcome: Outcome, *, with_steps: bool = True) -> list[str]:
    lines = ["Nothing is changed yet. This is what would be done:"]
    said = (line.removeprefix("Successfully ") for line in outcome.result.lines if line != RESTART)
    lines += [f"  {line}" for line in said]
    if not with_steps:
        return lines
    lines.append("The steps:")
    for action in map(_action, outcome.steps):
        key = f"{dotted(action['key'])} in " if "key" in action else ""
        target = f" to {action['to']}" if "to" in action else ""
        path = action["path"].replace(f"{Path.home()}/", "~/", 1)
        lines.append(f"  {action['action']:<9} {key}{path}{target}")
    return lines


def _action(step: Step) -> JsonObject:
    path: JsonObject = {"path": str(step.file)}
    match step:
        case SetKey():
            is_secret = step.key[0] == "pluginSecrets" or "headers" in dotted(step.key[2:])
            value = MASK if is_secret else redact_json(step.value)
            return {"action": "set", **path, "key": step.key, "value": value}
        case CopyKey():
            return {"action": "copy", **path, "key": step.key, "to": step.to}
        case DeleteKey():
            return {"action": "delete", **path, "key": step.key}
        case RestoreKey():
            return {"action": "restore" if step.members else "delete", **path, "key": step.key}
        case Place():
            return {"action": "place", **path}
        case SetAside():
            return {"action": "set-aside", **path}
        case Move() if step.file.parent.parent.name == "history":
            return {"action": "restore", "path": str(step.target)}
        case Move() if step.target.parent.parent.name == "history":
            return {"action": "delete", **path}
        case Move():
            return {"action": "move", **path, "to": str(step.target)}
        case _:
            return {"action": "delete" if step.text is None else "write", **path}
