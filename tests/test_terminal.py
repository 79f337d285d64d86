"""What a person reads: tables, previews, and the defaults that save a second try."""

import re
from datetime import datetime, timedelta

import pytest
from rich.cells import cell_len

from tests.support.stories import OPTIONS
from tests.support.terminal import at_a_terminal
from tests.support.world import catalog, plugin


@pytest.mark.parametrize("columns", [40, 80, 120])
def test_no_table_is_wider_than_the_window(world, columns):
    name, repo = "python-development", "a-long-organization/a-long-repository"
    entry = {"name": name, "source": f"./plugins/{name}", "description": "検査する " * 40}
    world.publish(repo, catalog("acme-plugins-everyday-1", entry) | plugin(name, None))
    world.mkt("install", name, "--marketplace", repo, "--scope", "project")

    for command in ("list --data-size", "search python", "marketplace list", "undo --list"):
        status, shown = at_a_terminal(world, *command.split(), env={"NO_COLOR": 1}, columns=columns)
        assert status == 0
        assert max(map(cell_len, shown.splitlines())) <= columns, shown
    if columns >= 80:
        shown = at_a_terminal(world, "list", columns=columns)[1]
        assert re.search(rf"{name}@acme-plugins-everyday-1 .* enabled\s+github:a-long", shown)


def test_list_shows_what_applies_here_and_counts_the_rest(world):
    world.publish_tools()
    other = world.new_project("other")
    world.mkt("install", "format", "--marketplace", "acme/tools", "-s", "project", cwd=other)
    assert world.mkt("list").out.startswith("No plugins apply here. 1 install in other projects")
    world.mkt("install", "lint")

    shown = world.mkt("list").out

    assert ("lint@tools" in shown, "format@tools" in shown) == (True, False)
    assert shown.endswith("1 install in other projects: `mkt list --all`.\n")
    assert f"in {other}" in world.mkt("list", "--all").out
    assert [row["id"] for row in world.json("list")] == ["format@tools", "lint@tools"]


def test_previews_say_what_would_happen(world):
    world.publish_tools()
    world.publish("acme/tools", plugin("lint", userConfig=OPTIONS))
    world.publish("acme/moved", catalog("tools", "lint") | plugin("lint"))
    world.publish("acme/more", catalog("more"))
    world.mkt("install", "lint", "--marketplace", "acme/tools", "--config", "port=1")
    previews = {
        "install format": "Would install plugin: format@tools",
        "uninstall lint": "Would uninstall plugin: lint (scope: user). Its options would go too",
        "disable lint": "Would disable plugin: lint",
        "disable --all": "Would disable 1 plugin",
        "configure lint port=2": "Would save port",
        "undo": "Would undo `mkt install",
        "seed ../seed --scope user": "would hold 1 plugin",
        "marketplace add acme/more": "Would add marketplace: more",
        "marketplace update": "Would update marketplace: tools",
        "marketplace remove tools": "Would remove marketplace: tools",
        "marketplace set-source tools acme/moved": "tools would come from github:acme/moved",
    }

    for command, wording in previews.items():
        assert wording in world.mkt(*command.split(), "--dry-run").out
    world.mkt("pin", "lint")
    assert "would no longer be held" in world.mkt("unpin", "lint", "--dry-run").out
    world.publish("acme/tools", catalog("kit", "lint"))
    renaming = world.mkt("marketplace", "rename", "tools", "kit", "--dry-run")
    assert "Would rename tools to kit" in renaming.out


def test_a_plugin_that_is_enabled_from_two_marketplaces_is_pointed_out(world):
    world.publish_tools()
    world.publish("acme/more", catalog("more", "lint") | plugin("lint"))
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    warning = "lint is enabled from 2 marketplaces: lint@tools, lint@more."

    assert warning in world.mkt("install", "lint", "--marketplace", "acme/more").err
    assert warning in world.mkt("list").err
    world.mkt("disable", "lint@tools")
    assert world.mkt("list").err == ""
    assert warning in world.mkt("enable", "lint@tools").err


def test_uninstall_takes_the_only_scope_that_has_the_plugin(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools", "--scope", "project")
    world.mkt("install", "format", "--scope", "local")
    assert world.refused("uninstall", "lint", "-s", "user")["installedScope"] == "project"

    result = world.json("uninstall", "lint", "format")

    assert [row["scope"] for row in result["results"]] == ["project", "local"]
    assert world.installed() == {}


def test_uninstall_does_not_guess_between_scopes_or_reach_into_other_projects(world):
    world.publish_tools()
    for scope in ("user", "project", "local"):
        world.mkt("install", "lint", "--marketplace", "acme/tools", "--scope", scope)
    world.mkt("install", "format", "--scope", "project", cwd=world.new_project("other"))

    assert world.json("uninstall", "lint")["scope"] == "user"
    for name in ("lint", "format"):
        assert world.refused("uninstall", name)["failureCode"] == "not_installed_at_scope"


@pytest.mark.parametrize("command", ["enable", "disable", "update", "pin", "configure", "verify"])
def test_a_plugin_that_is_not_installed_here_is_located(world, command):
    world.publish_tools()
    other = world.new_project("other")
    world.mkt("install", "lint", "--marketplace", "acme/tools", "-s", "project", cwd=other)

    assert f"of {other}. Run this there" in world.mkt(command, "lint", status=None).err
    assert '"tools" is a marketplace' in world.mkt(command, "tools", status=None).err


def test_a_wrong_scope_is_answered_with_the_right_one(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    assert "Use --scope user." in world.refused("update", "lint", "-s", "local")["message"]


def test_a_far_fetched_name_is_not_suggested(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    assert "--marketplace OWNER/REPO" in world.refused("install", "linear")["message"]
    assert "`mkt install acme/x --dry-run`" in world.refused("details", "acme/x")["message"]


@pytest.mark.parametrize("command", ["install", "details", "search"])
def test_a_marketplaces_name_in_place_of_its_source_is_answered_with_the_source(world, command):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    refusal = world.refused(command, "lint", "--marketplace", "tools")
    assert "type `--marketplace acme/tools`" in refusal["message"]


def test_a_suggested_command_is_not_broken_across_lines(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools", "--at", "1.0.0")
    assert "`mkt unpin lint@tools`" in at_a_terminal(world, "update", "lint", columns=40)[1]


def test_the_history_shows_local_time_to_the_minute(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    stamp = datetime.fromisoformat(world.json("undo", "--list")["history"][0]["time"])

    shown = world.mkt("undo", "--list", env={"TZ": "EAST-9"}).out

    assert f"{stamp + timedelta(hours=9):%Y-%m-%d %H:%M}  mkt marketplace add" in shown
