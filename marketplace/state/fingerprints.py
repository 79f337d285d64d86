"""What is in a plugin's folder, as a table that is the same on every system."""

import os
import re
from itertools import product
from pathlib import Path

from marketplace.fetch.folders import fingerprint_source
from marketplace.fetch.ignored import ignored_paths
from marketplace.model import clock
from marketplace.model.content import (
    FINDER_FILE,
    LINKS_MARKER,
    MARKERS,
    Files,
    content_hash,
    fingerprint,
    stand_ins,
    text_hash,
    without_by_products,
)
from marketplace.system import files, native

_FINDER_MAGIC = b"\0\0\0\1Bud1"


def fingerprint_folder(folder: Path, shipped: Files) -> Files:
    """Leaves out Claude Code's markers, and what programs leave behind unless it was `shipped`."""
    found = _read(folder, shipped)
    return found if native.HAS_MODES_AND_LINKS else _with_modes_and_links(found, shipped)


def fingerprint_leniently(folder: Path, shipped: Files) -> Files:
    """Also passes over what git and the Finder do to a shipped file, which is nobody's edit."""
    found = fingerprint_folder(folder, shipped)
    for path, expected in shipped.items():
        actual = found.get(path, expected)
        if actual != expected and _is_excused(folder / path, actual, expected):
            found[path] = expected
    return found


def has_all(folder: Path, shipped: Files) -> bool:
    """What a plugin has written beside its own files does not count."""
    return fingerprint_folder(folder, shipped).items() >= shipped.items()


def possible_hashes(folder: Path, installed_at: str | None = None) -> list[str]:
    """What it may have been shipped as, for a folder with no receipt. The likeliest comes first.

    Given the time of its install, also what it was before it wrote files beside its own.
    """
    found = _read(folder, {}, with_litter=True)
    regular = (path for path in found if not found[path].startswith("link:"))
    unconverted = {p: _unconverted(found[p], files.read_bytes(folder / p) or b"") for p in regular}
    with_finder_files = [path for path in found if not _is_bytecode(path)]
    tidy = [path for path in with_finder_files if os.path.basename(path) != FINDER_FILE]
    listings = [tidy, with_finder_files, list(found)]
    if installed_at:
        older = [p for p in found if clock.timestamp(os.lstat(folder / p).st_mtime) <= installed_at]
        listings += [older] if older else []
    readings = product((found, found | unconverted), listings)
    return list(dict.fromkeys(content_hash({p: t[p] for p in paths}) for t, paths in readings))


def has_lost_links(folder: Path) -> bool:
    """Whether Claude Code replaced or removed links there, so that no reading gives its hash."""
    counts = files.read_bytes(folder / LINKS_MARKER) or b""
    return bool(re.search(rb'"(materialized|removed)":\s*[1-9]', counts))


def source_hashes(folder: Path, root: Path) -> list[str]:
    """For a plugin in a marketplace's own folder, which `root` is."""
    every, ignored = fingerprint_source(folder, root), ignored_paths(folder)
    committed = fingerprint_source(folder, root, ignored) if ignored else every
    tables = (committed, without_by_products(committed), every)
    return list(dict.fromkeys(map(content_hash, tables)))


def _is_bytecode(path: str) -> bool:
    return os.path.dirname(path).endswith("__pycache__")


def _read(folder: Path, shipped: Files, *, with_litter: bool = False) -> Files:
    import hashlib

    ignored = set(MARKERS)
    if not any(path.partition("/")[0] == "node_modules" for path in shipped):
        ignored.add("node_modules")
    found: Files = {}
    pending = [(native.long_path(folder), "")] if folder.is_dir() else []
    for parent, prefix in pending:
        with os.scandir(parent) as entries:
            for entry in entries:
                path = prefix + entry.name
                is_litter = entry.name == FINDER_FILE or prefix.endswith("__pycache__/")
                by_product = entry.name == ".git" or (is_litter and not with_litter)
                if path in ignored or (by_product and path not in shipped):
                    continue
                if entry.is_symlink():
                    found[path] = f"link:{os.readlink(entry).replace(os.sep, '/')}"
                elif entry.is_dir():
                    pending.append((entry.path, f"{path}/"))
                elif entry.is_file():
                    with open(entry, "rb", buffering=0) as file:
                        digest = hashlib.file_digest(file, "sha256").hexdigest()
                    mode = entry.stat().st_mode if native.HAS_MODES_AND_LINKS else 0
                    found[path] = fingerprint(digest, mode)
    return found


def _with_modes_and_links(found: Files, shipped: Files) -> Files:
    """The disk holds neither, so right bytes in the right place count as what was shipped."""

    def on_disk(path: str) -> str:
        kind, _, value = shipped[path].partition(":")
        return f"file:{text_hash(value) if kind == 'link' else value}"

    for path, expected in shipped.items():
        if found.get(path) == on_disk(path):
            found[path] = expected
        elif expected.startswith("link:"):
            copies = dict(stand_ins(shipped, path))
            if all(found.get(copy) == on_disk(original) for copy, original in copies.items()):
                for copy in copies:
                    del found[copy]
                found[path] = expected
    return found


def _is_excused(file: Path, found: str, expected: str) -> bool:
    if found.startswith("link:"):  # made in Developer Mode, where mkt's checkout has a file
        written = f"file:{text_hash(found.removeprefix('link:'))}"
        return not native.HAS_MODES_AND_LINKS and expected == written
    data = files.read_bytes(file) or b""
    if file.name == FINDER_FILE and data.startswith(_FINDER_MAGIC):
        return True
    if not native.HAS_MODES_AND_LINKS:
        expected = expected.replace("exec:", "file:")
    elif found.startswith("exec:") and data.startswith(b"#!"):
        return False  # with a carriage return in that line, it no longer starts
    return _unconverted(found, data) == expected


def _unconverted(found: str, data: bytes) -> str:
    """Before core.autocrlf, which converts every line of a text file or none."""
    import hashlib

    if b"\0" in data or data.count(b"\n") != data.count(b"\r\n"):
        return found
    digest = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()
    return f"{found.partition(':')[0]}:{digest}"
