"""Run bits and links, as their source has them, on a disk that cannot hold them.

There a link is a file that holds its target, as git writes it. A note in the `.git` folder of a
checkout or unpacked archive tells which files are what; for a clone, git's own index does.
"""

import json
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from marketplace.model.content import MAX_LINK_HOPS
from marketplace.model.errors import MktError
from marketplace.system import files, native
from marketplace.system.checkouts import checkout_root, git_dir, head_commit

_NOTE = "mkt-modes.json"


def make_link(path: Path, destination: str) -> None:
    if native.HAS_MODES_AND_LINKS:
        path.symlink_to(destination)
    else:
        path.touch(exist_ok=False)
        path.write_bytes(os.fsencode(destination))


def note(root: Path, modes: Mapping[str, int]) -> None:
    if not native.HAS_MODES_AND_LINKS:
        special = {path: mode for path, mode in modes.items() if mode & 0o100 or stat.S_ISLNK(mode)}
        (root / ".git").mkdir(exist_ok=True)
        (root / ".git" / _NOTE).write_bytes(json.dumps(special).encode())


def note_commit(root: Path, objects: Path, commit: str) -> None:
    if native.HAS_MODES_AND_LINKS:
        return
    from dulwich.object_store import iter_tree_contents
    from dulwich.objects import ObjectID

    from marketplace.fetch.object_stores import opened

    with opened(objects, commit) as store:
        tree = store.get_raw(ObjectID(commit.encode()))[1].split()[1]  # its first line names that
        entries = iter_tree_contents(store, ObjectID(tree))
        note(root, {entry.path.decode(errors="replace"): entry.mode for entry in entries})


def are_known(root: Path) -> bool:
    tables = (root / ".git" / name for name in (_NOTE, "index"))
    return native.HAS_MODES_AND_LINKS or any(map(os.path.exists, tables))


class Disk:
    """Answers for files as they are."""

    def mode(self, path: str, status: os.stat_result) -> int:
        return status.st_mode

    def is_link(self, entry: os.DirEntry[str]) -> bool:
        return entry.is_symlink()

    def resolve(self, path: Path | str) -> str:
        return os.path.realpath(path)


class _NotedDisk(Disk):
    def __init__(self) -> None:
        self._roots: dict[Path, Path | None] = {}
        self._tables: dict[Path, dict[Path, int]] = {}

    def mode(self, path: str, status: os.stat_result) -> int:
        return 0o666 | self._noted(Path(path)) & 0o111

    def is_link(self, entry: os.DirEntry[str]) -> bool:
        return entry.is_symlink() or self._is_written_link(Path(entry))

    def resolve(self, path: Path | str) -> str:
        start = native.long_path(path)
        if not self._is_written_link(Path(start)):
            start = os.path.realpath(start)
        anchor, *steps = Path(start).parts
        real, hops = Path(anchor), 0
        while steps:
            step, *steps = steps
            real = real.parent if step == ".." else real / step
            if real.is_symlink():
                real = Path(os.path.realpath(real))
            elif hops < MAX_LINK_HOPS and self._is_written_link(real):
                destination = files.read_text(real) or ""
                if destination.startswith("/") or not all(map(_is_step, destination.split("/"))):
                    return anchor  # outside, without asking whatever server it may name
                real, steps, hops = real.parent, destination.split("/") + steps, hops + 1
        return str(real)

    def _is_written_link(self, path: Path) -> bool:
        return stat.S_ISLNK(self._noted(path)) and path.is_file()

    def _noted(self, path: Path) -> int:
        if path.parent not in self._roots:
            self._roots[path.parent] = checkout_root(path.parent)
        if not (root := self._roots[path.parent]):
            return 0
        if root not in self._tables:
            self._tables[root] = {root / name: mode for name, mode in _table(root).items()}
        return self._tables[root].get(path, 0)


def disk() -> Disk:
    return Disk() if native.HAS_MODES_AND_LINKS else _NotedDisk()


def _is_step(name: str) -> bool:
    return name in (".", "..") or native.can_name_file(name)


def _table(root: Path) -> dict[str, int]:
    if (noted := files.read_object(git_dir(root) / _NOTE, "error_validation")) is not None:
        return noted
    from dulwich.index import Index

    from marketplace.fetch.object_stores import format_of

    try:
        ids = format_of(head_commit(root) or "")
        entries = Index(git_dir(root) / "index", object_format=ids).items()
    except Exception as error:  # dulwich's failures share no base class
        raise MktError("error_io", f"The git index of {root} cannot be read: {error}") from None
    return {name.decode(errors="replace"): getattr(entry, "mode", 0) for name, entry in entries}
