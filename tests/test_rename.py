"""`marketplace rename`."""

import json
import os

import pytest

from tests.support.stories import (
    REFUSED,
    assert_whole,
    codes,
    declare,
    entry,
    inline,
    inline_of,
    refused_inline_marketplace,
    stop_hook,
)
from tests.support.world import MKT, catalog, github, plugin, read, write


def test_the_new_name_is_complete_before_anything_of_the_old_goes(world):
    refused_inline_marketplace(world)
    kinds = [
        step["action"] for step in world.json("marketplace", "rename", REFUSED, "acme")["actions"]
    ]
    removals = [kind in ("delete", "set-aside") for kind in kinds]
    assert removals == sorted(removals)
    assert any(removals)


@pytest.mark.parametrize("new", ["healthcare", "c1aude-plugins", "a b", "Taken", "taken"])
def test_the_new_name_must_pass_the_rules(world, new):
    refused_inline_marketplace(world)
    world.mkt("marketplace", "add", write(world.root / "taken", catalog("taken")))
    assert world.refused("marketplace", "rename", REFUSED, new)["failureCode"] != "internal_error"


@pytest.mark.parametrize("trouble", ["read-only", "broken"])
def test_one_file_that_cannot_be_written_stops_the_whole_rename(world, trouble):
    settings = refused_inline_marketplace(world) / ".claude/settings.json"
    settings.chmod(0o444) if trouble == "read-only" else settings.write_text("{,")
    assert str(settings) in world.refused("marketplace", "rename", REFUSED, "acme")["message"]


def test_a_marketplace_that_is_only_declared_is_renamed_in_named_projects_too(world):
    text = json.dumps(
        {
            "additionalMarketplaces": {"a": 1, REFUSED: {"source": inline(REFUSED)}, "z": 2},
            "enabledPlugins": {f"db@{REFUSED}": True},
        }
    )
    elsewhere = write(world.new_project("elsewhere"), {".claude/settings.json": text})

    world.mkt("marketplace", "rename", REFUSED, "acme", "--project", elsewhere)

    assert (elsewhere / ".claude/settings.json").read_text() == text.replace(REFUSED, "acme")
    assert not world.registry.exists()


def test_managed_settings_are_the_administrators_to_edit(world):
    refused_inline_marketplace(world)
    managed = {"extraKnownMarketplaces": {REFUSED: {"source": inline(REFUSED)}}}
    world.set_policy(**managed)
    copy = write(world.root, {"copy.json": managed}) / "copy.json"

    refusal = world.refused("marketplace", "rename", REFUSED, "acme")
    world.mkt("marketplace", "rename", REFUSED, "acme", "--file", copy)
    assert f'rename the key "{REFUSED}" to "acme"' in refusal["message"]
    assert f"db@{REFUSED}" in world.installed()
    world.set_policy(**read(copy))
    world.mkt("migrate", "--yes")

    assert world.claude_loads() == {"db@acme": "1.0.0"}
    assert_whole(world, "db@acme")


def test_a_plugin_that_a_session_has_loaded_is_not_renamed_under_it(world):
    refused_inline_marketplace(world)
    write(world.cached(f"db@{REFUSED}"), {f".in_use/{os.getpid()}": {"pid": os.getpid()}})

    for words in (["marketplace", "rename", REFUSED, "acme"], ["migrate", "--yes"]):
        assert world.refused(*words)["failureCode"] == "plugin_in_use"
    assert world.refused("migrate", "--check")["failureCode"] == "migration_needed"


def test_a_real_session_holds_back_the_rename_of_a_folder_marketplace(world):
    kit, said = world.root / "kit", world.root / "said"
    rename = f"cp {world.root}/next.json {kit}/.claude-plugin/marketplace.json; {MKT} migrate --yes"
    hooks = {"plugins/p/hooks/hooks.json": stop_hook(f"{rename} --json > {said}; true")}
    write(kit, catalog("kit", "p") | plugin("p") | hooks)
    write(world.root, {"next.json": next(iter(catalog("box", "p").values()))})
    world.mkt("install", "p", "--marketplace", kit)

    world.start_claude()

    assert read(said)["failureCode"] == "plugin_in_use"
    world.mkt("migrate", "--yes")
    assert world.installed() == {"p@box": "1.0.0"}


def test_a_ban_holds_under_both_names_until_every_user_has_migrated(world):
    world.publish_tools()
    world.mkt("install", "lint", "format", "--marketplace", "acme/tools")
    policy = {
        "extraKnownMarketplaces": {"tools": {"source": github("acme/tools")}},
        "enabledPlugins": {"lint@tools": False},
    }
    world.set_policy(**policy)
    world.publish("acme/tools", catalog("kit", "lint", "format"))
    copy = write(world.root, {"next.json": policy}) / "next.json"

    world.mkt("marketplace", "rename", "tools", "kit", "--file", copy)

    assert read(copy)["enabledPlugins"] == {"lint@tools": False, "lint@kit": False}
    world.set_policy(**read(copy))
    assert not [row for row in world.claude_list() if "lint" in row["id"] and row["enabled"]]
    world.mkt("migrate", "--yes")
    assert world.start_claude().plugins.keys() == {"format@kit"}


def test_the_administrator_is_told_of_every_place_that_holds_the_name(world):
    world.set_policy(
        extraKnownMarketplaces={"team": {"source": inline("team")}},
        strictKnownMarketplaces=[inline("team")],
    )
    message = world.refused("marketplace", "rename", "team", "acme")["message"]
    assert "strictKnownMarketplaces" in message
    assert "dependencies" in message


def test_the_administrator_is_not_told_to_use_a_refused_name(world):
    world.set_policy(extraKnownMarketplaces={"team": {"source": inline("team")}})
    message = world.refused("marketplace", "rename", "team", "claude-plugins-official")["message"]
    assert "rule: reserved" in message
    assert "must edit" not in message


def test_rename_names_a_plugin_whose_own_manifest_needs_the_old_name(world):
    world.publish("acme/db", plugin("db", at=""))
    world.publish("acme/app", plugin("app", at="", dependencies=["db@team"]))
    declare(world.settings, "team", inline_of("team", entry("db"), entry("app")))
    world.mkt("install", "app@team")

    assert "app@acme will not load" in world.mkt("marketplace", "rename", "team", "acme").err
    assert codes(world.refused("doctor")) == ["dependency-unsatisfied"]


def test_an_administrators_copy_takes_only_the_publishers_name(world):
    world.publish_tools()
    declare(copy := world.root / "copy.json", "tools", github("acme/tools"))
    result = world.refused("marketplace", "rename", "tools", "kit", "--file", copy)
    assert "Ask its publisher" in result["message"]
