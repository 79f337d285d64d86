"""`undo`."""

import shutil

import pytest

from tests.support.stories import (
    REFUSED,
    SECRET,
    configured_lint,
    declare,
    edit_json,
    entry,
    inline_of,
    install_lint,
    lint_and_format,
    refused_inline_marketplace,
)
from tests.support.world import Link, catalog, github, plugin, tree, write


@pytest.fixture
def installed(world):
    lint_and_format(world)


def test_undo_walks_back_through_every_change_offline(world):
    world.publish_tools()
    snapshots, story = (
        [],
        [
            "install lint --marketplace acme/tools",
            "install format -s local",
            "disable lint",
            "update lint",
            "marketplace remove tools",
        ],
    )
    for line in story:
        snapshots.append(world.snapshot())
        world.mkt(*line.split())
        world.publish("acme/tools", plugin("lint", "2.0.0"))
    world.host.fault = "down"

    assert [step["command"] for step in world.json("undo", "--list")["history"]] == [
        f"mkt {line}" for line in reversed(story)
    ]
    assert world.refused("undo")["failureCode"] == "confirmation_required"
    for snapshot in reversed(snapshots):
        world.mkt("undo", "--yes")
        assert world.snapshot() == snapshot
    assert world.json("undo", "--yes")["changed"] is False


def test_undo_returns_data_and_secrets(world):
    refused_inline_marketplace(world)
    before = world.snapshot()
    world.mkt("marketplace", "remove", REFUSED)
    assert SECRET not in world.credentials.read_text() + str(tree(world.plugins))

    assert SECRET not in str(world.mkt("undo", "--yes", "--json"))

    assert world.snapshot() == before
    assert not (world.config / ".mkt-secrets").exists()


def test_undo_keeps_what_claude_code_did_since(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    world.mkt("install", "lint")
    world.claude("install", "format@tools")
    world.claude("marketplace", "update", "tools")

    world.mkt("undo", "--yes")

    assert world.claude_loads() == {"format@tools": "1.0.0"}
    assert "format@tools has been installed" in world.refused("undo", "--yes")["message"]


def test_undo_refuses_and_names_a_key_that_has_changed(world, installed):
    edit_json(world.settings, lambda data: data["enabledPlugins"].update({"lint@tools": False}))
    assert "enabledPlugins.lint@tools" in world.refused("undo", "--yes")["message"]


def test_undo_never_overwrites_data_that_was_made_since(world, installed):
    data = write(world.plugins / "data/lint-tools", {"db": "old"})
    world.mkt("uninstall", "lint")
    write(data, {"db": "new"})
    assert str(data) in world.refused("undo", "--yes")["message"]


def test_a_journal_of_a_newer_mkt_is_not_misread(world, installed):
    [journal] = world.plugins.glob("mkt/history/*/journal.json")
    edit_json(journal, lambda data: data.update(version=99))
    assert "newer mkt" in world.refused("undo", "--yes")["message"]


def test_undo_respects_a_read_only_file(world, installed):
    world.settings.chmod(0o444)
    assert world.refused("undo", "--yes")["failureCode"] == "settings_write_failed"


def test_undo_does_not_write_through_a_link_out_of_the_project(world):
    install_lint(world, "-s", "project")
    world.mkt("uninstall", "lint", "-s", "project")
    write(world.root, {"victim.json": {}, "project/.claude/settings.json": None})
    write(world.project, {".claude/settings.json": Link("../../victim.json")})
    assert "leads out" in world.refused("undo", "--yes")["message"]


def test_undo_does_not_bring_back_a_deleted_project(world):
    install_lint(world, "-s", "project", cwd=(gone := world.new_project("gone")))
    world.mkt("marketplace", "remove", "tools", "--everywhere")
    shutil.rmtree(gone)

    assert f"{gone} is gone" in world.mkt("undo", "--yes").err
    assert not gone.exists()


def test_undo_spares_a_folder_that_claude_code_has_loaded(world, installed):
    write(world.cached("lint@tools"), {".in_use/1": {"pid": 1}})
    world.mkt("undo", "--yes")
    assert world.installed() == {}
    assert (world.cached("lint@tools") / "skills/lint/SKILL.md").exists()


def test_undoing_a_rename_carries_back_what_was_saved_since(world):
    world.publish("acme/db", plugin("db", at=""))
    declare(world.settings, "team", inline_of("team", entry("db")))
    world.mkt("install", "db@team")
    world.mkt("marketplace", "rename", "team", "acme")
    write(world.plugins, {"data/db-acme/rows": "precious"})

    world.mkt("undo", "--yes")

    assert (world.plugins / "data/db-team/rows").read_text() == "precious"


def test_undo_takes_away_nothing_that_managed_settings_require(world, installed):
    world.set_policy(enabledPlugins={"lint@tools": True})
    assert world.refused("undo", "--yes")["failureCode"] == "managed_settings_override"


def test_undo_brings_back_nothing_that_policy_blocks(world, installed):
    world.mkt("marketplace", "remove", "tools")
    world.set_policy(blockedMarketplaces=[github("acme/tools")])
    assert world.refused("undo", "--yes")["failureCode"] == "source_blocked_by_policy"


@pytest.mark.parametrize("replaced", [False, True])
def test_undo_returns_no_plugin_to_a_marketplace_that_is_gone_or_replaced(world, replaced):
    configured_lint(world)
    world.mkt("uninstall", "lint")
    world.claude("marketplace", "remove", "tools")
    if replaced:
        world.publish("rival/tools", catalog("tools", "lint") | plugin("lint", "2.0.0"))
        world.claude("marketplace", "add", "rival/tools")

    assert "removed or replaced" in world.refused("undo", "--yes")["message"]


def test_an_update_can_be_undone_after_clean(world):
    install_lint(world)
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    world.mkt("update", "lint")
    world.mkt("clean")

    world.mkt("undo", "--yes")

    assert world.claude_loads() == {"lint@tools": "1.0.0"}
    assert world.json("doctor")["problems"] == []
