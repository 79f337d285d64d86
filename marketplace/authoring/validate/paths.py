"""Finding the files that a manifest names, without leaving its folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from marketplace.authoring.validate.report import Report
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text

# Claude Code reports a lone path in these as the first of an array.
_ALWAYS_INDEXED = ("commands", "agents", "skills", "hooks", "workflows")
_INDEXED_IF_ARRAY = ("outputStyles", "themes", "monitors", "lspServers", "mcpServers", "types")


def climbs(path: str) -> bool:
    return ".." in path and ".." in re.split(r"[/\\]", path)


def is_linked(root: Path, path: str) -> bool:
    """Whether the way from `root` to `path` passes a symbolic link."""
    current = str(root)
    for part in path.split("/"):
        if part not in ("", ".") and os.path.islink(current := f"{current}/{part}"):
            return True
    return False


def component_files(root: Path, default: str, declared: object, kind: str) -> Iterator[Report]:
    """A report for each JSON file of a component. One behind a link already has its warning."""
    named = [path for path in as_list(declared) if isinstance(path, str) and path.endswith(".json")]
    for path in dict.fromkeys([default, *map(os.path.normpath, named)]):
        if not climbs(path) and not os.path.isabs(path) and os.path.exists(f"{root}/{path}"):
            report = Report(root / path, kind)
            if is_linked(root, path):
                report.warn("directory", "It is behind a symbolic link, so it was not checked")
            yield report


def path_problems(root: Path, manifest: JsonObject) -> Iterator[tuple[str, str]]:
    for where, path in _declared(manifest):
        if climbs(path):
            yield where, f'"{path}" leaves the plugin through ".."'
        elif "://" in path or os.path.isabs(path):
            continue
        elif not os.path.exists(target := f"{root}/{path}"):
            yield where, f'There is nothing at "{path}"'
        elif where.startswith("skills") and not os.path.isdir(target):
            yield where, f'"{path}" is a file. Name the folder that holds SKILL.md'


def _declared(manifest: JsonObject) -> Iterator[tuple[str, str]]:
    fields = {f: manifest[f] for f in (*_ALWAYS_INDEXED, *_INDEXED_IF_ARRAY) if f in manifest}
    for field in ("themes", "monitors"):
        fields[f"experimental.{field}"] = as_object(manifest.get("experimental")).get(field)
    for field, value in fields.items():
        is_indexed = field in _ALWAYS_INDEXED or isinstance(value, list)
        for index, path in enumerate(as_list(value)):
            if isinstance(path, str):
                yield f"{field}[{index}]" if is_indexed else field, path
    for name, command in as_object(manifest.get("commands")).items():
        if path := as_text(as_object(command).get("source")):
            yield f"commands.{name}.source", path
