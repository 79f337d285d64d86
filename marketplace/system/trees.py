"""Walking, copying and removing folders. Nothing here recurses, since folders can be very deep."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from marketplace.system import native

_LONG_PATH = 700  # one more name still fits in the shortest limit, which is 1,024 bytes


def walk(folder: Path | str, skipped: tuple[str, ...] = ()) -> Iterator[os.DirEntry[str]]:
    """All that can be listed below `folder`, parents first. Links are not followed.

    Folders with a name in `skipped` are not entered.
    """
    pending = [folder]
    while pending:
        with suppress(OSError):
            for entry in _entries(pending.pop()):
                yield entry
                if entry.is_dir(follow_symlinks=False) and entry.name not in skipped:
                    pending.append(entry.path)


def find(folder: Path, suffix: str) -> list[Path]:
    top = native.long_path(folder)
    found = (entry for entry in walk(top) if entry.name.endswith(suffix))
    return sorted(folder / Path(entry).relative_to(top) for entry in found)


def size(path: Path) -> int:
    if not is_folder(path):
        return path.lstat().st_size if os.path.lexists(path) else 0
    total = 0
    for entry in walk(native.long_path(path)):
        with suppress(OSError):
            if not entry.is_dir(follow_symlinks=False):
                total += entry.stat(follow_symlinks=False).st_size
    return total


def is_folder(path: Path | str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def only_descends(folder: Path, path: str) -> bool:
    """True only if no step of `path` is a link or leads up. Windows has more ways to leave."""
    steps, reached = path.split("/"), str(folder)
    if not native.HAS_MODES_AND_LINKS or path.startswith("/") or ".." in steps:
        return False
    for step in steps:
        reached += f"/{step}"
        if os.path.islink(reached):
            return False
    return True


def make_folders(folder: Path) -> None:
    if folder.is_dir():
        return
    for parent in reversed(list(takewhile(lambda p: not os.path.lexists(p), folder.parents))):
        parent.mkdir(exist_ok=True)
    folder.mkdir(exist_ok=True)


def sync_folder(folder: Path | str) -> None:
    with suppress(OSError):  # Windows and some network disks cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def copy(source: Path, target: Path, *, flushed: bool = False) -> None:
    """With modes, times and owners. Whatever `target` already holds is kept."""
    if Path(os.path.realpath(target.parent)).is_relative_to(source.parent.resolve() / source.name):
        raise OSError(errno.EINVAL, "a folder cannot be copied into itself", str(source))
    pending, made = [(native.long_path(source), native.long_path(target))], []
    while pending:
        original, duplicate = pending.pop()
        if not is_folder(original):
            if not os.path.lexists(duplicate):
                _copy_file(original, duplicate, flushed=flushed)
            continue
        if not os.path.lexists(duplicate):
            os.mkdir(duplicate, 0o700)
        if is_folder(duplicate):
            made.append((original, duplicate))
            pending += [(e.path, os.path.join(duplicate, e.name)) for e in _entries(original)]
    for original, duplicate in reversed(made):
        _copy_status(original, duplicate)
        if flushed:
            sync_folder(duplicate)
    if flushed:
        sync_folder(target.parent)


def link_or_copy(file: Path, target: Path) -> None:
    """For a file that never changes."""
    try:
        os.link(file, target)
    except OSError:  # another disk, one without hard links, or another user's file
        _copy_file(str(file), str(target))


def remove(path: Path) -> None:
    if not is_folder(path):
        if os.path.lexists(path):
            with suppress(FileNotFoundError):
                native.unlink(path)
        return
    import shutil

    with suppress(RecursionError):
        shutil.rmtree(native.long_path(path), ignore_errors=True)
    if os.path.lexists(path):
        _remove_stubborn(native.long_path(path))


def _remove_stubborn(top: str) -> None:
    """For folders that some tool made read-only, or that nest deeper than a path can spell."""
    folders, numbers = [top], count()
    for folder in folders:
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            with suppress(PermissionError):  # the removal below names what is in the way
                os.chmod(folder, 0o700)
        for entry in _entries(folder):
            if not entry.is_dir(follow_symlinks=False):
                native.unlink(entry.path)
            elif len(os.fsencode(entry.path)) > _LONG_PATH:
                higher = os.path.join(top, f".{os.getpid()}-{next(numbers)}")
                folders.append(_lifted(entry.path, higher))
            else:
                folders.append(entry.path)
    for folder in reversed(folders):
        os.rmdir(folder)


def _lifted(folder: str, higher: str) -> str:
    try:
        os.rename(folder, higher)
    except OSError:
        return folder
    return higher


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return list(entries)


def _copy_file(original: str, duplicate: str, *, flushed: bool = False) -> None:
    import shutil

    if os.path.islink(original):
        os.symlink(os.readlink(original), duplicate)
    elif os.path.isfile(original):  # a socket or a pipe holds nothing
        # Private until it has its mode, and under another name until it is whole.
        partial = os.path.join(os.path.dirname(duplicate), ".tmp.mkt-copy")
        Path(partial).unlink(missing_ok=True)
        Path(partial).touch(0o600)
        shutil.copyfile(original, partial)
        if flushed:
            with open(partial, "r+b") as file:
                os.fsync(file.fileno())
        _copy_status(original, partial)
        os.replace(partial, duplicate)


def _copy_status(original: str, duplicate: str) -> None:
    import shutil

    status = os.lstat(original)
    with suppress(PermissionError):  # somebody else's, or a disk that has no modes
        shutil.copystat(original, duplicate)
    with suppress(OSError):
        native.copy_owner(status, duplicate)
