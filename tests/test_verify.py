"""`verify`."""

import pytest

from tests.support.stories import BOTH, move_upstream, team_project
from tests.support.world import tree, write


@pytest.fixture(autouse=True)
def team(world):
    team_project(world)


@pytest.mark.parametrize("installer", ["mkt", "claude", "locked"])
def test_verify_names_each_difference_and_repair_restores_it(world, installer):
    if installer == "locked":
        world.mkt("lock")
    for name in ("near", "far"):
        (world.claude if installer == "claude" else world.mkt)(
            "install", name, "--marketplace", "acme/team", "-s", "project"
        )
    good = tree(world.plugins / "cache"), tree(world.plugins / "marketplaces", [".git"])
    move_upstream(world)
    write(world.folder_of("far@team"), {".in_use/1": "", "node_modules/x/y": ""})
    world.mkt("verify")
    write(
        world.folder_of("far@team"),
        {"skills/far/SKILL.md": "evil", "extra": "", ".claude-plugin/plugin.json": None},
    )
    write(
        world.plugins, {"marketplaces/team/plugins/near/extra": "", "data/far-team/db": "precious"}
    )

    found = {
        row["subject"]: row["files"]
        for row in world.refused("verify")["results"]
        if row["status"] == "modified"
    }
    world.mkt("verify", "--repair")

    assert found == {
        "far@team 1.0.0": {
            "changed": ["skills/far/SKILL.md"],
            "added": ["extra"],
            "missing": [".claude-plugin/plugin.json"],
        },
        "marketplace team": {"changed": [], "added": ["plugins/near/extra"], "missing": []},
    }
    assert (tree(world.plugins / "cache"), tree(world.plugins / "marketplaces", [".git"])) == good
    assert (world.plugins / "data/far-team/db").exists()
    assert world.claude_loads() == BOTH


def test_a_machine_that_lacks_the_locked_plugins_does_not_pass(world):
    world.mkt("lock")
    result = world.refused("verify")
    assert (result["failureCode"], result["results"][0]["status"]) == ("out_of_sync", "absent")


def test_an_install_that_the_lock_has_left_behind_is_not_shown_as_edited(world):
    world.mkt("lock")
    world.mkt("sync")
    move_upstream(world)
    world.mkt("lock", "--upgrade", "far")

    assert world.mkt("verify", status=1).out.splitlines() == [
        "far@team 1.0.0: the pin is 2.0.0. Run `mkt sync`.",
        "2 intact, 1 at another version.",
    ]


def test_a_fresh_clone_is_told_once_for_each_plugin_to_sync(world):
    world.mkt("lock")
    assert world.mkt("verify", status=1).out.count("mkt sync") == 2
    assert world.mkt("list").out.count("mkt sync") == 2
