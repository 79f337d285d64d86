"""The entry point."""

import gc
import io
import os
import sys
from contextlib import suppress


def main() -> None:
    # Scanning for cycles while modules load, and tearing them down, cost a fifth of a short run.
    gc.set_threshold(200_000)
    from marketplace.cli import failures, group

    def run() -> object:
        return group.mkt.main(prog_name="mkt", standalone_mode=False)

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = failures.exit_status(run, failures.Context(as_json="--json" in sys.argv))
        sys.stdout.flush()
    except OSError:  # whoever was reading has gone
        status = failures.FAILED
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)
