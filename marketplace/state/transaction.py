"""Applying a plan whole or not at all: journal, apply, commit. The caller holds the locks."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from marketplace.model.errors import MktError
from marketplace.model.steps import Move, Step, WriteFile
from marketplace.state import files, journal, locks
from marketplace.state.journal import Change, Journal
from marketplace.state.places import Places
from marketplace.state.rehearsal import Rehearsal


class Overtaken(Exception):
    """Another program wrote a file first. Nothing was changed; plan again."""


def apply(places: Places, steps: Sequence[Step], command: str, *, undoable: bool) -> None:
    change = Change.new(places)
    rehearsal = Rehearsal(change, steps)
    if rehearsal.conflicts:
        raise MktError("conflict", f"Nothing was changed: {'; '.join(rehearsal.conflicts)}.")
    try:
        change.folder.mkdir(mode=0o700, parents=True)
        for arrival in rehearsal.arrivals:
            files.move(arrival.file, arrival.target)
        journal.begin(change, command, rehearsal.inverse)
        for operation in rehearsal.operations:
            _perform(places, operation)
        journal.commit(change)
    except BaseException:
        if change.journal.exists():
            raise
        intact = _roll_back(unfinished) if (unfinished := journal.pending(places)) else True
        for arrival in rehearsal.arrivals:
            with suppress(OSError, MktError):
                files.move(arrival.target, arrival.file)
        if intact:
            change.forget()
        raise
    # The change stands. What cannot be tidied away now, `mkt clean` finds later.
    with suppress(OSError):
        for old in journal.history(places):
            if old.is_expired or old.is_undone or (old == change and not undoable):
                old.forget()


def recover(places: Places) -> str | None:
    """Roll back what a killed run left half done, and say so. Needs the run lock."""
    locks.clear_dead_locks(places)
    unfinished = journal.pending(places)
    if not unfinished:
        return None
    with locks.claude_locks(places, unfinished.inverse()):
        intact = _roll_back(unfinished)
    note = f"Rolled back `{unfinished.command}`, which had been interrupted."
    if not intact:
        return f"{note} Files that could not go back are in {unfinished.change.folder}."
    unfinished.change.forget()
    return note


def _roll_back(unfinished: Journal) -> bool:
    """Undo the steps that were reached. False if something set aside had to stay there."""
    places, inverse = unfinished.change.places, unfinished.inverse()
    for operation in Rehearsal(unfinished.change, inverse).operations:
        _perform(places, operation)
    for file in {step.file for step in inverse if not isinstance(step, Move)}:
        with suppress(OSError):
            files.temporary_twin(file).unlink()
    journal.pending_path(places).unlink()
    slots = (s.file for s in inverse if isinstance(s, Move))
    return not any(slot.parent == unfinished.change.folder and slot.exists() for slot in slots)


def _perform(places: Places, operation: WriteFile | Move) -> None:
    if isinstance(operation, Move):
        files.move(operation.file, operation.target)
    elif files.read_text(operation.file) != operation.expected:
        raise Overtaken
    elif operation.text is None:
        operation.file.unlink()
    else:
        files.write_text(
            operation.file, operation.text, private=operation.file == places.credentials
        )
        return
    prune_empty(places, operation.file.parent)


def prune_empty(places: Places, folder: Path) -> None:
    """Leave no empty folder where a plugin or a project's only settings file was."""
    with suppress(OSError):
        if folder.name == ".claude" and folder != places.config:
            folder.rmdir()
        while places.cache in folder.parents or places.own / "receipts" in folder.parents:
            folder.rmdir()
            folder = folder.parent
