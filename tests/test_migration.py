"""`migrate`: following renames and losing nothing."""

import shutil

import pytest

from tests.support.stories import (
    REFUSED,
    SECRET,
    assert_whole,
    configured_lint,
    declare,
    edit_json,
    entry,
    inline_of,
    install_lint,
    lint_and_format,
    refused_inline_marketplace,
)
from tests.support.world import catalog, plugin, read, tree, write


@pytest.fixture
def configured(world):
    configured_lint(world)


def test_a_refused_inline_marketplace_migrates_whole_and_undoes_whole(world):
    other = refused_inline_marketplace(world)
    assert "refuses the marketplace name" in str(world.claude_list())
    assert "mkt migrate" in str(world.json("list"))
    before, requests, settings = (
        world.snapshot(),
        len(world.host.requests),
        world.settings.read_text(),
    )

    world.refused("migrate", "--check")
    assert world.refused("migrate")["failureCode"] == "confirmation_required"
    ran = world.mkt("migrate", "--rename", f"{REFUSED}=acme", "--yes", "--json")

    assert world.settings.read_text() == settings.replace(REFUSED, "acme")
    assert world.claude_loads() == {"db@acme": "1.0.0"}
    assert world.claude_loads(cwd=other) == {"db@acme": "1.0.0", "app@acme": "1.0.0"}
    assert_whole(world, "db@acme")
    assert len(world.host.requests) == requests
    assert REFUSED not in str(
        {k: v for k, v in world.snapshot().items() if ".claude.json" not in k}
    )
    assert SECRET not in str(ran) + str(tree(world.plugins))
    assert "my-login" not in str(tree(world.config / ".mkt-secrets"))
    assert {path.stat().st_mode & 0o777 for path in (world.config / ".mkt-secrets").iterdir()} == {
        0o600
    }
    assert world.json("migrate", "--rename", f"{REFUSED}=acme", "--yes")["changed"] is False
    world.mkt("migrate", "--check")

    world.mkt("undo", "--yes")
    after = world.snapshot()
    assert {k: after[k] for k in after if ".claude.json" not in k and "sweep" not in k} == {
        k: before[k] for k in before if ".claude.json" not in k and "sweep" not in k
    }


def test_migrate_proposes_a_name_that_passes(world):
    refused_inline_marketplace(world)
    [migration] = world.json("migrate", "--yes")["migrations"]
    assert world.claude_loads() == {f"db@{migration['to']}": "1.0.0"}


def test_a_fetched_marketplace_takes_only_its_publishers_name(world, configured):
    assert "Ask its publisher" in world.refused("marketplace", "rename", "tools", "mine")["message"]
    world.publish("acme/tools", catalog("kit", "lint"))

    assert "mkt migrate" in world.json("marketplace", "update")["warnings"][0]
    assert "mkt migrate" in world.mkt("list").err
    world.mkt("migrate", "--yes")

    assert world.claude_loads() == {"lint@kit": "1.0.0"}
    assert_whole(world, "lint@kit")
    assert world.json("doctor")["problems"] == []
    assert world.json("marketplace", "update")["changed"] is False


@pytest.mark.parametrize("marketplace", ["tools", "kit"])
def test_a_renamed_plugin_keeps_its_data_and_secrets(world, configured, marketplace):
    renamed = {"name": "check", "source": "./plugins/lint"}
    world.publish(
        "acme/tools", catalog(marketplace, renamed, renames={"lint": "linter", "linter": "check"})
    )

    world.mkt("migrate", "--yes")

    assert world.claude_loads() == {f"check@{marketplace}": "1.0.0"}
    assert_whole(world, f"check@{marketplace}")
    world.mkt("migrate", "--check")


def test_a_withdrawn_plugin_is_uninstalled_and_its_data_kept(world, configured):
    world.publish("acme/tools", catalog("tools", renames={"lint": None}))
    world.mkt("migrate", "--yes")
    assert world.claude_list() == []
    assert (world.plugins / "data/lint-tools/rows").exists()
    world.mkt("migrate", "--check")


def test_version_1_records_are_upgraded(world, configured):
    write(
        world.plugins,
        {
            world.records.name: {
                "version": 1,
                "plugins": {
                    "lint@tools": {"version": "1.0.0", "installPath": "/old", "isLocal": False}
                },
            }
        },
    )
    assert world.json("list")[0]["scope"] == "user"

    world.mkt("migrate", "--yes")

    record = {"version": "1.0.0", "installPath": str(world.cached("lint@tools")), "scope": "user"}
    assert read(world.records) == {"version": 2, "plugins": {"lint@tools": [record]}}


