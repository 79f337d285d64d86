"""mkt's own commands at a usual size and at ten times that: python -m benchmarks.scale"""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import (
    Machine,
    declare,
    measure,
    parser_for,
    prose,
    publish_team,
    release_three,
)
from tests.support.stories import inline
from tests.support.world import World, catalog, plugin, read, write


class Work(NamedTuple):
    machine: Machine
    line: str
    env: dict | None = None


def timed(work, runs):
    machine, line, env = work
    machine.save()
    before, machine.world.env = machine.world.env, machine.world.env | (env or {})
    [figures] = measure(runs, (machine, [line]))
    machine.world.env = before
    machine.restore()
    return figures


def team_rows(world, factor, program):
    """24 plugins from 4 marketplaces, times `factor`."""
    machine, prefix = Machine(world, f"team{factor}", program), f"x{factor}m"
    declare(machine, publish_team(world, prefix, 4 * factor))
    yield "`sync`, 24 plugins", Work(machine, "sync")
    yield "the same, without `git`", Work(machine, "sync", world.without_git())
    yield "`lock`", Work(machine, "lock")
    machine.run(["lock", "sync"])
    lines = [
        "sync --locked",
        "list",
        "list --json",
        "verify",
        "doctor",
        "outdated",
        "migrate --check",
        "seed seeded",
        "clean",
        "undo --yes",
    ]
    for line in lines:
        yield f"`{line}`", Work(machine, line)
    completing = {
        "_MKT_COMPLETE": "bash_complete",
        "COMP_WORDS": "mkt install x",
        "COMP_CWORD": "2",
    }
    yield "completing a plugin's name", Work(machine, "--help", completing)
    release_three(world, prefix)
    yield "`outdated`, 3 changed", Work(machine, "outdated!")
    yield "`update --all`, 3 changed", Work(machine, "update --all")


def catalog_rows(world, factor, program):
    """A catalog of 1,000 entries, times `factor`."""
    machine = Machine(world, f"catalog{factor}", program)
    entries = (
        {
            "name": f"tool-{n}",
            "source": "./plugins/p",
            "description": f"Reviews code of kind {n % 97}. " * 4,
        }
        for n in range(1000 * factor)
    )
    files = catalog("big", *entries, description="d") | plugin(
        "p", description="d", author={"name": "a"}
    )
    world.publish(f"big/x{factor}", files)
    yield "`marketplace add`, 1,000 entries", Work(machine, f"marketplace add big/x{factor}")
    machine.run([f"marketplace add big/x{factor}"])
    for line in (
        "search review kind 42",
        "search review --json",
        "details tool-500",
        "install tool-500",
        "install tol-500!",
    ):
        yield f"`{line.removesuffix('!')}`", Work(machine, line)
    yield "`validate`", Work(machine, f"validate {world.upstream(f'big/x{factor}')}")


def review_rows(world, factor, program):
    """A plugin of 50 skills of 200 lines, times `factor`, in which every tenth line changes."""
    machine, repo = Machine(world, f"review{factor}", program), f"review/x{factor}"

    def publish(version):
        text = "".join(f"Step {n} of {version if n % 10 == 0 else 'all'}.\n" for n in range(200))
        names = (f"plugins/p/skills/s{n}/SKILL.md" for n in range(50 * factor))
        skills = {name: f"---\ndescription: {name}\n---\n{text}" for name in names}
        world.publish(repo, catalog("review", "p") | plugin("p", version) | skills)

    publish("1.0.0")
    machine.run([f"install p --marketplace {repo} --scope project", "lock"])
    for words in (["init"], ["add", "."], ["commit", "--message=Lock"]):
        machine.world.git(*words)
    publish("2.0.0")
    yield "`diff`, 50 skills changed", Work(machine, "diff p")
    yield "`diff --json`", Work(machine, "diff p --json")
    yield "`search`, among their names", Work(machine, "search s42")
    machine.run(["lock --upgrade"])
    line = "diff --lock HEAD --format markdown"
    yield f"`{line}`", Work(machine, line)


