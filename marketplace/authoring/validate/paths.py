"""Checking the files that a manifest names, without leaving its folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from marketplace.authoring.validate.checked import CheckedFile
from marketplace.model.manifest import SETTINGS, SKILLS, Kind, Manifest


def climbs(path: str) -> bool:
    return ".." in path and ".." in re.split(r"[/\\]", path)


def is_linked(root: Path, path: str) -> bool:
    """Whether the way from `root` to `path` passes a symbolic link."""
    current = str(root)
    for part in path.split("/"):
        if part not in ("", ".") and os.path.islink(current := f"{current}/{part}"):
            return True
    return False


def component_files(
    root: Path, kind: Kind, manifest: Manifest, label: str
) -> Iterator[CheckedFile]:
    """Each JSON file of a kind of component. One behind a link already has its warning."""
    for path in manifest.json_files(kind):
        if not climbs(path) and not os.path.isabs(path) and os.path.exists(f"{root}/{path}"):
            checked = CheckedFile(root / path, label)
            if is_linked(root, path):
                checked.warn("directory", "It is behind a symbolic link, so it was not checked")
            yield checked


def path_problems(root: Path, manifest: Manifest) -> Iterator[tuple[str, str]]:
    for kind, where, path, _, _ in manifest.components:
        if path is None or kind is SETTINGS:
            continue
        if climbs(path):
            yield where, f'"{path}" leaves the plugin through ".."'
        elif "://" in path or os.path.isabs(path):
            continue
        elif not os.path.exists(target := f"{root}/{path}"):
            yield where, f'There is nothing at "{path}"'
        elif kind is SKILLS and not os.path.isdir(target):
            yield where, f'"{path}" is a file. Name the folder that holds SKILL.md'
