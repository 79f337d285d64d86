"""The front matter of skills, agents and commands."""

import os
from collections.abc import Iterator
from pathlib import Path

from marketplace.authoring.validate.checked import CheckedFile
from marketplace.content import front_matter
from marketplace.model import shapes
from marketplace.model.errors import MktError
from marketplace.system import files, trees

FOLDERS = ("skills", "agents", "commands")
_AGENT_FIELDS = {
    "name": shapes.STRING,
    "description": shapes.typed("a string", str, int, float, bool),
    "allowed-tools": shapes.either(shapes.STRING, shapes.STRINGS),
}
_SHELL = shapes.matching(r"(?i)\s*(bash|powershell)\s*", "must be bash or powershell")
_AGENT, _SKILL = shapes.record(_AGENT_FIELDS), shapes.record(_AGENT_FIELDS | {"shell": _SHELL})


def check_folder(folder: Path) -> Iterator[CheckedFile]:
    """`folder` has one of the names in FOLDERS. Every file yields a checked, even a clean one."""
    kind = folder.name.removesuffix("s")
    links = CheckedFile(folder, kind)
    for path in _files(str(folder), kind):
        if os.path.islink(path):
            name = os.path.relpath(path, folder.parent)
            code = None if kind == "skill" or path == str(folder) else "link_skipped"
            links.warn("directory", f"The symbolic link {name} was not followed", code)
        elif os.path.isfile(path):
            yield _check_file(CheckedFile(path, kind))
    if links.warnings:
        yield links


def _files(path: str, kind: str) -> Iterator[str]:
    """The candidates, and the links at which the search stops."""
    if os.path.islink(path):
        yield path
    elif os.path.isdir(path) and kind == "skill":
        for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
            yield entry.path if entry.is_symlink() else os.path.join(entry.path, "SKILL.md")
    else:
        for entry in sorted(trees.walk(path), key=lambda entry: entry.path.split(os.sep)):
            if entry.is_symlink() or (entry.name.lower().endswith(".md") and not entry.is_dir()):
                yield entry.path


def _check_file(checked: CheckedFile) -> CheckedFile:
    try:
        fields = front_matter.outline(files.read_text(Path(checked.path)) or "")
    except MktError as error:
        checked.error("frontmatter", error.message)
        return checked
    if fields is None:
        checked.warn("frontmatter", "There is none. Begin with a description between --- lines")
        return checked
    if "description" not in fields:
        checked.warn(
            "description", f"There is none, and it tells Claude when to use the {checked.kind}"
        )
    fields = {name: value for name, value in fields.items() if value is not None}
    checked.add_faults((_AGENT if checked.kind == "agent" else _SKILL)(fields))
    if checked.kind != "agent":
        checked.warn_not_objects(fields, ["metadata"])
    return checked
