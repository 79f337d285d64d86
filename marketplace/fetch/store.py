"""One repository's part of the store.

    COMMIT/           git objects: all that the commit needs, and no history
    COMMIT.filtered/  its trees, and such files as have been read
    HASH.ref          the commit that a ref named last
    HASH.name         that ref's full name

An entry is fetched on top of hard links to an earlier one's packs. So it costs what changed, yet
stands on its own: any entry can be deleted at any time, and the store needs no lock.
"""

import os
from contextlib import suppress
from pathlib import Path

from marketplace.fetch.workspace import Workspace
from marketplace.model.address import split_login
from marketplace.model.content import is_commit, text_hash
from marketplace.system import files, trees

_FILTERED = ".filtered"
_MAX_PACKS = 16
_SMALL_BYTES = 1 << 20


def home_of(store: Path, url: str) -> Path:
    return store / "git" / text_hash(split_login(url)[0].removesuffix(".git"), 24)


def key_of(entry: Path) -> str | None:
    """The commit or download that something in the store is about."""
    if entry.suffix not in (".ref", ".name"):
        return entry.stem
    memo = entry.with_suffix(".ref")
    return files.read_text(memo) if memo.is_file() else None


class Shelf:
    def __init__(self, workspace: Workspace, url: str) -> None:
        self._workspace = workspace
        self.home = home_of(workspace.store, url)

    def find(self, commit: str, *, filtered: bool) -> Path | None:
        whole, partial = self.home / commit, self.home / f"{commit}{_FILTERED}"
        # A checkout adds to a filtered entry the files that it lacks.
        needed = os.R_OK if self._workspace.offline else os.W_OK
        for entry, access in [(whole, os.R_OK), (partial, needed)][: 2 if filtered else 1]:
            if os.access(entry, access):
                with suppress(OSError):
                    os.utime(entry)  # trimming goes by the last use
                return entry
        return None

    def base(self, ref: str | None, *, filtered: bool) -> Path | None:
        """The entry that a fetch should build on: the ref's last, or else the last one used."""
        if (last := self.commit_of(ref)) and (entry := self.find(last, filtered=filtered)):
            return entry
        suffixes = ("", _FILTERED) if filtered else ("",)
        with suppress(OSError):
            entries = (e for e in self.home.iterdir() if is_commit(e.stem) and e.suffix in suffixes)
            return max(entries, key=os.path.getmtime, default=None)
        return None

    def add(self, objects: Path, commit: str, *, filtered: bool) -> Path:
        if entry := self.find(commit, filtered=filtered):
            return entry
        name = f"{commit}{_FILTERED}" if filtered else commit
        return self._workspace.publish(objects, self.home / name)

    def adopt(self, objects: Path, commit: str) -> None:
        """Take in what a clone has already fetched."""
        is_whole = packs_of(objects) and not any(objects.glob("pack/*.promisor"))
        if is_whole and not self.find(commit, filtered=False):
            with suppress(OSError), self._workspace.beside(self.home) as arriving:
                share_objects(objects, arriving)
                self.add(arriving, commit, filtered=False)

    def commit_of(self, ref: str | None) -> str | None:
        commit = self._recall(ref, "ref")
        return commit if is_commit(commit) else None

    def name_of(self, ref: str | None) -> str | None:
        return self._recall(ref, "name")

    def remember(self, ref: str | None, commit: str, name: str | None) -> None:
        for kind, text in (("ref", commit), ("name", name)):
            if text and text != self._recall(ref, kind):
                self._workspace.publish(self._workspace.new_file(text), self._memo(ref, kind))

    def _recall(self, ref: str | None, kind: str) -> str | None:
        try:
            return files.read_text(self._memo(ref, kind))
        except OSError:
            return None

    def _memo(self, ref: str | None, kind: str) -> Path:
        return self.home / f"{text_hash(ref or 'HEAD', 24)}.{kind}"


def is_filtered(entry: Path) -> bool:
    return entry.suffix == _FILTERED


def packs_of(objects: Path) -> list[Path]:
    """Git writes a pack's index last."""
    return [index.with_suffix(".pack") for index in objects.glob("pack/pack-*.idx")]


def is_intact(pack: Path) -> bool:
    """A crash can cut a pack short. Its index ends with the pack's own last bytes, and a hash."""
    return _tail(pack, 20) in _tail(pack.with_suffix(".idx"), 64)


def _tail(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(-size, os.SEEK_END)
        return file.read()


def share_objects(source: Path, target: Path) -> None:
    """Git never changes an object file, so two folders can hold the same one."""
    trees.make_folders(target / "pack")
    packs = {pack.stem for pack in packs_of(source)}
    for file in source.glob("pack/*"):
        if file.stem in packs and file.suffix in (".pack", ".idx", ".promisor"):
            trees.link_or_copy(file, target / "pack" / file.name)
    for file in source.glob("[0-9a-f][0-9a-f]/*"):
        (target / file.parent.name).mkdir(exist_ok=True)
        trees.link_or_copy(file, target / file.parent.name / file.name)


def packs_to_merge(objects: Path) -> list[Path]:
    """None while they are few. The largest stays shared until the others outweigh it."""
    sizes = {pack: pack.stat().st_size for pack in packs_of(objects)}
    packs = sorted(sizes, key=sizes.__getitem__)
    if packs and sum(sizes[pack] for pack in packs[:-1]) > max(sizes[packs[-1]], _SMALL_BYTES):
        return packs
    return packs[:-1] if len(packs) > _MAX_PACKS else []
