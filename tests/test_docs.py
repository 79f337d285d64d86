"""The docs' examples run, and print what the docs show. An ellipsis stands for any text.

Their tables of fields and codes agree with schemas/, which test_schemas.py holds to the code.
"""

import re

import click
import pytest

from marketplace.audit.findings import RULES
from marketplace.cli.group import mkt
from tests.support.contract import COMMANDS, PUBLISHED, at
from tests.support.stories import OPTIONS, refused_inline_marketplace, team_project, teammate
from tests.support.world import CHECKOUT, catalog, plugin

DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def name_of(page):
    return page.relative_to(CHECKOUT).as_posix()


def examples(page):
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL)
    return [example.splitlines() for example in re.split(r"(?m)^\$ ", "".join(blocks))[1:]]


def publish_superpowers(world):
    """The README's output is from the real obra/superpowers. This has its names and its hook."""
    command = '"${CLAUDE_PLUGIN_ROOT}/hooks/run-hook.cmd" session-start'
    hook = {"matcher": "startup|clear|compact", "hooks": [{"type": "command", "command": command}]}
    files = catalog("superpowers-dev", {"name": "superpowers", "source": "./"})
    files["hooks/hooks.json"] = {"hooks": {"SessionStart": [hook]}}
    world.publish("obra/superpowers", files | plugin("superpowers", "6.2.0", at=""))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_examples(world, page):
    world.publish_tools()
    world.publish("acme/tools", plugin("lint", userConfig=OPTIONS))
    team_project(world)
    if page.name in ("sync.md", "lockfile.md"):
        world.mkt("lock")
    else:
        world.project_settings.unlink()
    if page.name == "repair.md":
        refused_inline_marketplace(world)
    if page.name == "README.md":
        publish_superpowers(world)

    for command, *shown in examples(page):
        if command.startswith("mkt outdated"):
            server = {"plugins/lint/.mcp.json": {"lint": {"command": "lint-server"}}}
            world.publish("acme/tools", plugin("lint", "1.1.0") | server)
        if command.endswith("# on another machine"):
            first, world = world, teammate(world)
            (world.root / "seed").symlink_to(first.root / "seed")
        ran = world.run("sh", "-c", command, status=int(command.endswith("# exit 1")))
        for line in shown:
            assert re.search(".*".join(map(re.escape, line.split("…"))), ran.out + ran.err), ran


def links(page):
    """The file and the heading, if any, of each link."""
    targets = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / (file or page.name)).resolve(), part) for file, part in targets]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [part for file, part in links(page) if part and part not in anchors(file)] == []


def test_the_readme_leads_to_every_page():
    readme, *others = (page.resolve() for page in PAGES)

    assert set(others) <= {file for file, _ in links(readme)}


def test_the_schemas_name_pages_that_exist():
    text = "".join(schema.read_text() for schema in CHECKOUT.glob("schemas/*.json"))

    assert set(re.findall(r"docs/[\w/-]+\.md", text)) <= set(map(name_of, PAGES))


def leaves(command, words=()):
    if not isinstance(command, click.Group):
        return [(" ".join(words), command)]
    context = click.Context(command)
    below = {name: command.get_command(context, name) for name in command.list_commands(context)}
    return [leaf for name, each in below.items() for leaf in leaves(each, (*words, name))]


def test_every_command_and_flag_is_in_the_manual():
    text = "".join(page.read_text() for page in DOCS.glob("*/*.md") if page.name != "json.md")
    commands = dict(leaves(mkt))
    words = {word for each in commands.values() for param in each.params for word in param.opts}
    flags = {word for word in words if word.startswith("--")}

    assert [name for name in commands if not re.search(rf"(`|mkt ){name}\b", text)] == []
    assert flags - set(re.findall(r"--[\w-]+", text)) == set()


def table(page, heading):
    """Each row of the table that has this first heading, as the `names` in each of its cells."""
    text = (DOCS / "reference" / page).read_text()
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
    for page in ("plugins.md", "catalog.md"):
        assert set(column(f"../publish/{page}", "`failureCode`")) <= set(failures)
    assert column("validate.md", "Code") == sorted(filter(None, warnings))


def test_the_audits_rules_are_those_of_the_code():
    risks = column("risks.md", r"Rule \| Severity")

    assert sorted(column("audit-rules.md", "Rule") + risks) == sorted(RULES)
