"""`clean`."""

import os

import pytest

from tests.support.stories import cut, lint_and_format
from tests.support.world import catalog, plugin, write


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
    assert len(list(world.plugins.glob("mkt/store-v1/git/*/*/pack"))) == 1
    assert world.json("clean")["changed"] is False
    assert len(world.json("undo", "--list")["history"]) == 4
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
