"""The kinds of step that a plan is made of. Previews, the transaction and undo all read these."""

from pathlib import Path
from typing import Any, NamedTuple

from marketplace.fetch.recipes import Amendment
from marketplace.model.jsontext import KeyPath


class SetKey(NamedTuple):
    file: Path
    key: KeyPath
    value: Any


class CopyKey(NamedTuple):
    """The first half of a rename. A DeleteKey follows once the new name is whole everywhere."""

    file: Path
    key: KeyPath
    to: str


class DeleteKey(NamedTuple):
    file: Path
    key: KeyPath


class RestoreKey(NamedTuple):
    """The inverse of the three above. It applies only while the key still holds `expected`."""

    file: Path
    key: KeyPath
    expected: str | None
    members: list[tuple[int, str, str, str]]
    closing: str


class WriteFile(NamedTuple):
    """Replace a small file that holds `expected`; None stands for no file."""

    file: Path
    text: str | None
    expected: str | None
    optional: bool = False  # skip the step, rather than fail, when the file holds something else


class Place(NamedTuple):
    """Put a staged file or folder at `file`. Whatever is there is set aside."""

    file: Path
    staged: Path


class Amend(NamedTuple):
    """Swap some files of a marketplace's copy, which is out of sight meanwhile."""

    file: Path
    amendment: Amendment
    staged: Path  # a part of the result, for planning to read


class SetAside(NamedTuple):
    file: Path


class Move(NamedTuple):
    file: Path
    target: Path


KeyStep = SetKey | CopyKey | DeleteKey | RestoreKey
Step = KeyStep | WriteFile | Place | Amend | SetAside | Move


class Plan(NamedTuple):
    steps: list[Step]
    shown: list[Step]  # without mkt's own bookkeeping
