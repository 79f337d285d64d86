"""`marketplace set-source`."""

import pytest

from tests.support.stories import (
    OPTIONS,
    assert_whole,
    codes,
    configured_lint,
    declare,
    entry,
    inline_of,
    install_lint,
    timeless,
)
from tests.support.world import catalog, github, plugin, read, write


@pytest.fixture
def configured(world):
    configured_lint(world)


def test_set_source_keeps_plugins_and_names_those_that_are_lacking(world, configured):
    world.publish("fork/tools", catalog("tools", "lint") | plugin("lint", userConfig=OPTIONS))
    world.publish("fork/bare", catalog("tools"))
    world.mkt("marketplace", "add", "acme/tools", "-s", "project")
    before = timeless(world)

    assert world.json("marketplace", "set-source", "tools", "fork/bare", "--dry-run")[
        "missingPlugins"
    ] == ["lint@tools"]
    assert timeless(world) == before
    world.mkt("marketplace", "set-source", "tools", "git@git.example.com:fork/tools.git#main")

    source = {"source": "git", "url": "git@git.example.com:fork/tools.git", "ref": "main"}
    assert read(world.project_settings)["extraKnownMarketplaces"]["tools"]["source"] == source
    assert world.claude_loads() == {"lint@tools": "1.0.0"}
    assert_whole(world, "lint@tools")
    assert (
        world.json("marketplace", "set-source", "tools", "git@git.example.com:fork/tools.git#main")[
            "changed"
        ]
        is False
    )


def test_set_source_checks_the_name_and_policy(world, configured):
    world.publish("fork/kit", catalog("kit", "lint") | plugin("lint", userConfig=OPTIONS))
    world.set_policy(blockedMarketplaces=[github("evil/*")])

    assert (
        world.refused("marketplace", "set-source", "tools", "evil/tools")["failureCode"]
        == "source_blocked_by_policy"
    )
    assert (
        world.refused("marketplace", "set-source", "tools", "fork/kit")["failureCode"]
        == "name_mismatch"
    )
    world.mkt("marketplace", "set-source", "tools", "fork/kit", "--rename")

    assert world.claude_loads() == {"lint@kit": "1.0.0"}
    assert_whole(world, "lint@kit")


def test_set_source_puts_no_path_of_this_machine_in_a_shared_file(world):
    install_lint(world, "-s", "project", "--marketplace-scope", "project")
    folder = write(world.home / "tools", catalog("tools", "lint") | plugin("lint"))
    result = world.refused("marketplace", "set-source", "tools", folder, cwd=world.home)
    assert "Teammates lack" in result["message"]


@pytest.mark.parametrize(("name", "words"), [("tools", ["set-source", "tools"]), ("mine", ["add"])])
def test_a_download_never_replaces_the_users_own_folder(world, name, words):
    world.publish_tools()
    world.mkt("marketplace", "add", write(world.plugins / "marketplaces/tools", catalog(name)))
    assert "in the way" in world.refused("marketplace", *words, "acme/tools")["message"]


def test_set_source_names_plugins_whose_folder_the_source_lacks(world):
    install_lint(world)
    result = world.json(
        "marketplace", "set-source", "tools", "acme/tools", "--sparse", ".claude-plugin"
    )
    assert result["missingPlugins"] == ["lint@tools"]
    assert codes(world.refused("doctor")) == ["source-missing"]


def test_set_source_says_that_it_replaces_an_inline_catalog(world):
    world.publish_tools()
    declare(world.settings, "tools", inline_of("tools", entry("db")))
    assert "inline catalog" in world.mkt("marketplace", "set-source", "tools", "acme/tools").err


def test_a_marketplace_moves_from_a_folder_to_git_and_back_with_its_data(world):
    folder = write(world.root / "m", catalog("near", "p") | plugin("p"))
    world.publish("acme/far", catalog("far", "p") | plugin("p"))
    world.mkt("install", "p", "--marketplace", folder)
    write(world.plugins, {"data/p-near/rows": "precious"})

    world.mkt("marketplace", "set-source", "near", "acme/far", "--rename")
    assert world.claude_loads() == {"p@far": "1.0.0"}
    world.mkt("marketplace", "set-source", "far", folder, "--rename")
    assert world.claude_loads() == {"p@near": "1.0.0"}
    assert world.json("doctor")["problems"] == []
    world.mkt("undo", "--yes")
    world.mkt("undo", "--yes")

    assert world.claude_loads() == {"p@near": "1.0.0"}
    assert (world.plugins / "data/p-near/rows").read_text() == "precious"
