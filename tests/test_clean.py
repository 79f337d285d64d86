"""`clean`."""

import os
import signal

import pytest
from filelock import FileLock

from tests.support.stories import cut, install_lint, lint_and_format
from tests.support.world import MKT, Link, catalog, plugin, tree, write


@pytest.fixture
def installed(world):
    lint_and_format(world)


def test_clean_frees_old_versions_and_spares_what_is_recorded_or_loaded(world):
    world.publish("acme/m", catalog("m", "p") | plugin("p", None))
    world.mkt("install", "p", "--marketplace", "acme/m")
    folders = []
    for number in range(3):
        folders.append(world.cached("p@m", world.installed()["p@m"]))
        world.publish("acme/m", {"elsewhere": str(number)})
        world.mkt("update", "p")
    write(folders[0], {".in_use/1": {"pid": 1}})
    write(folders[1], {".in_use/99999999": {"pid": 99999999}})
    before = world.snapshot()

    preview = world.json("clean", "--dry-run")
    assert world.snapshot() == before
    result = world.json("clean")

    assert result["bytes"] == preview["bytes"] > 0
    assert [folder.exists() for folder in folders] == [True, False, False]
    assert world.json("clean")["changed"] is False
    assert len(world.json("undo", "--list")["history"]) == 4
    world.mkt("clean", "--all")
    assert len(list(world.plugins.glob("mkt/store-v1/git/*/*/pack"))) == 1
    assert list(world.claude_loads()) == ["p@m"]


def test_clean_deletes_nothing_while_the_records_are_unreadable(world, installed):
    cut(world.records, 10)
    assert world.refused("clean")["failureCode"] == "install_records_unreadable"


def test_set_aside_data_lasts_fourteen_days_or_until_clean_all(world, installed):
    write(world.plugins, {"data/lint-tools/db": "precious"})
    world.mkt("uninstall", "lint")
    oldest, newest = sorted(world.plugins.glob("mkt/history/*"))
    assert newest.stat().st_mode & 0o077 == 0
    fifteen_days = 15 * 24 * 3600 * 10**9
    oldest.rename(oldest.with_name(f"{int(oldest.name.partition('-')[0]) - fifteen_days}-1"))

    world.mkt("clean")
    assert list(world.plugins.glob("mkt/history/*")) == [newest]
    world.mkt("undo", "--yes")
    world.mkt("doctor", "--fix")
    assert world.claude_loads() == {"lint@tools": "1.0.0", "format@tools": "1.0.0"}
    assert (world.plugins / "data/lint-tools/db").read_text() == "precious"

    world.mkt("clean", "--all")
    assert world.json("undo", "--list")["history"] == []


def test_clean_spares_a_marketplace_that_is_named_like_a_staging_folder(world):
    world.publish("acme/m", catalog("temp_team_ai_tools", "lint") | plugin("lint"))
    world.mkt("install", "lint", "--marketplace", "acme/m")
    os.utime(world.plugins / "cache/temp_team_ai_tools", (1e9, 1e9))

    world.mkt("clean")

    assert world.cached("lint@temp_team_ai_tools").is_dir()


def test_clean_spares_what_neither_tool_made_and_what_a_link_leads_to(world):
    install_lint(world)
    versions = world.cached("lint@tools").parent
    write(versions, {"current": Link("1.0.0"), "notes.txt": "mine", "models/big.bin": "mine"})
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    world.mkt("update", "lint")
    before = tree(versions)

    world.mkt("clean", "--all")

    assert tree(versions) == before


def test_an_install_survives_a_clean_between_its_plan_and_its_turn(world):
    install_lint(world)
    world.mkt("uninstall", "lint")
    with FileLock(world.plugins / "mkt/lock"):
        install = world.start(MKT, "install", "lint@tools")
        assert "Waiting" in install.stderr.readline()
        install.send_signal(signal.SIGSTOP)
    world.mkt("clean", "--all")
    assert not world.cached("lint@tools").exists()

    install.send_signal(signal.SIGCONT)
    install.communicate()

    assert install.returncode == 0
    assert world.start_claude().commands == {"lint:lint"}
