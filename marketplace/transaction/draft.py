"""An installation that is being changed in memory. Its plan is the difference from the disk."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path

from marketplace.content.marketplace import Marketplace
from marketplace.model import clock
from marketplace.model.errors import MktError, attempt
from marketplace.model.ids import PluginId, Slot
from marketplace.model.jsontext import dotted
from marketplace.model.lockfile import Lock, parse_lock, render_lock
from marketplace.model.policy import ENABLED
from marketplace.state.document import Document
from marketplace.state.installation import Installation
from marketplace.state.records import Record, Records
from marketplace.state.registry import Registry
from marketplace.state.settings import Settings
from marketplace.system import files
from marketplace.system.checkouts import checkout_root
from marketplace.transaction.editor import Editor
from marketplace.transaction.steps import (
    Amend,
    KeyStep,
    Move,
    Place,
    Plan,
    RestoreKey,
    SetAside,
    SetKey,
    Step,
    WriteFile,
)


def placing_step(marketplace: Marketplace, target: Path) -> Place | Amend:
    if marketplace.amendment:
        return Amend(target, marketplace.amendment, marketplace.root)
    return Place(target, marketplace.root)


class _Pending:
    """New things land before anything points at them, and old things go last."""

    def __init__(self) -> None:
        self.first: dict[Path, Step] = {}
        self.editors: dict[Document, Editor] = {}
        self.plugins: set[PluginId] = set()  # whose records have changed
        self.midway: list[Step] = []
        self.locks: dict[Path, Lock] = {}
        self.last: dict[Path, Step] = {}
        self.relied_on: set[Path] = set()


class Draft(Installation):
    @cached_property
    def _pending(self) -> _Pending:
        return _Pending()

    def edit(self, document: Document) -> Editor:
        if document not in self._pending.editors:
            self._pending.editors[document] = Editor(document)
        return self._pending.editors[document]

    def set_enabled(self, settings: Settings, plugin: PluginId, on: bool) -> None:
        editor = self.edit(settings)
        if not (on and settings.switch(plugin)):  # or an array there would be lost
            editor.set(ENABLED, str(plugin), value=on)

    def set_lock(self, settings: Settings, lock: Lock) -> None:
        self.set_lock_at(settings.lock_path, lock)

    def set_lock_at(self, path: Path, lock: Lock) -> None:
        self._locks[path] = self._pending.locks[path] = lock

    def _holds(self, slot: Slot) -> Lock | None:
        """The plan may write the first of them, and must go stale if another run does."""
        return self.lock_at(self.holds_path(slot))

    def edit_pins(self, everywhere: Iterable[Settings], change: Callable[[Lock], Lock]) -> None:
        """In the locks beside these files, and in every slot's holds."""
        beside = (settings.lock_path for settings in everywhere if settings.scope != "local")
        for path in (*beside, *self.places.holds.glob("*.lock")):
            if (lock := self.lock_at(path)) and (changed := change(lock)) != lock:
                self.set_lock_at(path, changed)

    def start_again(self, document: Records | Registry, text: str) -> None:
        """Replace a file that cannot be read."""
        self.write_first(document.path, text)
        if document is self.records:
            self.records = Records(self.places, text)
        else:
            self.registry = Registry(self.places, text)

    # Records

    def set_records(self, plugin: PluginId, records: list[Record]) -> None:
        self.upgrade_records()
        self._pending.plugins.add(plugin)
        if records:
            self.records.by_plugin[plugin] = records
            self.edit(self.records).set("plugins", str(plugin), value=[r.written for r in records])
        else:
            self.records.by_plugin.pop(plugin, None)
            self.edit(self.records).delete("plugins", str(plugin))

    def has_moved(self, plugin: PluginId) -> bool:
        return plugin in self._pending.plugins

    def put_record(self, record: Record) -> None:
        """In the place of the one at its slot, or else last."""
        records = list(self.records.of(record.plugin))
        at = next((n for n, old in enumerate(records) if old.slot == record.slot), len(records))
        records[at : at + 1] = [record.rewritten()]
        self.set_records(record.plugin, records)

    def upgrade_records(self) -> None:
        if self.records.is_version_1:
            self.edit(self.records).set("version", value=2)
            for plugin, records in list(self.records.by_plugin.items()):
                self.set_records(plugin, records)

    # Files and folders

    def place(self, staged: Path, target: Path) -> None:
        self._pending.first[target] = Place(target, staged)
        self._pending.last.pop(target, None)

    def place_copy(self, marketplace: Marketplace, target: Path) -> None:
        self._pending.first[target] = placing_step(marketplace, target)
        self._pending.last.pop(target, None)

    def is_amended(self, path: Path) -> bool:
        return isinstance(self._pending.first.get(path), Amend)

    def is_placed(self, path: Path) -> bool:
        return path in self._pending.first

    def is_staged(self, path: Path) -> bool:
        return any(isinstance(s, Place) and s.staged == path for s in self._pending.first.values())

    def readable(self, path: Path) -> Path:
        step = self._pending.first.get(path)
        return step.staged if isinstance(step, Place | Amend) else path

    def write_first(self, path: Path, text: str) -> None:
        self._pending.first[path] = WriteFile(path, text, self.text(path))

    def add_steps(self, *steps: Step) -> None:
        self._pending.midway += steps

    def move(self, source: Path, target: Path) -> None:
        """Whatever is at `target` is set aside."""
        if os.path.lexists(target):
            self.add_steps(SetAside(target))
        self.add_steps(Move(source, target))

    def set_aside(self, path: Path) -> None:
        if os.path.lexists(path) and not self.is_placed(path):
            self._pending.last[path] = SetAside(path)

    def mark_orphaned(self, folder: Path) -> None:
        marker = folder / ".orphaned_at"
        if folder.is_dir() and not marker.exists() and not self.is_placed(folder):
            text = clock.epoch_milliseconds()
            self._pending.last[marker] = WriteFile(marker, text, None, optional=True)

    def unmark_orphaned(self, folder: Path) -> None:
        marker = folder / ".orphaned_at"
        self._pending.last.pop(marker, None)
        if not self.is_placed(folder) and (text := files.read_text(marker)):
            self._pending.first[marker] = WriteFile(marker, None, text, optional=True)

    # The plan

    def new_local_settings(self) -> list[Settings]:
        local = (settings for settings in self._settings.values() if settings.scope == "local")
        return [settings for settings in local if settings.view and not settings.exists]

    def rely_on(self, folder: Path) -> None:
        """One that no record names yet, so that `clean` may take it at any moment."""
        self._pending.relied_on.add(folder)

    def is_stale(self) -> bool:
        if not all(folder.is_dir() for folder in self._pending.relied_on):
            return True
        documents = {self.registry, self.records, *self._settings.values(), *self._pending.editors}
        on_disk = (document for document in documents if not self.is_placed(document.path))
        return any(document.is_stale() for document in on_disk) or any(
            files.read_text(path) != text for path, text in self._texts.items()
        )

    def plan(self) -> Plan:
        pending = self._pending
        additions: list[Step] = []
        removals: list[Step] = []
        for editor in sorted(pending.editors.values(), key=self._rank):
            if steps := editor.steps():
                self._require_writable(steps[0], editor.document.failure_code)
            additions += (step for step in steps if not editor.removes_entry(step))
            removals[:0] = [step for step in steps if editor.removes_entry(step)]
        midway = [*self._lock_steps(), *pending.midway]
        for step in midway:
            if isinstance(step, RestoreKey) or (isinstance(step, WriteFile) and not step.optional):
                self._require_writable(step, "settings_write_failed")
        leaving = {step.file for step in pending.last.values() if isinstance(step, SetAside)}
        last = [step for step in pending.last.values() if leaving.isdisjoint(step.file.parents)]
        ordered = [*pending.first.values(), *additions, *midway, *removals, *last]
        return Plan(ordered, [step for step in ordered if not self._is_bookkeeping(step)])

    def _rank(self, editor: Editor) -> int:
        """Settings point at records, and records at registrations."""
        order = [self.places.registry, self.places.records, self.places.credentials]
        return order.index(editor.document.path) if editor.document.path in order else len(order)

    def _lock_steps(self) -> list[Step]:
        return [
            WriteFile(path, render_lock(lock), text)
            for path, lock in self._pending.locks.items()
            if (text := self.text(path)) is None or attempt(partial(parse_lock, text, path)) != lock
        ]

    def _is_bookkeeping(self, step: Step) -> bool:
        if isinstance(step, SetKey) and step.file == self.places.registry:
            name, *field = step.key
            return field == ["lastUpdated"] and "lastUpdated" in self.registry.parse().get(
                str(name), {}
            )
        touched = [step.file, step.target] if isinstance(step, Move) else [step.file]
        is_own = all(self.places.own in path.parents for path in touched)
        return is_own and step.file.parent != self.places.holds

    def _require_writable(self, step: Step, code: str) -> None:
        path, project = step.file, step.file.parent.parent
        # A checkout must not be able to aim a write at some other file.
        if path.parent.name == ".claude" and path.parent != self.places.config:
            real, root = Path(os.path.realpath(path)), checkout_root(project)
            inside = root if root and root != Path.home() else project
            if not real.is_relative_to(os.path.realpath(inside)):
                raise MktError(code, f"{path} is a link that leads out of its project, to {real}.")
        if not files.is_writable(path):
            advice = "Make it writable"
            if isinstance(step, KeyStep):
                advice += f', or edit "{dotted(step.key)}" by hand'
            raise MktError(code, f"{path} is read-only. {advice}.")
