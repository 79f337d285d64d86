"""A plugin's content as a table of fingerprints, which decides whether it changed."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

# Relative path -> "file:<sha256>", "exec:<sha256>" or "link:<target>".
Files = dict[str, str]

LINKS_MARKER = ".links_materialized"  # a start's, where policy declares the marketplace
CLAUDE_MARKERS = (".in_use", ".orphaned_at", LINKS_MARKER)  # of one folder, so never copied
MARKERS = (*CLAUDE_MARKERS, ".git")
LINK_MARKER = ".claude-plugin-link"  # in a folder whose every entry is a link
FINDER_FILE = ".DS_Store"  # a Mac leaves one in each folder that somebody opens
MAX_LINK_HOPS = 40
_BY_PRODUCT = r"^(\.claude|node_modules|\.venv)/|(^|/)(__pycache__/|\.DS_Store$)"
COMMIT = "[0-9a-f]{40}|[0-9a-f]{64}"
HASH = "sha256:[0-9a-f]{64}"


class Revision(NamedTuple):
    """Which state of its source a plugin is. All None asks for the one that the catalog names."""

    commit: str | None = None
    release: str | None = None  # the version of the git tag or npm package that it came from
    download: str | None = None  # the SHA-256 of its archive


class Difference(NamedTuple):
    changed: list[str]
    added: list[str]
    missing: list[str]

    def __bool__(self) -> bool:
        return bool(self.changed or self.added or self.missing)


def is_within(path: str, folder: str) -> bool:
    """A folder is within itself."""
    return f"{path}/".startswith(f"{folder}/")


def is_commit(ref: str | None) -> bool:
    return bool(ref and re.fullmatch(COMMIT, ref))


def is_sha256(commit: str) -> bool:
    """Whether its repository has git's newer object format."""
    return len(commit) == 64


def text_hash(text: str, length: int = 64) -> str:
    import hashlib

    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:length]


def fingerprint(sha256: str, mode: int) -> str:
    return f"{'exec' if mode & 0o100 else 'file'}:{sha256}"


def content_hash(files: Files) -> str:
    import hashlib

    table = "".join(f"{path}\0{files[path]}\0" for path in sorted(files))
    return "sha256:" + hashlib.sha256(table.encode(errors="surrogateescape")).hexdigest()


def without_by_products(files: Files) -> Files:
    """A folder of the user's own also holds what tools have left, and maybe the lock."""
    return {path: files[path] for path in files if not re.search(_BY_PRODUCT, path)}


def compare(expected: Files, actual: Files) -> Difference:
    return Difference(
        sorted(path for path in expected if actual.get(path, expected[path]) != expected[path]),
        sorted(actual.keys() - expected.keys()),
        sorted(expected.keys() - actual.keys()),
    )


def stand_ins(files: Files, link: str, chain: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """The copies that take a link's place on a disk without links, each with its original.

    A link that leads nowhere, or in a circle, is its own original: a file with its target's name.
    """
    destination = files[link].removeprefix("link:")
    target = posixpath.normpath(posixpath.join(posixpath.dirname(link), destination))
    shown = [target] if target in files else [p for p in files if p.startswith(f"{target}/")]
    if not shown or link in shown or link in chain or len(chain) > MAX_LINK_HOPS:
        yield link, link
        return
    for path in shown:
        is_link = files[path].startswith("link:")
        for copy, original in stand_ins(files, path, (*chain, link)) if is_link else [(path, path)]:
            yield link + copy.removeprefix(target), original
