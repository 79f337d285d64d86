"""`catalog update`, `catalog remove` and `validate --fetch`."""

import json
import shutil

import pytest

from tests.support.catalogs import (
    BOTH_WAYS,
    CATALOG,
    HOOKS,
    LSP,
    adding,
    edit_entry,
    entries,
    hand_kept,
    lose_history,
    needing,
    outcomes,
)
from tests.support.stories import deny
from tests.support.world import catalog, github, plugin, read, tree, write


@pytest.mark.parametrize("indent", ["\t", None])
def test_only_the_edited_values_of_a_hand_kept_catalog_change(world, indent):
    commits = hand_kept(world, "a", "b")
    text = "\ufeff" + json.dumps(read(world.project / CATALOG), indent=indent).replace("\n", "\r\n")
    write(world.project, {CATALOG: text})
    world.publish_tools()
    new = world.publish("acme/b", plugin("b", "2.0.0", at=""))

    world.mkt("catalog", "update")
    expected = text.replace(commits["b"], new).encode()
    assert (world.project / CATALOG).read_bytes() == expected

    world.mkt(*adding("lint"))
    styled = json.dumps(read(world.project / CATALOG), indent=indent).replace("\n", "\r\n")
    assert (world.project / CATALOG).read_bytes() == f"\ufeff{styled}".encode()
    world.mkt("catalog", "remove", "lint")
    assert (world.project / CATALOG).read_bytes() == expected


@BOTH_WAYS
def test_only_entries_whose_content_changed_move(world, way):
    world.publish_tools()
    world.mkt(*adding("lint", "format", *way))
    before = entries(world)["format"], tree(world.project / "vendored/format")
    world.publish("acme/tools", plugin("lint", "2.0.0"))

    assert outcomes(world.json("catalog", "update", "format")) == {"format": "unchanged"}
    assert outcomes(world.json("catalog", "update")) == {"lint": "updated", "format": "unchanged"}
    assert (entries(world)["format"], tree(world.project / "vendored/format")) == before


def test_entries_that_are_current_cost_one_question_and_no_fetch(world):
    hand_kept(world, "a")
    world.publish_tools()
    world.mkt(*adding("lint", "format"))
    world.host.requests.clear()

    cold = {"MKT_CACHE_DIR": world.root / "cold"}
    world.mkt("catalog", "update", "--check", env=cold)

    assert sum(request.path.endswith("info/refs") for request in world.host.requests) == 2
    assert not list(world.root.glob("cold/**/*.pack"))


def test_a_hand_kept_entry_follows_its_ref_and_keeps_its_version_true(world):
    first = world.publish("acme/tools", plugin("a"))
    source = {"source": "git-subdir", "url": "acme/tools", "path": "plugins/a", "ref": "stable"}
    pinned = {"name": "a", "version": "1.0.0", "source": source | {"sha": first}}
    loose = {"name": "loose", "source": github("acme/tools")}
    write(world.project, catalog("ok", pinned, loose, "own") | plugin("own"))
    stable = world.publish("acme/tools", plugin("a", "2.0.0"))
    world.git("branch", "stable", cwd=world.upstream("acme/tools"))
    world.publish("acme/tools", plugin("a", "3.0.0"))

    assert outcomes(world.json("catalog", "update")) == {"a": "updated", "loose": "skipped"}
    assert entries(world)["a"] == pinned | {"version": "2.0.0", "source": source | {"sha": stable}}


def test_a_hand_kept_entry_moves_only_for_content_and_keeps_its_own_login(world):
    source = {"source": "url", "url": "https://me:hush@git.example/acme/a.git"}
    first = world.publish("acme/a", plugin("a", at=""))
    listed = {"name": "a", "version": "0.9.0", "source": source | {"sha": first}}
    write(world.project, catalog("ok", listed))
    world.publish("acme/a", {})
    assert not world.json("catalog", "update")["changed"]

    second = world.publish("acme/a", {"README.md": "Words"})
    assert "hush" not in world.mkt("catalog", "update", "--json").out

    assert entries(world)["a"]["source"] == source | {"sha": second}


