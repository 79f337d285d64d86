"""Running mkt at a real terminal."""

import itertools
import os
import pty
import select
import termios

from tests.support.world import MKT


def at_a_terminal(world, *words, answer="n", env=None, columns=0):
    """The exit status, and all that the terminal was sent. Each word of `answer` is one reply."""
    answers = itertools.cycle(answer.split())
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (0, columns))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with world.start(MKT, *words, env={"TERM": "xterm"} | (env or {}), **streams) as process:
        shown = b""
        while True:
            has_ended = process.poll() is not None  # asked first, or its last words could be lost
            ready = select.select([ours], [], [], 0.05)[0]
            if has_ended and not ready:
                break
            shown += os.read(ours, 65536) if ready else b""
            if shown.endswith((b"[y/N]: ", b"diff]: ")):
                shown += b"\n"
                os.write(ours, f"{next(answers)}\n".encode())
    os.close(ours)
    os.close(theirs)
    return process.returncode, shown.decode()
