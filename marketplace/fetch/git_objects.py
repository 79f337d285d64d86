"""Reading, comparing and repacking fetched objects with dulwich."""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from dulwich import attrs
from dulwich.config import Config
from dulwich.diff_tree import walk_trees
from dulwich.index import (
    Index,
    IndexEntry,
    get_path_element_validator,
    index_entry_from_stat,
    validate_path,
)
from dulwich.object_store import (
    BaseObjectStore,
    OverlayObjectStore,
    iter_tree_contents,
)
from dulwich.objects import S_ISGITLINK, Commit, ObjectID, TreeEntry

from marketplace.fetch import modes
from marketplace.fetch.object_stores import format_of, opened
from marketplace.fetch.store import packs_of
from marketplace.fetch.transport import Changed, head_of
from marketplace.system import native, trees


def tree_of(store: BaseObjectStore, commit: str) -> ObjectID:
    head = store[ObjectID(commit.encode())]
    assert isinstance(head, Commit)
    return ObjectID(head.tree)


def write(
    config: Config, entry: Path, target: Path, index: Path, is_wanted: Callable[[str], bool]
) -> None:
    """An index that exists speaks for the files that are not wanted. Otherwise they are sparse."""
    is_safe, written = get_path_element_validator(config), {}
    target = Path(native.long_path(target))
    with opened(entry, entry.stem) as store:
        every = list(iter_tree_contents(store, tree_of(store, entry.stem)))
        files = [file for file in every if is_wanted(os.fsdecode(file.path))]
        if unsafe := [file.path for file in every if not validate_path(file.path, is_safe)]:
            raise ValueError(f"invalid path {unsafe[0]!r}")
        rules = [
            (attrs.Pattern(pattern, posixpath.dirname(file.path)), values)
            for file in sorted(every, key=lambda file: file.path.count(b"/"))
            if posixpath.basename(file.path) == b".gitattributes" and stat.S_ISREG(file.mode)
            for pattern, values in attrs.parse_git_attributes(BytesIO(store.get_raw(file.sha)[1]))
        ]
        # Folders come first and nothing is overwritten, so no write can pass through a link.
        for folder in {posixpath.dirname(file.path) for file in files}:
            trees.make_folders(target / os.fsdecode(folder))
        for file in files:
            path = target / os.fsdecode(file.path)
            if S_ISGITLINK(file.mode):
                path.mkdir()
            elif stat.S_ISLNK(file.mode):
                modes.make_link(path, os.fsdecode(store.get_raw(file.sha)[1]))
            else:
                path.touch(0o777 if file.mode & 0o100 else 0o666, exist_ok=False)
                values = attrs.match_path(rules, file.path)
                path.write_bytes(_converted(store.get_raw(file.sha)[1], file.sha, values))
            written[file.path] = index_entry_from_stat(path.lstat(), file.sha, file.mode)
    _write_index(index, entry.stem, every, written)


def changes(objects: Path, commit: str, entry: Path) -> list[Changed]:
    with opened(objects, commit) as old, opened(entry, commit) as new:
        roots = tree_of(old, commit), tree_of(new, entry.stem)
        pairs = walk_trees(OverlayObjectStore([new, old]), *roots, prune_identical=True)
        return [
            Changed(os.fsdecode(either.path), a.mode if a else 0, b.mode if b else 0)
            for a, b in pairs
            if (either := a or b) and either.path and a != b
        ]


def repack(git_dir: Path, kept: Sequence[str]) -> None:
    objects, commit = git_dir / "objects", head_of(git_dir) or ""
    merged = [pack for pack in packs_of(objects) if pack.name not in kept]
    with opened(objects, commit) as store:
        listed = iter_tree_contents(store, tree_of(store, commit), include_trees=True)
        needed = {ObjectID(commit.encode()), *(e.sha for e in listed if not S_ISGITLINK(e.mode))}
        for pack in store.packs:
            if pack.data.filename in kept:
                needed.difference_update(pack)
        added = store.add_objects([(store[sha], None) for sha in sorted(needed)])
        new_name = added.data.filename if added else None
    for file in merged:
        if file.name != new_name:
            trees.remove(file.with_suffix(".idx"))
            trees.remove(file)


def _write_index(
    path: Path, commit: str, files: list[TreeEntry], written: dict[bytes, IndexEntry]
) -> None:
    is_sparse, ids = not path.exists(), format_of(commit)
    earlier = {} if is_sparse else dict(Index(path, object_format=ids).items())
    index = Index(path, read=False, version=3, object_format=ids)
    for file in files:
        known = written.get(file.path) or earlier.get(file.path)
        if not isinstance(known, IndexEntry) or (known.sha, known.mode) != (file.sha, file.mode):
            known = IndexEntry(0, 0, 0, 0, file.mode, 0, 0, 0, file.sha)
            known.set_skip_worktree(is_sparse)
        index[file.path] = known
    index.write()


def _converted(data: bytes, sha: bytes, attributes: Mapping[bytes, Any]) -> bytes:
    """Apply the attributes that a repository sets for itself, as gitattributes(5) describes."""
    if attributes.get(b"ident") is True:
        data = re.sub(rb"\$Id(:[^$\n]*)?\$", b"$Id: " + sha + b" $", data)
    text = False if attributes.get(b"binary") else attributes.get(b"text")
    left_alone = text is False or (text == b"auto" and (b"\0" in data or b"\r" in data))
    if attributes.get(b"eol") == b"crlf" and not left_alone:
        data = re.sub(rb"(?<!\r)\n", b"\r\n", data)
    if data and isinstance(encoding := attributes.get(b"working-tree-encoding"), bytes):
        mark = "\ufeff" if encoding.upper().endswith(b"-BOM") else ""
        data = (mark + data.decode()).encode(encoding.decode().upper().removesuffix("-BOM"))
    return data
