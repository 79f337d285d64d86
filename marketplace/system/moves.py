"""Moving a file or folder so that one whole copy exists at every moment, on any disk.

Where a rename cannot do it, the names on the disk tell how far the move has come:

    TARGET.tmp.mkt-HASH-part   the copy is being made or dropped, and the source is whole
    TARGET.tmp.mkt-HASH        the copy is whole, and the source is being removed
    SOURCE.tmp.mkt-going       the source on its way out, unless it cannot be renamed at all
"""

import binascii
import errno
import os
from contextlib import suppress
from pathlib import Path

from marketplace.model.errors import MktError
from marketplace.system import trees
from marketplace.system.native import rename

TWIN = ".tmp.mkt"
_GOING = f"{TWIN}-going"


def move(source: Path, target: Path) -> None:
    """After an error or Ctrl-C the source is whole. After a kill, `settle` sees to that."""
    if os.path.lexists(target):
        raise MktError("error_io", f"Cannot move {source}: {target} is in the way.")
    trees.make_folders(target.parent)
    if _try_rename(source, target):
        return
    partial, whole = _copies(source, target)
    trees.remove(partial)
    try:
        trees.copy(source, partial, flushed=True)
        doomed = _out_of_sight(source)
        rename(partial, whole)
        trees.sync_folder(target.parent)
        trees.remove(doomed)
        rename(whole, target)
    except BaseException:
        with suppress(OSError):
            settle(source, target)
        raise


def settle(source: Path, target: Path) -> None:
    """Leave an interrupted move either done or not begun."""
    (partial, whole), going = _copies(source, target), _named(source, _GOING)
    if all(map(os.path.lexists, (partial, going, source))):  # a new source blocks the way back
        rename(partial, whole)
    is_going = os.path.lexists(going) and not os.path.lexists(source)
    if os.path.lexists(whole):
        if not is_going:
            trees.remove(going)
        if not is_going and not _is_stuck_in_place(source):
            rename(whole, target)
            return
        trees.copy(whole, going if is_going else source, flushed=True)
        rename(whole, partial)
    if is_going and os.path.lexists(partial):
        rename(going, source)
    trees.remove(partial)


def discard(path: Path, trash: Path) -> None:
    """Remove by way of `trash`, so that a kill leaves no half folder under its own name."""
    trees.make_folders(trash.parent)
    if _try_rename(path, trash):
        trees.remove(trash)
    else:
        trees.remove(_out_of_sight(path))


def _try_rename(source: Path, target: Path) -> bool:
    try:
        rename(source, target)
    except OSError as error:
        # Also what overlay file systems answer for a folder that came with a container image.
        if error.errno != errno.EXDEV:
            raise
        return False
    return True


def _out_of_sight(path: Path) -> Path:
    going = _named(path, _GOING)
    return going if _try_rename(path, going) else path


def _is_stuck_in_place(path: Path) -> bool:
    """Tells what is left of an image's folder from a new one that has been made in its place."""
    if not os.path.lexists(path):
        return False
    moved = _out_of_sight(path)
    if moved != path:
        rename(moved, path)
    return moved == path


def _copies(source: Path, target: Path) -> tuple[Path, Path]:
    """Named for the source too: a change and its rollback move different things to one place."""
    whole = _named(target, f"{TWIN}-{binascii.crc32(os.fsencode(source.name)):08x}")
    return _named(whole, "-part"), whole


def _named(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)
