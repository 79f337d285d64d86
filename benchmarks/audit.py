"""Time `mkt audit` on generated fleets, beside one `claude plugin list` for each checkout.

Usage: python -m benchmarks.audit [CHECKOUTS...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.support import fleet
from tests.support.world import MKT, World, write

SIZES = (5_000, 50_000)
REPORTS = (
    "report.txt",
    "report.json",
    "report.sarif",
    "report.cdx.json",
    "report.csv",
    "report.html",
)
SAMPLED_CHECKOUTS = 30


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(world, *command, status, cwd=None):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    started = time.perf_counter()
    process = world.start(*command, cwd=cwd, **streams)
    _, ended, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(ended)
    assert process.returncode == status, f"{command} exited with {process.returncode}"
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6)


def typical(costs):
    seconds, cpu_seconds, megabytes = zip(*costs, strict=True)
    return Cost(median(seconds), median(cpu_seconds), max(megabytes))


def compare(world, count):
    root = world.root / f"fleet-{count}"
    fleet.generate(root, count)
    checkouts = sorted((root / fleet.TEAMS[0]).iterdir())[:SAMPLED_CHECKOUTS]
    listing = ("claude", "plugin", "list", "--json")
    peer = typical([measure(world, *listing, cwd=folder, status=0) for folder in checkouts])
    runs = 5 if count <= SIZES[0] else 1
    print(f"\n{count:,} checkouts, median of {runs}. `claude plugin list` takes", end=" ")
    print(f"{peer.seconds * 1000:.0f} ms in one (median of {len(checkouts)}).\n")
    print("| Report | Time | CPU | Peak memory | Size | Against a list in each |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in REPORTS:
        command = (MKT, "audit", root, "--policy", world.root / "policy.json", "-o", name)
        cost = typical([measure(world, *command, status=1) for _ in range(runs)])
        size = (world.project / name).stat().st_size / 1e6
        print(
            f"| {name} | {cost.seconds:.2f} s | {cost.cpu_seconds:.2f} s | {cost.megabytes:.0f} MB "
            f"| {size:.1f} MB | {peer.seconds * count / cost.seconds:.0f}x |",
            flush=True,
        )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        world = World(Path(scratch).resolve())
        write(world.root, {"policy.json": fleet.POLICY})
        try:
            for count in map(int, sys.argv[1:] or SIZES):
                compare(world, count)
        finally:
            world.host.close()


if __name__ == "__main__":
    main()
