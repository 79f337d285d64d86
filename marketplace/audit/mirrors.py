"""A bare repository at HEAD. Only what an audit must read as a folder is unpacked."""

import os
import posixpath
import stat
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dulwich.errors import ChecksumMismatch, FileFormatException
from dulwich.index import validate_path, validate_path_element_ntfs
from dulwich.object_store import BaseObjectStore
from dulwich.objects import ObjectID, parse_tree

from marketplace.content.catalog import Catalog
from marketplace.fetch import modes
from marketplace.fetch.folders import MAX_BYTES, MAX_ENTRIES
from marketplace.fetch.object_stores import opened
from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.sources import CATALOG_PATH
from marketplace.system import files, trees
from marketplace.system.checkouts import commit_at_head

_LONGEST_PATH = 4096
_Entry = tuple[int, ObjectID]  # a mode and an object
# A damaged pack fails in many ways, which share no base class.
_DAMAGE = (KeyError, AssertionError, ChecksumMismatch, FileFormatException, zlib.error)


class Head(NamedTuple):
    commit: str
    plain: dict[str, dict[str, str]]  # the texts in each project that has only settings and a lock
    absent: list[str]  # files that a partial clone has left out


def read_head(mirror: Path, target: Path, plain_names: Collection[str]) -> Head | None:
    """All else that an audit reads goes to `target`. None for a repository with no commit."""
    if not (commit := commit_at_head(mirror)):
        if _has_refs(mirror):
            raise MktError("git_failed", "Its HEAD names no commit, so it was not read.")
        return None
    try:
        with opened(mirror / "objects", commit) as store:
            tree = _Tree(store, commit)
            texts = {path: tree.texts(path, plain_names) for path in tree.audited_paths()}
            tree.write(others := [path for path in texts if not texts[path]], target)
    except _DAMAGE:
        cause = "It lacks a part of HEAD, as a partial clone does, or is damaged."
        raise MktError("git_failed", cause) from None
    if others:  # a catalog is judged by its remote, and a relative source starts at the root
        trees.make_folders(target)
        (target / ".git").write_bytes(b"gitdir: " + os.fsencode(mirror))
    return Head(
        commit, {posixpath.dirname(path): got for path, got in texts.items() if got}, tree.absent
    )


def _has_refs(mirror: Path) -> bool:
    is_packed = "refs/" in (files.read_text(mirror / "packed-refs") or "")
    return is_packed or any(entry.is_file() for entry in trees.walk(mirror / "refs"))


