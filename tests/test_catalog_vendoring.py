"""A plugin's copy in the catalog's repository."""

import pytest

from tests.support.catalogs import BOTH_WAYS, HOOKS, adding, outcomes
from tests.support.world import (
    CHECKOUT,
    Link,
    catalog,
    plugin,
    read,
    tree,
    write,
)


def test_a_vendored_plugin_has_its_licence_and_a_record(world):
    world.publish_tools()
    assert "has no licence file" in world.mkt(*adding("lint", "--vendor", "--dry-run")).err
    commit = world.publish("acme/tools", {"LICENSE.txt": "MIT", "NOTICE": "By acme"})

    assert world.json(*adding("lint", "--vendor"))["warnings"] == []

    folder = world.project / "vendored/lint"
    assert [(folder / name).read_text() for name in ("LICENSE.txt", "NOTICE")] == ["MIT", "By acme"]
    assert read(folder / "upstream.json")["source"]["sha"] == commit
    assert tree(folder / "plugin") == tree(world.upstream("acme/tools") / "plugins/lint")


def test_local_edits_are_named_and_kept_while_the_others_move(world):
    world.publish_tools()
    world.mkt(*adding("lint", "format", "--vendor"))
    edits = {"plugin/.claude-plugin/plugin.json": "{", "plugin/skills/lint/SKILL.md": None}
    edited = tree(write(world.project / "vendored/lint", edits | {"NOTES": "Ours"}))
    world.publish("acme/tools", plugin("lint", "2.0.0") | plugin("format", "2.0.0"))

    result = world.json("catalog", "update", status=1)

    assert outcomes(result) == {"format": "updated", "lint": "content_modified"}
    assert result["results"][1]["localEdits"] == [
        "plugin/.claude-plugin/plugin.json (changed)",
        "NOTES (added)",
        "plugin/skills/lint/SKILL.md (deleted)",
    ]
    assert world.refused(*adding("lint", "--replace"))["failureCode"] == "content_modified"
    assert tree(world.project / "vendored/lint") == edited


def test_files_that_git_would_not_commit_are_pointed_out(world):
    world.git("init", "--quiet")
    world.publish_tools()
    world.publish("acme/tools", {"plugins/lint/.gitignore": "dist", "plugins/lint/dist/a.js": "a"})

    said = world.mkt(*adding("lint", "format", "--vendor")).out

    assert "git add --force vendored/lint" in said and "vendored/format" not in said


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"vendored/lint/mine": "Mine"}, "conflict"),
        ({"vendored": Link("../home")}, "marketplace_entry_path_refused"),
    ],
)
def test_vendoring_writes_only_into_a_free_folder_of_the_repository(world, files, code):
    world.publish_tools()
    write(world.project, files)

    assert world.refused(*adding("lint", "--vendor"))["failureCode"] == code


@pytest.mark.parametrize("record", [None, "{", {"format": 2}, {"format": 1, "files": []}])
def test_a_damaged_record_stops_an_update_but_not_a_removal(world, record):
    world.publish_tools()
    world.mkt(*adding("lint", "--vendor"))
    write(world.project, {"vendored/lint/upstream.json": record})

    assert outcomes(world.refused("catalog", "update")) == {"lint": "error_validation"}
    world.mkt("catalog", "remove", "lint")


@pytest.mark.parametrize("kind", ["error", "kill"])
def test_a_failure_at_any_step_leaves_the_old_catalog_or_the_new(world, kind):
    world.publish_tools()
    world.mkt(*adding("lint", "--vendor"))
    world.mkt(*adding("format"))
    world.publish("acme/tools", plugin("lint", "2.0.0") | plugin("format", "2.0.0"))
    before, saboteur = tree(world.project), {"PYTHONPATH": CHECKOUT / "tests/support/saboteur"}
    steps = world.mkt("catalog", "update", env=saboteur | {"FAULT": f"{kind}:0"}).err.count("STEP")
    after = tree(world.project)
    assert steps > 3 and after != before

    for step in range(1, steps + 1):
        world.mkt("undo", "--yes")
        assert tree(world.project) == before
        ran = world.mkt(
            "catalog", "update", env=saboteur | {"FAULT": f"{kind}:{step}"}, status=None
        )
        if kind == "error":
            assert tree(world.project) == (before if ran.status else after)
        world.mkt("catalog", "update")
        assert tree(world.project) == after


def test_the_audit_takes_no_vendored_plugin_for_its_old_marketplace(world):
    listed = catalog("agent-skills", {"name": "lint", "source": "./"})
    world.publish("anthropics/skills", listed | plugin("lint", at=""))
    world.mkt(*adding("lint", "--vendor", source="anthropics/skills"))

    [site] = world.json("audit", ".")["sites"]

    assert [row["id"] for row in site["plugins"]] == ["lint@ok"]


@BOTH_WAYS
def test_the_audit_tells_a_curator_to_take_out_what_is_risky(world, way):
    world.publish_tools()
    world.publish("acme/tools", {"plugins/lint/hooks/hooks.json": HOOKS})
    world.mkt(*adding("lint", *way))

    said = world.mkt("audit", ".", "--fetch").out

    assert "take it out of the catalog" in said and "mkt disable" not in said
