"""Applying the rules of risk to a plugin's files, and placing what they find."""

import json
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

from marketplace.content.catalog import Entry
from marketplace.content.inventory import GRANT, Component, components
from marketplace.content.plugin import Plugin
from marketplace.content.scripts import is_file, own_files
from marketplace.model import manifest, risks
from marketplace.model.jsontext import MAX_BYTES, as_list
from marketplace.model.risks import SEVERITIES, Risk, Sign
from marketplace.model.text import human_size
from marketplace.system import files

_INSTRUCTIONS = ("skill", "command", "agent", "output-style")
_CONFIGURED = (
    manifest.HOOKS,
    manifest.MCP_SERVERS,
    manifest.LSP_SERVERS,
    manifest.MONITORS,
    manifest.SETTINGS,
)
_LARGEST = 1 << 20
_BINARY = (
    ".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".pdf", ".ttf", ".otf", ".woff", ".woff2",
    ".mp3", ".mp4", ".wav", ".zip", ".gz", ".wasm", ".pyc",
)  # fmt: skip
_SHEBANG = r"#!.{0,40}\b(?:ba|z|da|k)?sh\b"


def risks_of(plugin: Plugin) -> list[Risk]:
    """The gravest first."""
    return risks_among(plugin, components(plugin))


def risks_among(plugin: Plugin, parts: list[Component]) -> list[Risk]:
    """For a caller that has the plugin's components already."""
    found = {*_in_entry_text(plugin.entry), *_Search(plugin, parts).risks()}
    return sorted(found, key=lambda r: (SEVERITIES.index(r.severity), r.path, r.line or 0, r))


def entry_risks(entry: Entry) -> list[Risk]:
    """What can be told without the plugin's files."""
    if entry.manifest.kinds:
        return risks_of(Plugin(Path(os.devnull), entry))
    return _in_entry_text(entry)


def hidden_text_in(folder: Path, path: str) -> Iterable[Risk]:
    """For a file that belongs to no plugin."""
    is_prose = path.endswith(".md")
    signs = partial(risks.hidden_text, is_prose=is_prose)
    return _search_file(folder, path, MAX_BYTES, signs, is_prose=is_prose)


def _search_file(
    folder: Path, path: str, limit: int, signs: Callable[[str], Iterable[Sign]], *, is_prose: bool
) -> Iterable[Risk]:
    try:
        with open(os.path.join(folder, path), "rb") as file:
            data = file.read(8192)
            if b"\0" in data and not (is_prose or data.startswith(b"#!")):
                return ()
            if os.fstat(file.fileno()).st_size > limit:
                message = f"It is larger than {human_size(limit)}, and was not searched."
                return [Sign("not-searched", message).at(path, None)]
            text = (data + file.read()).decode(errors="replace")
    except OSError:
        return [Sign("not-searched", "It cannot be read.").at(path, None)]
    return _placed(list(signs(text)), path, text)


def _in_entry_text(entry: Entry) -> list[Risk]:
    # How it is fetched has rules of its own.
    rest = {key: value for key, value in entry.written.items() if key not in ("source", "headers")}
    signs = risks.in_any_text(json.dumps(rest, ensure_ascii=False), is_prose=True)
    return list(dict.fromkeys(sign.at("", None) for sign in signs))


