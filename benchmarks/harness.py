"""Timing whole processes in scratch homes, against a git host on loopback."""

import argparse
import json
import random
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.world import MKT, catalog, github, plugin, write

# A small parent, since a child's peak memory counts the pages of the process that started it.
_PEAK = (
    "import os, sys; pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ);"
    "_, status, usage = os.wait4(pid, 0); print(usage.ru_maxrss, file=sys.stderr);"
    "sys.exit(os.waitstatus_to_exitcode(status))"
)


class Traffic(NamedTuple):
    seconds: float
    requests: int
    kilobytes: int

    def __str__(self):
        return f"{self.seconds * 1000:,.0f}, {self.requests}, {self.kilobytes:,}"


class Figures(NamedTuple):
    seconds: float
    requests: int
    kilobytes: int
    megabytes: int

    def __str__(self):
        return (
            f"{self.seconds * 1000:,.0f} | {self.requests} | {self.kilobytes:,} | {self.megabytes}"
        )


def parser_for(description, parts, runs):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument(
        "--only", type=re.compile, default="", help="only the rows whose title has this pattern"
    )
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--program", type=Path, default=MKT, help="the whole path of another mkt")
    return parser


class Machine:
    """One tool on a scratch machine, which can be put back to a saved state."""

    def __init__(self, origin, name, tool=MKT):
        self.world = origin.another(name)
        self.program = ["claude", "plugin"] if tool == "claude" else [tool]
        self._saved = []
        rewrite = f"url.{origin.host.tls_url}/.insteadOf"
        self.world.git("config", "--global", rewrite, "https://github.com/")

    def run(self, lines, wrapper=()):
        """Exit 1 is allowed where the line ends in "!": a check that finds something."""
        ran = []
        for line in lines:
            words = shlex.split(line.removesuffix("!"))
            ran.append(self.world.run(*wrapper, *self.program, *words, status=int(line[-1] == "!")))
        return ran

    def save(self):
        root = self.world.root
        self._saved = [
            path for path in root.iterdir() if path.name in ("home", "project", "projects")
        ]
        shutil.rmtree(root / "saved", ignore_errors=True)
        for folder in self._saved:
            shutil.copytree(folder, root / "saved" / folder.name, symlinks=True)

    def restore(self):
        for folder in self._saved:
            shutil.rmtree(folder)
            shutil.copytree(self.world.root / "saved" / folder.name, folder, symlinks=True)
        subprocess.run(["sync"], check=True)  # or the copy's writes would land on the timed run

    def time(self, lines):
        self.restore()
        return timed(self, lines)

    def peak_megabytes(self, lines):
        self.restore()
        ran = self.run(lines, [sys.executable, "-ISc", _PEAK])
        return max(int(each.err.split()[-1]) for each in ran) // 1024


def timed(machine, lines):
    host = machine.world.host
    host.requests.clear()
    host.bytes_sent = 0
    # Not World.run: waiting with a time limit polls, which adds a millisecond or more.
    start = time.perf_counter()
    for line in lines:
        words = shlex.split(line.removesuffix("!"))
        with machine.world.start(*machine.program, *words) as process:
            out, err = process.communicate()
        assert process.returncode == int(line[-1] == "!"), f"{line}: {out}{err}"
    return Traffic(time.perf_counter() - start, len(host.requests), host.bytes_sent // 1000)


def measure(runs, *sides):
    """Each side is a machine and its command lines. They take turns, after one warm-up."""
    peaks = [machine.peak_megabytes(lines) for machine, lines in sides]
    rounds = [[machine.time(lines) for machine, lines in sides] for _ in range(runs)]
    return [
        Figures(statistics.median(seconds for seconds, _, _ in samples), *samples[-1][1:], peak)
        for samples, peak in zip(zip(*rounds, strict=True), peaks, strict=True)
    ]


def prose(prefix, count, size):
    """Files that compress about as well as real Markdown does."""
    chance = random.Random(prefix)
    words = [
        "".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(3000)
    ]
    return {
        f"{prefix}docs/part{n // 8}/page{n}.md": " ".join(
            chance.choices(words, k=int(chance.expovariate(6.5 / size)) + 1)
        )
        for n in range(count)
    }


def publish(world, repo, files):
    world.publish(repo, files)
    world.git("gc", "--quiet", cwd=world.upstream(repo))  # real hosts keep their objects packed


def publish_team(world, prefix, marketplaces):
    """Six plugins in each marketplace, two of them in repositories of their own."""
    settings = {"extraKnownMarketplaces": {}, "enabledPlugins": {}}
    for number in range(marketplaces):
        name, files, entries = f"{prefix}{number}", {}, []
        for position in range(6):
            member = f"{name}-p{position}"
            if position < 2:
                publish(world, f"team/{member}", plugin(member, at="") | prose("", 12, 4000))
                entries.append({"name": member, "source": github(f"team/{member}")})
            else:
                files |= plugin(member) | prose(f"plugins/{member}/", 12, 4000)
                entries.append(member)
            settings["enabledPlugins"][f"{member}@{name}"] = True
        publish(world, f"team/{name}", catalog(name, *entries) | files)
        settings["extraKnownMarketplaces"][name] = {"source": github(f"team/{name}")}
    return settings


def release_three(world, prefix):
    for repo, member, at in (
        (f"{prefix}0", f"{prefix}0-p3", None),
        (f"{prefix}1", f"{prefix}1-p4", None),
        (f"{prefix}2-p0", f"{prefix}2-p0", ""),
    ):
        publish(world, f"team/{repo}", plugin(member, "1.1.0", at=at))


def declare(machine, settings):
    write(machine.world.project, {".claude/settings.json": json.dumps(settings, indent=2)})


def serve_real(world, folder):
    """Make OWNER/REPO.git under `folder` reachable. Returns each repository's catalog."""
    catalogs = {}
    for repository in sorted(folder.glob("*/*.git")):
        repo = f"{repository.parent.name}/{repository.stem}"
        world.upstream(repo).parent.mkdir(parents=True, exist_ok=True)
        world.upstream(repo).symlink_to(repository.resolve())
        catalogs[repo] = json.loads(
            world.git("show", "HEAD:.claude-plugin/marketplace.json", cwd=repository)
        )
    return catalogs
