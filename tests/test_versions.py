"""`install --at`, `pin`, `unpin`, and `details --versions` and `--at`."""

import pytest

from tests.support.stories import entry, locked_project, release, runs, teammate
from tests.support.world import catalog, plugin


@pytest.fixture(autouse=True)
def commits(world):
    """A history without release tags, in which 1.1.0 was edited in place."""
    states = {"first": "1.0.0", "draft": "1.1.0", "edited": "1.1.0", "latest": "2.0.0"}
    made = {mark: release(world, "a", version, mark) for mark, version in states.items()}
    world.git("tag", "stable", made["first"], cwd=world.upstream("acme/tools"))
    release(world, "b", "1.0.0", "b1")
    world.mkt("marketplace", "add", "acme/tools")
    return made


@pytest.mark.parametrize("has_git", [True, False])
def test_versions_are_found_in_the_history_of_the_manifest(world, has_git):
    result = world.json("details", "a", "--versions", env=None if has_git else world.without_git())

    assert [each["version"] for each in result["versions"]] == ["2.0.0", "1.1.0", "1.0.0"]


@pytest.mark.parametrize(
    ("typed", "mark"),
    [("1.0.0", "first"), ("1.1.0", "edited"), ("^1", "edited"), ("stable", "first")],
)
def test_install_at_a_version_a_range_or_a_tag(world, typed, mark):
    world.mkt("install", "a", "--at", typed)

    assert runs(world) == [mark]


@pytest.mark.parametrize("length", [7, 40])
def test_install_at_a_commit(world, commits, length):
    world.mkt("install", "a", "--at", commits["draft"][:length])

    assert runs(world) == ["draft"]


def test_a_plugin_in_its_own_repository_has_tags_and_history(world):
    world.publish("acme/own", plugin("own", "1.0.0", at=""))
    world.publish("acme/own", plugin("own", "1.5.0", at=""), tag="own--v1.5.0")
    world.publish("acme/own", plugin("own", "2.0.0", at=""))
    world.publish("acme/tools", catalog("tools", entry("own")))
    world.mkt("marketplace", "update")

    for typed, version in [("~1.5", "1.5.0"), ("1.0.0", "1.0.0")]:
        world.mkt("install", "own", "--at", typed, "--yes")
        assert world.start_claude().plugins["own@tools"].version == version


@pytest.mark.parametrize("scope", ["user", "project", "local"])
def test_a_held_plugin_is_skipped_and_marked_until_it_is_unpinned(world, scope):
    world.mkt("install", "a", "b", "--scope", scope)
    world.mkt("pin", "a", "--at", "1.0.0", "--yes")
    release(world, "b", "2.0.0", "b2")

    assert "held" in world.mkt("update", "--all", "--yes").out

    assert runs(world) == ["b2", "first"]
    assert "held" in world.mkt("list").out and "held" in world.mkt("outdated").out
    assert not world.lock.exists()
    world.mkt("unpin", "a")
    world.mkt("update", "--all", "--yes")
    assert runs(world) == ["b2", "latest"]


def test_pin_without_a_revision_holds_what_is_installed(world):
    world.claude("install", "a@tools")
    release(world, "a", "2.0.0", "unseen")

    world.mkt("pin", "a")

    world.mkt("update", "a", "--yes")
    assert runs(world) == ["latest"]


def test_in_a_locked_project_the_hold_travels_with_the_lock(world):
    locked_project(world, world.project, "a", "b")
    world.mkt("pin", "a", "--at", "1.0.0", "--yes")
    machine = teammate(world)

    machine.mkt("lock", "--upgrade")
    machine.mkt("sync", "--locked")

    assert runs(machine) == ["b1", "first"]


def test_a_hold_is_undone_and_goes_with_its_install(world):
    world.mkt("install", "a")
    world.mkt("pin", "a", "--at", "1.0.0", "--yes")
    world.mkt("undo", "--yes")
    assert "held" not in world.mkt("list").out

    world.mkt("pin", "a", "--at", "1.0.0", "--yes")
    world.mkt("uninstall", "a")
    world.mkt("install", "a")

    assert runs(world) == ["latest"]


def test_details_at_a_revision_change_nothing(world):
    before = world.snapshot()

    assert world.json("details", "a", "--at", "^1")["version"] == "1.1.0"

    assert world.snapshot() == before


@pytest.mark.parametrize("typed", ["9.9.9", "^3", "nightly", "abcdef1"])
def test_an_unknown_revision_lists_what_there_is(world, typed):
    refusal = world.refused("install", "a", "--at", typed)

    assert refusal["failureCode"] == "revision_not_found"
    assert "2.0.0, 1.1.0, 1.0.0" in refusal["message"]


@pytest.mark.parametrize("typed", ["a@tools@1.0", "a@1.0"])
def test_a_version_typed_into_the_name_points_to_the_option(world, typed):
    assert "--at 1.0" in str(world.refused("install", typed, status=None))
