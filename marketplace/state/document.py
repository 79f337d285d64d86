"""A JSON file that is edited in memory. Its steps are the difference from what was read."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from marketplace.model import jsontext
from marketplace.model.errors import MktError, from_os_error
from marketplace.model.jsontext import JsonObject, as_object, canonical, dotted
from marketplace.system import files
from marketplace.transaction.steps import CopyKey, DeleteKey, KeyStep, SetKey

_Key = tuple[str | int, ...]


class Document:
    failure_code = "error_validation"
    blank = "{}"  # the text that a new file starts from
    may_be_empty = True
    entry_depth = 2  # how many keys lead to one plugin's or marketplace's entry
    advice = ""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem: MktError | None = None
        self.is_rebuilt = False
        self._renamed: dict[_Key, str] = {}
        self.raw: bytes | None = None
        try:
            self.raw = files.read_bytes(path)
            self.view = self._parse()
        except (MktError, OSError) as error:
            cause = error if isinstance(error, MktError) else from_os_error(error)
            message = f"{cause.message} {self.advice}".strip()
            self.problem = MktError(self.failure_code, message, **cause.fields)
            self.view = {}

    @property
    def exists(self) -> bool:
        return self.raw is not None or self.problem is not None

    @cached_property
    def text(self) -> str:
        text = jsontext.decode(self.raw or b"", self.path, self.failure_code)
        if jsontext.is_blank(text) and (self.raw is None or self.may_be_empty):
            return self.blank
        return text

    def require_readable(self) -> None:
        if self.problem:
            raise self.problem

    def is_stale(self) -> bool:
        try:
            return files.read_bytes(self.path) != self.raw
        except OSError:
            return self.problem is None

    def get(self, *key: str) -> Any:
        """None where the key is missing, or the file unreadable."""
        value: Any = self.view
        for part in key:
            value = as_object(value).get(part)
        return value

    def section(self, *key: str) -> JsonObject:
        return as_object(self.get(*key))

    def set(self, *key: str, value: Any) -> None:
        self.require_readable()
        parent = self.view
        for depth, part in enumerate(key[:-1], start=1):
            if parent.get(part) is None:
                parent[part] = {}
            parent = parent[part]
            if not isinstance(parent, dict):
                message = f'"{dotted(key[:depth])}" in {self.path} must be an object.'
                raise MktError(self.failure_code, message)
        parent[key[-1]] = value

    def delete(self, *key: str) -> None:
        self.require_readable()
        self.section(*key[:-1]).pop(key[-1], None)

    def rename(self, *key: str, to: str) -> None:
        """The key keeps its place in the file. A key that is not there is no error."""
        self.require_readable()
        parent = self.section(*key[:-1])
        if key[-1] in parent:
            self._renamed[(*key[:-1], to)] = self._renamed.get(key, key[-1])
            self.set(*key[:-1], to, value=parent.pop(key[-1]))

    def rebuild(self, text: str) -> None:
        """Start again from this text, whatever the file holds."""
        self.problem, self.is_rebuilt, self.text = None, True, text
        self.view = self._parse()

    def steps(self) -> list[KeyStep]:
        return [] if self.problem else list(self._difference((), self._parse(), self.view))

    def removes_entry(self, step: KeyStep) -> bool:
        return isinstance(step, DeleteKey) and len(step.key) <= self.entry_depth

    def _parse(self) -> JsonObject:
        return jsontext.parse_object(self.text, self.path, self.failure_code)

    def _difference(self, key: _Key, old: Any, new: Any) -> Iterator[KeyStep]:
        if old == new and canonical(old) == canonical(new):
            return
        if isinstance(old, dict) and isinstance(new, dict):
            for name, value in new.items():
                child = (*key, name)
                if name in old:
                    yield from self._difference(child, old[name], value)
                elif (origin := self._renamed.get(child)) is not None and origin in old:
                    yield CopyKey(self.path, (*key, origin), name)
                    yield from self._difference(child, old[origin], value)
                elif len(child) < self.entry_depth and value and isinstance(value, dict):
                    yield from self._difference(child, {}, value)
                else:
                    yield SetKey(self.path, child, value)
            yield from (DeleteKey(self.path, (*key, name)) for name in old if name not in new)
        elif (
            len(key) > self.entry_depth and type(old) is type(new) is list and len(old) == len(new)
        ):
            for index, (before, after) in enumerate(zip(old, new, strict=True)):
                yield from self._difference((*key, index), before, after)
        else:
            yield SetKey(self.path, key, new)


class Credentials(Document):
    """Holds the user's login too, so only `pluginSecrets` is ever touched."""

    def secrets(self, plugin: object) -> JsonObject:
        return self.section("pluginSecrets", str(plugin))
