"""Editing keys of a JSON text while every other byte stays.

A container is split into the exact text of its members, and only along the path that is edited.
"""

import json
import re
from typing import Any, NamedTuple

from marketplace.model.jsontext import BOM, KeyPath

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class Excerpt(NamedTuple):
    """How one key stood in its container: enough to put it back byte for byte."""

    members: list[tuple[int, str, str, str]]  # position, head, value, tail; several if duplicated
    closing: str


class _Member:
    def __init__(self, key: str | int, head: str, value: "str | _Container", tail: str) -> None:
        self.key = key
        self.head = head  # white space, the key and the colon
        self.value = value
        self.tail = tail  # white space before the comma

    @property
    def lead(self) -> str:
        return self.head[: _skip(self.head, 0)]


class _Container:
    def __init__(self, text: str, indent: str) -> None:
        self.brackets = text[0] + text[-1]
        self.indent = indent
        self.members: list[_Member] = []
        self.closing = text[1:-1]
        start = 1
        while _skip(text, start) < len(text) - 1:
            key: str | int = len(self.members)
            at = _skip(text, start)
            if self.brackets == "{}":
                key, at = _DECODER.raw_decode(text, at)
                at = _skip(text, _skip(text, at) + 1)
            end = _DECODER.raw_decode(text, at)[1]
            comma = _skip(text, end)
            self.members.append(_Member(key, text[start:at], text[at:end], text[end:comma]))
            start = comma + 1
        if self.members:
            self.closing, self.members[-1].tail = self.members[-1].tail, ""

    def __str__(self) -> str:
        body = ",".join(f"{m.head}{m.value}{m.tail}" for m in self.members)
        return f"{self.brackets[0]}{body}{self.closing}{self.brackets[1]}"

    def find(self, key: str | int) -> _Member | None:
        """Of duplicate keys the last one counts, as in JavaScript."""
        return next((m for m in reversed(self.members) if m.key == key), None)

    def drop(self, key: str | int) -> None:
        self.members = [m for m in self.members if m.key != key]

    def indent_of(self, member: _Member) -> str:
        return member.lead.rpartition("\n")[2] if "\n" in member.lead else self.indent


class JsonEditor:
    """Takes text that is known to be a valid JSON object."""

    def __init__(self, text: str) -> None:
        start, end = _skip(text, text.startswith(BOM)), len(text.rstrip())
        self._before, self._after = text[:start], text[end:]
        self._root = _Container(text[start:end], "")
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'\n([ \t]+)"', text)
        self._unit = indented[1] if indented else "  "

    def __str__(self) -> str:
        # A lone surrogate has no UTF-8 form; this spells it as the JSON escape that it came from.
        return f"{self._before}{self._root}{self._after}".encode(errors="backslashreplace").decode()

    def get(self, path: KeyPath) -> str | None:
        """The text of the value at `path`."""
        parent = self._container(path[:-1])
        member = parent and parent.find(path[-1])
        return str(member.value) if member else None

    def holds_container(self, path: KeyPath) -> bool:
        return self._container(path) is not None

    def set(self, path: KeyPath, value: Any) -> None:
        """An array's items keep the numbers that they were read with; a new number appends."""
        parent = self._parent(path)
        member = parent.find(path[-1]) or self._append(parent, path[-1])
        if any("\n" in sibling.lead for sibling in parent.members):
            text = json.dumps(value, ensure_ascii=False, indent=self._unit)
            member.value = text.replace("\n", self._newline + parent.indent_of(member))
        else:
            spaced = member.head.endswith(" ")
            separators = (", ", ": ") if spaced else (",", ":")
            member.value = json.dumps(value, ensure_ascii=False, separators=separators)

    def copy(self, path: KeyPath, new_key: str) -> None:
        """Repeat a member right after itself, so deleting the original leaves a rename."""
        parent = self._parent(path)
        old = parent.find(path[-1])
        assert old
        head = old.lead + json.dumps(new_key, ensure_ascii=False) + old.head.rpartition('"')[2]
        twin = _Member(new_key, head, str(old.value), old.tail)
        parent.members.insert(parent.members.index(old) + 1, twin)

    def delete(self, path: KeyPath) -> None:
        parent = self._parent(path)
        parent.drop(path[-1])
        if not parent.members:
            parent.closing = ""

    def excerpt(self, path: KeyPath) -> Excerpt:
        parent = self._parent(path)
        members = [
            (position, member.head, str(member.value), member.tail)
            for position, member in enumerate(parent.members)
            if member.key == path[-1]
        ]
        return Excerpt(members, parent.closing)

    def restore(self, path: KeyPath, excerpt: Excerpt) -> None:
        parent = self._parent(path)
        was_empty = not parent.members
        parent.drop(path[-1])
        for position, head, value, tail in excerpt.members:
            if 0 < len(parent.members) <= position and parent.closing.endswith(excerpt.closing):
                # Space that stood before a comma joined the closing when the comma went.
                parent.members[-1].tail += parent.closing.removesuffix(excerpt.closing)
                parent.closing = excerpt.closing
            parent.members.insert(position, _Member(path[-1], head, value, tail))
        if was_empty or not parent.members:
            parent.closing = excerpt.closing

    def _append(self, parent: _Container, key: str | int) -> _Member:
        model = parent.members[-1] if parent.members else None
        is_item = isinstance(key, int)
        neighbour = model if model and not is_item else next(iter(self._root.members), None)
        colon = neighbour.head.rpartition('"')[2] if neighbour else ": "
        if model:
            lead = model.lead or (" " if colon.endswith(" ") else "")
        elif neighbour and not any("\n" in member.lead for member in self._root.members):
            lead = ""
        else:
            lead = self._newline + parent.indent + self._unit
            parent.closing = self._newline + parent.indent
        label = "" if is_item else json.dumps(key, ensure_ascii=False) + colon
        member = _Member(key, lead + label, "null", "")
        parent.members.append(member)
        return member

    def _parent(self, path: KeyPath) -> _Container:
        parent = self._container(path[:-1])
        assert parent
        return parent

    def _container(self, path: KeyPath) -> _Container | None:
        container = self._root
        for key in path:
            member = container.find(key)
            if member and isinstance(member.value, str) and member.value[0] in "{[":
                member.value = _Container(member.value, container.indent_of(member))
            if not member or isinstance(member.value, str):
                return None
            container = member.value
        return container


def _skip(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at
