"""Unpacking a zip or an npm tarball within limits, and only inside its folder."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from marketplace.fetch import modes
from marketplace.fetch.folders import looks_like_plugin
from marketplace.model.content import FINDER_FILE
from marketplace.model.errors import MktError
from marketplace.system import native, trees

MAX_DOWNLOAD = 256 << 20
_DAMAGE = (zlib.error, lzma.LZMAError, EOFError)
_MAX_ENTRIES = 100_000
_MAX_FILE = 512 << 20
_MAX_TOTAL = 1 << 30
_MAX_EXPANSION = 50
_HARMLESS_TOTAL = 1 << 20  # small text compresses well; the ratio matters only above this


class _Member(NamedTuple):
    name: str
    mode: int
    size: int
    open: Callable[[], IO[bytes] | None]


def unzip(file: Path, target: Path) -> Path:
    """The plugin's folder, which is at the top or one folder down."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = (
                _Member(i.filename, i.external_attr >> 16, i.file_size, partial(archive.open, i))
                for i in archive.infolist()
                if not i.filename.endswith(("/", "\\")) and not i.filename.startswith("__MACOSX/")
            )
            allowance = max(_HARMLESS_TOTAL, _MAX_EXPANSION * file.stat().st_size)
            _unpack(members, target, min(_MAX_TOTAL, allowance))
    except (zipfile.BadZipFile, *_DAMAGE, RuntimeError, ValueError) as error:
        raise _refused(f"it is not a readable zip file ({error})") from None
    return target if looks_like_plugin(target) else _only_folder(target)


def untar(file: Path, target: Path) -> Path:
    """npm itself keeps only the regular files of a package, less their first folder."""
    try:
        with tarfile.open(file, "r:gz") as archive:
            members = (
                _Member(i.name, i.mode, i.size, partial(archive.extractfile, i))
                for i in archive
                if i.isfile()
            )
            _unpack(members, target, _MAX_TOTAL)
    except (tarfile.TarError, *_DAMAGE) as error:
        raise _refused(f"it is not a readable tarball ({error})") from None
    return _only_folder(target)


def _unpack(members: Iterable[_Member], target: Path, allowance: int) -> None:
    checked: dict[Path, _Member] = {}
    noted = {}
    for number, member in enumerate(members, start=1):
        path = PurePosixPath(member.name.replace("\\", "/"))  # as older Windows tools write it
        allowance -= member.size
        if path.is_absolute() or ".." in path.parts or ":" in member.name[:2] or not path.parts:
            raise _refused(f'its entry "{member.name}" leads out of the plugin')
        if not all(map(native.can_name_file, path.parts)):
            raise _refused(f'its entry "{member.name}" has a name that this system does not allow')
        if number > _MAX_ENTRIES:
            raise _refused(f"it has more than {_MAX_ENTRIES:,} entries")
        if member.size > _MAX_FILE or allowance < 0:
            raise _refused("it expands past the limits of 512 MiB a file, 1 GiB in all, and 50:1")
        checked[Path(native.long_path(target / path))] = member
        noted[str(path)] = member.mode
    # Folders come first and nothing is overwritten, so no write can pass through a link.
    for folder in {place.parent for place in checked}:
        trees.make_folders(folder)
    for place, member in checked.items():
        content = member.open()
        assert content
        if stat.S_ISLNK(member.mode):
            modes.make_link(place, content.read(4096).decode())
            continue
        place.touch(0o777 if member.mode & 0o100 else 0o666, exist_ok=False)
        with content, place.open("wb") as out:
            shutil.copyfileobj(content, out)
    modes.note(target, noted)


def _only_folder(folder: Path) -> Path:
    inside = [child for child in folder.iterdir() if child.name not in (FINDER_FILE, ".git")]
    is_wrapper = len(inside) == 1 and inside[0].is_dir() and not inside[0].is_symlink()
    return inside[0] if is_wrapper else folder


def _refused(cause: str) -> MktError:
    return MktError("error_validation", f"Its archive is refused: {cause}.")
