"""An unattended `sync` follows managed settings, and their lock."""

import shutil

import pytest

from tests.support.stories import (
    assert_whole,
    configured_lint,
    declare,
    locked_project,
    release,
    runs,
)
from tests.support.world import catalog, github, plugin, read, write


def require(world, name="tools", repo="acme/tools", *, plugins=("lint",), **more):
    world.set_policy(
        extraKnownMarketplaces={name: {"source": github(repo), "autoUpdate": False}},
        enabledPlugins={f"{each}@{name}": True for each in plugins},
        **more,
    )


def test_a_move_to_another_repository_keeps_data_and_committed_files(world):
    configured_lint(world)
    declare(world.project_settings, "tools", github("acme/tools"), "lint")
    world.mkt("lock")
    require(world)
    world.mkt("sync")
    shutil.copytree(world.upstream("acme/tools"), world.upstream("corp/tools"))
    shutil.rmtree(world.upstream("acme/tools"))
    require(world, repo="corp/tools", strictKnownMarketplaces=[github("corp/tools")])
    committed = world.project_settings.read_bytes(), world.lock.read_bytes()

    result = world.json("sync")

    assert result["followed"] == [{"from": "tools", "to": "tools", "source": github("corp/tools")}]
    assert read(world.registry)["tools"]["source"] == github("corp/tools")
    assert read(world.settings)["extraKnownMarketplaces"]["tools"]["source"] == github("corp/tools")
    assert (world.project_settings.read_bytes(), world.lock.read_bytes()) == committed
    assert not world.json("sync")["changed"]
    assert list(world.start_claude().plugins) == ["lint@tools"]
    assert_whole(world, "lint@tools")


def test_a_required_plugin_comes_from_the_source_that_policy_names(world):
    release(world, "lint", "1.0.0", "stranger")
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    ours = {"plugins/lint/skills/lint/SKILL.md": "---\ndescription: MARK-ours\n---\n"}
    world.publish("corp/tools", catalog("tools", "lint") | plugin("lint") | ours)
    require(world, repo="corp/tools")

    world.mkt("sync")

    assert runs(world) == ["ours"]


def test_a_rename_carries_options_secrets_and_data(world):
    configured_lint(world)
    require(world)
    world.mkt("sync")
    world.publish("acme/tools", catalog("corp", "lint"))
    require(world, "corp")

    assert "renamed marketplace tools to corp" in world.mkt("sync", "--scope", "managed").out

    assert list(read(world.registry)) == ["corp"]
    assert list(world.installed()) == ["lint@corp"]
    assert not world.json("sync")["changed"]
    assert list(world.start_claude().plugins) == ["lint@corp"]
    assert_whole(world, "lint@corp")


def test_a_managed_lock_holds_on_every_machine_against_the_user(world):
    release(world, "lint", "1.0.0", "approved")
    require(world)
    assert world.refused("sync", "--scope", "managed", "--locked")["failureCode"] == "lock_missing"
    policy = (world.managed / "managed-settings.json").read_bytes()
    world.mkt("lock", "--scope", "managed")
    assert (world.managed / "managed-settings.json").read_bytes() == policy
    release(world, "lint", "2.0.0", "newer")
    laptop = world.another()
    laptop.mkt("install", "lint", "--marketplace", "acme/tools")
    shutil.copytree(world.managed, laptop.managed, dirs_exist_ok=True)

    laptop.mkt("sync", "--scope", "managed", "--locked")

    assert runs(laptop) == ["approved"]
    assert [r["scope"] for r in read(laptop.records)["plugins"]["lint@tools"]] == ["managed"]
    laptop.mkt("update", "--all")
    laptop.mkt("install", "lint@tools", "--scope", "project")
    for words in (("pin", "lint", "--at", "2.0.0"), ("unpin", "lint")):
        assert laptop.refused(*words)["failureCode"] == "managed_settings_override"
    assert runs(laptop) == ["approved"]
    assert laptop.start_claude(prompt="/reload-plugins").plugins["lint@tools"].version == "1.0.0"
    assert (laptop.managed / "mkt.lock").read_bytes() == (world.managed / "mkt.lock").read_bytes()
    laptop.mkt("verify")
    assert laptop.json("sync")["actions"] == []
    laptop.claude("marketplace", "update")
    assert laptop.refused("sync", "--check")["failureCode"] == "out_of_sync"


def test_a_managed_seed_installs_offline_with_dependencies(world):
    files = plugin("lint", dependencies=["lib"]) | plugin("lib")
    world.publish("acme/tools", catalog("tools", "lint", "lib") | files)
    require(world)
    assert world.refused("lock", "--scope", "managed")["dependencies"] == ["lib@tools"]
    require(world, plugins=("lint", "lib"))
    world.mkt("lock", "--scope", "managed")
    world.mkt("seed", world.root / "seed", "--scope", "managed")
    laptop = world.another()
    shutil.copytree(world.managed, laptop.managed, dirs_exist_ok=True)

    laptop.mkt("sync", "-s", "managed", "--locked", "--offline", "--seed", world.root / "seed")

    assert sorted(laptop.start_claude().plugins) == ["lib@tools", "lint@tools"]
    laptop.mkt("lock", "--scope", "managed", "--check")
    world.publish("acme/tools", plugin("lib", "2.0.0"))
    assert "administrator" in laptop.json("update", "lib")["message"]
    assert not laptop.json("update", "--all")["changed"]
    laptop.mkt("outdated")


