"""Running a command that changes things: its preview, its question, and its steps."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import click

from marketplace.cli import output
from marketplace.cli.options import Call
from marketplace.cli.progress import Progress
from marketplace.cli.reporting import Wording, did, opened, report
from marketplace.cli.sessions import ask, is_interactive, open_session
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, dotted
from marketplace.model.policy import ALIASES, DECLARATIONS, ENABLED
from marketplace.model.text import MASK, redact_json
from marketplace.resolve.session import Session
from marketplace.state.document import SECRETS
from marketplace.transaction import change, steps
from marketplace.transaction.change import Change, Outcome
from marketplace.transaction.draft import Draft
from marketplace.transaction.steps import Plan, Step

R = TypeVar("R")
Planner = Callable[[Draft, Session], R]
Worder = Callable[[R, bool], Wording]  # given a result, and whether its plan has been applied
_NOT_YET = "Nothing is changed yet. This is what would be done:"


def on_wait() -> None:
    output.say(["Waiting for another mkt to finish…"], err=True)


def run(call: Call, planner: Planner[R], word: Worder[R], *, needs_yes: bool = False) -> int:
    """Without a terminal a question is skipped, or with `needs_yes`, fails the command."""
    if call.is_preview:
        outcome = preview(call, planner)
        return _report(call, word(outcome.result, False), outcome.plan, outcome.warnings)
    progress, approved = Progress(), list[object]()

    def confirm(outcome: Outcome[R]) -> None:
        if call.yes or not (needs_yes or is_interactive()):
            return
        wording = word(outcome.result, False)
        if call.json:  # a diff would go to stdout
            wording = wording._replace(compared=())
        shape = [(type(step), step.file, getattr(step, "key", ())) for step in outcome.plan.shown]
        if wording.question and (shape, wording.lines) not in approved:
            progress.stop()
            _show_for_approval(wording, outcome)
            if not _is_approved(wording.question, wording, progress):
                raise MktError("declined", "Nothing was changed.")
            approved.append((shape, wording.lines))

    with open_session(call, progress, applies=True, while_waiting=change.load_libraries) as session:
        wanted = Change(
            _command_line(),
            lambda: opened(Draft, call),
            lambda draft: planner(draft, session),
            confirm,
            on_wait,
            is_undo=call.command == "undo",
        )
        done = change.apply(wanted)
        if isinstance(done, Outcome):
            wording, plan, warnings = word(done.result, True), done.plan, done.warnings
        else:
            line = "The last change had been interrupted, and is now rolled back."
            wording, plan, warnings = Wording([line], {}), Plan([], []), [str(done)]
    return _report(call, wording, plan, warnings)


def check(call: Call, planner: Planner[R], word: Worder[R], code: str) -> int:
    """Change nothing, and fail with `code` if the plan has any step."""
    result, plan, warnings = preview(call, planner)
    wording = word(result, False)
    if not wording.failure and (plan.shown or not wording.is_fresh):
        wording = wording._replace(failure=code if plan.shown else "check_incomplete")
    return _report(call, wording, plan, warnings)


def preview(call: Call, planner: Planner[R]) -> Outcome[R]:
    with open_session(call, Progress(), applies=False) as session:
        return change.preview(opened(Draft, call), lambda draft: planner(draft, session))


def examine(call: Call, planner: Planner[R], word: Worder[R]) -> int:
    """For a check that drafts repairs, but applies them only when asked to."""
    if call.repairs:
        return run(call, planner, word)
    draft = opened(Draft, call)
    with open_session(call, Progress(), applies=False) as session:
        wording = word(planner(draft, session), False)
    return report(call, wording, draft.warnings)


def _show_for_approval(wording: Wording, outcome: Outcome[R]) -> None:
    output.say([_NOT_YET, *(f"  {line}" for line in wording.lines)], err=True)
    output.warn(outcome.warnings)
    if not is_interactive():
        message = "Nothing was changed. Pass --yes to apply this."
        raise MktError(
            "confirmation_required", message, plan=list(map(_action, outcome.plan.shown))
        )


def _is_approved(question: str, wording: Wording, progress: Progress) -> bool:
    if not (changed := [each for each in wording.compared if each.status != "unchanged"]):
        return ask(question, progress)
    from marketplace.cli import patches
    from marketplace.resolve.review import review

    prompt = f"{question} [y/N, or d for the diff]"
    while (answer := click.prompt(prompt, "n", show_default=False, err=True).lower()) == "d":
        patches.show([], list(map(review, changed)))
    return answer in ("y", "yes")


def _report(call: Call, wording: Wording, plan: Plan, warnings: list[str]) -> int:
    actions = list(map(_action, plan.shown))
    lines = [
        *_settings_lines(plan, tells_all=wording.tells_settings, is_done=not call.is_preview),
        *wording.lines,
    ]
    if call.is_preview and actions and not call.json:
        lines = [
            _NOT_YET,
            *(f"  {line}" for line in lines),
            "The steps:",
            *map(_step_line, actions),
        ]
    fields = {"changed": bool(actions), "actions": actions} | wording.fields
    return report(call, wording._replace(lines=lines, fields=fields), warnings)


def _settings_lines(plan: Plan, *, tells_all: bool, is_done: bool) -> Iterator[str]:
    """Read off the plan, so that no edit can go unsaid. Like edits of a file share a line."""
    names: dict[tuple[str, str], list[str]] = {}
    for step in (step for step in plan.shown if isinstance(step, steps.SetKey)):
        for before, after in _edits(step, tells_all=tells_all, is_done=is_done):
            names.setdefault((before, f"{after} in {step.file}"), []).append(str(step.key[1]))
    return (f"{before} {', '.join(listed)}{after}" for (before, after), listed in names.items())


def _edits(step: steps.SetKey, *, tells_all: bool, is_done: bool) -> Iterator[tuple[str, str]]:
    """The words before and after the name of what is edited."""
    if len(step.key) < 2:
        return
    section, _, *field = step.key
    is_declaration = section in (DECLARATIONS, ALIASES[DECLARATIONS])
    written = {str(field[0]): step.value} if field else as_object(step.value)
    if tells_all and section == ENABLED:
        yield did(is_done, "enable"), ""
    if tells_all and is_declaration and "source" in written:
        yield f"{did(is_done, 'declare')} marketplace", ""
    if is_declaration and written.get("autoUpdate") is False:
        yield f"{did(is_done, 'turn')} auto-update off for", ""
    if is_declaration and written.get("autoUpdate") is True:
        yield f"{'Kept' if is_done else 'Would keep'} auto-update on for", " in other projects,"


def _command_line() -> str:
    """For the undo history. Values after an equals sign may be secrets."""
    words = map(output.clean, sys.argv[1:])
    return " ".join(["mkt", *(f"{w.partition('=')[0]}=…" if "=" in w else w for w in words)])


def _step_line(action: JsonObject) -> str:
    key = f"{dotted(action['key'])} in " if "key" in action else ""
    target = f" to {action['to']}" if "to" in action else ""
    path = action["path"].replace(f"{Path.home()}/", "~/", 1)
    return f"  {action['action']:<9} {key}{path}{target}"


def _action(step: Step) -> JsonObject:
    path: JsonObject = {"path": str(step.file)}
    match step:
        case steps.SetKey():
            is_secret = step.key[0] == SECRETS or "headers" in dotted(step.key[2:])
            value = MASK if is_secret else redact_json(step.value)
            return {"action": "set", **path, "key": step.key, "value": value}
        case steps.CopyKey():
            return {"action": "copy", **path, "key": step.key, "to": step.to}
        case steps.DeleteKey():
            return {"action": "delete", **path, "key": step.key}
        case steps.RestoreKey():
            return {"action": "restore" if step.members else "delete", **path, "key": step.key}
        case steps.Place() | steps.Amend():
            return {"action": "place", **path}
        case steps.SetAside():
            return {"action": "set-aside", **path}
        case steps.Move():
            return _move_action(step)
        case steps.WriteFile():
            return {"action": "delete" if step.text is None else "write", **path}


def _move_action(step: steps.Move) -> JsonObject:
    if step.file.parent.parent.name == "history":
        return {"action": "restore", "path": str(step.target)}
    if step.target.parent.parent.name == "history":
        return {"action": "delete", "path": str(step.file)}
    return {"action": "move", "path": str(step.file), "to": str(step.target)}