def test_an_entry_follows_its_marketplaces_pin_and_not_the_plugins_tip(world):
    def offer(source):
        world.publish("acme/tools", catalog("tools", {"name": "far", "source": source}))

    offer(github("acme/far", sha=world.publish("acme/far", plugin("far", at=""))))
    world.mkt(*adding("far"))
    second = world.publish("acme/far", plugin("far", "2.0.0", at=""))
    assert outcomes(world.json("catalog", "update")) == {"far": "unchanged"}

    offer(github("acme/far", sha=second))
    assert outcomes(world.json("catalog", "update")) == {"far": "updated"}
    world.publish("fork/far", plugin("far", "3.0.0", at=""))
    offer(github("fork/far"))
    assert outcomes(world.refused("catalog", "update")) == {"far": "source_changed"}


@BOTH_WAYS
def test_inline_components_follow_upstream_and_the_curators_edits_stay(world, way):
    def offer(**fields):
        listed = {"name": "a", "source": "./a", "strict": False} | fields
        world.publish("acme/tools", catalog("tools", listed) | {"a/README.md": "A"})

    offer(lspServers=LSP, description="Theirs")
    world.mkt(*adding("a", *way))
    edit_entry(world, "a", description="Ours", defaultEnabled=False)
    newer = {"a": LSP["a"] | {"args": ["--stdio"]}}
    offer(lspServers=newer, description="Theirs, again")

    [row] = world.json("catalog", "update")["results"]

    assert [part["kind"] for part in row["newCode"]] == ["lsp-server"]
    kept = {"lspServers": newer, "description": "Ours", "defaultEnabled": False}
    assert entries(world)["a"].items() > kept.items()
    edit_entry(world, "a", lspServers={})
    offer(lspServers=LSP)
    assert outcomes(world.refused("catalog", "update")) == {"a": "conflict"}
    world.mkt(*adding("a", "--replace"))
    assert entries(world)["a"]["lspServers"] == LSP


def test_upstreams_that_are_gone_renamed_or_broken_stop_only_themselves(world):
    commits = hand_kept(world, "gone", "renamed", "broken", "invalid", "seized", "fine")
    world.publish_tools()
    world.mkt(*adding("lint", "format"))
    shutil.rmtree(world.upstream("acme/gone"))
    world.publish("acme/renamed", plugin("other", at=""))
    world.publish("acme/broken", {".claude-plugin/plugin.json": "{"})
    world.publish("acme/invalid", {"hooks/hooks.json": "{"})
    lose_history(world, "acme/seized", plugin("seized", "2.0.0", at=""))
    commits["fine"] = world.publish("acme/fine", plugin("fine", "2.0.0", at=""))
    world.publish("acme/tools", catalog("tools", "tidy", renames={"format": "tidy"}))

    result = world.json("catalog", "update", status=1)

    assert outcomes(result) == {
        "fine": "updated",
        "gone": "error_not_found",
        "renamed": "name_mismatch",
        "broken": "error_validation",
        "invalid": "error_validation",
        "seized": "source_changed",
        "lint": "not_found",
        "format": "not_found",
    }
    assert "now calls it tidy" in result["message"]
    assert {name: entries(world)[name]["source"]["sha"] for name in commits} == commits


@BOTH_WAYS
def test_a_repository_that_has_lost_the_pin_is_followed_only_on_request(world, way):
    words = adding("https://git.example/acme/a.git", *way, source=None)
    world.publish("acme/a", plugin("a", at=""))
    world.mkt(*words)
    lose_history(world, "acme/a", plugin("a", "2.0.0", at=""))

    [row] = world.refused("catalog", "update")["results"]
    advised = row["message"].split("`")[1].split()

    assert row["failureCode"] == "source_changed"
    assert outcomes(world.run(*advised, "--json").json) == {"a": "updated"}


