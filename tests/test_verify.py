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
