"""Playing a plan through in memory, which yields the exact writes and the steps that undo them."""

import json
import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.jsonedit import Excerpt, JsonEditor
from marketplace.model.jsontext import dotted
from marketplace.state.places import Places
from marketplace.state.records import Records
from marketplace.system import files
from marketplace.system.checkouts import COPY_NOTE, head_commit
from marketplace.transaction.journal import HistoryItem, recipe_path
from marketplace.transaction.steps import (
    Amend,
    CopyKey,
    DeleteKey,
    KeyStep,
    Move,
    Place,
    RestoreKey,
    SetAside,
    SetKey,
    Step,
    WriteFile,
)

# Claude Code rewrites these on its own, so a new value is not somebody's edit.
_VOLATILE = ("lastUpdated", "entryDeclarations")
_VOLATILE_IN_REGISTRY = (*_VOLATILE, "autoUpdate")  # each start copies it from a declaration


class Rehearsal:
    def __init__(self, change: HistoryItem, steps: Sequence[Step]) -> None:
        self.arrivals: list[Move] = []  # from staging into the change's folder, before all else
        self.operations: list[WriteFile | Move] = []
        self.positions: list[int] = []  # how many steps precede each operation, oldest first
        self.inverse: list[Step] = []
        self.conflicts: list[str] = []  # steps that were left out, as their target has changed
        self.changed_keys: list[RestoreKey] = []  # those of them that are about one key
        self._change = change
        self._texts: dict[Path, str | None] = {}
        self._present: dict[Path, bool] = {}
        self._origins: dict[Path, Path] = {}  # where each slot's content is on the disk
        self._slots = 0
        for (file, by_key), group in groupby(steps, lambda s: (s.file, isinstance(s, KeyStep))):
            if by_key:
                self._edit(file, [step for step in group if isinstance(step, KeyStep)])
                continue
            for step in group:
                if isinstance(step, WriteFile):
                    self._write(step)
                elif isinstance(step, Amend):
                    self._amend(step)
                elif not isinstance(step, KeyStep):
                    self._relocate(step)
        self.inverse.reverse()

    def _text(self, file: Path) -> str | None:
        if file not in self._texts:
            self._texts[file] = files.read_text(file)
        return self._texts[file]

    def _add(self, operation: WriteFile | Move, position: int) -> None:
        self.operations.append(operation)
        self.positions.append(position)

    def _exists(self, path: Path) -> bool:
        if path in self._present:
            return self._present[path]
        if (slot := self._slot_around(path)) and slot in self._origins:
            path = self._origins[slot] / path.relative_to(slot)
        return os.path.lexists(path)

    def _slot_around(self, path: Path) -> Path | None:
        depth, parts = len(self._change.folder.parts), path.parts
        if len(parts) > depth + 1 and parts[:depth] == self._change.folder.parts:
            return self._change.folder / parts[depth]
        return None

    def _write(self, step: WriteFile) -> None:
        current = self._text(step.file)
        if current == step.text or (
            step.optional and step.file.name == ".orphaned_at" and not step.file.parent.is_dir()
        ):
            return
        if current == step.expected:
            self._add(WriteFile(step.file, step.text, current), len(self.inverse))
            self.inverse.append(WriteFile(step.file, current, step.text, step.optional))
            self._texts[step.file] = step.text
        elif not step.optional:
            self.conflicts.append(f"{step.file} has changed")

    def _relocate(self, step: Place | SetAside | Move) -> None:
        if isinstance(step, Move):
            self._move(step)
            return
        if self._exists(step.file):
            self._move(Move(step.file, self._slot(step.file)))
        if isinstance(step, Place):
            # Going by way of a slot lets a rollback tell whether the step had been reached.
            slot = self._slot(step.file)
            self.arrivals.append(Move(step.staged, slot))
            self._present[slot] = True
            self._move(Move(slot, step.file))

    def _amend(self, step: Amend) -> None:
        """The history keeps the old copy's recipe, so the old files serve only a rollback."""
        copy, (base, staged, paths) = step.file, step.amendment
        recipe = files.read_text(copy / COPY_NOTE)
        if not recipe or head_commit(copy) != base:
            self.conflicts.append(f"{copy} has changed")
            return
        bench, parcel = self._slot(copy), self._spent_slot()
        self.arrivals.append(Move(staged, parcel))
        self._present[parcel], self._origins[parcel] = True, staged
        self._write(WriteFile(recipe_path(bench), recipe, None))
        self._move(Move(copy, bench))
        for path in paths:
            self._move(Move(bench / path, self._spent_slot()))
            self._move(Move(parcel / path, bench / path))
        self._move(Move(bench, copy))

    def _spent_slot(self) -> Path:
        self._slots += 1
        return self._change.spent(self._slots)

    def _slot(self, path: Path) -> Path:
        while True:  # an undo is also rehearsed in the folder of the change that it reverses
            self._slots += 1
            slot = self._change.folder / f"{self._slots}-{path.name[:100]}"
            if not any(map(os.path.lexists, (slot, recipe_path(slot)))):
                return slot

    def _move(self, step: Move) -> None:
        if (slot := self._slot_around(step.target)) and not self._exists(slot):
            return  # a part cannot go back into a copy that is gone
        if self._exists(step.file) and not self._exists(step.target):
            self._add(step, len(self.inverse))
            self.inverse.append(Move(step.target, step.file))
            self._present |= {step.file: False, step.target: True}
            self._origins[step.target] = step.file
        elif self._exists(step.file):
            self.conflicts.append(f"{step.target} is in the way of {step.file}")

    def _edit(self, file: Path, steps: list[KeyStep]) -> None:
        before = start = self._text(file)
        if start is None or jsontext.is_blank(start):
            places = self._change.places
            start = Records.blank if file == places.records else "{}\n"
            start = start.strip() if file == places.registry else start
        try:
            jsontext.parse_object(start, file, "error_validation")
        except MktError as error:
            self.conflicts.append(error.message)
            return
        editor, first = JsonEditor(start), len(self.inverse)
        for step in steps:
            self._edit_key(editor, step)
        after = str(editor)
        if after == start:
            return
        jsontext.parse_object(after, f"The new text of {file}", "error_validation")
        if start != before:
            self.inverse.insert(first, WriteFile(file, before, start, optional=True))
        self._add(WriteFile(file, after, before), first)
        self._texts[file] = after

    def _edit_key(self, editor: JsonEditor, step: KeyStep) -> None:
        key = (*step.key[:-1], step.to) if isinstance(step, CopyKey) else step.key
        if isinstance(step, RestoreKey) and not self._applies(editor, step):
            return
        if len(key) > 1 and not editor.holds_container(key[:-1]):
            self._edit_key(editor, SetKey(step.file, key[:-1], {}))
        excerpt = editor.excerpt(key)
        match step:
            case SetKey():
                editor.set(key, step.value)
            case CopyKey():
                editor.copy(step.key, step.to)
            case DeleteKey():
                editor.delete(key)
            case RestoreKey():
                editor.restore(key, Excerpt(step.members, step.closing))
        self.inverse.append(RestoreKey(step.file, key, editor.get(key), *excerpt))

    def _applies(self, editor: JsonEditor, step: RestoreKey) -> bool:
        places, current = self._change.places, editor.get(step.key)
        # A missing section can be made again; a missing entry cannot be restored in part.
        in_section = len(step.key) == 2 and step.file != places.registry
        reachable = editor.holds_container(step.key[:-1]) or (in_section and step.members)
        if reachable and is_same(places, step, current, step.expected):
            return True
        section_in_use = len(step.key) == 1 and step.expected == "{}"
        if not is_same(places, step, current, original(step)) and not section_in_use:
            self.conflicts.append(f'"{dotted(step.key)}" in {step.file} has changed')
            self.changed_keys.append(step)
        return False


def is_same(places: Places, step: RestoreKey, one: str | None, other: str | None) -> bool:
    """Whether two texts of a step's key differ only in what nobody chose."""
    volatile = _VOLATILE_IN_REGISTRY if step.file == places.registry else _VOLATILE

    def lasting(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name not in volatile}

    def meaning(text: str) -> str:
        return jsontext.canonical(json.loads(text, object_hook=lasting))

    if one is None or other is None:
        return one == other
    return step.key[-1] in volatile or meaning(one) == meaning(other)


def original(step: RestoreKey) -> str | None:
    """The text that the step would put back."""
    return step.members[-1][2] if step.members else None
