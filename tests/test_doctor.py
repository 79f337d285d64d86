"""`doctor`."""

import shutil

import pytest

from tests.support.stories import (
    SECRET,
    codes,
    cut,
    edit_json,
    install_lint,
    lint_and_format,
    teammate,
)
from tests.support.world import catalog, plugin, read, tree, write


@pytest.fixture
def installed(world):
    lint_and_format(world)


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


def test_doctor_leaves_to_a_person_what_it_cannot_know(world, installed):
    write(
        world.project,
        {
            ".claude/settings.json": "{,",
            ".claude/settings.local.json": {"extraKnownMarketplaces": {"x": {"source": "acme/x"}}},
        },
    )
    assert codes(world.refused("doctor", "--fix")) == ["declaration-invalid", "settings-unreadable"]


def test_a_damaged_file_is_kept_beside_the_rebuilt_one(world, installed):
    cut(world.records, 700)
    damaged = world.records.read_bytes()
    world.mkt("doctor", "--fix")
    assert [kept.read_bytes() for kept in world.plugins.glob("*.kept")] == [damaged]


WRONG_TYPES = {
    "object-for-array": (
        "records",
        lambda d: d["plugins"].update({"lint@tools": d["plugins"]["lint@tools"][0]}),
    ),
    "null-for-array": ("records", lambda d: d["plugins"].update({"x@tools": None})),
    "null-declarations": (
        "records",
        lambda d: d["plugins"]["lint@tools"][0].update(entryDeclarations=None),
    ),
    "text-for-switch": ("registry", lambda d: d["tools"].update(autoUpdate="yes")),
    "null-registration": ("registry", lambda d: d.update(tools=None)),
}


@pytest.mark.parametrize("kind", WRONG_TYPES)
def test_claude_code_loads_a_state_file_after_fix_repairs_a_wrong_type(world, kind):
    install_lint(world)
    file, damage = WRONG_TYPES[kind]
    edit_json(getattr(world, file), damage)

    assert world.json("doctor", "--fix")["changed"] is True

    assert [row["name"] for row in world.claude("marketplace", "list", "--json").json] == ["tools"]
    assert world.claude_loads() == {"lint@tools": "1.0.0"}


@pytest.mark.parametrize(
    "wrong", [{"enabledPlugins": ["lint@tools"]}, {"pluginConfigs": {"lint@tools": "x"}}]
)
def test_doctor_names_a_value_that_makes_claude_code_ignore_the_settings(world, installed, wrong):
    edit_json(world.settings, lambda data: data.update(wrong))
    assert codes(world.refused("doctor", "--fix")) == ["settings-invalid"]


@pytest.mark.parametrize("key", ["lint@", "@x/y@tools", "a@b@c"])
def test_a_malformed_key_is_listed_and_fix_removes_it(world, key):
    write(world.config, {"settings.json": {"enabledPlugins": {key: True}}})
    assert [row["id"] for row in world.json("list")] == [key]
    world.mkt("doctor", "--fix")
    assert read(world.settings) == {"enabledPlugins": {}}


def test_fix_keeps_a_teammates_key_in_the_shared_file(world):
    install_lint(world, "-s", "project")
    assert codes(teammate(world).refused("doctor", "--fix")) == ["key-dangling"]


def test_fix_drops_no_key_while_a_file_that_may_declare_it_is_unreadable(world):
    write(world.config, {"settings.json": "{,}"})
    write(world.project, {".claude/settings.local.json": {"enabledPlugins": {"lint@tools": True}}})
    assert codes(world.refused("doctor", "--fix")) == ["key-dangling", "settings-unreadable"]


def test_rebuilt_records_keep_a_version_that_the_folders_name_alters(world):
    world.publish("acme/m", catalog("m", "p") | plugin("p", "1.0.0+b"))
    world.mkt("install", "p", "--marketplace", "acme/m")
    cut(world.records, 0)
    cut(world.registry, 0)

    world.mkt("doctor", "--fix")

    assert world.installed() == {"p@m": "1.0.0+b"}


def test_nothing_is_wrong_with_what_claude_code_made(world):
    folder = write(world.root / "m", catalog("near", "a") | plugin("a", "1.0.0+x"))
    world.publish("acme/m", catalog("t.x", "b.c") | plugin("b.c", None))
    world.claude("marketplace", "add", folder)
    world.claude("install", "a@near")
    world.claude("install", "b.c", "--marketplace", "acme/m", "-s", "local")

    assert world.json("doctor")["problems"] == []
    world.mkt("migrate", "--check")


def test_fix_drops_a_null_record(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    edit_json(world.records, lambda data: data["plugins"]["lint@tools"].append(None))
    world.mkt("doctor", "--fix")
    assert len(read(world.records)["plugins"]["lint@tools"]) == 1
