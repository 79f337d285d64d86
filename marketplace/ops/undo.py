"""`undo`: the last change's journal, applied as a change of its own."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from marketplace.fetch.recipes import read_recipe
from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.resolve.admission import admit_source
from marketplace.resolve.refreshing import remake
from marketplace.resolve.session import Session
from marketplace.state.fingerprints import possible_hashes
from marketplace.state.leases import is_in_use
from marketplace.state.receipts import read_receipt
from marketplace.state.records import Record, Records
from marketplace.state.registry import Registry
from marketplace.transaction import journal
from marketplace.transaction.draft import Draft, placing_step
from marketplace.transaction.rehearsal import Rehearsal
from marketplace.transaction.since import Since
from marketplace.transaction.steps import Move, Place, Step, WriteFile


class Undone(NamedTuple):
    command: str
    going: list[Record]
    returning: list[Record]


class _State(NamedTuple):
    registry: Registry
    records: Records


def undo(draft: Draft, session: Session) -> Undone | None:
    """None if there is nothing to undo."""
    if not (last := next(iter(journal.undoable(draft.places)), None)):
        return None
    draft.text(last.change.journal)  # so that two undos at once cannot both take it
    steps = _with_copies_remade(draft, session, _reachable(draft, last.inverse()))
    since = Since(last, steps)
    if obstacles := since.obstacles():
        message = f"Cannot undo `{last.command}`: {'; '.join(obstacles)} since."
        raise MktError("conflict", f"{message} Nothing was changed.")
    after = _state_after(draft, since.rehearsal)
    # Undoing a repair brings the damage back, as asked.
    is_readable = not any(document.fault for document in (*after, draft.registry, draft.records))
    draft.add_steps(*_sparing_loaded_folders(draft, steps))
    if is_readable:
        _require_allowed(draft, after)
        _require_not_banned(draft, after.records, steps)
        draft.add_steps(*_data_made_since(draft, after.records, steps))
    draft.add_steps(Move(last.change.journal, last.change.folder / "undone.json"))
    if not is_readable:
        return Undone(last.command, [], [])
    now, later = draft.records, after.records
    return Undone(last.command, _only_in(now, later), _only_in(later, now))


def _reachable(draft: Draft, steps: list[Step]) -> list[Step]:
    kept = []
    for step in steps:
        folder = step.file.parent
        if folder.name == ".claude" and not folder.parent.is_dir():
            draft.warn(f"The project {folder.parent} is gone, so its settings are not restored.")
        elif step.file.name == ".orphaned_at" and not folder.is_dir():
            draft.warn(f"{folder} has been cleaned away. `mkt doctor --fix` fetches it again.")
        else:
            kept.append(step)
    return kept


def _with_copies_remade(draft: Draft, session: Session, steps: list[Step]) -> list[Step]:
    """Where the history has a recipe in place of a marketplace's old copy."""
    moves = (step for step in steps if isinstance(step, Move))
    for back in [move for move in moves if move.target.parent == draft.places.marketplaces]:
        slot, copy = back
        if not (recipe := read_recipe(journal.recipe_path(slot))):
            continue
        if any(isinstance(step, Move) and step.file == copy for step in steps):
            instead: list[Step] = [placing_step(remake(draft, session, recipe, copy), copy)]
        else:
            instead = [Place(slot, remake(draft, session, recipe, None).root), back]
        steps = [step for step in steps if not _is_about(step, slot, copy)]
        at = steps.index(back)
        steps[at : at + 1] = instead
    return steps


def _is_about(step: Step, slot: Path, copy: Path) -> bool:
    if not isinstance(step, Move):
        return step.file == journal.recipe_path(slot)
    return step.file == copy or slot in step.file.parents or slot in step.target.parents


def _state_after(draft: Draft, rehearsal: Rehearsal) -> _State:
    written = {op.file: op.text for op in rehearsal.operations if isinstance(op, WriteFile)}

    def text_of(document: Registry | Records) -> str | None:
        return (written[document.path] or document.blank) if document.path in written else None

    places = draft.places
    return _State(
        Registry(places, text_of(draft.registry)), Records(places, text_of(draft.records))
    )


def _require_allowed(draft: Draft, after: _State) -> None:
    now = draft.registry.sources()
    for name, source in after.registry.sources().items():
        if source != now.get(name):
            admit_source(draft.policy, source)
    for plugin in draft.records.plugins:
        if not after.records.of(plugin):
            draft.policy.check_optional(plugin)


def _require_not_banned(draft: Draft, after: Records, steps: list[Step]) -> None:
    present = {(record.plugin, record.slot, record.folder) for record in draft.records.all()}
    for record in after.all():
        if (record.plugin, record.slot, record.folder) not in present:
            draft.policy.check_plugin(record.plugin)
            hashes = partial(_hashes_after, draft, record, steps)
            try:
                draft.check_content(record.plugin, record.version, hashes)
            except MktError as error:
                raise error.about(f"That would bring back {record.plugin}") from None


def _hashes_after(draft: Draft, record: Record, steps: list[Step]) -> list[str]:
    """Its folder may lie in the history."""
    folder, receipt = record.folder, read_receipt(draft.places, record.folder)
    for step in steps:
        if isinstance(step, Move) and record.folder.is_relative_to(step.target):
            folder = step.file / record.folder.relative_to(step.target)
    return [*possible_hashes(folder), *([receipt.hash] if receipt else [])]


def _only_in(ours: Records, theirs: Records) -> list[Record]:
    shared = {(record.plugin, record.version, record.slot) for record in theirs.all()}
    return [r for r in ours.all() if (r.plugin, r.version, r.slot) not in shared]


def _sparing_loaded_folders(draft: Draft, steps: list[Step]) -> Iterator[Step]:
    refilled = {step.target for step in steps if isinstance(step, Move)}
    for step in steps:
        in_cache = isinstance(step, Move) and draft.places.cache in step.file.parents
        if in_cache and step.file not in refilled and is_in_use(step.file):
            yield WriteFile(
                step.file / ".orphaned_at", clock.epoch_milliseconds(), None, optional=True
            )
        else:
            yield step


def _data_made_since(draft: Draft, after: Records, steps: list[Step]) -> Iterator[Step]:
    """A renamed plugin may have made its first data under the new name."""
    returning = [plugin for plugin in after.plugins if not draft.records.of(plugin)]
    leaving = [plugin for plugin in draft.records.plugins if not after.of(plugin)]
    for new in leaving:
        namesakes = [old for old in returning if old.name == new.name] or returning
        data = draft.places.data(new)
        if namesakes and data.exists() and all(step.file != data for step in steps):
            if len(namesakes) > 1:
                draft.warn(f"{new} has made data since the rename. It stays in {data}.")
            else:
                yield Move(data, draft.places.data(namesakes[0]))
