"""Applying a plan whole or not at all: journal, apply, commit. The caller holds the locks."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from marketplace.model.address import without_logins
from marketplace.model.errors import MktError, from_os_error
from marketplace.state.places import Places
from marketplace.system import files, moves
from marketplace.system.checkouts import mark_untouched
from marketplace.transaction import journal, locks, progress
from marketplace.transaction.journal import HistoryItem, Journal
from marketplace.transaction.rehearsal import Rehearsal
from marketplace.transaction.since import Since
from marketplace.transaction.steps import Amend, Move, RestoreKey, Step, WriteFile


class Overtaken(Exception):
    """Another program wrote a file first. Nothing was changed; plan again."""


class Recovery(NamedTuple):
    """What became of a change that had been interrupted."""

    command: str
    was_undo: bool
    finished: bool  # or else rolled back
    spared: list[str]  # plugins and marketplaces that have changed since
    kept_in: Path | None = None  # the folder with what was set aside and could not go back

    def __str__(self) -> str:
        verb = "Finished" if self.finished else "Rolled back"
        sentences = [f"{verb} `{self.command}`, which had been interrupted."]
        if self.spared:
            sentences.append(f"Changed since, and so kept: {', '.join(self.spared)}.")
        if self.kept_in:
            sentences.append(f"Files that could not go back are in {self.kept_in}.")
        return " ".join(sentences)


def apply(places: Places, steps: Sequence[Step], command: str, *, undoable: bool) -> None:
    change = HistoryItem.new(places)
    rehearsal = Rehearsal(change, steps)
    if rehearsal.conflicts:
        raise MktError("conflict", f"Nothing was changed: {'; '.join(rehearsal.conflicts)}.")
    try:
        unstarted = progress.mark(change, 0)
        for arrival in rehearsal.arrivals:
            files.move(arrival.file, arrival.target)
        journal.begin(change, {"command": command, "undoable": undoable}, rehearsal.inverse)
        twins = _write_twins(change, rehearsal)
        unstarted.unlink()
        _perform(places, rehearsal.operations, twins)
        for step in steps:
            if isinstance(step, Amend):  # whose folders are now newer than its checkout
                mark_untouched(step.file)
        journal.commit(change, undoable=undoable)
    except BaseException:
        if not change.journal.exists():
            _abandon(change, rehearsal.arrivals)
        raise
    _tidy(change, undoable=undoable)


def is_unsettled(places: Places) -> bool:
    """Whether another run is in the middle of a change, or was killed in one."""
    return journal.pending_path(places).exists() or bool(locks.our_claude_locks(places))


def recover(places: Places) -> Recovery | None:
    """Finish or roll back what a killed run left half done. Needs the run lock."""
    for lock in locks.our_claude_locks(places):
        lock.rmdir()
    unfinished = journal.pending(places)
    if not unfinished:
        return None
    with locks.claude_locks(places, unfinished.inverse()):
        if _has_taken_effect(unfinished):
            with suppress(OSError, MktError, Overtaken):
                return _finish(unfinished)
        recovery = _roll_back(unfinished)
    if not recovery.kept_in:
        unfinished.change.forget()
    return recovery


def _tidy(change: HistoryItem, *, undoable: bool) -> None:
    """The change stands. What cannot be tidied away now, `mkt clean` finds later."""
    with suppress(OSError):
        change.drop_spent()
        for clone_config in change.folder.glob("*/.git/config"):  # Claude Code keeps logins there
            if (text := files.read_text(clone_config)) and without_logins(text) != text:
                files.write_text(clone_config, without_logins(text))
        journal.tidy_secrets_folder(change.places)
        for old in journal.history(change.places):
            if old.is_expired or old.is_undone or (old == change and not undoable):
                old.forget()


def _abandon(change: HistoryItem, arrivals: list[Move]) -> None:
    try:
        unfinished = journal.pending(change.places)
        kept_in = _roll_back(unfinished).kept_in if unfinished else None
    except OSError as error:
        message = f"{from_os_error(error).message}. Once that is mended, run `mkt doctor --fix`"
        raise MktError("error_io", f"{message} to settle this unfinished change.") from None
    for arrival in arrivals:  # the next attempt may want them
        with suppress(OSError, MktError):
            files.move(arrival.target, arrival.file)
    files.remove_twins(journal.pending_path(change.places))
    if not kept_in:
        change.forget()


def _has_taken_effect(unfinished: Journal) -> bool:
    """Once every key is written, Claude Code shows the change as made, and people rely on that."""
    change, inverse = unfinished.change, unfinished.inverse()
    if not unfinished.header.get("undoable") or progress.is_marked(change):
        return False
    unmade = inverse[: len(inverse) - progress.reached(change, inverse)]
    return not any(isinstance(step, RestoreKey) for step in unmade)


def _finish(unfinished: Journal) -> Recovery:
    change, inverse = unfinished.change, unfinished.inverse()
    _clear_traces(change, inverse)
    edited = {step.file for step in inverse if isinstance(step, RestoreKey)}
    rest: list[Step] = []
    for step in reversed(inverse):
        if isinstance(step, Move):
            rest.append(Move(step.target, step.file))
        elif isinstance(step, WriteFile) and step.file not in edited:
            rest.append(step._replace(text=step.expected, expected=step.text))
    steps, spared = Since(unfinished, inverse).sparing(rest)
    _perform_possible(change, steps)
    journal.commit(change, undoable=True)
    _tidy(change, undoable=True)
    return Recovery(unfinished.command, _is_undo(inverse), True, spared)


def _roll_back(unfinished: Journal) -> Recovery:
    change, inverse = unfinished.change, unfinished.inverse()
    reached = progress.reached(change, inverse)
    with suppress(OSError):  # a full disk must not stop the step that frees some of it
        progress.mark(change, reached)
    _clear_traces(change, inverse)
    unmade, made = inverse[: len(inverse) - reached], inverse[len(inverse) - reached :]
    steps, spared = Since(unfinished, made, unmade).sparing(made)
    _perform_possible(change, steps)
    journal.pending_path(change.places).unlink()
    slots = (s.file for s in made if isinstance(s, Move) and s.file.parent == change.folder)
    kept_in = change.folder if any(map(os.path.lexists, slots)) else None
    return Recovery(unfinished.command, _is_undo(inverse), False, spared, kept_in)


def _is_undo(inverse: list[Step]) -> bool:
    return any(step.file.name == "undone.json" for step in inverse)


def _clear_traces(change: HistoryItem, inverse: list[Step]) -> None:
    """Leave no step half made."""
    progress.remove_twins(change, inverse)
    for step in inverse:
        if isinstance(step, Move):
            moves.settle(step.target, step.file)
            moves.settle(step.file, step.target)  # a rollback can be interrupted too
        prune_empty(change.places, step.file.parent)


def _perform_possible(change: HistoryItem, steps: list[Step]) -> None:
    rehearsal = Rehearsal(change, steps)
    # These twins must not pass for a sign of how far the change itself had come.
    twins = _write_twins(change._replace(id="again"), rehearsal)
    _perform(change.places, rehearsal.operations, twins)


def _write_twins(change: HistoryItem, rehearsal: Rehearsal) -> dict[int, Path]:
    """All writing comes first, so a full disk strikes before there is anything to roll back."""
    twins = {}
    for number, operation in enumerate(rehearsal.operations):
        if isinstance(operation, WriteFile) and operation.text is not None:
            file, private = operation.file, operation.file == change.places.credentials
            if private:
                journal.make_secrets_folder(change.places)
            twin = progress.twin(change, file, rehearsal.positions[number])
            twins[number] = files.write_twin(file, operation.text, private=private, twin=twin)
    return twins


def _perform(places: Places, operations: list[WriteFile | Move], twins: dict[int, Path]) -> None:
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
    for folder in {operations[number].file.resolve().parent for number in twins}:
        files.sync_folder(folder)


def prune_empty(places: Places, folder: Path) -> None:
    """Leave no empty folder where a plugin or a project's only settings file was."""
    with suppress(OSError):
        if folder.name == ".claude" and folder != places.config:
            folder.rmdir()
        while places.cache in folder.parents or places.own / "receipts" in folder.parents:
            folder.rmdir()
            folder = folder.parent
