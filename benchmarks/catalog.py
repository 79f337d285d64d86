"""`catalog update` beside a loop of `git ls-remote`: python -m benchmarks.catalog

Each entry is pinned to a repository of its own, and one in 25 has a new release.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.harness import Machine, Traffic, prose, timed
from tests.support.world import World, catalog, github, plugin, read, write

ROUND_TRIP = 0.04
CHANGED_ONE_IN = 25
UPDATE = ["catalog update --json"]


def curator(world, count):
    """With an empty store, as in a scheduled job. Repositories that are alike share a folder."""
    files = plugin("p", at="") | prose("", 12, 4000)
    pins = {kind: world.publish(f"kinds/{kind}", files) for kind in ("same", "changed")}
    world.publish("kinds/changed", plugin("p", "1.1.0", at=""))
    entries = []
    for number in range(count):
        kind = "same" if number % CHANGED_ONE_IN else "changed"
        world.upstream(f"kinds/p{number}").symlink_to(world.upstream(f"kinds/{kind}"))
        entries.append({"name": f"p{number}", "source": github(f"kinds/p{number}", sha=pins[kind])})
    for kind in pins:
        world.git("gc", "--quiet", cwd=world.upstream(f"kinds/{kind}"))
    machine = Machine(world, "curator")
    write(machine.world.project, catalog("approved", *entries))
    machine.save()
    world.host.delay = ROUND_TRIP
    return machine


def update(machine, count, runs):
    file, samples = machine.world.project / ".claude-plugin/marketplace.json", []
    before = read(file)["plugins"]
    for _ in range(runs):
        samples.append(machine.time(UPDATE))
        moved = sum(old != new for old, new in zip(before, read(file)["plugins"], strict=True))
        assert moved == count // CHANGED_ONE_IN, moved
    return Traffic(*map(statistics.median_low, zip(*samples, strict=True)))


def loop(world, count):
    """It only asks. mkt also fetches, compares, validates and writes."""
    lines = [f"ls-remote https://github.com/kinds/p{number}.git HEAD" for number in range(count)]
    return timed(Machine(world, "loop", "git"), lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=250, help="a multiple of 25")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    small, large = options.entries, options.entries * 10
    print("| Work | Entries | ms, requests, kB | Ratio |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve() / "small")
        ours, theirs = update(curator(world, small), small, options.runs), loop(world, small)
        print(f"| A loop of `git ls-remote` | {small:,} | {theirs} | |")
        ratio = theirs.seconds / ours.seconds
        print(f"| `catalog update` | {small:,} | {ours} | {ratio:.1f}x as fast |", flush=True)
        world.host.close()
        world = World(Path(folder).resolve() / "large")
        tenfold = update(curator(world, large), large, 1)
        growth = tenfold.seconds / ours.seconds
        print(f"| `catalog update` | {large:,} | {tenfold} | {growth:.1f}x as long |")
        world.host.close()


if __name__ == "__main__":
    main()
