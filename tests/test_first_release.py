"""A home that 0.1.0 left: it installed `p` and `part`, updated `p` to 2.0.0, and built a seed."""

import base64
import json
import re
import time

import pytest

from tests.support.world import CHECKOUT, write


@pytest.fixture(autouse=True)
def home(world):
    """Its repositories are not on the host. Its history is made young enough to be undone."""
    text = (CHECKOUT / "fixtures/home-of-0.1.0.json").read_text().replace("{home}", str(world.home))
    for number, stamp in enumerate(sorted(set(re.findall(r"history/(\d+)-", text)))):
        text = text.replace(stamp, str(time.time_ns() - 10**10 + number))
    for name, content in json.loads(text).items():
        if content is None:
            (world.home / name).mkdir(parents=True)
        else:
            data = content if isinstance(content, str) else base64.b64decode(content["base64"])
            write(world.home, {name: data})


def test_its_history_is_undone(world):
    world.mkt("undo", "--yes")
    assert not (world.home / "seed").exists()
    world.mkt("undo", "--yes")

    assert world.start_claude().plugins["p@m"].version == "1.0.0"
    assert world.host.requests == []


def test_its_store_serves_offline(world):
    machine, cache = world.another(), {"MKT_CACHE_DIR": world.plugins / "mkt"}

    machine.mkt("install", "p", "part", "--marketplace", "acme/m", "--offline", env=cache)

    assert machine.installed() == {"p@m": "2.0.0", "part@m": "1.0.0"}
    assert machine.git("status", "--porcelain", cwd=machine.plugins / "marketplaces/m") == ""


def test_its_seed_serves_offline(world):
    machine = world.another()
    write(machine.config, {"settings.json": world.settings.read_text()})

    machine.mkt("sync", "--offline", "--seed", world.home / "seed")

    assert machine.start_claude().plugins["p@m"].version == "2.0.0"


def test_its_copy_becomes_a_clone_at_the_next_refresh(world):
    copy = world.plugins / "marketplaces/m"
    commit = (copy / ".git/HEAD").read_text().strip()
    [objects] = world.plugins.glob(f"mkt/store-v1/git/*/{commit}")
    served = {"HEAD": "ref: refs/heads/main", "refs/heads/main": commit, "shallow": commit}
    write(world.upstream("acme/m"), served | {"objects/info/alternates": str(objects)})

    world.mkt("marketplace", "update", "m")

    assert world.git("status", "--short", "--branch", cwd=copy) == "## main...origin/main"
