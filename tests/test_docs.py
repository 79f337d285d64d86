"""The docs' examples run, and print what the docs show. An ellipsis stands for any text."""

import re

import pytest

from tests.support.stories import OPTIONS, refused_inline_marketplace, team_project
from tests.support.world import CHECKOUT, plugin

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def examples(page):
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL)
    return [example.splitlines() for example in re.split(r"(?m)^\$ ", "".join(blocks))[1:]]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_examples(world, page):
    world.publish_tools()
    world.publish("acme/tools", plugin("lint", userConfig=OPTIONS))
    team_project(world)
    if page.name != "provisioning.md":
        world.project_settings.unlink()
    if page.name == "migration.md":
        refused_inline_marketplace(world)

    for command, *shown in examples(page):
        if command.startswith("mkt outdated"):
            server = {"plugins/lint/.mcp.json": {"lint": {"command": "lint-server"}}}
            world.publish("acme/tools", plugin("lint", "1.1.0") | server)
        ran = world.run("sh", "-c", command, status=int(command.endswith("# exit 1")))
        for line in shown:
            assert re.search(".*".join(map(re.escape, line.split("…"))), ran.out + ran.err), ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_failure_code_is_documented():
    source = "".join(path.read_text() for path in CHECKOUT.glob("marketplace/**/*.py"))
    docs = "".join(page.read_text() for page in PAGES)
    codes = set(re.findall(r'MktError\(\s*"(\w+)"', source))
    assert {code for code in codes if f"`{code}`" not in docs} == set()
