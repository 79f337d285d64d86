"""One run's scratch space, its memory of what it has fetched, and its threads."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

from marketplace.model.errors import MktError, attempt
from marketplace.system import files, moves, process, threads, trees

T = TypeVar("T")
R = TypeVar("R")
_THREADS = 16


class Workspace:
    def __init__(
        self,
        staging: Path,
        store: Path,
        on_progress: Callable[[str, bool], None],
        *,
        offline: bool,
        while_waiting: Callable[[], None] | None = None,
    ) -> None:
        self.store = store
        self.offline = offline
        self.on_progress = on_progress
        self.while_waiting = while_waiting  # what to do each time that git has gone to a server
        self.logins: dict[str, tuple[str, str]] = {}
        self._folder = staging / f"{os.getpid()}-{time.time_ns()}"
        self._numbers = count()
        self._guards: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        process.stop_all()
        if self._folder.exists():
            remove_tree(self._folder)

    def new_path(self) -> Path:
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / str(next(self._numbers))

    def new_folder(self) -> Path:
        path = self.new_path()
        path.mkdir()
        return path

    def new_file(self, text: str) -> Path:
        path = self.new_path()
        path.write_bytes(text.encode(errors="backslashreplace"))
        return path

    def new_copy(self, original: Path) -> Path:
        path = self.new_path()
        files.copy(original.resolve(), path)
        return path

    def once(self, key: Hashable, work: Callable[[], R]) -> R:
        """Do a piece of work once in a run, however many threads or plans ask for it."""
        with self._guards.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = attempt(work)
        result: R | MktError = self._results[key]
        if isinstance(result, MktError):
            raise result
        return result

    def knows(self, key: Hashable) -> bool:
        return key in self._results

    @contextmanager
    def fetching(self, label: str) -> Iterator[None]:
        if self.offline:
            raise MktError("offline", f"{label} is not on this machine, and --offline was given.")
        self.on_progress(label, False)
        try:
            yield
        finally:
            self.on_progress(label, True)

    @contextmanager
    def beside(self, folder: Path) -> Iterator[Path]:
        """A passing folder within one of the store's, where hard links to its files can be made."""
        try:
            trees.make_folders(path := self._passing_name(folder))
        except OSError:
            path = self.new_folder()
        try:
            yield path
        finally:
            remove_tree(path)

    def publish(self, staged: Path, entry: Path) -> Path:
        """Move something into the store, and return where it is.

        Entries arrive whole, so the store needs no lock. It is only a cache: what it cannot take
        serves this run from the scratch space, under the same name.
        """
        arriving = self._passing_name(entry.parent)
        try:
            moves.move(staged, arriving)
        except OSError:
            moves.move(staged, entry := self.new_folder() / entry.name)
            return entry
        try:
            os.replace(arriving, entry)
        except OSError:
            if not os.access(entry, os.R_OK | os.W_OK):
                moves.move(arriving, entry := self.new_folder() / entry.name)
            remove_tree(arriving)  # another run was first, with the same content
        return entry

    def _passing_name(self, folder: Path) -> Path:
        return folder / f"{self._folder.name}-{next(self._numbers)}.tmp"


def remove_tree(path: Path) -> None:
    with suppress(OSError):
        trees.remove(path)


def together(first: Callable[[], T], second: Callable[[], R]) -> tuple[T, R]:
    jobs: list[Callable[[], Any]] = [first, second]
    results: list[Any] = parallel(lambda job: job(), jobs)
    for result in results:
        if isinstance(result, MktError):
            raise result
    return results[0], results[1]


def parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R | MktError]:
    """Each item's result or failure, in order."""
    jobs = [partial(work, item) for item in items]
    waiting, results = iter(list(enumerate(jobs))), dict[int, R | MktError]()
    crashes: list[Exception] = []

    def drain() -> None:
        try:
            for position, job in waiting:
                results[position] = attempt(job)
        except Exception as crash:
            crashes.append(crash)

    wanted = (threading.Thread(target=drain) for _ in range(threads.room(len(jobs[1:_THREADS]))))
    helpers = list(filter(threads.try_start, wanted))
    drain()
    for thread in helpers:
        thread.join()
    if crashes:
        raise crashes[0]
    return [results[position] for position in range(len(jobs))]