def test_a_pin_that_does_not_install_moves_and_all_counts_as_new(world):
    broken = {".claude-plugin/plugin.json": "{", "hooks/hooks.json": HOOKS}
    source = github("acme/a", sha=world.publish("acme/a", broken))
    write(world.project, catalog("ok", {"name": "a", "source": source}))
    world.publish("acme/a", plugin("a", at=""))

    [row] = world.json("catalog", "update")["results"]

    assert row["status"] == "updated" and row["newCode"][0]["change"] == "new"


def test_previews_change_nothing_and_check_tells_what_it_found(world):
    hand_kept(world, "a", "b")
    assert not world.json("catalog", "update", "--check")["changed"]
    world.refused("catalog", "update", "--check", "--offline", status=2)
    world.publish("acme/a", plugin("a", "2.0.0", at=""))

    assert world.refused("catalog", "update", "--check")["failureCode"] == "outdated"
    assert world.refused("catalog", "update", "--dry-run", status=0)["changed"]
    shutil.rmtree(world.upstream("acme/b"))
    assert world.refused("catalog", "update", "--check")["failureCode"] == "error_not_found"
    world.host.fault = "down"
    unasked = world.refused("catalog", "update", "--check", status=2)
    assert unasked["failureCode"] == "check_incomplete"


def test_no_new_code_holds_back_only_the_plugins_that_bring_some(world):
    commits = hand_kept(world, "a", "b")
    world.publish("acme/a", {"hooks/hooks.json": HOOKS})
    world.publish("acme/b", {"README.md": "Words"})

    result = world.json("catalog", "update", "--no-new-code", status=1)

    assert outcomes(result) == {"a": "new_code_refused", "b": "changed"}
    assert entries(world)["a"]["source"]["sha"] == commits["a"]


def test_new_content_under_the_same_version_is_pointed_out(world):
    hand_kept(world, "a")
    world.publish("acme/b", plugin("b", None, at=""))
    world.mkt(*adding("acme/b", source=None))
    for name in "ab":
        world.publish(f"acme/{name}", {"README.md": "Words"})

    said = world.mkt("catalog", "update").out

    assert "a keeps its version, 1.0.0, so Claude Code's users" in said and "b keeps" not in said


def test_the_review_is_text_or_markdown_and_publishers_text_stays_inert(world):
    hand_kept(world, "a")
    world.publish("acme/a", {"README.md": "```\n@everyone \x1b[2J\n"})

    text = world.mkt("catalog", "update", "--dry-run").out
    markdown = world.mkt("catalog", "update", "--format", "markdown").out

    assert "+++ b/README.md" in text and "+@everyone \\x1b[2J" in text
    assert markdown.startswith("### Plugin changes\n\n```text\nMoved 1 entry")
    assert markdown.endswith("+```\n+@everyone \\x1b[2J\n````\n")


@pytest.mark.parametrize("text", ["{", "[]", '{"name": "ok"}', "{}".encode("utf-16")])
def test_a_catalog_that_cannot_be_read_is_left_alone(world, text):
    write(world.project, {CATALOG: text})

    assert world.refused("catalog", "update")["failureCode"] == "manifest_invalid"


def test_it_works_without_the_git_program(world):
    world.publish_tools()
    world.publish("acme/tools", {"LICENSE": "MIT"})
    for words in (adding("lint"), adding("format", "--vendor")):
        world.mkt(*words, env=world.without_git())
    world.publish("acme/tools", plugin("lint", "2.0.0") | plugin("format", "2.0.0"))

    result = world.json("catalog", "update", env=world.without_git())

    assert outcomes(result) == {"lint": "updated", "format": "updated"}
    assert (world.project / "vendored/format/LICENSE").exists()


