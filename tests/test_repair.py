"""Undo, doctor and clean."""

import shutil

import pytest

from tests.support.stories import REFUSED, SECRET, codes, edit_json, refused_inline_marketplace
from tests.support.world import catalog, plugin, tree, write


@pytest.fixture
def installed(world):
    world.publish_tools()
    world.mkt("install", "lint", "format", "--marketplace", "acme/tools")


def test_undo_walks_back_through_every_change_offline(world):
    world.publish_tools()
    snapshots, story = (
        [],
        [
            "install lint --marketplace acme/tools",
            "install format -s local",
            "disable lint",
            "update lint",
            "marketplace remove tools",
        ],
    )
    for line in story:
        snapshots.append(world.snapshot())
        world.mkt(*line.split())
        world.publish("acme/tools", plugin("lint", "2.0.0"))
    world.host.fault = "down"

    assert [entry["command"] for entry in world.json("undo", "--list")["history"]] == [
        f"mkt {line}" for line in reversed(story)
    ]
    assert world.refused("undo")["failureCode"] == "confirmation_required"
    for snapshot in reversed(snapshots):
        world.mkt("undo", "--yes")
        assert world.snapshot() == snapshot
    assert world.json("undo", "--yes")["changed"] is False


def test_undo_returns_data_and_secrets(world):
    refused_inline_marketplace(world)
    before = world.snapshot()
    world.mkt("marketplace", "remove", REFUSED)
    assert SECRET not in world.credentials.read_text() + str(tree(world.plugins))

    assert SECRET not in str(world.mkt("undo", "--yes", "--json"))

    assert world.snapshot() == before
    assert not (world.config / ".mkt-secrets").exists()


def test_undo_keeps_what_claude_code_did_since(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    world.mkt("install", "lint")
    world.claude("install", "format@tools")
    world.claude("marketplace", "update", "tools")

    world.mkt("undo", "--yes")

    assert world.claude_loads() == {"format@tools": "1.0.0"}
    assert "format@tools has been installed" in world.refused("undo", "--yes")["message"]


def test_undo_refuses_and_names_a_key_that_has_changed(world, installed):
    edit_json(world.settings, lambda data: data["enabledPlugins"].update({"lint@tools": False}))
    assert "enabledPlugins.lint@tools" in world.refused("undo", "--yes")["message"]


def test_undo_never_overwrites_data_that_was_made_since(world, installed):
    data = write(world.plugins / "data/lint-tools", {"db": "old"})
    world.mkt("uninstall", "lint")
    write(data, {"db": "new"})
    assert str(data) in world.refused("undo", "--yes")["message"]


def test_a_journal_of_a_newer_mkt_is_not_misread(world, installed):
    [journal] = world.plugins.glob("mkt/history/*/journal.json")
    edit_json(journal, lambda data: data.update(version=99))
    assert "newer mkt" in world.refused("undo", "--yes")["message"]


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def hide(world):
    source = {"source": "git", "url": "https://github.com/acme/tools.git"}
    edit_json(
        world.settings, lambda data: data["extraKnownMarketplaces"]["tools"].update(source=source)
    )


def store_password(world):
    source = {"source": "git", "url": f"https://me:{SECRET}@github.com/acme/tools.git"}
    edit_json(
        world.settings, lambda data: data["extraKnownMarketplaces"]["tools"].update(source=source)
    )
    edit_json(world.registry, lambda data: data["tools"].update(source=source))
    write(
        world.plugins,
        {"marketplaces/tools/.git/config": f'[remote "origin"]\n\turl = {source["url"]}\n'},
    )


def delete_project(world):
    world.mkt("install", "lint", "-s", "project", cwd=(gone := world.new_project("gone")))
    shutil.rmtree(gone)


def from_another_home(world):
    for file in (world.records, world.registry):
        file.write_text(file.read_text().replace(str(world.home), "/home/somebody"))


FAULTS = {
    "empty-registry": (lambda w: cut(w.registry, 0), "state-damaged"),
    "cut-registry": (lambda w: cut(w.registry, 90), "state-damaged"),
    "empty-records": (lambda w: cut(w.records, 0), "state-damaged"),
    "cut-records": (lambda w: cut(w.records, 700), "state-damaged"),
    "both-cut": (lambda w: (cut(w.records, 9), cut(w.registry, 9)), "state-damaged"),
    "no-registry": (lambda w: w.registry.unlink(), "marketplace-unregistered"),
    "partial-registration": (
        lambda w: edit_json(w.registry, lambda d: d["tools"].pop("lastUpdated")),
        "registration-damaged",
    ),
    "null-in-record": (
        lambda w: edit_json(
            w.records, lambda d: d["plugins"]["lint@tools"][0].update(installedAt=None)
        ),
        "record-damaged",
    ),
    "deleted-project": (delete_project, "project-gone"),
    "key-without-marketplace": (
        lambda w: edit_json(w.settings, lambda d: d["enabledPlugins"].update({"x@y": True})),
        "key-dangling",
    ),
    "key-without-plugin": (
        lambda w: edit_json(w.settings, lambda d: d["enabledPlugins"].update({"x@tools": True})),
        "key-dangling",
    ),
    "no-plugin-folder": (lambda w: shutil.rmtree(w.cached("lint@tools")), "folder-missing"),
    "no-copy": (lambda w: shutil.rmtree(w.plugins / "marketplaces/tools"), "folder-missing"),
    "another-home": (from_another_home, "path-moved"),
    "hidden": (hide, "registration-hidden"),
    "password": (store_password, "password-stored"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_doctor_explains_a_fault_and_fix_repairs_it(world, installed, fault):
    damage, code = FAULTS[fault]
    damage(world)
    damaged = world.snapshot()

    report = world.refused("doctor")
    fixed = world.json("doctor", "--fix")

    assert code in codes(report)
    assert world.json("doctor")["problems"] == []
    assert SECRET not in str(report) + str(fixed) + str(world.snapshot()) + str(tree(world.plugins))
    repaired = world.another()
    shutil.copytree(world.config, repaired.config)
    assert repaired.claude_loads() == {"lint@tools": "1.0.0", "format@tools": "1.0.0"}
    shutil.rmtree(repaired.root)
    world.mkt("undo", "--yes")
    assert world.snapshot() == damaged


def test_a_damaged_file_is_kept_beside_the_rebuilt_one(world, installed):
    cut(world.records, 700)
    damaged = world.records.read_bytes()
    world.mkt("doctor", "--fix")
    assert [kept.read_bytes() for kept in world.plugins.glob("*.kept")] == [damaged]


def test_doctor_leaves_to_a_person_what_it_cannot_know(world, installed):
    write(
        world.project,
        {
            ".claude/settings.json": "{,",
            ".claude/settings.local.json": {"extraKnownMarketplaces": {"x": {"source": "acme/x"}}},
        },
    )
    assert codes(world.refused("doctor", "--fix")) == ["declaration-invalid", "settings-unreadable"]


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


def test_clean_deletes_nothing_while_the_records_are_unreadable(world, installed):
    cut(world.records, 10)
    assert world.refused("clean")["failureCode"] == "install_records_unreadable"
