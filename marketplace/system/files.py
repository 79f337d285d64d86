"""Reading and replacing files so that no reader sees half of one."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

from marketplace.model import jsontext
from marketplace.model.content import FINDER_FILE
from marketplace.model.jsontext import JsonObject
from marketplace.system import native
from marketplace.system.moves import TWIN
from marketplace.system.moves import move as move
from marketplace.system.trees import copy as copy
from marketplace.system.trees import remove as remove
from marketplace.system.trees import size as size
from marketplace.system.trees import sync_folder as sync_folder


def read_bytes(path: Path) -> bytes | None:
    """None for a missing file. Reads just past the size limit, so that callers can refuse it."""
    try:
        status = os.stat(native.long_path(path))
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise OSError(errno.EINVAL, "not a regular file", str(path))
        with open(native.long_path(path), "rb") as file:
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


def twin_of(path: Path, label: str = "") -> Path:
    return Path(f"{os.path.realpath(path)}{TWIN}{label}")


def write_twin(path: Path, text: str, *, private: bool = False, twin: Path | None = None) -> Path:
    """The new content beside the old, with its mode and owner, ready for `replace`."""
    target = Path(os.path.realpath(path))
    twin = twin or twin_of(path)
    before = target.stat() if target.exists() else None
    mode = 0o600 if private else stat.S_IMODE(before.st_mode) if before else 0o666
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        twin.unlink(missing_ok=True)
        _write(twin, text.encode(errors="surrogateescape"), os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        with suppress(OSError):
            twin.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
    if before:
        twin.chmod(mode)
        with suppress(PermissionError):
            native.copy_owner(before, twin)
    return twin


def replace(path: Path, twin: Path) -> None:
    """Give a file its twin's content. Links to it, of either kind, stay."""
    target = Path(os.path.realpath(path))
    if not target.exists() or target.stat().st_nlink == 1:
        try:
            return native.rename(twin, target)
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.EXDEV):  # mounted into a container
                raise
    data = twin.read_bytes()
    twin.unlink()  # which leaves room on the disk for the write
    try:
        return _overwrite(target, data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def twins(path: Path) -> list[Path]:
    start = twin_of(path)
    try:
        return [start.with_name(n) for n in os.listdir(start.parent) if n.startswith(start.name)]
    except OSError:
        return []


def remove_twins(path: Path) -> None:
    for twin in twins(path):
        with suppress(OSError):
            twin.unlink()


def children(folder: Path) -> list[Path]:
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in found if path.name != FINDER_FILE]


def is_same(one: Path, other: Path) -> bool:
    """Also true of two spellings that a disk which ignores case takes for one."""
    return one == other or (one.exists() and other.exists() and one.samefile(other))


def _write(path: Path, data: bytes, flags: int, mode: int) -> None:
    with open(path, "wb", opener=lambda p, f: os.open(p, f & ~os.O_TRUNC | flags, mode)) as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def _overwrite(path: Path, data: bytes) -> None:
    """Padded with blanks, the text is whole after each write, and a full disk stops the first."""
    before = path.read_bytes()
    room = max(len(before), len(data))
    try:
        for content in (before.ljust(room), data.ljust(room), data):
            _write(path, content, 0, 0o600)
    except BaseException:
        _write(path, before, 0, 0o600)
        raise
