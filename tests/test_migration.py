"""Renames and moves that lose nothing."""

import json

import pytest

from tests.support.stories import (
    OPTIONS,
    REFUSED,
    SECRET,
    inline,
    refused_inline_marketplace,
    timeless,
)
from tests.support.world import catalog, github, plugin, read, tree, write


@pytest.fixture
def configured(world):
    """lint@tools from acme/tools, with an option, a secret and data."""
    world.publish("acme/tools", catalog("tools", "lint") | plugin("lint", userConfig=OPTIONS))
    world.mkt(
        "install",
        "lint",
        "--marketplace",
        "acme/tools",
        "--config",
        "port=5",
        "--config",
        f"token={SECRET}",
    )
    write(world.plugins, {"data/lint-tools/rows": "precious"})


def assert_whole(world, plugin_id):
    assert world.claude("configure", plugin_id, "--json").json["unconfigured"] == []
    assert (world.plugins / "data" / plugin_id.replace("@", "-") / "rows").read_text() == "precious"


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
    entry = {"name": "check", "source": "./plugins/lint"}
    world.publish(
        "acme/tools", catalog(marketplace, entry, renames={"lint": "linter", "linter": "check"})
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


def test_removing_a_refused_inline_marketplace_points_to_migrate(world):
    refused_inline_marketplace(world)
    assert "mkt migrate" in world.mkt("marketplace", "remove", REFUSED, "--dry-run").err


def test_a_folder_that_a_session_has_loaded_outlives_the_rename(world):
    refused_inline_marketplace(world)
    lease = write(world.cached(f"db@{REFUSED}"), {".in_use/1": {"pid": 1}})
    world.mkt("marketplace", "rename", REFUSED, "acme")
    assert (lease / ".orphaned_at").exists()
    assert not (world.cached("db@acme") / ".in_use").exists()
