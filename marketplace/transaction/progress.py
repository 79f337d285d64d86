"""How far a change has come, told by files that it makes anyway.

Every new text is written before the first is renamed into place, under a name that ends in its
step's position. So the lowest position that is left on the disk is where the change stopped.
A mark in the change's folder stands in while those files are being written or cleared away.
"""

from collections.abc import Sequence
from pathlib import Path

from marketplace.state.places import Places
from marketplace.system import files
from marketplace.transaction.journal import HistoryItem
from marketplace.transaction.steps import Move, Step


def twin(change: HistoryItem, file: Path, position: int) -> Path:
    return files.twin_of(_twin_base(change.places, file), f"-{change.id}-{position}")


def mark(change: HistoryItem, position: int) -> Path:
    """Note that no step from `position` on was made, and that none will be."""
    path = change.folder / f"stopped-{position}"
    change.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch()
    return path


def is_marked(change: HistoryItem) -> bool:
    return any(change.folder.glob("stopped-*"))


def reached(change: HistoryItem, steps: Sequence[Step]) -> int:
    """How many of the steps may have been made. 0.1.0 left no such trace, so there it is all."""
    left = [path for path in _twins(change.places, steps) if f"-{change.id}-" in path.name]
    left += change.folder.glob("stopped-*")
    return min((int(path.name.rpartition("-")[2]) for path in left), default=len(steps))


def remove_twins(change: HistoryItem, steps: Sequence[Step]) -> None:
    for path in _twins(change.places, steps):
        files.remove(path)


def _twins(places: Places, steps: Sequence[Step]) -> list[Path]:
    written = {step.file for step in steps if not isinstance(step, Move)}
    bases = written | {_twin_base(places, file) for file in written}
    return [path for base in bases for path in files.twins(base)]


def _twin_base(places: Places, file: Path) -> Path:
    """What a kill leaves of the credentials must lie where git does not take it."""
    if file == places.credentials and not file.is_symlink():
        return places.secrets / file.name
    return file
