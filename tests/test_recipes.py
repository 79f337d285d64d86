"""The recipes for GitHub Actions and Docker. No image is built."""

import re
import shutil

import pytest

from tests.support.world import CHECKOUT, github, skip_without, write

EXAMPLES = CHECKOUT / "examples"


def test_actionlint_accepts_the_workflow(world):
    skip_without("actionlint", shutil.which("actionlint"))

    assert world.run("actionlint", EXAMPLES / "github-actions.yml").out == ""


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