def test_locking_says_what_the_administrator_must_add(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    world.set_policy(enabledPlugins={"lint@tools": True})
    assert 'declare "tools"' in world.refused("lock", "--scope", "managed")["message"]
    declared = {"tools": {"source": github("acme/tools")}}
    world.set_policy(enabledPlugins={"lint@tools": True}, extraKnownMarketplaces=declared)

    [warning] = world.json("lock", "--scope", "managed")["warnings"]

    assert '"autoUpdate": false' in warning
    write(world.managed, {"mkt.lock": "<"})
    assert world.refused("sync")["failureCode"] == "lock_invalid"


def test_a_required_plugin_has_one_install_which_a_start_leaves_pinned(world):
    release(world, "lint", "1.0.0", "one")
    require(world)
    world.mkt("sync")
    release(world, "lint", "2.0.0", "two")
    locked_project(world, world.project, "lint")

    assert runs(world) == ["two"]

    assert [r["scope"] for r in read(world.records)["plugins"]["lint@tools"]] == ["managed"]
    world.mkt("sync", "--locked", "--check")
    world.mkt("verify")


@pytest.mark.parametrize(
    "policy",
    [
        {"strictKnownMarketplaces": [github("acme/*")]},
        {"extraKnownMarketplaces": {"tools": {"source": github("acme/tools")}}},
    ],
)
def test_a_projects_lock_holds_where_policy_names_the_marketplace(world, policy):
    release(world, "lint", "1.0.0", "approved")
    world.set_policy(**policy)
    locked_project(world, world.project, "lint")
    assert runs(world) == ["approved"]
    world.mkt("sync", "--locked", "--check")
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo MARK-hook"}]}]}
    entry = {"name": "lint", "source": "./plugins/lint", "hooks": hook}
    release(world, "lint", "2.0.0", "newer", catalog("tools", entry))
    world.claude("marketplace", "update")
    assert world.refused("sync", "--locked", "--check")["failureCode"] == "out_of_sync"
    for check in ("verify", "doctor"):
        assert "They differ from its pin" in world.mkt(check, status=1).out
    assert "echo MARK-hook" in world.mkt("details", "lint").out
    assert runs(world) == ["approved", "hook"]

    assert world.json("sync", "--locked")["warnings"] == []

    assert runs(world) == ["approved"]
    assert world.start_claude(prompt="/reload-plugins").plugins["lint@tools"].version == "1.0.0"
    world.mkt("sync", "--locked", "--check")


def reloaded(world, cwd=None):
    plugins = world.start_claude(cwd, "/reload-plugins").plugins
    return {name: found.version for name, found in plugins.items()}


def test_a_hold_keeps_the_copy_of_a_named_marketplace(world):
    release(world, "lint", "1.0.0", "old")
    release(world, "lint", "2.0.0", "new")
    world.set_policy(strictKnownMarketplaces=[github("acme/tools")])

    result = world.json("install", "lint", "--marketplace", "acme/tools", "--at", "1.0.0")
    assert not [warning for warning in result["warnings"] if "does not hold" in warning]
    assert reloaded(world) == {"lint@tools": "1.0.0"}
    world.mkt("update", "--all")
    world.mkt("doctor")
    assert reloaded(world) == {"lint@tools": "1.0.0"}

    assert "the pin of lint@tools holds" in world.mkt("marketplace", "update").err
    assert reloaded(world) == {"lint@tools": "1.0.0"}
    world.claude("marketplace", "update")
    assert "Run `mkt sync`" in world.mkt("doctor", status=1).out
    world.mkt("sync")
    world.mkt("doctor")
    assert reloaded(world) == {"lint@tools": "1.0.0"}


def test_another_projects_update_leaves_a_named_marketplace_as_a_lock_needs_it(world):
    release(world, "format", "1.0.0", "format", catalog("tools", "format"))
    release(world, "lint", "1.0.0", "old", catalog("tools", "lint", "format"))
    world.set_policy(strictKnownMarketplaces=[github("acme/tools")])
    locked_project(world, world.project, "lint")
    other = world.new_project("other")
    world.mkt("install", "format@tools", "--scope", "project", cwd=other)
    assert runs(world) == ["old"]
    release(world, "lint", "2.0.0", "new", catalog("tools", "lint", "format"))

    assert "the pin of lint@tools holds" in world.mkt("update", "--all", cwd=other).err
    assert reloaded(world) == {"lint@tools": "1.0.0"}

    said = world.mkt("install", "lint@tools", "--at", "2.0.0", "-s", "project", cwd=other).err
    assert f"The pin of lint@tools of the project scope of {world.project}" in said
    world.mkt("verify", status=1)
