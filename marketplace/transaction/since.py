"""The one rule for what others have changed since a journal was written.

It judges plugins and marketplaces, each as a whole and by name. Recovery spares those that have
changed, and `undo` refuses where it would break one.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from marketplace.model import clock, jsontext
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_list, as_object
from marketplace.state.places import Places
from marketplace.transaction.journal import Journal, address, read_document
from marketplace.transaction.rehearsal import Rehearsal, is_same, original
from marketplace.transaction.steps import Move, RestoreKey, Step, WriteFile


class Since:
    def __init__(self, journal: Journal, made: Sequence[Step], unmade: Sequence[Step] = ()) -> None:
        """`made` and `unmade` are the journal's steps that were carried out, and the rest."""
        self._places = places = journal.change.places
        self._header = journal.header
        self._steps = [*unmade, *made]
        self._documents: dict[Path, JsonObject | None] = {}
        self.rehearsal = Rehearsal(journal.change, made)
        lists = [self._document(places.registry), self._document(places.records)]
        lists += [self._document_after(places.registry), self._document_after(places.records)]
        self._is_damaged = None in lists
        self._registry, records, self._registry_after, records_after = map(as_object, lists)
        self._records = as_object(records.get("plugins"))
        self._records_after = as_object(records_after.get("plugins"))
        self._changed = self._find_changed(unmade)

    def obstacles(self) -> list[str]:
        """Why the steps cannot be reversed as a whole. Each reads well before "since"."""
        if self.rehearsal.conflicts or self._is_damaged:  # undoing a repair brings damage back
            return self.rehearsal.conflicts
        dropped = self._registry.keys() - self._registry_after.keys()
        stranded = [
            f"{plugin} has been installed"
            for plugin, records in self._records_after.items()
            if _marketplace(plugin) in dropped and self._is_newer(records, "installedAt")
        ]
        homeless = [
            f'the marketplace "{_marketplace(plugin)}" of {plugin} has been removed or replaced'
            for plugin in self._records_after
            if plugin not in self._records and self._has_lost_its_source(plugin)
        ]
        return [*stranded, *homeless]

    def sparing(self, steps: Sequence[Step]) -> tuple[list[Step], list[str]]:
        """The steps that harm nothing which has changed, and the names that the rest are about.

        What has changed loses nothing. While it is still there, it gets back what it lacks.
        """
        harmless, spared = [], set()
        for step in steps:
            losing, gaining = self._affected(step)
            harmed = (losing & self._changed) | set(filter(self._is_gone, gaining & self._changed))
            spared |= harmed
            if not harmed:
                harmless.append(step)
        return harmless, sorted(spared)

    def _find_changed(self, unmade: Sequence[Step]) -> set[str]:
        keys = [step for step in self.rehearsal.changed_keys if not self._is_taken_back(step)]
        changed = {self._name(step) for step in (*keys, *self._changed_unmade(unmade))}
        for name, entry in (*self._registry.items(), *self._records.items()):
            if self._is_newer(entry, "installedAt") or self._is_newer(entry, "lastUpdated"):
                changed.add(name)
        named = {self._name(step) for step in self._steps if isinstance(step, RestoreKey)}
        changed |= set(filter(self._has_lost_its_source, named))
        if installed := changed & self._records.keys():
            # These need their marketplaces, and may need any plugin that came as a dependency.
            changed |= set(map(_marketplace, installed))
            changed |= {name for name, records in self._records.items() if _is_auto(records)}
        return changed - {""}

    def _changed_unmade(self, unmade: Sequence[Step]) -> Iterator[RestoreKey]:
        """Keys that the change never came to, and that still differ from how it found them."""
        earlier: dict[tuple[Path, str], list[list[str | int]]] = {}
        for step in reversed(unmade):
            if not isinstance(step, RestoreKey):
                continue
            key, keys = list(step.key), earlier.setdefault((step.file, self._name(step)), [])
            overlaps = any(key[: len(other)] == other[: len(key)] for other in keys)
            keys.append(key)
            if not overlaps and not is_same(
                self._places, step, self._text(step.file, key), original(step)
            ):
                yield step

    def _is_taken_back(self, step: RestoreKey) -> bool:
        """Whether it is about a part of an entry that the change made, and that is not there."""
        entry = list(step.key[: 1 if step.file == self._places.registry else 2])
        return self._text(step.file, entry) is None and any(
            isinstance(other, RestoreKey)
            and (other.file, list(other.key), original(other)) == (step.file, entry, None)
            for other in self._steps
        )

    def _is_newer(self, entries: Any, field: str) -> bool:
        # A time in the future comes from a wrong clock, and would be newer than every change.
        stamps = (str(as_object(entry).get(field, "")) for entry in as_list(entries))
        return any(self._header["time"] < stamp <= clock.timestamp() for stamp in stamps)

    def _has_lost_its_source(self, name: str) -> bool:
        """Whether a plugin's marketplace would be another than at the change, or none."""
        marketplace = _marketplace(name)
        entry = self._registry_after.get(marketplace)
        after = address(entry) if entry else None
        if "addresses" in self._header:
            return bool(after != self._header["addresses"].get(marketplace))
        label = self._header["sources"].get(marketplace)  # 0.1.0 kept the address within one
        return after not in label if after and label else after != label

    def _is_gone(self, name: str) -> bool:
        is_there = name in self._records or name in self._registry
        return not is_there or self._has_lost_its_source(name)

    def _affected(self, step: Step) -> tuple[set[str], set[str]]:
        """The names that a step takes something from, and those that it only gives something."""
        if isinstance(step, RestoreKey):
            names = {self._name(step)}
            return (set(), names) if step.expected is None else (names, set())
        gaining = self._owners(step.target) if isinstance(step, Move) else set()
        return self._owners(step.file), gaining

    def _owners(self, path: Path) -> set[str]:
        return {
            name
            for name in self._changed
            if any(map(path.is_relative_to, _folders(self._places, name)))
        }

    def _name(self, step: RestoreKey) -> str:
        """The plugin or marketplace that a key is about. Empty for a whole section."""
        entry = step.key if step.file == self._places.registry else step.key[1:]
        return str(entry[0]) if entry else ""

    def _document(self, file: Path) -> JsonObject | None:
        if file not in self._documents:
            self._documents[file] = read_document(file)
        return self._documents[file]

    def _document_after(self, file: Path) -> JsonObject | None:
        for operation in reversed(self.rehearsal.operations):
            if isinstance(operation, WriteFile) and operation.file == file:
                try:
                    text = "{}" if operation.text is None else operation.text
                    return jsontext.parse_object(text, file, "")
                except MktError:
                    return None
        return self._document(file)

    def _text(self, file: Path, key: Sequence[str | int]) -> str | None:
        value: Any = self._document(file)
        try:
            for part in key:
                value = value[part]
        except (LookupError, TypeError):
            return None
        return jsontext.canonical(value)


def _marketplace(name: str) -> str:
    return name.rpartition("@")[2]


def _is_auto(records: Any) -> bool:
    return any(as_object(record).get("auto") for record in as_list(records))


def _folders(places: Places, name: str) -> list[Path]:
    if "@" not in name:
        return [places.marketplace(name)]
    plugin = PluginId.parse(name)
    receipts = places.receipt(places.plugin(plugin, "-")).parent
    return [places.versions(plugin), places.data(plugin), receipts]
