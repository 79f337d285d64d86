"""Time `mkt audit` on generated fleets, beside one `claude plugin list` for each checkout.

Usage: python -m benchmarks.audit [CHECKOUTS...] [--mirrors N] [--real FOLDER]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.support import fleet
from tests.support.world import MKT, World, tree, write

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


def make_mirrors(world, count):
    """Each is one pack of a generated checkout with a dozen folders of source."""
    fleet.generate(trees := world.root / "to-mirror", count)
    for checkout in trees.glob("*/*"):
        files = {path: data for path, (data, _) in tree(checkout, skip=(".git",)).items()}
        files |= {f"src/part-{n}/main.py": f"{checkout.name} {n}".encode() for n in range(12)}
        stream = b"commit refs/heads/main\ncommitter t <t@example.com> 0 +0000\ndata 0\n"
        for path, data in files.items():
            stream += b"M 644 inline %b\ndata %d\n%b\n" % (path.encode(), len(data), data)
        mirror = world.root / "mirrors" / f"{checkout.relative_to(trees)}.git"
        world.git("init", "--quiet", "--bare", "--template=", "--initial-branch=main", mirror)
        load = ["git", "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet"]
        subprocess.run(load, input=stream, cwd=mirror, env=world.env, check=True)
    return world.root / "mirrors"


def beside_git_show(world, label, root):
    """A loop of `git show` reads one file of each, and misses nested folders and locks."""
    loop = 'for m in "$0"/*/*.git; do git -C "$m" show HEAD:.claude/settings.json; done; true'
    command = (MKT, "audit", root, "--policy", world.root / "policy.json", "--fail-on", "never")
    pairs = [
        (measure(world, *command, status=0), measure(world, "sh", "-c", loop, root, status=0))
        for _ in range(3)
    ]
    ours, theirs = map(typical, zip(*pairs, strict=True))
    print(f"\n{label}: {ours.seconds:.2f} s and {ours.megabytes:.0f} MB;", end=" ")
    print(f"one `git show` for each: {theirs.seconds:.2f} s", flush=True)


def real_trees(world, folder):
    """Their catalogs are taken out: reading every plugin is another job than walking a tree."""
    mirrors, root = sorted(folder.glob("*/*.git")), world.root / "real"
    beside_git_show(world, f"{len(mirrors)} real mirrors, with their catalogs' plugins", folder)
    for mirror in mirrors:
        world.git("clone", "--quiet", "--shared", mirror, root / mirror.parent.name / mirror.stem)
    for catalog in list(root.rglob(".claude-plugin/marketplace.json")):
        catalog.unlink()
    files = sum(len(names) for top, _, names in os.walk(root) if "/.git" not in top)
    command = (MKT, "audit", root, "--fail-on", "never")
    cost = typical([measure(world, *command, status=0) for _ in range(3)])
    print(f"\n{len(mirrors)} real trees of {files:,} files: {cost.seconds:.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="*", type=int, default=SIZES)
    parser.add_argument("--mirrors", type=int, default=2_000)
    parser.add_argument("--real", type=Path, help="bare repositories, as OWNER/REPO.git")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        world = World(Path(scratch).resolve())
        write(world.root, {"policy.json": fleet.POLICY})
        try:
            for count in filter(None, arguments.checkouts):
                compare(world, count)
            if count := arguments.mirrors:
                beside_git_show(world, f"{count:,} bare mirrors", make_mirrors(world, count))
            if arguments.real:
                real_trees(world, arguments.real.resolve())
        finally:
            world.host.close()


if __name__ == "__main__":
    main()
