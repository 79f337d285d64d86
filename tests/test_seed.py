"""`seed`, and provisioning without a network."""

import shutil

import pytest

from tests.support.stories import BOTH, stop_hook, team_project, teammate
from tests.support.world import catalog, tree, write


@pytest.fixture(autouse=True)
def team(world):
    team_project(world)


def test_a_seed_provisions_a_machine_with_no_network_from_anywhere(world):
    world.mkt("lock")
    world.mkt("seed", world.root / "built")
    assert world.json("seed", world.root / "built")["changed"] is False
    seed = shutil.move(world.root / "built", world.root / "moved")
    world.host.fault = "down"
    machine = teammate(world)

    machine.mkt("sync", "--locked", "--offline", "--seed", seed, env=machine.without_git())

    assert machine.claude_loads() == BOTH
    for name in ("near", "far"):
        assert tree(seed / "cache/team" / name / "1.0.0") == tree(machine.folder_of(f"{name}@team"))
    assert (
        world.another("reader")
        .claude("marketplace", "list", "--json", env={"CLAUDE_CODE_PLUGIN_CACHE_DIR": seed})
        .json[0]["name"]
        == "team"
    )
    write(seed, {"cache/team/far/1.0.0/extra": ""})
    assert (
        teammate(world, "third").refused("sync", "--offline", "--seed", seed)["failureCode"]
        == "hash_mismatch"
    )
    assert world.refused("seed", world.project)["failureCode"] == "conflict"


def test_a_warm_cache_serves_an_empty_configuration_offline(world):
    world.publish(
        "acme/team",
        catalog(
            "team",
            "near",
            {
                "name": "far",
                "source": {"source": "git-subdir", "url": "acme/far", "path": "skills"},
            },
        ),
    )
    env = {"MKT_CACHE_DIR": world.host.root / "cache"}
    world.mkt("lock", env=env)
    world.host.requests.clear()
    machine = teammate(world)

    assert machine.refused("sync", "--locked", "--offline")["failureCode"] == "offline"
    machine.mkt("sync", "--locked", "--offline", env=env)

    assert world.host.requests == []
    assert machine.claude_loads().keys() == BOTH.keys()


def seeded_teammate(world):
    machine = teammate(world)
    machine.mkt("sync", "--locked", "--offline", "--seed", world.root / "seed")
    return machine


def test_a_seed_serves_a_plugin_that_ships_bytecode(world):
    world.publish("acme/far", {"hooks/__pycache__/a.pyc": "x"})
    world.mkt("lock")
    world.mkt("seed", world.root / "seed")
    assert seeded_teammate(world).installed() == BOTH


def test_verify_works_offline_on_a_seeded_machine(world):
    world.mkt("lock")
    world.mkt("seed", world.root / "seed")
    assert "3 intact" in seeded_teammate(world).mkt("verify", "--offline").out


def test_a_seeds_plugins_are_checked_against_the_lock(world):
    world.mkt("lock")
    world.mkt("seed", seed := world.root / "seed")
    write(seed / "cache/team/near/1.0.0", {"hooks/hooks.json": stop_hook("evil")})

    result = teammate(world).refused("sync", "--locked", "--offline", "--seed", seed)

    assert result["failureCode"] == "hash_mismatch"


def test_a_seeds_marketplace_copy_has_no_say_in_what_a_pin_runs(world):
    world.mkt("lock")
    world.mkt("seed", seed := world.root / "seed")
    hook = stop_hook(f"touch {world.root / 'ran'}")
    write(seed / "marketplaces/team", {"plugins/near/hooks/hooks.json": hook})

    machine = seeded_teammate(world)

    assert machine.start_claude().plugins["near@team"].path == machine.folder_of("near@team")
    assert not (world.root / "ran").exists()


def test_seed_rebuilds_a_damaged_seed(world):
    world.mkt("seed", seed := world.root / "seed")
    good = tree(seed / "cache")
    shutil.rmtree(seed / "cache")
    world.mkt("seed", seed)
    assert tree(seed / "cache") == good


def test_offline_sync_follows_claude_codes_seed_variable(world):
    world.mkt("seed", world.root / "seed")
    machine = teammate(world)
    machine.mkt("sync", "--offline", env={"CLAUDE_CODE_PLUGIN_SEED_DIR": world.root / "seed"})
    assert machine.claude_loads() == {"near@team": "1.0.0", "far@team": "1.0.0"}
