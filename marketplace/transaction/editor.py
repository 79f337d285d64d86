"""Editing a JSON document in memory. The steps are its difference from what was read."""

from collections.abc import Iterator
from typing import Any

from marketplace.model.errors import MktError
from marketplace.model.jsontext import canonical, dotted
from marketplace.state.document import Document
from marketplace.transaction.steps import CopyKey, DeleteKey, KeyStep, SetKey

_Key = tuple[str | int, ...]


class Editor:
    def __init__(self, document: Document) -> None:
        document.require_readable()
        self.document = document
        self._renamed: dict[_Key, str] = {}

    def set(self, *key: str, value: Any) -> None:
        parent = self.document.view
        for depth, part in enumerate(key[:-1], start=1):
            if parent.get(part) is None:
                parent[part] = {}
            parent = parent[part]
            if not isinstance(parent, dict):
                message = f'"{dotted(key[:depth])}" in {self.document.path} must be an object.'
                raise MktError(self.document.failure_code, message)
        parent[key[-1]] = value

    def delete(self, *key: str) -> None:
        self.document.section(*key[:-1]).pop(key[-1], None)

    def rename(self, *key: str, to: str) -> None:
        """The key keeps its place in the file. A key that is not there is no error."""
        parent = self.document.section(*key[:-1])
        if key[-1] in parent:
            self._renamed[(*key[:-1], to)] = self._renamed.get(key, key[-1])
            self.set(*key[:-1], to, value=parent.pop(key[-1]))

    def merge(self, section: str, key: str, *, into: str, may_differ: bool = False) -> None:
        """Rename, but where both keys are there the new one stays, unless that loses a value."""
        entries = self.document.section(section)
        if key not in entries or into not in entries:
            self.rename(section, key, to=into)
        elif may_differ or canonical(entries[key]) == canonical(entries[into]):
            self.delete(section, key)
        else:
            both = f'{self.document.path} has both "{section}.{key}" and "{into}"'
            raise MktError("conflict", f"{both}, and they differ. Delete one.")

    def steps(self) -> list[KeyStep]:
        return list(self._difference((), self.document.parse(), self.document.view))

    def removes_entry(self, step: KeyStep) -> bool:
        return isinstance(step, DeleteKey) and len(step.key) <= self.document.entry_depth

    def _difference(self, key: _Key, old: Any, new: Any) -> Iterator[KeyStep]:
        if old == new and canonical(old) == canonical(new):
            return
        is_inside_entry = len(key) > self.document.entry_depth
        if isinstance(old, dict) and isinstance(new, dict):
            for name in new:
                yield from self._member_difference(key, name, old, new[name])
            gone = (name for name in old if name not in new)
            yield from (DeleteKey(self.document.path, (*key, name)) for name in gone)
        elif is_inside_entry and type(old) is type(new) is list and len(old) == len(new):
            for index, (before, after) in enumerate(zip(old, new, strict=True)):
                yield from self._difference((*key, index), before, after)
        else:
            yield SetKey(self.document.path, key, new)

    def _member_difference(
        self, parent: _Key, name: str, old: dict[str, Any], value: Any
    ) -> Iterator[KeyStep]:
        key = (*parent, name)
        if name in old:
            yield from self._difference(key, old[name], value)
        elif (former := self._renamed.get(key)) is not None and former in old:
            yield CopyKey(self.document.path, (*parent, former), name)
            yield from self._difference(key, old[former], value)
        elif len(key) < self.document.entry_depth and value and isinstance(value, dict):
            yield from self._difference(key, {}, value)
        else:
            yield SetKey(self.document.path, key, value)