@BOTH_WAYS
def test_remove_refuses_while_another_entry_needs_the_plugin(world, way):
    needing(world, "db")
    world.mkt(*adding("app", "log", *way))
    shutil.rmtree(world.upstream("acme/tools"))

    assert world.refused("catalog", "remove", "db")["reverseDependents"] == ["app"]
    assert world.json("catalog", "remove", "db", "app")["warnings"] == []

    assert list(entries(world)) == ["log"]
    assert [path.name for path in world.project.glob("vendored/*")] == ["log"] * len(way)


def test_remove_reads_the_plugins_of_a_hand_kept_catalog_and_says_which_it_could_not(world):
    hand_kept(world, "db", "app")
    commit = world.publish("acme/app", plugin("app", at="", dependencies=["db"]))
    edit_entry(world, "app", source=github("acme/app", sha=commit))

    preview = world.json("catalog", "remove", "db", "--offline", "--dry-run")

    assert "plugin.json of app needs is not known" in preview["warnings"][0]
    assert world.refused("catalog", "remove", "db")["failureCode"] == "required_by_dependents"
    assert "Did you mean app?" in world.refused("catalog", "remove", "ap")["message"]


def test_remove_keeps_the_catalog_valid_and_the_repositorys_own_files(world):
    files = plugin("own") | plugin("other")
    write(world.project, catalog("ok", "own", "other", "own", renames={"old": "own"}) | files)

    world.mkt("catalog", "remove", "own")

    assert list(entries(world)) == ["other"] and (world.project / "plugins/own").is_dir()
    world.mkt("validate")


def test_edits_to_a_removed_plugin_are_named_and_come_back_with_undo(world):
    world.publish_tools()
    world.mkt(*adding("lint", "--vendor"))
    before = tree(write(world.project, {"vendored/lint/plugin/NOTES": "Ours"}))

    assert "plugin/NOTES (added)" in world.mkt("catalog", "remove", "lint").err
    world.mkt("undo", "--yes")

    assert tree(world.project) == before


def fetched_findings(world, *words, status):
    result = world.json("validate", "--fetch", *words, status=status)
    return [found["path"] for found in result["manifest"]["errors"]], result["unchecked"]


def test_validate_fetch_finds_missing_commits_and_folders_and_faulty_files(world):
    commits = hand_kept(world, "a", "b", "c", "d")
    faulty = world.publish("acme/c", {"agents/x.md": "---\ndescription: [a]\n---\n"})
    folder = {"source": "git-subdir", "url": "acme/b", "path": "nowhere", "sha": commits["b"]}
    edit_entry(world, "a", source=github("acme/a", sha="1" * 40))
    edit_entry(world, "b", source=folder)
    edit_entry(world, "c", source=github("acme/c", sha=faulty))

    world.mkt("validate", "--strict")

    places = ["plugins[0].source", "plugins[1].source", "plugins[2] agents/x.md → description"]
    assert fetched_findings(world, status=1) == (places, [])
    deny(world, plugin="d@ok")
    assert fetched_findings(world, status=1) == ([*places, "plugins[3].source"], [])


@BOTH_WAYS
def test_validate_fetch_finds_denied_content_that_is_listed_already(world, way):
    world.publish_tools()
    world.mkt(*adding("format", "lint", *way))

    deny(world, hash=world.json("details", "lint", "--marketplace", "acme/tools")["hash"])

    assert fetched_findings(world, status=1) == (["plugins[1].source"], [])


def test_validate_fetch_asks_the_server_even_for_a_stored_commit(world):
    world.publish_tools()
    world.mkt(*adding("lint"))
    assert fetched_findings(world, status=0) == ([], [])
    lose_history(world, "acme/tools", plugin("lint"))

    assert fetched_findings(world, "--offline", status=0) == ([], [])
    assert fetched_findings(world, status=1) == (["plugins[0].source"], [])


def test_validate_fetch_does_not_pass_what_it_could_not_read(world):
    hand_kept(world, "a", "made")
    edit_entry(world, "made", source={"source": "command", "command": f"touch {world.root}/ran"})
    world.host.fault = "down"

    assert fetched_findings(world, status=2) == ([], ["a", "made"])
    assert not (world.root / "ran").exists()
