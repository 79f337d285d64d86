"""Copying a plugin's folder so that the copy stands on its own, as Claude Code copies it."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from marketplace.fetch import modes
from marketplace.fetch.workspace import parallel
from marketplace.model.content import MARKERS, Files, fingerprint, stand_ins
from marketplace.model.errors import MktError, raise_all
from marketplace.model.text import human_size
from marketplace.system import native, threads, trees

MAX_ENTRIES = 200_000
MAX_BYTES = 2 << 30
_MAX_DEPTH = 100
_FILES_PER_THREAD = 200
_PLUGIN_CONTENT = (
    ".claude-plugin", "SKILL.md", "skills", "commands", "agents", "hooks", ".mcp.json",
    ".lsp.json", "monitors", "bin", "workflows", "output-styles", "themes",
)  # fmt: skip


class Copy(NamedTuple):
    folder: Path
    files: Files
    dropped_links: list[str]


def looks_like_plugin(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in _PLUGIN_CONTENT)


@threads.in_turn()
def copy_plugin(
    source: Path,
    boundary: Path,
    target: Path,
    limits: tuple[int, int] = (MAX_ENTRIES, MAX_BYTES),
    private: Collection[Path] = (),
) -> Copy:
    """Links within the plugin stay links. Those to elsewhere in `boundary` become copies.

    What is `private` is left out, should it lie within `boundary`.
    """
    listing = _list(source, boundary, limits, private)
    if not listing.regular and not listing.links:
        raise MktError("error_unknown", "Its folder is empty.")
    for folder, mode in listing.folders.items():
        os.mkdir(native.long_path(f"{target}/{folder}"), mode | 0o700)
    files = {path: f"link:{destination}" for path, destination in listing.links.items()}

    def copy_share(share: list[tuple[str, str, int]]) -> None:
        for path, origin, mode in share:
            files[path] = _copy_file(origin, native.long_path(f"{target}/{path}"), mode)

    count = min(os.cpu_count() or 1, 1 + len(listing.regular) // _FILES_PER_THREAD)
    size = -(-len(listing.regular) // count)
    shares = [listing.regular[n * size : (n + 1) * size] for n in range(count)]
    raise_all([error for error in parallel(copy_share, shares) if error])
    for path, destination in listing.links.items():
        if native.HAS_MODES_AND_LINKS:
            os.symlink(destination, f"{target}/{path}")
        else:
            _copy_for_link(listing, files, path, target)
    return Copy(target, files, listing.dropped)


def fingerprint_source(source: Path, boundary: Path, private: Collection[Path] = ()) -> Files:
    """Those of the copy that `copy_plugin` would make."""
    import hashlib

    listing = _list(source, boundary, (MAX_ENTRIES, MAX_BYTES), private)
    files = {path: f"link:{destination}" for path, destination in listing.links.items()}
    for path, origin, mode in listing.regular:
        with open(origin, "rb", buffering=0) as file:
            files[path] = fingerprint(hashlib.file_digest(file, "sha256").hexdigest(), mode)
    return files


def _list(
    source: Path, boundary: Path, limits: tuple[int, int], private: Collection[Path]
) -> "_Listing":
    disk = modes.disk()
    listing = _Listing(disk, disk.resolve(boundary), limits, private)
    real = disk.resolve(source)
    listing.add_folder(real, "", (real,))
    return listing


def _copy_for_link(listing: "_Listing", files: Files, link: str, target: Path) -> None:
    for path, original in stand_ins(files, link):
        copy, source = (Path(native.long_path(target / name)) for name in (path, original))
        trees.make_folders(copy.parent)
        if original in listing.links:
            modes.make_link(copy, listing.links[original])
        else:
            _copy_file(str(source), str(copy), 0o666)
        listing.count(copy.stat().st_size)


class _Listing:
    def __init__(
        self, disk: modes.Disk, boundary: str, limits: tuple[int, int], private: Collection[Path]
    ) -> None:
        self.folders: dict[str, int] = {}
        self.regular: list[tuple[str, str, int]] = []
        self.links: dict[str, str] = {}
        self.dropped: list[str] = []
        self._disk = disk
        self._boundary = boundary
        self._limits = limits
        real = map(disk.resolve, private)
        self._private = {path for path in real if Path(boundary) in Path(path).parents}
        self._bytes = self._copies = 0

    def add_folder(self, folder: str, prefix: str, roots: tuple[str, ...]) -> None:
        """`roots` are the plugin's folder, and each linked folder that led here."""
        if prefix.count("/") > _MAX_DEPTH:
            raise MktError("error_validation", f"Its folders nest more than {_MAX_DEPTH} deep.")
        self.folders[prefix] = self._mode_of_copy(folder, os.stat(folder))
        with os.scandir(folder) as entries:
            for entry in entries:
                path = prefix + entry.name
                if entry.name == ".git" or path in MARKERS or entry.path in self._private:
                    continue
                if self._disk.is_link(entry):
                    self._add_link(entry.path, path, roots)
                elif entry.is_dir():
                    self.add_folder(entry.path, f"{path}/", roots)
                elif entry.is_file():
                    self._add_file(entry.path, path)
                self._check_limits()

    def count(self, size: int) -> None:
        """A copy that stands in for a link is held to the limits too."""
        self._copies += 1
        self._bytes += size
        self._check_limits()

    def _add_file(self, origin: str, path: str) -> None:
        status = os.stat(origin)
        self._bytes += status.st_size
        self.regular.append((path, origin, self._mode_of_copy(origin, status)))

    def _add_link(self, link: str, path: str, roots: tuple[str, ...]) -> None:
        real = Path(self._disk.resolve(link))
        inside = real.is_relative_to(self._boundary)
        is_private = any(map(real.is_relative_to, self._private))
        if not inside or is_private or ".git" in real.relative_to(self._boundary).parts:
            self.dropped.append(path)
        elif real.is_relative_to(roots[-1]):
            self.links[path] = os.path.relpath(real, os.path.dirname(link)).replace(os.sep, "/")
        elif real.is_file():
            self._add_file(str(real), path)
        elif real.is_dir() and not any(Path(root).is_relative_to(real) for root in roots):
            self.add_folder(str(real), f"{path}/", (*roots, str(real)))
        else:
            self.dropped.append(path)

    def _check_limits(self) -> None:
        max_entries, max_bytes = self._limits
        entries = len(self.folders) + len(self.regular) + len(self.links) + self._copies
        if entries > max_entries or self._bytes > max_bytes:
            limits = f"{max_entries:,} entries or {human_size(max_bytes)}"
            raise MktError("error_validation", f"It is larger than the limit of {limits}.")

    def _mode_of_copy(self, path: str, status: os.stat_result) -> int:
        """No more open than the original. The copy has our group, which may be other people."""
        mode = self._disk.mode(path, status) & 0o777
        return mode if native.has_our_group(status) else mode & (0o707 | (mode & 0o007) << 3)


def _copy_file(origin: str, target: str, mode: int) -> str:
    import hashlib

    digest, permissions = hashlib.sha256(), (mode if mode & 0o100 else mode & 0o666) | 0o600
    reading = os.open(origin, os.O_RDONLY | native.BINARY)
    try:
        writing = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL | native.BINARY, permissions)
        try:
            while chunk := os.read(reading, 1 << 17):
                digest.update(chunk)
                while chunk:
                    chunk = chunk[os.write(writing, chunk) :]
        finally:
            os.close(writing)
    finally:
        os.close(reading)
    return fingerprint(digest.hexdigest(), mode)
