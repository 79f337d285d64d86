"""Adding a marketplace and installing from it."""

import sys

import pytest

from tests.support.world import Link, Script, catalog, github, plugin, read, tree, write


def test_one_command_adds_the_marketplace_and_installs_at_project_scope(world):
    commit = world.publish_tools()

    result = world.json("install", "lint", "--marketplace", "acme/tools", "--scope", "project")

    assert (result["outcome"], result["pluginId"], result["changed"]) == ("ok", "lint@tools", True)
    assert "teammates lack" in result["warnings"][0]
    assert read(world.settings) == {
        "extraKnownMarketplaces": {"tools": {"source": github("acme/tools")}}
    }
    assert read(world.project_settings) == {"enabledPlugins": {"lint@tools": True}}
    [record] = read(world.records)["plugins"]["lint@tools"]
    assert (record["projectPath"], record["gitCommitSha"]) == (str(world.project), commit)
    assert world.claude_loads() == {"lint@tools": "1.0.0"}


def test_a_repeat_changes_nothing_and_asks_no_server(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    before, requests = world.snapshot(), len(world.host.requests)

    result = world.json("install", "lint", "--marketplace", "acme/tools")

    assert (result["changed"], result["actions"], result["installedVersion"]) == (
        False,
        [],
        "1.0.0",
    )
    assert (world.snapshot(), len(world.host.requests)) == (before, requests)


def test_marketplace_scope_gives_teammates_all_they_need(world):
    world.publish_tools()
    words = "install lint --marketplace acme/tools -s project --marketplace-scope project"
    assert world.json(*words.split())["warnings"] == []
    teammate = world.another()
    write(teammate.project, {".claude/settings.json": world.project_settings.read_text()})

    teammate.mkt("install", "lint@tools", "--scope", "project")

    assert not world.settings.exists()
    assert teammate.claude_loads() == {"lint@tools": "1.0.0"}


def test_several_plugins_install_together_or_not_at_all(world):
    world.publish_tools()

    failure = world.refused("install", "lint", "formt", "--marketplace", "acme/tools")
    result = world.json("install", "lint", "format", "--marketplace", "acme/tools")

    assert failure["failureCode"] == "not_found"
    assert "Did you mean format?" in failure["message"]
    assert [row["pluginId"] for row in result["results"]] == ["lint@tools", "format@tools"]


def test_a_dry_run_predicts_the_steps_and_takes_none(world):
    world.publish_tools()
    before = world.snapshot()

    preview = world.json("install", "lint", "--marketplace", "acme/tools", "--dry-run")
    assert world.snapshot() == before
    real = world.json("install", "lint", "--marketplace", "acme/tools")

    def steps(result):
        return [(step["action"], step["path"], step.get("key")) for step in result["actions"]]

    assert steps(preview) == steps(real) != []


@pytest.mark.parametrize("has_git", [True, False])
def test_files_links_and_versions_are_the_same_as_claude_codes(world, has_git):
    odd = {
        "sub/x/f": "f\n",
        "sub/x/in": Link("f"),
        "sub/x/out": Link("../../run"),
        "run": Script("#!/bin/sh\n"),
        "absolute": Link("/etc/hostname"),
        "roundabout": Link("./sub/../sub/x/f"),
        ".gitattributes": "*.bat text eol=crlf\n*.c ident\n",
        "a.bat": "one\ntwo\n",
        "a.c": "$Id$\n",
    }
    first = world.publish("acme/odd", odd, tag="v1")
    world.publish("acme/odd", {"later": "x"})
    entries = {
        "linked": "./plugins/linked",
        "whole": "./",
        "head": github("acme/odd"),
        "tagged": github("acme/odd", ref="v1"),
        "pinned": {
            "source": "url",
            "url": "https://git.example.com/acme/odd.git",
            "sha": first,
            "ref": "gone",
        },
        "folder": {
            "source": "git-subdir",
            "url": "https://github.com/acme/odd.git",
            "path": "./sub/x/",
        },
        "dotted.name": "./plugins/dotted",
    }
    files = plugin("linked", None) | plugin("dotted", "1.0.0+a/b")
    files |= {
        "shared/s": "s",
        "shared/l": Link("s"),
        "plugins/linked/bin/run": Script("#!/bin/sh\n"),
    }
    links = {
        "shared": "../../shared",
        "dangling": "nothing",
        "away": "../../../x",
        "self": ".",
        "up": "..",
    }
    files |= {f"plugins/linked/{name}": Link(target) for name, target in links.items()}
    world.publish(
        "acme/m", files | catalog("m", *({"name": n, "source": s} for n, s in entries.items()))
    )
    theirs = world.another()

    world.mkt(
        "install", *entries, "--marketplace", "acme/m", env=None if has_git else world.without_git()
    )
    for name in entries:
        theirs.claude("install", name, "--marketplace", "acme/m")

    assert world.installed() == theirs.installed()
    assert tree(world.plugins / "cache") == tree(theirs.plugins / "cache")
    assert world.claude_loads() == theirs.claude_loads()


def test_plugins_that_differ_only_in_case_never_share_a_folder(world):
    world.publish(
        "acme/m",
        catalog("m", "lint", {"name": "Lint", "source": "./plugins/other"})
        | plugin("lint")
        | plugin("Lint", at="plugins/other/"),
    )
    world.mkt("install", "lint", "--marketplace", "acme/m")

    if sys.platform == "linux":
        world.mkt("install", "Lint@m")
        assert not world.cached("Lint@m").samefile(world.cached("lint@m"))
    else:
        assert world.refused("install", "Lint@m")["failureCode"] == "plugin_folder_held"
