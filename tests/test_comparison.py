"""Each row of the README's comparison, with both tools. benchmarks/ has the row on speed."""

import json

from tests.support.stories import (
    REFUSED,
    SECRET,
    assert_whole,
    holders,
    install_lint,
    locked_project,
    refused_inline_marketplace,
    release,
    runs,
    stop_hook,
    teammate,
)
from tests.support.world import catalog, plugin, read, write

INSTALL = "install", "lint", "--marketplace", "acme/tools"


def test_a_new_machine_gets_the_locked_version(world):
    release(world, "lint", "1.0.0", "locked")
    locked_project(world, world.project, "lint")
    release(world, "lint", "2.0.0", "newest")
    ours, theirs = teammate(world, "ours"), teammate(world, "theirs")

    ours.mkt("sync", "--locked")
    theirs.claude(*INSTALL, "--scope", "project")

    assert (runs(ours), runs(theirs)) == (["locked"], ["newest"])


def test_new_content_under_the_same_version(world):
    release(world, "lint", "1.0.0", "old")
    theirs = world.another()
    world.mkt(*INSTALL)
    theirs.claude(*INSTALL)
    world.publish("acme/tools", {"plugins/lint/hooks/hooks.json": stop_hook("echo MARK-new")})

    shown = world.mkt("update", "lint").out
    theirs.claude("marketplace", "update")
    outcome = theirs.claude("update", "lint@tools", "--json").json["updateOutcome"]

    assert "! new hook Stop: echo MARK-new" in shown
    assert outcome == "up_to_date"
    has_hook = [(each.folder_of("lint@tools") / "hooks").exists() for each in (world, theirs)]
    assert has_hook == [True, False]


def test_a_settings_file_that_is_kept_by_hand(world):
    kept = '{\n\t"env": {"B": "1", "A": "2"},\n\t"model": "opus"'
    world.publish_tools()
    theirs = world.another()
    for machine in (world, theirs):
        write(machine.config, {"settings.json": kept + "\n}\n"})

    world.mkt(*INSTALL)
    theirs.claude(*INSTALL)

    assert world.settings.read_text().startswith(kept)
    assert theirs.settings.read_text().strip() == json.dumps(read(theirs.settings), indent=2)


def test_an_install_that_fails(world):
    world.publish_tools()
    words = "install", "nothing", "--marketplace", "acme/tools"

    world.refused(*words)
    world.claude(*words, status=1)

    assert list(read(world.registry)) == ["tools"]


def test_a_folder_that_takes_a_known_marketplaces_name(world):
    install_lint(world)
    folder = write(world.root / "other", catalog("tools", "lint") | plugin("lint"))

    assert world.refused("marketplace", "add", folder)["failureCode"] == "declared"
    world.claude("marketplace", "add", folder)

    assert read(world.registry)["tools"]["source"]["source"] == "directory"


def test_a_marketplace_whose_name_is_now_refused(world):
    theirs = world.another()
    for machine in (world, theirs):
        refused_inline_marketplace(machine)

    world.mkt("migrate", "--rename", f"{REFUSED}=acme", "--yes")
    assert f"claude plugin marketplace remove {REFUSED}" in theirs.claude("list").out
    theirs.claude("marketplace", "remove", REFUSED)

    assert_whole(world, "db@acme")
    assert holders(theirs.config, "precious") == holders(theirs.config, SECRET) == []
