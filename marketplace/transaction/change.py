"""The one path that every change takes: plan unlocked, lock, plan again if need be, apply."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Generic, NamedTuple, TypeVar

from marketplace.model.errors import MktError
from marketplace.transaction import execution, journal, locks, trimming
from marketplace.transaction.draft import Draft
from marketplace.transaction.git_ignore import ignore_local_settings
from marketplace.transaction.steps import Amend, Place, Plan

R = TypeVar("R")
_ATTEMPTS = 30


class Outcome(NamedTuple, Generic[R]):
    result: R
    plan: Plan
    warnings: list[str]


class Change(NamedTuple, Generic[R]):
    """A planner may run several times; the workspace sees to it that it fetches only once."""

    command: str
    new_draft: Callable[[], Draft]
    planner: Callable[[Draft], R]
    confirm: Callable[[Outcome[R]], None]
    on_wait: Callable[[], None]
    is_undo: bool = False  # which cannot itself be undone


def preview(draft: Draft, planner: Callable[[Draft], R]) -> Outcome[R]:
    result = planner(draft)
    ignore_local_settings(draft)
    return Outcome(result, draft.plan(), draft.warnings)


def load_libraries() -> None:
    """Those that locking and tidying up need, for a run that has to wait anyway."""
    import shutil  # noqa: F401

    import filelock  # noqa: F401


def apply(change: Change[R]) -> Outcome[R] | execution.Recovery:
    """For an undo, rolling back a killed run is all that there is to do."""
    notes: list[str] = []
    try:
        return _apply(change, notes)
    except MktError as error:  # a recovery stands, whatever became of the change after it
        raise MktError(error.code, error.message, **error.fields, warnings=notes) from error


def _apply(change: Change[R], notes: list[str]) -> Outcome[R] | execution.Recovery:
    draft = change.new_draft()
    places = draft.places
    with ExitStack() as held:
        is_locked = execution.is_unsettled(places)
        if is_locked:
            held.enter_context(locks.run_lock(places, change.on_wait))
        for _ in range(_ATTEMPTS):
            if is_locked and (recovery := execution.recover(places)):
                notes.append(str(recovery))
                if change.is_undo and not recovery.was_undo and not recovery.finished:
                    return recovery
            draft = change.new_draft() if is_locked else draft
            outcome = _confirmed(change, draft, notes, is_locked=is_locked)
            if outcome and not outcome.plan.steps:
                return outcome
            if not is_locked:
                held.enter_context(locks.run_lock(places, change.on_wait))
                is_locked = True
            if outcome and _committed(change, draft, outcome.plan):
                return outcome
    raise MktError("conflict", "Another program keeps changing the same files. Try again.")


def _confirmed(
    change: Change[R], draft: Draft, notes: list[str], *, is_locked: bool
) -> Outcome[R] | None:
    """None if what was read may have been another run's half-finished work."""

    def is_overtaken() -> bool:
        return (not is_locked and journal.pending_path(draft.places).exists()) or draft.is_stale()

    try:
        outcome = preview(draft, change.planner)
    except MktError:
        if is_overtaken():
            return None
        raise
    if not outcome.plan.steps and is_overtaken():
        return None
    outcome = outcome._replace(warnings=[*notes, *outcome.warnings])
    if outcome.plan.shown:
        change.confirm(outcome)
    return outcome


def _committed(change: Change[R], draft: Draft, plan: Plan) -> bool:
    if execution.is_unsettled(draft.places):
        return False
    try:
        with locks.claude_locks(draft.places, plan.steps):
            if draft.is_stale():
                return False
            is_undoable = bool(plan.shown) and not change.is_undo
            execution.apply(draft.places, plan.steps, change.command, undoable=is_undoable)
    except execution.Overtaken:
        return False
    if any(isinstance(step, Place | Amend) for step in plan.steps):  # only these take up room
        trimming.trim(draft.places)
    return True
