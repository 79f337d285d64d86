"""The entry point."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from marketplace.system import native, process

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


def main() -> None:
    # Scanning for cycles while modules load, and tearing them down, cost a fifth of a short run.
    gc.set_threshold(200_000)
    _prepare_streams()
    native.ignore_programs_in_working_folder()
    from marketplace.cli import failures, group

    def run() -> object:
        _on_ending_signals(_interrupt)
        return group.mkt.main(prog_name="mkt", standalone_mode=False)

    try:
        status = failures.exit_status(run, failures.Context(as_json="--json" in sys.argv))
        sys.stdout.flush()
    except OSError:  # whoever was reading has gone
        status = failures.FAILED
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)


def _prepare_streams() -> None:
    """If one stayed closed, the next file to be opened would take its number, and its output."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=native.OUTPUT_ENCODING, errors="backslashreplace")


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
