"""Threads only make mkt faster, so it does without those that the system has no room for."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from marketplace.system import native

_ADDRESS_SPACE_EACH = 256 << 20  # a stack, the allocator's reserve, and room for the work
_turn = threading.RLock()


def room(wanted: int) -> int:
    """How many may be started. Too many would start, and then leave no memory for the work."""
    limit = native.address_space_limit() if wanted else None
    return wanted if limit is None else min(wanted, limit // _ADDRESS_SPACE_EACH)


def try_start(thread: threading.Thread) -> bool:
    """It is a daemon, so that Ctrl-C is prompt."""
    thread.daemon = True
    try:
        thread.start()
    except RuntimeError:
        return False
    return True


@contextmanager
def in_turn() -> Iterator[None]:
    """For work on many small files that waits for nothing else.

    Threads pass Python's own lock around at each system call, which doubles the time of such work.
    """
    with _turn:
        yield
