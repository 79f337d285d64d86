"""Three locked projects, a worktree and a user install, through seeded random histories."""

import random
import tomllib

import pytest

from tests.support.stories import locked_project, release, runs
from tests.support.world import catalog, github, plugin

NAMES = "a", "b", "far"
STEPS = 20


class Team:
    """Every push has a mark of its own, so a start shows which content it runs."""

    def __init__(self, world, seed):
        self.world, self.chance, self.log = world, random.Random(seed), []
        self.versions, self.marks, self.pushes = dict.fromkeys(NAMES, 1), {}, 0
        for name in NAMES:
            self.push(name)
        world.claude("install", "a", "--marketplace", "acme/tools")
        self.checkouts = []
        for name in ("one", "two", "three"):
            self.checkouts.append(locked_project(world, world.root / name, *NAMES))
            self.push(self.chance.choice(NAMES))
        world.git("worktree", "add", "--quiet", "../branch", cwd=self.checkouts[0])
        self.checkouts.append(world.root / "branch")

    def push(self, name):
        self.pushes += 1
        self.versions[name] += self.chance.random() < 0.25
        version, mark = f"{self.versions[name]}.0.0", f"{name}.{self.pushes}"
        if name == "far":
            skill = {"skills/far/SKILL.md": f"---\ndescription: MARK-{mark}\n---\nGo.\n"}
            commit = self.world.publish("acme/far", plugin("far", version, at="") | skill)
        else:
            listed = catalog("tools", "a", "b", {"name": "far", "source": github("acme/far")})
            commit = release(self.world, name, version, mark, listed)
        self.marks.setdefault(name, []).append((commit, mark))
        self.log.append(f"push {mark} as {version}")

    def act(self):
        name, folder = self.chance.choice(NAMES), self.chance.choice(self.checkouts)
        if self.chance.random() < 0.6:
            self.push(name)
        first = f"{self.chance.randint(1, self.versions[name])}"
        line = self.chance.choice(
            [
                "mkt sync --locked",
                "mkt lock --upgrade",
                f"mkt lock --upgrade {name}@tools",
                f"mkt update {name} --scope project --yes",
                "mkt update --all --scope user --yes",
                "mkt marketplace update",
                f"mkt install {name}@tools --scope user",
                f"mkt pin {name} --scope project --at {first} --yes",
                f"mkt unpin {name} --scope project",
                "mkt clean --all",
                "claude plugin marketplace update tools",
                f"claude plugin install {name}@tools --scope user",
                f"claude plugin install {name}@tools --scope project",
                f"claude plugin update {name}@tools --scope user",
                f"claude plugin update {name}@tools --scope project",
                f"claude plugin uninstall {name}@tools --scope user",
            ]
        )
        self.log.append(f"{folder.name}: {line}")
        self.world.run(*line.split(), cwd=folder, status=None)

    def pinned_marks(self, folder):
        """Worked out from the lock's commits and the upstream history alone."""
        pins = tomllib.loads((folder / ".claude/mkt.lock").read_text())["plugins"]
        marks = []
        for name in NAMES:
            upstream = self.world.upstream("acme/far" if name == "far" else "acme/tools")
            commits = self.world.git("rev-list", pins[f"{name}@tools"]["commit"], cwd=upstream)
            marks.append([mark for commit, mark in self.marks[name] if commit in commits][-1])
        return marks

    def judge(self, folder):
        world = self.world
        if world.mkt("sync", "--locked", "--check", cwd=folder, status=None).status:
            self.log.append(f"{folder.name}: out of step, so sync")
            world.mkt("sync", "--locked", cwd=folder)
            world.mkt("sync", "--locked", "--check", cwd=folder)
        assert runs(world, folder) == self.pinned_marks(folder), "\n".join(self.log)
        assert not world.json("sync", "--locked", cwd=folder)["changed"], "\n".join(self.log)


@pytest.mark.parametrize("seed", range(2))
def test_whenever_the_check_passes_what_runs_is_what_the_lock_says(world, seed):
    team = Team(world, seed)

    for _ in range(STEPS):
        team.act()
        team.judge(team.chance.choice(team.checkouts))

    for folder in team.checkouts[:3]:
        team.judge(folder)
    for folder in team.checkouts[:3]:
        world.mkt("sync", "--locked", "--check", cwd=folder)
