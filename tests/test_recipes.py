"""The recipes for GitHub Actions and Docker. No image is built."""

import re
import shutil

import pytest
from ruamel.yaml import YAML

from tests.support.stories import locked_project, release
from tests.support.world import CHECKOUT, Script, github, skip_without, write

EXAMPLES = CHECKOUT / "examples"


@pytest.mark.parametrize("workflow", ["github-actions.yml", "github-upgrade.yml"])
def test_actionlint_accepts_the_workflow(world, workflow):
    skip_without("actionlint", shutil.which("actionlint"))

    assert world.run("actionlint", EXAMPLES / workflow).out == ""


@pytest.mark.parametrize("recipe", ["Dockerfile", "github-actions.yml"])
def test_the_recipes_command_provisions_a_machine_that_outlives_its_cache(world, recipe):
    [command] = re.findall("mkt sync .*", (EXAMPLES / recipe).read_text())
    world.publish_tools()
    settings = {
        "extraKnownMarketplaces": {"tools": {"source": github("acme/tools")}},
        "enabledPlugins": {"lint@tools": True},
    }
    write(world.project, {".claude/settings.json": settings})
    world.mkt("lock")
    machine = world.another()
    shutil.copytree(world.project / ".claude", machine.project / ".claude")

    machine.run(*command.split(), env={"MKT_CACHE_DIR": machine.root / "cache"})
    shutil.rmtree(machine.root / "cache")

    assert machine.claude_loads() == {"lint@tools": "1.0.0"}


def test_the_weekly_upgrade_proposes_a_change_with_its_text_and_only_then(world):
    steps = YAML(typ="safe").load(EXAMPLES / "github-upgrade.yml")["jobs"]["upgrade"]["steps"]
    release(world, "a", "1.0.0", "a1")
    locked_project(world, world.project, "a")
    runner, body = world.another(), world.root / "body"
    runner.git("clone", "--quiet", world.project, ".")
    gh = f'#!/bin/sh\nfor last; do :; done\n[ "$2" != create ] || cp "$last" {body}\n'
    write(world.root, {"bin/gh": Script(gh)})
    env = {"RUNNER_TEMP": runner.home, "PATH": f"{world.root / 'bin'}:{runner.env['PATH']}"}

    runner.run("bash", "-ec", steps[-1]["run"], env=env)
    assert not body.exists()
    release(world, "a", "2.0.0", "a2")
    runner.run("bash", "-ec", steps[-1]["run"], env=env)

    assert "+description: MARK-a2" in body.read_text()
    assert 'version = "2.0.0"' in world.git("show", "mkt-upgrade:.claude/mkt.lock")
