"""Mutual exclusion: among mkt's own runs, and with Claude Code."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from marketplace.model.content import text_hash
from marketplace.model.errors import MktError
from marketplace.state.places import Places
from marketplace.transaction.steps import Step

_PATIENCE_SECONDS = 300
_STALE_SECONDS = 12
_STALE_MOVE_SECONDS = 25
# Claude Code's locks are folders. mkt makes its own without a write bit, so that the next
# run, which holds the run lock, knows one as a killed run's and need not wait for it.
_OUR_MODE = stat.S_IFDIR | 0o500


@contextmanager
def run_lock(places: Places, on_wait: Callable[[], None]) -> Iterator[None]:
    """Held by one mkt at a time, and freed by the system when its holder is killed."""
    from filelock import FileLock, Timeout

    lock = FileLock(places.own / "lock")
    try:
        try:
            lock.acquire(timeout=1, poll_interval=0.005)
        except Timeout:
            on_wait()
            lock.acquire(timeout=_PATIENCE_SECONDS, poll_interval=0.005)
    except Timeout:
        raise MktError("lock_timeout", f"Another mkt still holds {lock.lock_file}.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claude_locks(places: Places, steps: Iterable[Step]) -> Iterator[None]:
    """Take the lock that Claude Code takes for each file that `steps` touch."""
    guards = {
        path: Path(f"{path}.lock")
        for path in (places.registry, places.records, places.user_settings)
    }
    guards[places.credentials] = places.config / ".storage-write.lock"
    wanted = {}
    for path in {step.file for step in steps}:
        if path in guards:
            wanted[guards[path]] = _STALE_SECONDS
        elif path.parent == places.marketplaces:
            key = text_hash(path.name, 12)
            wanted[places.root / f"marketplace-move-{key}.lock"] = _STALE_MOVE_SECONDS
    with ExitStack() as stack:
        # The slow move locks come first: Claude Code waits only briefly for the others.
        for lock in sorted(wanted, key=lambda lock: (-wanted[lock], lock)):
            _take(lock, wanted[lock])
            stack.callback(_release, lock)
        yield


def our_claude_locks(places: Places) -> list[Path]:
    """While the run lock is held, these are a killed run's."""
    found = []
    for folder in (places.config, places.root):
        for name in os.listdir(folder) if folder.is_dir() else ():
            with suppress(OSError):
                if (
                    name.endswith(".lock")
                    and (folder / name).lstat().st_mode & ~stat.S_ISGID == _OUR_MODE
                ):
                    found.append(folder / name)
    return found


def _take(lock: Path, stale_after: float) -> None:
    lock.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + 2 * stale_after
    while time.monotonic() < deadline:
        try:
            return os.mkdir(lock, stat.S_IMODE(_OUR_MODE))
        except FileExistsError:
            with suppress(FileNotFoundError):
                if abs(time.time() - lock.lstat().st_mtime) > stale_after:
                    lock.rmdir() if lock.is_dir() else lock.unlink()
            time.sleep(0.005)
    raise MktError("lock_timeout", f"Claude Code still holds {lock}. Try again.")


def _release(lock: Path) -> None:
    with suppress(OSError):
        os.rmdir(lock)