class _Search:
    def __init__(self, plugin: Plugin, parts: list[Component]) -> None:
        self._plugin = plugin
        self._code = [part for part in parts if part.command is not None]
        self._instructions = {p for part in parts if part.kind in _INSTRUCTIONS for p in part.files}
        self._commands_of_entry = {
            c.name for c in plugin.entry.manifest.declared(manifest.COMMANDS)
        }
        self._scripts = {path for part in self._code for path in part.files}

    def risks(self) -> Iterator[Risk]:
        for part in self._code:
            if signs := list(_component_signs(part)):
                path, line = self._place(part)
                yield from (sign.at(path, line) for sign in signs)
        named = {*self._instructions, *self._scripts, manifest.MANIFEST}
        for path in {*self._other_files(), *(p for p in named if is_file(self._plugin, p))}:
            is_used = path in named or path.endswith(".md")
            yield from self._file_risks(path, MAX_BYTES if is_used else _LARGEST)

    def _other_files(self) -> Iterator[str]:
        """A skill's folder may lie behind a link, which the walk of the whole does not follow."""
        paths = own_files(self._plugin, "")
        for skill in self._instructions.difference(paths):
            if skill.endswith("/SKILL.md"):
                paths += own_files(self._plugin, os.path.dirname(skill))
        return (path for path in paths if not path.endswith(_BINARY))

    def _file_risks(self, path: str, limit: int) -> Iterable[Risk]:
        if path.endswith("/"):
            return [Sign("not-searched", "Installed packages are not searched.").at(path, None)]
        is_prose = path.endswith(".md") or path == manifest.MANIFEST
        signs = partial(self._text_signs, path, is_prose=is_prose)
        return _search_file(self._plugin.folder, path, limit, signs, is_prose=is_prose)

    def _text_signs(self, path: str, text: str, *, is_prose: bool) -> Iterator[Sign]:
        yield from risks.in_any_text(text, is_prose=is_prose)
        is_shell = path.endswith((".sh", ".bash", ".zsh")) or re.match(_SHEBANG, text)
        if path in self._instructions:
            yield from risks.in_instructions(text)
        elif is_shell and path in self._scripts:
            yield from risks.in_commands(text)
        elif is_shell:
            yield from (sign._replace(lowered="note") for sign in risks.in_commands(text))
        elif path == manifest.MANIFEST and self._plugin.own:  # which may spell it with escapes
            signs = risks.in_any_text(self._plugin.own.description or "", is_prose=True)
            yield from (sign._replace(position=0) for sign in signs)

    def _place(self, part: Component) -> tuple[str, int | None]:
        """Where a component is defined."""
        if part.embedded_in:
            return part.embedded_in, None
        if part.kind in (GRANT, "shell"):  # of a command that a manifest writes out
            return "" if part.name in self._commands_of_entry else manifest.MANIFEST, None
        definition = json.loads(part.definition or "{}")
        words = [definition.get("command"), definition.get("url"), *as_list(definition.get("args"))]
        longest = max((w for w in words if isinstance(w, str)), key=len, default=part.command or "")
        return self._strings.get(longest, ("", None))

    @cached_property
    def _strings(self) -> dict[str, tuple[str, int | None]]:
        """The first place of each string in the files that configure the plugin."""
        places: dict[str, tuple[str, int | None]] = {}
        paths = [path for kind in _CONFIGURED for path in self._plugin.manifest.json_files(kind)]
        for path in dict.fromkeys([*paths, manifest.MANIFEST]):
            target = self._plugin.inside(path)
            text = (files.read_text(target) if target and target.is_file() else None) or ""
            for number, line in enumerate(text.split("\n"), 1):
                for literal in re.findall(r'"(?:[^"\\]|\\.)*+"?', line):
                    try:
                        places.setdefault(json.loads(literal), (path, number))
                    except ValueError:
                        break
        return places


def _component_signs(part: Component) -> Iterator[Sign]:
    if part.kind == GRANT:
        yield from risks.in_grants(part.command or "")
    else:
        yield from risks.in_commands(part.command or "")
        yield from risks.in_definition(json.loads(part.definition or "{}"))


def _placed(signs: list[Sign], path: str, text: str) -> Iterator[Risk]:
    """Each message once, at its first line."""
    ends = [end.start() for end in re.finditer("\n", text)] if signs else []
    for sign in {sign.message: sign for sign in reversed(signs)}.values():
        yield sign.at(path, bisect_left(ends, sign.position) + 1)
