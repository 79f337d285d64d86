"""The one path that every change takes: plan unlocked, lock, plan again if need be, apply."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.state.configuration import Configuration
from marketplace.state.places import Places
from marketplace.transaction import execution, journal, locks
from marketplace.transaction.steps import SetKey, Step

RESTART = "Restart Claude Code to apply the changes."
_ATTEMPTS = 30


class Result(NamedTuple):
    lines: list[str]
    fields: JsonObject
    question: str | None = None  # what a person should be asked before the plan is applied
    failure: str | None = None  # a failure code for the part that the plan leaves undone
    undoable: bool = True


class Outcome(NamedTuple):
    result: Result
    steps: list[Step]  # without mkt's own bookkeeping
    warnings: list[str]


Planner = Callable[[Configuration], Result]


def preview(places: Places, planner: Planner) -> Outcome:
    return _plan(Configuration(places), planner)[0]


def change(
    places: Places,
    planner: Planner,
    command: str,
    *,
    confirm: Callable[[Outcome], None],
    on_wait: Callable[[], None],
) -> Outcome:
    """A planner may run several times; the workspace sees to it that it fetches only once."""
    notes: list[execution.Recovery] = []
    approved: list[object] = []
    with ExitStack() as held:
        locked = False
        for attempt in range(_ATTEMPTS):
            if not locked and (attempt or execution.is_unsettled(places)):
                held.enter_context(locks.run_lock(places, on_wait))
                locked = True
                notes += filter(None, [execution.recover(places)])
            config = Configuration(places)
            config.rolled_back = next((n.command for n in notes if not n.finished), None)
            about = {"command": command}
            try:
                outcome, steps = _plan(config, planner)
            except MktError:
                if _is_overtaken(config, locked):
                    continue
                raise
            outcome = outcome._replace(warnings=[*map(str, notes), *outcome.warnings])
            if not steps and not _is_overtaken(config, locked):
                return outcome
            shape = [(type(step), step.file, getattr(step, "key", ())) for step in outcome.steps]
            if outcome.result.question and shape and approved != [shape, outcome.result.lines]:
                confirm(outcome)
                approved = [shape, outcome.result.lines]
            if not locked:
                held.enter_context(locks.run_lock(places, on_wait))
                locked = True
                if note := execution.recover(places):
                    notes.append(note)
                    continue
            try:
                with locks.claude_locks(places, steps):
                    if steps and not config.is_stale():
                        execution.apply(
                            places, steps, about, undoable=outcome.result.undoable and bool(shape)
                        )
                        return outcome
            except execution.Overtaken:
                continue
    raise MktError("conflict", "Another program keeps changing the same files. Try again.")


def _is_overtaken(config: Configuration, locked: bool) -> bool:
    """Whether what was read may have been another run's half-finished work."""
    return (not locked and journal.pending_path(config.places).exists()) or config.is_stale()


def _plan(config: Configuration, planner: Planner) -> tuple[Outcome, list[Step]]:
    places = config.places
    dated = {name for name in config.registry.view if config.registry.get(name, "lastUpdated")}
    result = planner(config)
    if config.new_local_settings():
        from marketplace.ops.editing.git_ignore import ignore_local_settings

        ignore_local_settings(config)
    steps = config.plan()

    def is_bookkeeping(step: Step) -> bool:
        if isinstance(step, SetKey):
            is_refresh = step.key[0] in dated and step.key[1:] == ("lastUpdated",)
            return step.file == places.registry and is_refresh
        return (
            places.own in getattr(step, "target", step.file).parents
            and places.own in step.file.parents
        )

    return Outcome(result, [s for s in steps if not is_bookkeeping(s)], config.warnings), steps
