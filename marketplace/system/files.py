"""Reading, replacing and moving files so that no reader sees half of one."""

import errno
import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject

_TWIN = ".tmp.mkt"


def read_bytes(path: Path) -> bytes | None:
    """None for a missing file. Reads just past the size limit, so that callers can refuse it."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise OSError(errno.EINVAL, "not a regular file", str(path))
        with open(path, "rb") as file:
            return file.read(jsontext.MAX_BYTES + 1 if status.st_size > jsontext.MAX_BYTES else -1)
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_text(path: Path) -> str | None:
    data = read_bytes(path)
    return None if data is None else data.decode(errors="surrogateescape")


def read_object(path: Path, code: str, origin: object = None) -> JsonObject | None:
    data = read_bytes(path)
    if data is None:
        return None
    return jsontext.parse_object(jsontext.decode(data, origin or path, code), origin or path, code)


def is_writable(path: Path) -> bool:
    """A file without its write bit counts as read-only for root too: someone meant it."""
    target = Path(os.path.realpath(path))
    folder = next(parent for parent in target.parents if parent.exists())
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        return False
    return folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    replace(path, write_twin(path, text, private=private))
    sync_folder(path.parent)


def write_twin(path: Path, text: str, *, private: bool = False, number: int = 0) -> Path:
    """The new content beside the old, with its mode and owner, ready for `replace`."""
    target = Path(os.path.realpath(path))
    twin = Path(f"{target}{_TWIN}{number}")
    before = target.stat() if target.exists() else None
    mode = 0o600 if private else stat.S_IMODE(before.st_mode) if before else 0o666
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        twin.unlink(missing_ok=True)
        _write(twin, text.encode(errors="surrogateescape"), os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        remove_twins(path)
        raise OSError(error.errno, error.strerror, str(path)) from None
    if before:
        twin.chmod(mode)
        if sys.platform != "win32":
            with suppress(PermissionError):
                os.chown(twin, before.st_uid, before.st_gid)
    return twin


def replace(path: Path, twin: Path) -> None:
    """Give a file its twin's content. Links to it, of either kind, stay."""
    target = Path(os.path.realpath(path))
    if not target.exists() or target.stat().st_nlink == 1:
        try:
            return _rename(twin, target)
        except OSError as error:
            if error.errno != errno.EBUSY:  # a file that is mounted into a container
                raise
    data = twin.read_bytes()
    twin.unlink()  # which leaves room on the disk for the write
    return _write(target, data, 0, 0o600)


def remove_twins(path: Path) -> None:
    target = Path(os.path.realpath(path))
    with suppress(OSError):
        for name in os.listdir(target.parent):
            if name.startswith(target.name + _TWIN):
                (target.parent / name).unlink()


def move(source: Path, target: Path) -> None:
    if os.path.lexists(target):
        raise MktError("error_io", f"Cannot move {source}: {target} is in the way.")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _rename(source, target)
    except OSError as error:
        # Also what overlay file systems answer for a folder that came with a container image.
        if error.errno != errno.EXDEV:
            raise
        twin = target.with_name(target.name + _TWIN)
        remove(twin)
        copy(source, twin)
        _rename(twin, target)
        remove(source)


def copy(source: Path, target: Path) -> None:
    import shutil

    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # some tools make their folders read-only
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def size(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size if os.path.lexists(path) else 0
    return sum(
        os.lstat(os.path.join(folder, name)).st_size
        for folder, _, names in os.walk(path)
        for name in names
    )


def children(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network disks cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _write(path: Path, data: bytes, flags: int, mode: int) -> None:
    with open(path, "wb", opener=lambda p, f: os.open(p, f & ~os.O_TRUNC | flags, mode)) as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def _rename(source: Path, target: Path) -> None:
    # On Windows a virus scanner holds new files for a moment.
    for pause in (0.05, 0.2, 1.0) if sys.platform == "win32" else ():
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(source, target)
