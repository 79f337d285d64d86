"""The docs' examples run, and print what the docs show. An ellipsis stands for any text.

Their tables of fields and codes agree with schemas/, which test_schemas.py holds to the code.
"""

import re

import pytest

from marketplace.audit.findings import RULES
from tests.support.contract import COMMANDS, PUBLISHED, at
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


def table(page, heading):
    """Each row of the table that has this first heading, as the `names` in each of its cells."""
    text = (CHECKOUT / "docs" / page).read_text()
    [rows] = re.findall(rf"(?m)^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", text)
    cells = (row.split("|")[1:-1] for row in rows.splitlines())
    return [[re.findall(r"`([^`]+)`", cell) for cell in row] for row in cells]


def column(page, heading, index=0):
    return sorted(name for row in table(page, heading) for name in row[index])


def fields(reference, resolver=None):
    """The names at the top of a schema, with those that it takes from others."""
    found = (resolver or PUBLISHED.resolver()).lookup(reference)
    layers = [found.contents, *found.contents.get("allOf", ()), found.contents.get("then", {})]
    own = {name for layer in layers for name in layer.get("properties", ())}
    return own.union(
        *(fields(layer["$ref"], found.resolver) for layer in layers if "$ref" in layer)
    )


def test_the_common_fields_are_those_of_the_schemas():
    assert column("json.md", "Field") == sorted(fields("result.json"))
    assert column("json.md", "On failure") == sorted(fields("failure.json") - {"message"})


def test_each_commands_fields_are_those_of_its_schema():
    rows = {"-".join(name.split()): sorted(own) for [name], own in table("json.md", "Command")}

    common = fields("result.json")
    expected = {name: sorted(fields(f"{name}.json") - common) for name in COMMANDS}
    for name, row in (("list", "plugin"), ("marketplace-list", "marketplace")):
        expected[name] = sorted(fields(f"{name}.json#/$defs/{row}"))
    assert rows == expected


def test_the_codes_are_those_of_the_schemas():
    failures = at("failure.json#/$defs/code")["enum"]
    warnings = at("validate.json#/$defs/finding/properties/code")["enum"]

    assert column("json.md", "About", 1) == sorted(failures)
    assert set(column("authors.md", "`failureCode`")) <= set(failures)
    assert column("authors.md", "Code") == sorted(filter(None, warnings))


def test_the_audits_rules_are_those_of_the_code():
    assert column("audit.md", "Rule") == sorted(RULES)