class _Tree:
    def __init__(self, store: BaseObjectStore, commit: str) -> None:
        self._store, self._id_length = store, len(commit) // 2
        # A commit's text starts with "tree ID".
        self._root = ObjectID(store.get_raw(ObjectID(commit.encode()))[1][5 : 5 + len(commit)])
        self.absent: list[str] = []
        self._listings: dict[ObjectID, dict[str, _Entry]] = {}

    def audited_paths(self) -> Iterator[str]:
        """Each .claude folder, and each catalog with the plugins that lie beside it."""
        pending = [("", self._root)]
        for prefix, tree in pending:
            _require_within_limits(len(pending), 0)
            for name, (mode, child) in self._listing(tree).items():
                if name == ".claude":
                    yield prefix + name
                elif name == ".claude-plugin":
                    yield from self._catalog_paths(prefix)
                elif stat.S_ISDIR(mode) and name != "node_modules":
                    pending.append((f"{prefix}{name}/", child))

    def texts(self, path: str, names: Collection[str]) -> dict[str, str]:
        """Empty unless this is a .claude folder with nothing but ASCII files of these names."""
        found = self._find(path)[1]
        if posixpath.basename(path) != ".claude" or not found or not stat.S_ISDIR(found[0]):
            return {}
        listing = self._listing(found[1])
        if not all(name in names and stat.S_ISREG(mode) for name, (mode, _) in listing.items()):
            return {}
        data = {name: self._store.get_raw(blob)[1] for name, (_, blob) in listing.items()}
        is_ascii = all(each.isascii() for each in data.values())
        return {name: each.decode() for name, each in data.items()} if is_ascii else {}

    def write(self, paths: list[str], target: Path) -> None:
        """Links come last, so that nothing is written through one."""
        links: dict[str, str] = {}
        seen, size = set[str](), 0
        for wanted in (pending := list(paths)):
            path, found = self._find(wanted)
            if not found or wanted in seen:
                continue
            seen.add(wanted)
            _require_within_limits(len(seen), size)
            mode, child = found
            if stat.S_ISDIR(mode):
                pending += (posixpath.join(path, name) for name in self._listing(child))
            elif stat.S_ISLNK(mode) and len(wanted) < _LONGEST_PATH:  # or else it is a loop
                links[path] = self._behind(path, child, "")
                pending.append(self._behind(path, child, wanted[len(path) :]))
            elif stat.S_ISREG(mode) and child not in self._store:
                self.absent.append(path)
            elif stat.S_ISREG(mode) and path == wanted:
                size += _write_file(_place(target, path), self._store.get_raw(child)[1], mode)
        places = {path: _place(target, path) for path in links}
        for path, destination in links.items():
            # One that leaves the repository leads nowhere, as in a checkout of it alone.
            inside = destination if self._find(destination)[1] else "absent-from-the-repository"
            relative = posixpath.relpath(f"/{inside}", posixpath.dirname(f"/{path}"))
            modes.make_link(places[path], relative)

    def _catalog_paths(self, prefix: str) -> Iterator[str]:
        path, found = self._find(prefix + CATALOG_PATH)
        if not found:
            return
        yield prefix + CATALOG_PATH
        if path != prefix + CATALOG_PATH or not stat.S_ISREG(found[0]):
            yield prefix.rstrip("/")  # behind a link, so all that it might list
            return
        with suppress(MktError):  # reading the unpacked file reports that
            text = jsontext.decode(self._store.get_raw(found[1])[1], path, "")
            for entry in Catalog(jsontext.parse_object(text, path, ""), path).entries.values():
                if entry.folder:
                    yield prefix.rstrip("/") if entry.folder == "." else prefix + entry.folder

    def _find(self, path: str) -> tuple[str, _Entry | None]:
        """What is at a path, or else the first thing on the way that is no folder."""
        found: _Entry | None = (stat.S_IFDIR, self._root)
        names = path.split("/") if path else []
        for depth, name in enumerate(names):
            if not found or not stat.S_ISDIR(found[0]):
                return "/".join(names[:depth]), found
            found = self._listing(found[1]).get(name)
        return path, found

    def _behind(self, link: str, blob: ObjectID, rest: str) -> str:
        destination = os.fsdecode(self._store.get_raw(blob)[1])
        path = posixpath.normpath(posixpath.join(posixpath.dirname(link), destination) + rest)
        return "" if path == "." else path

    def _listing(self, tree: ObjectID) -> dict[str, _Entry]:
        if tree not in self._listings:
            entries = parse_tree(self._store.get_raw(tree)[1], self._id_length)
            self._listings[tree] = {os.fsdecode(n): (mode, ObjectID(i)) for n, mode, i in entries}
        return self._listings[tree]


def _place(target: Path, path: str) -> Path:
    if not validate_path(os.fsencode(path), validate_path_element_ntfs) or path.startswith("/"):
        raise MktError("git_failed", f"It holds a file that git would not check out: {path}")
    place = target / path
    trees.make_folders(place.parent)
    return place


def _write_file(path: Path, data: bytes, mode: int) -> int:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode & 0o700)) as file:
        return file.write(data)


def _require_within_limits(entries: int, size: int) -> None:
    if entries > MAX_ENTRIES or size > MAX_BYTES:
        limits = f"{MAX_ENTRIES:,} folders or files, or {MAX_BYTES >> 30} GiB of plugins"
        raise MktError("error_validation", f"It is larger than the limit of {limits}.")
