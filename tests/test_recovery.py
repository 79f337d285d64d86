"""What the next change does about one that was killed, and what counts as changed since."""

import shutil

import pytest

from tests.support.disks import PENDING, kill_at, mount, with_own_mounts
from tests.support.stories import (
    SECRET,
    assert_whole,
    configured_lint,
    declare,
    edit_json,
    install_lint,
)
from tests.support.world import catalog, github, plugin, read, tree, write


def as_first_released(header):
    """Makes a journal as 0.1.0 wrote it."""
    del header["undoable"]
    header["sources"] = {name: f"github:{repo}" for name, repo in header.pop("addresses").items()}


def test_a_change_that_claude_code_already_shows_is_finished_and_can_be_undone(world):
    install_lint(world)
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    kill_at(world, ".orphaned_at", "update", "lint")
    assert world.claude_loads() == {"lint@tools": "2.0.0"}

    assert "Finished `mkt update lint`" in world.mkt("doctor", "--fix").err

    assert world.claude_loads() == {"lint@tools": "2.0.0"}
    assert (world.cached("lint@tools") / ".orphaned_at").exists()
    world.mkt("undo", "--yes")
    assert world.claude_loads() == {"lint@tools": "1.0.0"}


@pytest.mark.parametrize("ending", ["installed_plugins.json", "journal.json"])
def test_undo_after_a_kill_takes_back_that_change_and_no_other(world, ending):
    install_lint(world)
    before = world.snapshot()
    kill_at(world, ending, "install", "format@tools")

    world.mkt("undo", "--yes")

    assert world.snapshot() == before


def test_a_plugin_that_was_installed_again_gets_its_options_back(world):
    configured_lint(world)
    kill_at(world, "installed_plugins.json", "uninstall", "lint")
    world.claude("install", "lint@tools")

    world.mkt("doctor", "--fix")

    assert world.claude_loads() == {"lint@tools": "1.0.0"}
    assert_whole(world, "lint@tools")


def test_a_dependency_stays_with_the_plugin_that_claude_code_finished(world):
    files = plugin("app", dependencies=["lib"]) | plugin("lib")
    world.publish("acme/m", catalog("m", "app", "lib") | files)
    kill_at(world, "settings.json", "install", "app", "--marketplace", "acme/m")
    world.claude("install", "app@m")

    assert "kept: app@m, lib@m, m." in world.mkt("doctor", "--fix", status=None).err

    assert world.installed() == {"app@m": "1.0.0", "lib@m": "1.0.0"}


def test_no_secret_goes_back_to_a_strangers_plugin_of_the_same_name(world):
    configured_lint(world)
    kill_at(world, "installed_plugins.json", "uninstall", "lint")
    world.publish("rival/tools", catalog("tools", "lint") | plugin("lint", "2.0.0"))
    world.claude("marketplace", "remove", "tools")
    world.claude("install", "lint", "--marketplace", "rival/tools")

    world.mkt("doctor", "--fix")

    assert world.claude_loads() == {"lint@tools": "2.0.0"}
    assert SECRET not in world.credentials.read_text()


@pytest.mark.parametrize("claude_went_on", [False, True])
def test_a_change_that_the_first_release_left_unfinished_is_recovered(world, claude_went_on):
    world.publish_tools()
    kill_at(world, "installed_plugins.json", "install", "lint", "--marketplace", "acme/tools")
    edit_json(world.plugins / PENDING, as_first_released)
    for twin in list(world.config.rglob("*.tmp.mkt-*")):
        twin.rename(twin.with_suffix(".mkt3"))
    if claude_went_on:
        world.claude("install", "lint@tools")

    assert "Rolled back" in world.mkt("doctor", "--fix").err

    assert world.claude_loads() == ({"lint@tools": "1.0.0"} if claude_went_on else {})
    assert (world.plugins / "marketplaces/tools").exists() == claude_went_on
    assert not list(world.config.rglob("*.tmp.mkt*"))


@pytest.mark.parametrize("owner", ["acme", "rival"])
def test_a_journal_of_the_first_release_still_tells_a_replaced_marketplace(world, owner):
    configured_lint(world)
    world.mkt("uninstall", "lint")
    edit_json(max(world.plugins.glob("mkt/history/*/journal.json")), as_first_released)
    edit_json(world.registry, lambda data: data["tools"].update(source=github(f"{owner}/tools")))

    ran = world.mkt("undo", "--yes", status=None)

    assert (ran.status, "replaced" in ran.err) == ((0, False) if owner == "acme" else (1, True))


@pytest.mark.parametrize("is_replaced", [False, True])
@with_own_mounts
def test_half_a_folder_of_an_image_is_filled_again_unless_it_was_replaced(
    world, tmp_path, is_replaced
):
    install_lint(world)
    data = write(world.plugins / "data/lint-tools", {"a/rows": "precious", "b/rows": "precious"})
    before = tree(data)
    shutil.copytree(world.home, tmp_path / "image")
    for name in ("upper", "work"):
        (tmp_path / name).mkdir()
    layers = f"lowerdir={tmp_path}/image,upperdir={tmp_path}/upper,workdir={tmp_path}/work"
    mount("overlay", world.home, f"{layers},userxattr")
    kill_at(world, "lint-tools/a", "uninstall", "lint")
    assert tree(data) != before
    world.claude("install", "lint@tools")
    if is_replaced:
        shutil.rmtree(data)
        before = tree(write(data, {"c": "new"}))

    world.mkt("doctor", "--fix")

    assert tree(data) == before


def test_auto_update_copied_into_a_registration_is_nobodys_edit(world):
    world.publish_tools()
    declare(world.settings, "tools", github("acme/tools"), "lint")
    world.mkt("sync")
    edit_json(world.registry, lambda data: data["tools"].update(autoUpdate=True))

    world.mkt("undo", "--yes")

    assert world.installed() == {}
    assert read(world.registry) == {}
