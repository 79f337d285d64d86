"""`sync`."""

import pytest

from tests.support.stories import (
    BOTH,
    declare,
    edit_json,
    entry,
    inline_of,
    move_upstream,
    team_project,
)
from tests.support.world import catalog, github, plugin, read, write


@pytest.fixture(autouse=True)
def team(world):
    team_project(world)


def test_sync_installs_each_plugin_at_the_scope_that_declares_it(world):
    world.publish_tools()
    write(
        world.config,
        {
            "settings.json": {
                "extraKnownMarketplaces": {"tools": {"source": github("acme/tools")}},
                "enabledPlugins": {"lint@tools": True, "off@tools": False},
            }
        },
    )
    write(
        world.project, {".claude/settings.local.json": {"enabledPlugins": {"format@tools": True}}}
    )
    settings = world.project_settings.read_bytes()
    world.refused("sync", "--check")

    assert [row["pluginId"] for row in world.json("sync", "--scope", "local")["results"]] == [
        "format@tools"
    ]
    result = world.json("sync")

    scopes = {
        "near@team": "project",
        "far@team": "project",
        "lint@tools": "user",
        "format@tools": "local",
    }
    assert {row["pluginId"]: row["scope"] for row in result["results"]} == scopes
    assert world.claude_loads().keys() == scopes.keys()
    assert world.project_settings.read_bytes() == settings
    assert world.json("sync", "--check")["changed"] is False


def test_each_repository_is_fetched_once(world):
    world.publish("acme/mono", plugin("a") | plugin("b"))
    entries = [
        {"name": n, "source": {"source": "git-subdir", "url": "acme/mono", "path": f"plugins/{n}"}}
        for n in "ab"
    ]
    world.publish(
        "acme/team",
        catalog(
            "team", *entries, *({"name": n, "source": github("acme/far")} for n in ("near", "far"))
        ),
    )
    edit_json(
        world.project_settings,
        lambda data: data["enabledPlugins"].update({"a@team": True, "b@team": True}),
    )

    world.mkt("sync")

    connections = sorted(
        r.path.split("/")[1] for r in world.host.requests if r.path.endswith("info/refs")
    )
    assert connections == ["far.git", "mono.git", "mono.git", "team.git"]  # mono: trees, then files


def test_a_failure_reports_every_cause_and_changes_nothing(world):
    def spoil(data):
        data["enabledPlugins"] |= {"nothing@team": True, "p@unknown": True}
        data["extraKnownMarketplaces"] |= {
            "gone": {"source": github("acme/gone")},
            "alias": {"source": github("acme/team")},
        }

    edit_json(world.project_settings, spoil)

    result = world.refused("sync")

    assert sorted(error["failureCode"] for error in result["errors"]) == [
        "error_not_found",
        "name_mismatch",
        "not_found",
        "not_found",
    ]
    assert "mkt marketplace rename alias team" in result["message"]


def test_prune_removes_what_the_scope_no_longer_names(world):
    world.mkt("sync")
    world.mkt("install", "near@team")
    write(world.project, {".claude/settings.json": {}})

    assert world.json("sync")["changed"] is False
    world.mkt("sync", "--prune")

    assert [(row["id"], row["scope"]) for row in world.claude_list()] == [("near@team", "user")]


def test_a_baseline_file_applies_to_user_scope_with_its_lock_beside_it(world):
    baseline = world.project_settings.rename(world.root / "baseline.json")
    write(world.config, {"settings.json": {"model": "opus"}})
    world.mkt("lock", "--from", baseline)
    move_upstream(world)

    world.mkt("sync", "--locked", "--from", baseline)

    assert (world.root / "mkt.lock").exists()
    assert read(world.settings) == {"model": "opus"} | read(baseline)
    assert world.claude_loads() == BOTH
    assert world.json("sync", "--locked", "--from", baseline)["changed"] is False


def test_prune_removes_a_marketplace_that_nothing_declares_or_uses_any_more(world):
    world.mkt("sync")
    write(world.project, {".claude/settings.json": {}})

    world.mkt("sync", "--prune")

    assert world.installed() == {}
    assert world.claude("marketplace", "list", "--json").json == []
    assert not (world.plugins / "marketplaces/team").exists()


def test_a_managed_dependency_is_settled_by_one_sync(world):
    world.publish(
        "acme/m", catalog("m", "app", "lib") | plugin("app", dependencies=["lib"]) | plugin("lib")
    )
    world.set_policy(
        enabledPlugins={"app@m": True}, extraKnownMarketplaces={"m": {"source": github("acme/m")}}
    )
    world.mkt("sync")
    assert world.installed() == BOTH | {"app@m": "1.0.0", "lib@m": "1.0.0"}
    assert world.json("sync")["changed"] is False


def test_a_baselines_inline_marketplace_can_change(world):
    baseline = world.project_settings.rename(world.root / "baseline.json")
    world.publish("acme/new", plugin("new", at=""))

    for names in (["far"], ["far", "new"]):
        declare(baseline, "m", inline_of("m", *map(entry, names)), *names)
        world.mkt("sync", "--from", baseline)

    assert world.claude_loads() == {"far@m": "1.0.0", "new@m": "1.0.0"}


def test_sync_skips_plugins_that_belong_to_no_marketplace(world):
    keys = ["x@builtin", "x@skills-dir", "x@inline", "x@synced"]
    write(world.config, {"settings.json": {"enabledPlugins": dict.fromkeys(keys, True)}})
    world.mkt("sync")
    assert world.installed() == BOTH
