"""Applying a plan whole or not at all: journal, apply, commit. The caller holds the locks."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from marketplace.model.address import without_logins
from marketplace.model.errors import MktError, from_os_error
from marketplace.model.jsontext import JsonObject
from marketplace.state.places import Places
from marketplace.system import files
from marketplace.transaction import journal, locks
from marketplace.transaction.journal import HistoryItem, Journal
from marketplace.transaction.rehearsal import Rehearsal
from marketplace.transaction.steps import Move, Step, WriteFile


class Overtaken(Exception):
    """Another program wrote a file first. Nothing was changed; plan again."""


class Recovery(NamedTuple):
    note: str
    was_undo: bool


def apply(places: Places, steps: Sequence[Step], about: JsonObject, *, undoable: bool) -> None:
    """`about` goes into the journal, for `undo` to show and to check."""
    change = HistoryItem.new(places)
    rehearsal = Rehearsal(change, steps)
    if rehearsal.conflicts:
        raise MktError("conflict", f"Nothing was changed: {'; '.join(rehearsal.conflicts)}.")
    try:
        change.folder.mkdir(mode=0o700, parents=True)
        for arrival in rehearsal.arrivals:
            files.move(arrival.file, arrival.target)
        journal.begin(change, about, rehearsal.inverse)
        _perform(places, rehearsal.operations)
        journal.commit(change, undoable=undoable)
    except BaseException:
        if not change.journal.exists():
            _abandon(change, rehearsal.arrivals)
        raise
    # The change stands. What cannot be tidied away now, `mkt clean` finds later.
    with suppress(OSError):
        for clone_config in change.folder.glob("*/.git/config"):  # Claude Code keeps logins there
            if (text := files.read_text(clone_config)) and without_logins(text) != text:
                files.write_text(clone_config, without_logins(text))
        for old in journal.history(places):
            if old.is_expired or old.is_undone or (old == change and not undoable):
                old.forget()


def is_unsettled(places: Places) -> bool:
    """Whether another run is in the middle of a change, or was killed in one."""
    return journal.pending_path(places).exists() or bool(locks.our_claude_locks(places))


def recover(places: Places) -> Recovery | None:
    """Roll back what a killed run left half done, and say so. Needs the run lock."""
    for lock in locks.our_claude_locks(places):
        lock.rmdir()
    unfinished = journal.pending(places)
    if not unfinished:
        return None
    was_undo = any(step.file.name == "undone.json" for step in unfinished.inverse())
    with locks.claude_locks(places, unfinished.inverse()):
        intact = _roll_back(unfinished)
    note = f"Rolled back `{unfinished.command}`, which had been interrupted."
    if intact:
        unfinished.change.forget()
    else:
        note += f" Files that could not go back are in {unfinished.change.folder}."
    return Recovery(note, was_undo)


def _abandon(change: HistoryItem, arrivals: list[Move]) -> None:
    try:
        intact = _roll_back(unfinished) if (unfinished := journal.pending(change.places)) else True
    except OSError as error:
        message = f"{from_os_error(error).message}. Once that is mended, run `mkt doctor --fix`"
        raise MktError("error_io", f"{message} to roll back this unfinished change.") from None
    for arrival in arrivals:  # the next attempt may want them
        with suppress(OSError, MktError):
            files.move(arrival.target, arrival.file)
    files.remove_twins(journal.pending_path(change.places))
    if intact:
        change.forget()


def _roll_back(unfinished: Journal) -> bool:
    """Undo the steps that were reached. False if something set aside had to stay there."""
    places, inverse = unfinished.change.places, unfinished.inverse()
    for file in {step.file for step in inverse if not isinstance(step, Move)}:
        files.remove_twins(file)
        prune_empty(places, file.parent)
    _perform(places, Rehearsal(unfinished.change, inverse).operations)
    journal.pending_path(places).unlink()
    slots = (s.file for s in inverse if isinstance(s, Move))
    return not any(slot.parent == unfinished.change.folder and slot.exists() for slot in slots)


def _perform(places: Places, operations: list[WriteFile | Move]) -> None:
    # All writing comes first, so a full disk strikes before there is anything to roll back.
    twins = {
        number: files.write_twin(
            op.file, op.text, private=op.file == places.credentials, number=number
        )
        for number, op in enumerate(operations)
        if isinstance(op, WriteFile) and op.text is not None
    }
    for number, operation in enumerate(operations):
        if (
            isinstance(operation, WriteFile)
            and files.read_text(operation.file) != operation.expected
        ):
            raise Overtaken
        if number in twins:
            files.replace(operation.file, twins[number])
        elif isinstance(operation, Move):
            files.move(operation.file, operation.target)
            prune_empty(places, operation.file.parent)
        else:
            Path(os.path.realpath(operation.file)).unlink()
            prune_empty(places, operation.file.parent)
    for folder in {os.path.dirname(twin) for twin in twins.values()}:
        files.sync_folder(Path(folder))


def prune_empty(places: Places, folder: Path) -> None:
    """Leave no empty folder where a plugin or a project's only settings file was."""
    with suppress(OSError):
        if folder.name == ".claude" and folder != places.config:
            folder.rmdir()
        while places.cache in folder.parents or places.own / "receipts" in folder.parents:
            folder.rmdir()
            folder = folder.parent
