"""What a real network costs, beside `claude plugin`: python -m benchmarks.network FOLDER

FOLDER holds real marketplaces, as OWNER/REPO.git. They are cloned, and left as they are.
"""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

from benchmarks.harness import Machine, Traffic, parser_for, timed
from tests.support.world import World, write

ROUND_TRIP, RATE = 0.04, 100e6
UPDATES = 50


class Trial:
    """One marketplace, and the machines that install one of its plugins."""

    def __init__(self, root, repository, options):
        self.world, self.options, self.count = World(root), options, 0
        self.repo = f"{repository.parent.name}/{repository.stem}"
        self.upstream = self.world.upstream(self.repo)
        self.world.git("clone", "--quiet", repository, self.upstream)
        found = json.loads((self.upstream / ".claude-plugin/marketplace.json").read_bytes())
        inside = {e["name"]: e["source"] for e in found["plugins"] if isinstance(e["source"], str)}
        name = "code-review" if "code-review" in inside else next(iter(inside))
        self.name, self.plugin, self.folder = found["name"], f"{name}@{found['name']}", inside[name]
        self.install = f"install {name} --marketplace {self.repo}"

    def machine(self, tool="mkt", *lines):
        self.count += 1
        program = self.options.program if tool == "mkt" else tool
        machine = Machine(self.world, f"{tool}{self.count}", program)
        write(machine.world.home, {".npmrc": "offline=true\n"})  # npm's time is neither tool's
        machine.run(lines)
        return machine

    def change_a_line(self):
        page = min((self.upstream / self.folder).rglob("*.md"))
        self.commit([page])

    def rewrite(self):
        pages = self.world.git("ls-files", "-z", "*.md", "*.py", "*.ts", cwd=self.upstream)
        self.commit(self.upstream / name for name in pages.split("\0") if name)
        self.world.git("gc", "--quiet", cwd=self.upstream)  # real hosts keep their objects packed

    def commit(self, files):
        for file in files:
            if not file.is_symlink():
                with file.open("a") as text:
                    text.write(f"\n{time.time_ns()}\n")
        self.world.git("commit", "--quiet", "--all", "--message=Change", cwd=self.upstream)

    def row(self, title, before, *sides):
        """Each side gives a machine and its command lines. They take turns, after a warm-up."""
        if not self.options.only.search(title):
            return
        host, rounds = self.world.host, []
        for _ in range(1 + self.options.runs):
            before()
            prepared = [side() for side in sides]
            subprocess.run(["sync"], check=True)
            host.delay, host.rate = ROUND_TRIP, RATE
            rounds.append([timed(machine, lines) for machine, lines in prepared])
            host.delay, host.rate = 0, None
        ours, theirs = (
            Traffic(*map(statistics.median_low, zip(*samples, strict=True)))
            for samples in zip(*rounds[1:], strict=True)
        )
        ratio = theirs.seconds / ours.seconds
        print(f"| {title} | {self.repo} | {ratio:.1f}x | {ours} | {theirs} |", flush=True)


def updates(trial):
    mkt, claude = (trial.machine(tool, trial.install) for tool in ("mkt", "claude"))
    refresh = [f"marketplace update {trial.name}"]
    both = lambda: (mkt, refresh), lambda: (claude, refresh)
    trial.row("`marketplace update`, one line", trial.change_a_line, *both)
    trial.row("`marketplace update`, nothing new", lambda: None, *both)
    asking = trial.machine("git"), [f"ls-remote https://github.com/{trial.repo} HEAD"]
    trial.row("nothing new, beside `git ls-remote`", lambda: None, both[0], lambda: asking)
    trial.row(
        "`update --all`, one line",
        trial.change_a_line,
        lambda: (mkt, ["update --all"]),
        lambda: (claude, [*refresh, f"update {trial.plugin}"]),
    )


def rewrites(trial):
    mkt, claude = (trial.machine(tool, trial.install) for tool in ("mkt", "claude"))
    refresh = [f"marketplace update {trial.name}"]
    both = lambda: (mkt, refresh), lambda: (claude, refresh)
    trial.row("`marketplace update`, most files", trial.rewrite, *both)


def cold_starts(trial):
    scoped = f"{trial.install} --scope project"

    @cache
    def team():
        return trial.machine("mkt", f"{scoped} --marketplace-scope project", "lock")

    def from_lock():
        machine = trial.machine()
        shutil.copytree(team().world.project, machine.world.project, dirs_exist_ok=True)
        return machine, ["sync --locked --lean"]

    def installing(tool):
        return lambda: (trial.machine(tool), [scoped])

    def choosing():
        return trial.machine(), [f"install {trial.repo}!"]

    def cloning():
        return trial.machine("git"), [f"clone --quiet --depth 1 https://github.com/{trial.repo}"]

    trial.row("cold `sync --locked --lean`", lambda: None, from_lock, installing("claude"))
    trial.row("cold `install`", lambda: None, installing("mkt"), installing("claude"))
    trial.row("cold `install`, beside `git clone`", lambda: None, installing("mkt"), cloning)
    trial.row("listing the choices, beside a clone", lambda: None, choosing, cloning)


def disk(trial):
    mkt, claude = (trial.machine(tool, trial.install) for tool in ("mkt", "claude"))
    for _ in range(UPDATES):
        trial.change_a_line()
        mkt.run(["update --all"])
        claude.run([f"marketplace update {trial.name}", f"update {trial.plugin}"])
    ours, theirs = (
        int(trial.world.run("du", "-sk", machine.world.plugins).out.split()[0]) / 1024
        for machine in (mkt, claude)
    )
    title = f"disk after {UPDATES} updates"
    print(f"| {title} | {trial.repo} | {ours / theirs:.2f} | {ours:.1f} MB | {theirs:.1f} MB |")


def main():
    parts = {"cold": cold_starts, "updates": updates, "rewrites": rewrites, "disk": disk}
    parser = parser_for(__doc__, parts, runs=5)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repo", default="", help="only the repositories whose name holds this")
    options = parser.parse_args()
    print("| Work | Marketplace | Ratio | mkt: ms, requests, kB | The other |")
    print("|---|---|---|---|---|")
    repositories = sorted(options.folder.resolve().glob("*/*.git"))
    for repository in (each for each in repositories if options.repo in each.name):
        for part in options.parts:
            with tempfile.TemporaryDirectory() as folder:
                trial = Trial(Path(folder).resolve(), repository, options)
                parts[part](trial)
                trial.world.host.close()


if __name__ == "__main__":
    main()
