"""The entry point."""

import gc
import os
import sys


def main() -> None:
    # Scanning for cycles while modules load, and tearing them down, cost a fifth of a short run.
    gc.set_threshold(200_000)
    from marketplace.cli import commands, output

    def run() -> object:
        return commands.mkt.main(prog_name="mkt", standalone_mode=False)

    os._exit(output.guarded(run, sys.argv[1:]))
