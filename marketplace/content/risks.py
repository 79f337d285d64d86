"""Applying the rules of risk to a plugin's files, and placing what they find."""

import json
import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from marketplace.content.catalog import Entry
from marketplace.content.inventory import GRANT, Component, components, own_files
from marketplace.content.plugin import Plugin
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


def _in_entry_text(entry: Entry) -> list[Risk]:
    signs = risks.in_any_text(json.dumps(entry.written, ensure_ascii=False), is_prose=True)
    return list(dict.fromkeys(sign.at("", None) for sign in signs))


class _Search:
    def __init__(self, plugin: Plugin, parts: list[Component]) -> None:
        self._plugin = plugin
        self._code = [part for part in parts if part.command is not None]
        self._instructions = {
            path: part.name for part in parts if part.kind in _INSTRUCTIONS for path in part.files
        }
        self._scripts = {path for part in self._code if part.kind != GRANT for path in part.files}

    def risks(self) -> Iterator[Risk]:
        for part in self._code:
            for sign in _component_signs(part):
                yield sign.at(*self._place(part))
        named = {*self._instructions, *self._scripts, manifest.MANIFEST}
        for path in named:
            if (target := self._plugin.inside(path)) and target.is_file():
                yield from self._file_risks(path, MAX_BYTES)
        for path in own_files(self._plugin, ""):
            if path not in named and not path.lower().endswith(_BINARY):
                yield from self._file_risks(path, MAX_BYTES if path.endswith(".md") else _LARGEST)

    def _file_risks(self, path: str, limit: int) -> Iterable[Risk]:
        is_prose = path.endswith(".md") or path == manifest.MANIFEST
        try:
            with open(os.path.join(self._plugin.folder, path), "rb") as file:
                data = file.read(8192)
                if b"\0" in data and not is_prose:
                    return ()
                if os.fstat(file.fileno()).st_size > limit:
                    message = f"It is larger than {human_size(limit)}, and was not searched."
                    return [Sign("not-searched", message).at(path, None)]
                text = (data + file.read()).decode(errors="replace")
        except OSError:
            return [Sign("not-searched", "It cannot be read.").at(path, None)]
        signs = list(risks.in_any_text(text, is_prose=is_prose))
        if path in self._instructions:
            signs += risks.in_instructions(text)
        elif path in self._scripts and (path.endswith(".sh") or re.match(_SHEBANG, text)):
            signs += risks.in_commands(text)
        return _placed(signs, path, text)

    def _place(self, part: Component) -> tuple[str, int | None]:
        """Where a component is defined."""
        owner = part.name.partition(": ")[0]
        if part.kind in (GRANT, "shell") or owner != part.name:
            return self._instruction_paths.get(owner, self._manifest_path), None
        definition = json.loads(part.definition or "{}")
        words = [definition.get("command"), definition.get("url"), *as_list(definition.get("args"))]
        longest = max((w for w in words if isinstance(w, str)), key=len, default=part.command or "")
        return self._strings.get(longest, ("", None))

    @cached_property
    def _instruction_paths(self) -> dict[str, str]:
        return {name: path for path, name in self._instructions.items()}

    @property
    def _manifest_path(self) -> str:
        return manifest.MANIFEST if self._plugin.own else ""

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
        yield sign.at(path, bisect_left(ends, sign.position or 0) + 1)
