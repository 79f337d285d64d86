"""The same commands through both tools, and both tools in turn on one configuration."""

import json
import re

import pytest

from tests.support.world import catalog, github, plugin, read, tree

STORY = [
    "marketplace add acme/m",
    "install near@m --config port=8 --config token=hush",
    "install far@m --scope project",
    "install far@m --scope local",
    "install needy@m",
    "disable near@m",
    "enable near@m",
    "disable far@m --scope local",
    "PUBLISH",
    "marketplace update m",
    "update near@m",
    "update far@m --scope project",
    "uninstall far@m --scope local",
    "uninstall near@m",
    "marketplace remove m",
]
OPTIONS = {
    "port": {"type": "number", "title": "Port", "description": "Port"},
    "token": {"type": "string", "title": "Token", "description": "Token", "sensitive": True},
}


def publish(world, version):
    world.publish("acme/far", plugin("far", version, at=""))
    entries = [
        "near",
        "base",
        {"name": "far", "source": github("acme/far")},
        {"name": "needy", "source": "./plugins/needy", "dependencies": ["base"]},
    ]
    files = plugin("near", version, userConfig=OPTIONS) | plugin("base") | plugin("needy")
    world.publish(
        "acme/m",
        catalog("m", *entries)
        | files
        | {"plugins/near/.mcp.json": {"mcpServers": {"s": {"command": "serve"}}}},
    )


def neutral(world, value):
    text = json.dumps(value).replace(str(world.root), "ROOT")
    return json.loads(re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME", text))


def state(world):
    files = (
        world.settings,
        world.project_settings,
        world.local_settings,
        world.credentials,
        world.registry,
        world.records,
    )
    documents = [
        {k: v for k, v in read(file).items() if v != {}} if file.exists() else {} for file in files
    ]
    # Claude Code forgets this mark when other records of the plugin remain.
    cache = tree(world.plugins / "cache", [".in_use", ".orphaned_at"])
    return neutral(world, documents), cache, tree(world.plugins / "marketplaces", [".git"])


def test_the_same_commands_leave_the_same_files_and_give_the_same_fields(world):
    theirs = world.another()
    publish(world, "1.0.0")
    for line in STORY:
        if line == "PUBLISH":
            publish(world, "2.0.0")
            continue
        ours = world.json(*line.split())
        expected = json.loads(theirs.claude(*line.split(), "--json").out.splitlines()[-1])

        assert state(world) == state(theirs), line
        del expected["message"]
        assert {key: ours.get(key) for key in expected} == expected, line


@pytest.mark.parametrize("first", [0, 1])
def test_either_tool_carries_on_after_the_other(world, first):
    publish(world, "1.0.0")
    for number, line in enumerate(STORY[:-1], start=first):
        if line == "PUBLISH":
            publish(world, "2.0.0")
        else:
            (world.mkt if number % 2 else world.claude)(*line.split())

    assert world.claude_loads() == {"far@m": "2.0.0", "needy@m": "1.0.0", "base@m": "1.0.0"}
    assert world.json("doctor")["problems"] == []


def test_listings_hold_every_field_of_claude_codes(world):
    publish(world, "1.0.0")
    for line in STORY[:6]:
        world.mkt(*line.split())

    pairs = [
        *zip(world.json("list"), world.claude_list(), strict=True),
        *zip(
            world.json("marketplace", "list"),
            world.claude("marketplace", "list", "--json").json,
            strict=True,
        ),
        (world.json("configure", "near@m"), world.claude("configure", "near@m", "--json").json),
    ]

    for ours, expected in pairs:
        assert {key: ours.get(key) for key in expected} == expected


def test_claude_code_holds_back_an_entry_that_changed_after_mkt_installed_it(world):
    entry = {
        "name": "p",
        "source": "./p",
        "version": "1.0.0",
        "strict": False,
        "mcpServers": {"s": {"command": "one"}},
    }
    world.publish("acme/m", catalog("m", entry) | {"p/file": ""})
    world.mkt("install", "p", "--marketplace", "acme/m")
    assert world.claude_list()[0]["mcpServers"]["s"]["command"] == "one"

    world.publish("acme/m", catalog("m", entry | {"mcpServers": {"s": {"command": "two"}}}))
    world.mkt("marketplace", "update")
    assert "plugin-declarations-held" in str(world.claude_list())

    world.mkt("update", "p")
    assert world.claude_list()[0]["mcpServers"]["s"]["command"] == "two"