def test_removing_a_refused_inline_marketplace_points_to_migrate(world):
    refused_inline_marketplace(world)
    assert "mkt migrate" in world.mkt("marketplace", "remove", REFUSED, "--dry-run").err


def test_a_publishers_new_name_reaches_other_projects(world, configured):
    world.mkt("install", "lint", "-s", "project", cwd=(other := world.new_project("other")))
    world.publish("acme/tools", catalog("kit", "lint"))

    world.mkt("migrate", "--yes")

    assert read(other / ".claude/settings.json") == {"enabledPlugins": {"lint@kit": True}}
    assert sorted(row["scope"] for row in read(world.records)["plugins"]["lint@kit"]) == [
        "project",
        "user",
    ]
    assert_whole(world, "lint@kit")


@pytest.mark.parametrize("edited", ["key", "file"])
def test_migrate_finishes_a_rename_that_was_begun_by_hand(world, edited):
    refused_inline_marketplace(world)
    text = world.settings.read_text()
    world.settings.write_text(text.replace(REFUSED, "acme", 1 if edited == "key" else -1))

    world.mkt("migrate", "--yes")

    assert world.claude_loads() == {"db@acme": "1.0.0"}


def test_migrate_renames_an_inline_catalog_that_was_edited_since(world):
    theirs = refused_inline_marketplace(world) / ".claude/settings.json"
    for file in (world.settings, theirs):
        edit_json(
            file,
            lambda data: data["extraKnownMarketplaces"][REFUSED]["source"]["plugins"].append(
                entry("new")
            ),
        )
    theirs.write_text(theirs.read_text().replace(REFUSED, "acme"))

    world.mkt("migrate", "--rename", f"{REFUSED}=acme", "--yes")

    assert world.installed() == {"db@acme": "1.0.0", "app@acme": "1.0.0"}


def test_one_marketplace_that_cannot_move_does_not_stop_the_others(world):
    refused_inline_marketplace(world)
    install_lint(world)
    world.publish("acme/other", catalog("kit"))
    world.mkt("marketplace", "add", "acme/other")
    world.publish("acme/tools", catalog("kit", "lint"))

    ran = world.mkt("migrate", "--rename", f"{REFUSED}=acme", "--yes", status=1)

    assert '"tools" cannot become "kit"' in ran.out
    assert world.installed().keys() == {"db@acme", "app@acme", "lint@tools"}


def test_migrate_follows_a_rename_whose_successor_is_already_on(world):
    lint_and_format(world)
    world.mkt("disable", "lint")
    world.publish("acme/tools", catalog("tools", "format", renames={"lint": "format"}))

    world.mkt("migrate", "--yes")

    assert world.installed() == world.claude_loads() == {"format@tools": "1.0.0"}


def test_a_renamed_plugin_updates_from_its_successors_source(world):
    world.publish("acme/old", plugin("old", at=""))
    world.publish("acme/new", plugin("new", "2.0.0", at=""))
    world.publish("acme/m", catalog("m", entry("old")))
    world.mkt("install", "old", "--marketplace", "acme/m")
    world.publish("acme/m", catalog("m", entry("new"), renames={"old": "new"}))

    world.mkt("migrate", "--yes")
    world.mkt("update", "new")

    assert world.claude_loads() == {"new@m": "2.0.0"}


def test_migrate_merges_with_the_new_name_that_claude_code_added_by_its_url(world):
    install_lint(world)
    world.publish("acme/tools", catalog("kit", "lint"))
    world.claude("marketplace", "add", "https://github.com/acme/tools.git")
    world.claude("install", "lint@kit")

    world.mkt("migrate", "--yes")

    assert world.claude_loads() == {"lint@kit": "1.0.0"}


def test_migrate_does_not_hand_a_users_plugins_to_a_checkouts_marketplace(world):
    world.publish("acme/db", plugin("db", at=""))
    declare(world.settings, "team", inline_of("team", entry("db")))
    world.mkt("install", "db@team")
    declare(world.project_settings, "acme", inline_of("acme", entry("db")))
    world.mkt("install", "db@acme", "-s", "project")

    assert world.json("migrate", "--yes")["changed"] is False


def test_a_check_that_cannot_ask_the_source_does_not_pass(world):
    install_lint(world)
    shutil.rmtree(world.upstream("acme/tools"))
    assert "was not refreshed" in world.mkt("migrate", "--check", status=2).err
