"""Running other programs so that none can prompt, hang or outlive mkt."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from marketplace.model.errors import MktError

if TYPE_CHECKING:
    from subprocess import Popen

_running: set["Popen[bytes]"] = set()


class Finished(NamedTuple):
    ok: bool
    output: str
    errors: str


def which(program: str) -> str | None:
    import shutil

    return shutil.which(program)


def run(
    command: str | Sequence[str | Path],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
) -> Finished:
    """A string goes to the shell. In a session of its own, the program has no terminal."""
    from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

    with Popen(
        command,
        shell=isinstance(command, str),
        cwd=cwd,
        env=env,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,
    ) as child:
        _running.add(child)
        try:
            output, errors = child.communicate(timeout=timeout)
        except TimeoutExpired:
            name = command if isinstance(command, str) else Path(command[0]).name
            raise MktError("timed_out", f"`{name}` did not finish in {timeout:g} s.") from None
        finally:
            _stop(child)
    return Finished(child.returncode == 0, os.fsdecode(output), errors.decode(errors="replace"))


def stop_all() -> None:
    for child in list(_running):
        _stop(child)


def _stop(child: "Popen[bytes]") -> None:
    _running.discard(child)
    if child.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                child.kill()
            else:
                import signal

                os.killpg(child.pid, signal.SIGKILL)
        child.wait()
