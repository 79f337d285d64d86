"""What one file has held over a ref's history. No other file's content is fetched for it."""

import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from dulwich.errors import NotTreeError
from dulwich.object_store import DiskObjectStore, tree_lookup_path
from dulwich.objects import Commit, ObjectID

from marketplace.fetch.object_stores import opened


class History(NamedTuple):
    commits: list[str]  # along the first parents, the newest first
    contents: dict[str, bytes]  # each state of the file, by the last commit that had it


def read_history(
    git_dir: Path, tip: str, paths: Sequence[str], fetch_blobs: Callable[[list[str]], None]
) -> History:
    """`git_dir` has commits and trees. At each commit, the first of `paths` that exists counts."""
    commits, last_with = [], dict[ObjectID, str]()
    with opened(git_dir / "objects", tip) as store:
        following: ObjectID | None = ObjectID(tip.encode())
        while following and following in store and isinstance(commit := store[following], Commit):
            commits.append(following.decode())
            if blob := _first_blob(store, commit, paths):
                last_with.setdefault(blob, commits[-1])
            following = next(iter(commit.parents), None)
        absent = [blob.decode() for blob in last_with if blob not in store]
    if absent:
        fetch_blobs(absent)
    with opened(git_dir / "objects", tip) as store:
        return History(
            commits, {commit: store.get_raw(blob)[1] for blob, commit in last_with.items()}
        )


def _first_blob(store: DiskObjectStore, commit: Commit, paths: Sequence[str]) -> ObjectID | None:
    for path in paths:
        try:
            mode, blob = tree_lookup_path(store.__getitem__, commit.tree, os.fsencode(path))
        except (KeyError, NotTreeError):
            continue
        if stat.S_ISREG(mode):
            return blob
    return None
