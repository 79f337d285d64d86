"""The entry point."""

import gc
import os
import signal
import sys
from collections.abc import Callable

from marketplace.system import process

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


def main() -> None:
    # Scanning for cycles while modules load, and tearing them down, cost a fifth of a short run.
    gc.set_threshold(200_000)
    _open_closed_streams()
    from marketplace.cli import commands, output

    def run() -> object:
        _on_ending_signals(_interrupt)
        return commands.mkt.main(prog_name="mkt", standalone_mode=False)

    os._exit(output.guarded(run, sys.argv[1:]))


def _open_closed_streams() -> None:
    """Otherwise the next file to be opened takes a stream's number, and receives its output."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _on_ending_signals(handler: Callable[[int, object], None]) -> None:
    for name in _ENDING_SIGNALS:
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)


def _interrupt(number: int, frame: object) -> None:
    """Unwind, so that a change is rolled back and nothing is left running or staged."""
    _on_ending_signals(lambda number, frame: None)  # a closing terminal hangs up twice
    process.start_no_more()
    raise KeyboardInterrupt
