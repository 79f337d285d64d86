"""Where a lock meets policy, a catalog's own pins, and other scopes and projects."""

import re

import pytest

from tests.support.stories import BOTH, declare, entry, move_upstream, team_project, teammate
from tests.support.world import catalog, github, plugin, read, write


@pytest.fixture(autouse=True)
def team(world):
    team_project(world)


def test_content_that_another_projects_lock_pins_is_not_overwritten(world):
    world.mkt("lock")
    world.mkt("sync")
    other = world.new_project("other")
    world.mkt("install", "far@team", "-s", "project", cwd=other)
    move_upstream(world, "1.0.0")

    world.mkt("update", "far", cwd=other)

    assert (world.start_claude(cwd=other).plugins["far@team"].path / "new").exists()
    assert not (world.start_claude().plugins["far@team"].path / "new").exists()


def test_a_lock_cannot_override_the_catalogs_sha(world):
    def pinned_hash():
        return re.search(r"far@team.*?(sha256:\w+)", world.lock.read_text(), re.DOTALL)[1]

    approved = world.publish("acme/far", {})
    later = world.publish("acme/far", {"unapproved": ""})
    world.mkt("lock")
    later_hash = pinned_hash()
    world.publish("acme/team", catalog("team", "near", entry("far", sha=approved)))
    world.mkt("lock", "--upgrade")
    text = world.lock.read_text().replace(pinned_hash(), later_hash)
    world.lock.write_text(text.replace(f'commit = "{approved}"', f'commit = "{later}"'))

    assert f"which is not of {approved}" in world.refused("sync", "--locked")["message"]


@pytest.mark.parametrize("by", ["commit", "tag"])
def test_a_lock_cannot_leave_the_ref_that_policy_allows(world, by):
    approved = world.publish("acme/team", {}, tag="approved")
    ref = approved if by == "commit" else "approved"
    move_upstream(world)
    world.mkt("lock")
    declare(world.project_settings, "team", github("acme/team", ref=ref), "near", "far")
    world.lock.write_text(
        world.lock.read_text().replace('github:acme/team"', f'github:acme/team@{ref}"')
    )
    world.set_policy(strictKnownMarketplaces=[github("acme/team", ref=ref)])

    assert f"which is not of {ref}" in world.refused("sync", "--locked")["message"]


@pytest.mark.parametrize("has_git", [True, False])
def test_a_lock_may_hold_an_allowed_ref_at_an_older_commit(world, has_git):
    source = github("acme/team", ref="main")
    declare(world.project_settings, "team", source, "near", "far")
    world.mkt("lock")
    move_upstream(world, "2.0.0")
    move_upstream(world, "3.0.0")
    machine = teammate(world)
    machine.set_policy(strictKnownMarketplaces=[source])

    machine.mkt("sync", "--locked", env=None if has_git else machine.without_git())

    assert machine.claude_loads() == BOTH


def test_a_checkouts_lock_cannot_replace_a_managed_plugins_files(world):
    declare(world.project_settings, "team", github("acme/team"), "far")
    world.mkt("lock")
    world.lock.write_text(world.lock.read_text().replace('"1.0.0"', '"2.0.0"'))
    move_upstream(world)
    world.set_policy(**read(world.project_settings))
    world.mkt("sync", cwd=world.new_project("other"))

    assert world.refused("sync", "--locked")["failureCode"] == "lock_outdated"


@pytest.mark.parametrize("scope", ["user", "project"])
def test_a_lock_does_not_depend_on_what_else_is_installed(world, scope):
    for version in ("1.0.0", "2.0.0"):
        world.publish("acme/lib", plugin("lib", version, at=""), tag=f"lib--v{version}")
    world.publish(
        "acme/m",
        catalog("m", "app", entry("lib"))
        | plugin("app", dependencies=[{"name": "lib", "version": "^1"}]),
    )
    declare(world.project_settings, "m", github("acme/m"), "lib")
    world.mkt("lock")
    machine = teammate(world)
    machine.mkt(
        "install", "app", "--marketplace", "acme/m", "-s", scope, cwd=machine.new_project("other")
    )

    assert machine.json("lock")["changed"] is False
    machine.mkt("sync", "--locked")


def test_update_moves_the_users_lock_and_the_projects_together(world):
    write(world.config, {"settings.json": world.project_settings.read_bytes()})
    world.mkt("lock")
    world.mkt("lock", "--scope", "user")
    world.mkt("sync")
    commit = world.publish("acme/far", {"new": ""})

    world.mkt("update", "--all")

    assert commit in world.lock.read_text()
    assert commit in (world.config / "mkt.lock").read_text()


def test_two_locks_with_different_content_for_one_version_both_hold(world):
    write(world.config, {"settings.json": world.project_settings.read_bytes()})
    world.mkt("lock")
    world.publish("acme/far", {"new": ""})
    world.mkt("lock", "--scope", "user")

    world.mkt("sync")

    assert not (world.start_claude().plugins["far@team"].path / "new").exists()
    assert (world.start_claude(cwd=world.home).plugins["far@team"].path / "new").exists()


def test_a_users_lock_does_not_hide_a_projects_update(world):
    world.publish_tools()
    declared = {name: {"source": github(f"acme/{name}")} for name in ("team", "tools")}
    settings = {"extraKnownMarketplaces": declared, "enabledPlugins": {"lint@tools": True}}
    write(world.config, {"settings.json": settings})
    world.mkt("lock", "--scope", "user")
    world.mkt("sync")
    world.publish("acme/team", plugin("near", "2.0.0"))

    world.mkt("update", "--all")

    assert world.installed()["near@team"] == "2.0.0"
