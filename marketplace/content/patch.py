"""The text of what differs between two states of a plugin."""

import json
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from enum import IntEnum
from typing import Literal, NamedTuple

from marketplace.content.inventory import components
from marketplace.content.plugin import Plugin
from marketplace.model.content import Files, compare
from marketplace.model.text import human_size, plural

MAX_BYTES = 1 << 20
MAX_LINES = 10_000  # comparing takes a bit of memory for each pair of lines
MAX_LINE_LENGTH = 10_000
ENTRY = "(catalog entry)"
_CONFIGURES_CODE = ("hooks/", "monitors/", ".mcp.json", ".lsp.json", "settings.json", ENTRY)
_SCRIPTS = (".sh", ".bash", ".zsh", ".ps1", ".cmd", ".bat", ".py", ".js", ".mjs", ".cjs", ".ts")
_TESTS = "test/", "tests/"  # their scripts would crowd out what Claude Code runs
How = Literal["changed", "added", "removed"]


class Group(IntEnum):
    """In the order in which to read them."""

    CODE = 0
    INSTRUCTIONS = 1
    OTHER = 2


class Side(NamedTuple):
    plugin: Plugin | None  # None where there is nothing, or nothing readable
    files: Files


class FilePatch(NamedTuple):
    path: str
    how: How
    group: Group
    hunks: Sequence[str]  # the lines of a unified diff, after its two file names
    note: str | None  # what the hunks cannot show

    @property
    def added(self) -> int:
        return sum(line.startswith("+") for line in self.hunks)

    @property
    def removed(self) -> int:
        return sum(line.startswith("-") for line in self.hunks)


class _Unshown(NamedTuple):
    why: str


def patches(old: Side, new: Side) -> list[FilePatch]:
    difference, groups = compare(old.files, new.files), _Groups(old, new)
    ways: dict[How, list[str]] = {
        "changed": difference.changed,
        "added": difference.added,
        "removed": difference.missing,
    }
    found = [
        _patch(path, how, groups.of(path), old, new)
        for how, paths in ways.items()
        for path in paths
    ]
    if hunks := list(_hunks(_declared(old), _declared(new))):
        found.append(FilePatch(ENTRY, "changed", groups.of(ENTRY), hunks, None))
    return sorted(found, key=lambda patch: (patch.group, patch.path))


class _Groups:
    def __init__(self, *sides: Side) -> None:
        parts = [part for side in sides if side.plugin for part in components(side.plugin)]
        texts = {path for part in parts if part.command is None for path in part.files}
        self._code = {path for part in parts if part.command for path in part.files}
        scripts = (p for s in sides for p in s.files if _is_program(s, p) or p.endswith(_SCRIPTS))
        self._code |= {path for path in scripts if not path.startswith(_TESTS)}
        self._instructions = texts
        self._skill_folders = tuple(
            path.removesuffix("SKILL.md") for path in texts if path.endswith("/SKILL.md")
        )

    def of(self, path: str) -> Group:
        if path in self._code or path.startswith(_CONFIGURES_CODE):
            return Group.CODE
        if path in self._instructions or path.startswith(self._skill_folders):
            return Group.INSTRUCTIONS
        return Group.OTHER


def _is_program(side: Side, path: str) -> bool:
    return side.files.get(path, "").startswith("exec:")


def _patch(path: str, how: How, group: Group, old: Side, new: Side) -> FilePatch:
    before, after, note = _lines(old, path), _lines(new, path), None
    if how != "removed" and _is_program(old, path) != _is_program(new, path):
        note = "executable" if _is_program(new, path) else "no longer executable"
    if isinstance(after, _Unshown):
        return FilePatch(path, how, group, [], after.why)
    if isinstance(before, _Unshown):
        note = before.why if how == "removed" else f"before: {before.why}"
        before = []
    return FilePatch(path, how, group, list(_hunks(before, after)), note)


def _lines(side: Side, path: str) -> list[str] | _Unshown:
    """A link is never followed, as it may lead to one of the reader's own files."""
    if path not in side.files:
        return []
    if side.files[path].startswith("link:"):
        return _Unshown(f"a link to {side.files[path].removeprefix('link:')}")
    file = side.plugin.inside(path) if side.plugin else None
    if not file or not file.is_file():
        return _Unshown("not on this machine")
    if (size := file.stat().st_size) > MAX_BYTES:
        return _Unshown(f"too large to show, {human_size(size)}")
    data = file.read_bytes()
    try:
        lines = data.decode().split("\n")
    except UnicodeDecodeError:
        return _Unshown(f"binary or not UTF-8, {human_size(size)}")
    if b"\0" in data:
        return _Unshown(f"binary, {human_size(size)}")
    if len(lines) > MAX_LINES or max(map(len, lines)) > MAX_LINE_LENGTH:
        return _Unshown(f"too long to show, {human_size(size)} in {plural(len(lines), 'line')}")
    return lines if lines[-1] else lines[:-1]


def _declared(side: Side) -> list[str]:
    """The components that the catalog adds to the files."""
    declared = side.plugin.entry.snapshot(is_pinned=True) if side.plugin else {}
    told = {key: value for key, value in declared.items() if value is not True}
    return json.dumps(told, indent=2, sort_keys=True).split("\n") if told else []


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for steps in _Matcher(old, new).get_grouped_opcodes():
        first, last = steps[0], steps[-1]
        yield f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@"
        for kind, old_start, old_end, new_start, new_end in steps:
            if kind == "equal":
                yield from (f" {line}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def _span(start: int, end: int) -> str:
    """An empty one is named by the line before it."""
    if end == start:
        return f"{start},0"
    return f"{end}" if end == start + 1 else f"{start + 1},{end - start}"


class _Matcher(SequenceMatcher[str]):
    """difflib's own search for the common lines takes seconds on one long file."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._sides = old, new

    def get_matching_blocks(self) -> list[Match]:
        from rapidfuzz.distance import LCSseq

        numbers: dict[str, int] = {}  # given texts, it would compare only their hashes
        old, new = ([numbers.setdefault(line, len(numbers)) for line in s] for s in self._sides)
        return [Match(*block) for block in LCSseq.editops(old, new).as_matching_blocks()]
