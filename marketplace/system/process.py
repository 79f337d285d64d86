"""Running other programs so that none can prompt, hang or outlive mkt."""

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from marketplace.model.errors import MktError
from marketplace.system import native

if TYPE_CHECKING:
    from subprocess import Popen

_running: dict["Popen[bytes]", native.Kill] = {}
_is_ending = False
_POLL_SECONDS = 0.004
_ANSWER_SECONDS = 1.5


class Finished(NamedTuple):
    ok: bool
    output: str
    errors: str


class Watch(NamedTuple):
    """An earlier time limit, for a program whose error output shows by then that it is stuck."""

    seconds: float
    is_stuck: Callable[[str], bool]
    has_answered: Callable[[], bool] | None = None  # whether the rest of its work is needless
    meanwhile: Callable[[], None] | None = None  # work of our own, for once it has started


def which(program: str) -> str | None:
    """Never from the working folder, which may be a stranger's checkout."""
    folders = filter(os.path.isabs, (folder.strip('"') for folder in os.get_exec_path()))
    paths = (os.path.join(f, name) for f in folders for name in native.program_files(program))
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def run(
    command: str | Sequence[str | Path],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    watch: Watch | None = None,
) -> Finished:
    """A string goes to the shell. In a session of its own, the program has no terminal."""
    from subprocess import DEVNULL, PIPE, TimeoutExpired

    line = command if isinstance(command, str) else native.command_line(command)
    child, kill = native.start(line, cwd=cwd, env=env, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    with child:
        _running[child] = kill
        try:
            if _is_ending:
                raise MktError("interrupted", "Interrupted.")
            output, errors = _wait(child, timeout, watch)
        except TimeoutExpired as late:
            name = command if isinstance(command, str) else Path(command[0]).name
            raise MktError("timed_out", f"`{name}` did not finish in {late.timeout:g} s.") from None
        finally:
            _stop(child)
    text = output.decode(sys.getfilesystemencoding(), "surrogateescape")
    return Finished(child.returncode == 0, text, errors.decode(errors="replace"))


def pause(seconds: float) -> None:
    """An interrupt reaches only the main thread, so the others look out for it."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        if _is_ending:
            raise MktError("interrupted", "Interrupted.")
        time.sleep(min(left, 0.05))


def start_no_more() -> None:
    """Other threads work on while an interrupt unwinds, and what they start would outlive mkt."""
    global _is_ending
    _is_ending = True


def stop_all() -> None:
    for child in list(_running):
        _stop(child)


def _wait(child: "Popen[bytes]", timeout: float, watch: Watch | None) -> tuple[bytes, bytes]:
    from subprocess import TimeoutExpired

    if watch and watch.meanwhile:
        watch.meanwhile()
    if watch and watch.has_answered:
        for _ in range(round(min(timeout, _ANSWER_SECONDS) / _POLL_SECONDS)):
            with suppress(TimeoutExpired):
                return child.communicate(timeout=_POLL_SECONDS)
            if watch.has_answered():
                return b"", b""
    if not watch or watch.seconds >= timeout:
        return child.communicate(timeout=timeout)
    try:
        return child.communicate(timeout=watch.seconds)
    except TimeoutExpired as early:
        if watch.is_stuck((early.stderr or b"").decode(errors="replace")):
            raise
    try:
        return child.communicate(timeout=timeout - watch.seconds)
    except TimeoutExpired:
        raise TimeoutExpired(child.args, timeout) from None


def _stop(child: "Popen[bytes]") -> None:
    kill = _running.pop(child, None)
    if kill and child.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            kill()
        child.wait()
