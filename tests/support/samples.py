"""Machines as a release of mkt left them, and what it printed, kept in fixtures/releases.

`python -m tests.support.samples PATH_TO_MKT` records one with that program.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support.stories import OPTIONS, SECRET, declare, release, stop_hook
from tests.support.world import CHECKOUT, World, catalog, github, plugin, write

SAMPLES = CHECKOUT / "fixtures/releases"
_FOLDERS = "home", "project", "seed", "served"
_ROOT = "/tmp/mkt-sample"  # the same in every sample, and replaced when one is unpacked


def record(world, program):
    """A locked project in step, a seed, an audit, and an uninstall that can be undone."""

    def mkt(*words):
        return world.run(program, *words)

    skill = {"skills/far/SKILL.md": "---\ndescription: MARK-far1\n---\nGo.\n"}
    world.publish("acme/far", plugin("far", at="") | skill)
    world.publish("acme/db", plugin("db", at="", userConfig=OPTIONS))
    outside = ({"name": name, "source": github(f"acme/{name}")} for name in ("far", "db"))
    release(world, "near", "1.0.0", "near1", catalog("tools", "near", *outside))
    mkt("marketplace", "add", "acme/tools", "--scope", "project")
    mkt("install", "near@tools", "far@tools", "--scope", "project")
    mkt("lock")
    mkt("seed", world.root / "seed")
    mkt("install", "db@tools", "--config", "port=5", "--config", f"token={SECRET}")
    write(world.plugins, {"data/db-tools/rows": "precious"})
    mkt("uninstall", "db@tools")
    write(world.project, {"audit.json": mkt("audit", "--host", "sample", "--json").out})


def outputs(world, program):
    """What each command of 0.1.0 prints with --json, by its command line."""
    printed = {}
    world.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T00:00:00Z")

    def mkt(*lines, cwd=None):
        for line in lines:
            text = world.run(program, *line.split(), "--json", status=None, cwd=cwd).out
            assert line not in printed
            printed[line] = json.loads(text.replace(str(world.root), _ROOT))

    def push(version, files):
        world.publish("acme/tools", plugin("lint", version, userConfig=OPTIONS) | files)

    app = plugin("app", dependencies=["lib"]) | {"plugins/app/.mcp.json": {"s": {"command": "s"}}}
    push("1.0.0", catalog("tools", "lint", "app", "lib") | app | plugin("lib"))
    mkt("marketplace add acme/tools", "marketplace list", "search lint", "list --available")
    mkt("install lint --config port=5", "install lint@tools", "install app lint", "install nothing")
    mkt("install", "configure lint", "configure lint port=6", "configure lint port=none")
    mkt("list --data-size", "details app", "disable lib", "disable lint", "disable app lint")
    mkt("enable app lint", "enable lint", "uninstall lint --scope local")
    push("2.0.0", {"plugins/lint/hooks/hooks.json": stop_hook("lint")})
    mkt("outdated", "update lint --no-new-code", "marketplace update --no-new-code")
    mkt("marketplace update tools --dry-run", "marketplace update", "update lint", "update --all")
    mkt("uninstall app", "prune --yes", "undo --list", "undo", "undo --yes")
    write(world.folder_of("lint@tools"), {"skills/lint/SKILL.md": "edited"})
    mkt("verify", "verify --repair")
    shutil.rmtree(world.folder_of("lint@tools"))
    mkt("doctor", "list", "doctor --fix", "disable --all", "uninstall lint lib")

    declare(world.project_settings, "tools", github("acme/tools"), "app")
    mkt("sync --locked", "lock", "sync --check", "sync", "seed ../seed")
    world.publish("acme/tools", {f"plugins/{p}/notes.md": "same version" for p in ("app", "lib")})
    mkt("lock --upgrade", "sync --scope project")
    write(world.root, {"none.json": {"strictKnownMarketplaces": []}, "any.json": {}})
    mkt("audit --host h", "audit . --host h --policy ../none.json --against ../any.json")
    mkt("policy suggest", "policy check acme/tools", "policy check a/b --policy ../none.json")
    world.publish("acme/tools", catalog("kit", "lint", "app", "lib"))
    mkt("migrate --check", "migrate --yes", "marketplace set-source kit acme/tools#main")
    mkt("marketplace rename kit kit", "marketplace remove kit", "clean --all", "completion fish")
    mkt("validate", "validate plugins/lint", "tag plugins/lint", cwd=world.upstream("acme/tools"))
    return printed


def unpack(world, version):
    with tarfile.open(SAMPLES / f"{version}.tar.gz") as archive:
        archive.extractall(world.root, filter="tar")
    _replace(world.root, _ROOT, world.root)
    for change in sorted((world.plugins / "mkt/history").iterdir()):  # or it would have expired
        _replace(world.root, change.name.partition("-")[0], time.time_ns())


def _replace(root, old, new):
    """In the files' contents and names."""
    old, new = str(old), str(new)
    for path in sorted((p for name in _FOLDERS for p in (root / name).rglob("*")), reverse=True):
        if path.is_file() and old.encode() in (data := path.read_bytes()):
            path.write_bytes(data.replace(old.encode(), new.encode()))
        path.rename(path.with_name(path.name.replace(old, new)))


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    version = subprocess.check_output([sys.argv[1], "--version"], text=True).split()[-1]
    with tempfile.TemporaryDirectory() as scratch:
        machine = World(Path(scratch))
        record(machine, sys.argv[1])
        machine.host.close()
        _replace(machine.root, machine.root, _ROOT)
        with tarfile.open(SAMPLES / f"{version}.tar.gz", "w:gz") as sample:
            for folder in _FOLDERS:
                sample.add(machine.root / folder, folder, filter=_anonymous)
    with tempfile.TemporaryDirectory() as scratch:
        machine = World(Path(scratch))
        printed = outputs(machine, sys.argv[1])
        machine.host.close()
    rows = (f"{json.dumps(line)}: {json.dumps(document)}" for line, document in printed.items())
    (SAMPLES / f"{version}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
