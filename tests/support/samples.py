"""Machines as a release of mkt left them, kept in fixtures/releases.

`python -m tests.support.samples PATH_TO_MKT` records one with that program.
"""

import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support.stories import OPTIONS, SECRET, release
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