def long_file_rows(world, factor, program):
    """A file of 999 lines, times `factor`, in which every tenth line changes."""
    machine, repo = Machine(world, f"long{factor}", program), f"long/x{factor}"

    def publish(version):
        text = "".join(
            f"Step {n} of {version if n % 10 == 0 else 'all'}.\n" for n in range(999 * factor)
        )
        world.publish(
            repo, catalog("long", "p") | plugin("p", version) | {"plugins/p/steps.md": text}
        )

    publish("1.0.0")
    machine.run([f"install p --marketplace {repo}"])
    publish("2.0.0")
    yield "`diff`, one file of 999 lines", Work(machine, "diff p")


def folder_rows(world, factor, program):
    """A checkout of the user's own with 10 plugins, times `factor`, each with an ignored file."""
    machine, repo = Machine(world, f"folder{factor}", program), f"own/x{factor}"
    names = [f"p{n}" for n in range(10 * factor)]
    files = catalog("own", *names) | {".gitignore": "*.log\n"}
    for name in names:
        files |= plugin(name) | prose(f"plugins/{name}/", 20, 100)
    world.publish(repo, files)
    folder = write(world.upstream(repo), {f"plugins/{name}/run.log": "" for name in names})
    source = {"source": "directory", "path": str(folder)}
    enabled = {f"{name}@own": True for name in names}
    declare(
        machine, {"extraKnownMarketplaces": {"own": {"source": source}}, "enabledPlugins": enabled}
    )
    yield "`lock`, 10 plugins in a folder", Work(machine, "lock")


def rename_rows(world, factor, program):
    """An inline marketplace that 200 projects use, times `factor`."""
    machine = Machine(world, f"rename{factor}", program)
    for name in ("db", "app"):
        world.publish(f"acme/{name}", plugin(name, at=""))
    settings = {
        "extraKnownMarketplaces": {"old": {"source": inline("old")}},
        "enabledPlugins": {"db@old": True},
    }
    declare(machine, settings)
    machine.run(["sync"])
    [record] = read(machine.world.records)["plugins"]["db@old"]
    projects = [machine.world.root / f"projects/{n}" for n in range(200 * factor)]
    for project in projects:
        write(project, {".claude/settings.json": settings})
    records = {
        "version": 2,
        "plugins": {"db@old": [record, *(record | {"projectPath": str(p)} for p in projects)]},
    }
    machine.world.records.write_text(json.dumps(records, indent=2))
    yield "`marketplace rename`, 200 projects", Work(machine, "marketplace rename old new")
    yield "`migrate`, the same", Work(machine, "migrate --rename old=new --yes")
    yield (
        "`marketplace remove --everywhere`, the same",
        Work(machine, "marketplace remove old --everywhere"),
    )
    yield "`doctor`, the same", Work(machine, "doctor")
    machine.run(["marketplace rename old new"])
    yield "`undo` of that rename", Work(machine, "undo --yes")


def show(title, usual, large):
    cells = (f"{each.seconds * 1000:,.0f} | {each.megabytes} |" for each in (usual, large))
    print(f"| {title} |", *cells, f"{large.seconds / usual.seconds:.1f}x |", flush=True)


def main():
    parts = {
        "team": team_rows,
        "catalog": catalog_rows,
        "review": review_rows,
        "long-file": long_file_rows,
        "folder": folder_rows,
        "rename": rename_rows,
    }
    options = parser_for(__doc__, parts, runs=3).parse_args()
    print("| Work | ms | MB peak | ms at 10 times the size | MB peak | Growth |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        for part in options.parts:
            sizes = (parts[part](world, factor, options.program) for factor in (1, 10))
            for (title, usual), (_, large) in zip(*sizes, strict=True):
                if options.only.search(title):
                    show(title, timed(usual, options.runs), timed(large, options.runs))


if __name__ == "__main__":
    main()
