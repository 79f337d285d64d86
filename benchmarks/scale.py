"""mkt's own commands at a usual size and at ten times that: python -m benchmarks.scale"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.harness import Machine, declare, measure, publish_team, release_three
from tests.support.stories import inline
from tests.support.world import World, catalog, plugin, read, write


def timed(machine, line, runs, env=None):
    machine.save()
    before, machine.world.env = machine.world.env, machine.world.env | (env or {})
    [figures] = measure(runs, (machine, [line]))
    machine.world.env = before
    machine.restore()
    return figures


def team_rows(world, factor, runs):
    """24 plugins from 4 marketplaces, times `factor`."""
    machine, prefix = Machine(world, f"team{factor}"), f"x{factor}m"
    declare(machine, publish_team(world, prefix, 4 * factor))
    yield "`sync`, 24 plugins", timed(machine, "sync", runs)
    yield "the same, without `git`", timed(machine, "sync", runs, world.without_git())
    yield "`lock`", timed(machine, "lock", runs)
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
        yield f"`{line}`", timed(machine, line, runs)
    completing = {
        "_MKT_COMPLETE": "bash_complete",
        "COMP_WORDS": "mkt install x",
        "COMP_CWORD": "2",
    }
    yield "completing a plugin's name", timed(machine, "--help", runs, completing)
    release_three(world, prefix)
    yield "`outdated`, 3 changed", timed(machine, "outdated!", runs)
    yield "`update --all`, 3 changed", timed(machine, "update --all", runs)


def catalog_rows(world, factor, runs):
    """A catalog of 1,000 entries, times `factor`."""
    machine = Machine(world, f"catalog{factor}")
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
    yield "`marketplace add`, 1,000 entries", timed(machine, f"marketplace add big/x{factor}", runs)
    machine.run([f"marketplace add big/x{factor}"])
    for line in (
        "search review kind 42",
        "search review --json",
        "details tool-500",
        "install tool-500",
        "install tol-500!",
    ):
        yield f"`{line.removesuffix('!')}`", timed(machine, line, runs)
    yield "`validate`", timed(machine, f"validate {world.upstream(f'big/x{factor}')}", runs)


def review_rows(world, factor, runs):
    """A plugin of 50 skills of 200 lines, times `factor`, in which every tenth line changes."""
    machine, repo = Machine(world, f"review{factor}"), f"review/x{factor}"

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
    yield "`diff`, 50 skills changed", timed(machine, "diff p", runs)
    yield "`diff --json`", timed(machine, "diff p --json", runs)
    yield "`search`, among their names", timed(machine, "search s42", runs)
    machine.run(["lock --upgrade"])
    line = "diff --lock HEAD --format markdown"
    yield f"`{line}`", timed(machine, line, runs)


def rename_rows(world, factor, runs):
    """An inline marketplace that 200 projects use, times `factor`."""
    machine = Machine(world, f"rename{factor}")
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
    yield "`marketplace rename`, 200 projects", timed(machine, "marketplace rename old new", runs)
    yield "`migrate`, the same", timed(machine, "migrate --rename old=new --yes", runs)
    yield (
        "`marketplace remove --everywhere`, the same",
        timed(machine, "marketplace remove old --everywhere", runs),
    )
    yield "`doctor`, the same", timed(machine, "doctor", runs)
    machine.run(["marketplace rename old new"])
    yield "`undo` of that rename", timed(machine, "undo --yes", runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="team, catalog, review or rename")
    options = parser.parse_args()
    print(
        "| Work | ms | MB peak | ms at 10 times the size | MB peak | Growth |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        for rows in (team_rows, catalog_rows, review_rows, rename_rows):
            if rows.__name__.startswith(options.only):
                for (title, usual), (_, large) in zip(
                    rows(world, 1, options.runs), rows(world, 10, options.runs), strict=True
                ):
                    cells = (f"{f.seconds * 1000:,.0f} | {f.megabytes}" for f in (usual, large))
                    print(
                        f"| {title} |",
                        *(f"{c} |" for c in cells),
                        f"{large.seconds / usual.seconds:.1f}x |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
