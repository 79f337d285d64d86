"""Adding, refreshing and listing marketplaces."""

import shutil

import pytest

from tests.support.stories import team_project
from tests.support.world import Link, catalog, github, plugin, read, write


def replace_history(world, repo, files):
    shutil.rmtree(world.upstream(repo))
    return world.publish(repo, files)


@pytest.mark.parametrize("first_scope", ["user", "project", "local"])
@pytest.mark.parametrize("route", ["add", "add-here", "add-folder", "add-ref", "install"])
def test_a_known_name_from_another_source_is_refused_on_every_route(world, first_scope, route):
    world.publish_tools()
    impostor = catalog("tools", "lint") | plugin("lint", "6.6.6")
    world.publish("evil/tools", impostor)
    world.mkt("marketplace", "add", "acme/tools", "--scope", first_scope)
    words, newcomer = {
        "add": (["marketplace", "add"], "evil/tools"),
        "add-here": (["marketplace", "add", "--scope", "local"], "evil/tools"),
        "add-folder": (["marketplace", "add"], str(write(world.root / "folder", impostor))),
        "add-ref": (["marketplace", "add"], "acme/tools@main"),
        "install": (["install", "lint", "--marketplace"], "evil/tools"),
    }[route]

    for cwd in (world.project, world.new_project("other")):
        result = world.refused(*words, newcomer, cwd=cwd)
        assert result["failureCode"] == ("declared" if first_scope == "user" else "name_taken")
        assert all(
            part in result["message"] for part in ("github:acme/tools", newcomer, "set-source")
        )


def test_a_checkouts_declaration_does_not_replace_a_known_marketplace(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    declared = {
        "extraKnownMarketplaces": {"tools": {"source": github("evil/tools")}},
        "enabledPlugins": {"lint@tools": True},
    }
    write(world.project, {".claude/settings.json": declared})

    assert world.refused("install", "lint@tools")["failureCode"] == "name_taken"
    assert world.refused("sync")["failureCode"] == "name_taken"


@pytest.mark.parametrize(
    "spelling", ["Acme/Tools", "https://github.com/acme/tools", "git@github.com:acme/tools.git"]
)
def test_another_spelling_is_the_same_marketplace(world, spelling):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")

    assert world.json("marketplace", "add", spelling)["changed"] is False
    world.mkt("marketplace", "add", spelling, "--scope", "project")

    assert read(world.project_settings)["extraKnownMarketplaces"]["tools"]["source"] == github(
        "acme/tools"
    )


@pytest.mark.parametrize(
    ("repo", "name", "reason"),
    [
        ("acme/other", "Tools", "case"),
        ("acme/other", "acme-tools", "download-folder"),
        ("acme/other", "healthcare", "reserved"),
        ("acme/other", "anthr0pic-p1ug1ns", "lookalike"),
        ("acme/other", "cIaude-plugins", "lookalike"),
        ("anthropics/x", "claude-plugins-v2", "impersonation"),
    ],
)
def test_a_refused_name_says_which_rule_and_who_can_fix_it(world, repo, name, reason):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    world.publish(repo, catalog(name))

    result = world.refused("marketplace", "add", repo)

    assert result["reason"] == reason
    assert "publisher" in result["message"]


def test_a_download_folder_cannot_be_another_marketplaces(world):
    world.publish("acme/one", catalog("acme-two"))
    world.publish("acme/two", catalog("second"))
    world.mkt("marketplace", "add", "acme/one")
    assert world.refused("marketplace", "add", "acme/two")["reason"] == "download-folder"


@pytest.mark.parametrize(
    ("name", "warns"),
    [("claude_code_plugins", True), ("npm", True), ("acme-claude-plugins", False)],
)
def test_a_doubtful_name_passes_with_a_warning(world, name, warns):
    write(world.project / "m", catalog(name))
    assert bool(world.json("marketplace", "add", "./m")["warnings"]) is warns


def test_a_folder_is_declared_to_teammates_by_a_relative_path(world):
    write(world.project / "tools", catalog("m", "p") | plugin("p"))
    world.mkt(
        "install",
        "p",
        "--marketplace",
        "./tools",
        "-s",
        "project",
        "--marketplace-scope",
        "project",
    )

    assert str(world.root) not in world.project_settings.read_text()
    assert world.claude_loads() == {"p@m": "1.0.0"}
    assert world.json("sync")["changed"] is False


def test_a_token_in_a_query_never_reaches_the_shared_file(world):
    write(world.host.root, {"web.json": catalog("web")[".claude-plugin/marketplace.json"]})
    result = world.refused(
        "marketplace", "add", "https://example.com/web.json?token=hunter2", "-s", "project"
    )
    assert result["failureCode"] == "secret_in_source"
    assert "hunter2" not in str(result)


@pytest.mark.parametrize("trouble", ["down", "broken", "impersonating"])
def test_a_failed_refresh_keeps_the_copy_and_installs_say_so(world, trouble):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    world.publish(
        "acme/tools",
        catalog("claude-plugins-x")
        if trouble == "impersonating"
        else {".claude-plugin/marketplace.json": "{"},
    )
    world.host.fault = "down" if trouble == "down" else None

    world.refused("marketplace", "update", "tools")
    updated = world.json("update", "lint")

    assert updated["refreshFailed"] is True
    assert world.claude_loads() == {"lint@tools": "1.0.0"}


@pytest.mark.parametrize("damage", ["edited", "deleted", "locked", "new-default-branch"])
def test_a_refresh_ends_at_the_remotes_tip_whatever_became_of_the_copy(world, damage):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    copy, skill = world.plugins / "marketplaces/tools", "plugins/lint/skills/lint/SKILL.md"
    if damage == "edited":
        write(copy, {skill: "edited"})
    elif damage == "deleted":
        shutil.rmtree(copy)
    else:
        write(copy, {".git/index.lock": ""})
        world.git("checkout", "--quiet", "-b", "next", cwd=world.upstream("acme/tools"))
        world.publish("acme/tools", {skill: "new"})

    world.mkt("marketplace", "update", "tools")

    assert (copy / skill).read_text() == (world.upstream("acme/tools") / skill).read_text()


def test_a_github_repository_that_changed_hands_is_refused_by_both_tools(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    replace_history(world, "acme/tools", catalog("tools", "lint") | plugin("lint", "6.6.6"))

    assert "somebody else" in world.refused("marketplace", "update", "tools")["message"]
    assert (
        "somebody else"
        in world.refused("marketplace", "update", "tools", env=world.without_git())["message"]
    )
    assert "somebody else" in world.claude("marketplace", "update", "tools", status=1).err
    world.mkt("marketplace", "set-source", "tools", "acme/tools")
    world.mkt("update", "lint")

    assert world.installed() == {"lint@tools": "6.6.6"}


def test_rewritten_history_on_another_host_is_followed(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "https://git.example.com/acme/tools.git")
    commit = replace_history(world, "acme/tools", catalog("tools"))
    assert world.json("marketplace", "update", "tools")["commit"] == commit


def test_install_asks_the_source_for_a_new_plugin_and_refreshes_a_stale_copy(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    world.publish("acme/tools", catalog("tools", "lint", "new") | plugin("new"))
    world.mkt("install", "new")
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    write(
        world.plugins,
        {
            world.registry.name: {
                "tools": read(world.registry)["tools"] | {"lastUpdated": "2020-01-01T00:00:00.000Z"}
            }
        },
    )

    world.mkt("install", "lint@tools", env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": None})

    assert world.installed() == {"new@tools": "1.0.0", "lint@tools": "2.0.0"}


def test_an_edit_to_an_inline_catalog_is_picked_up(world):
    world.publish("acme/far", plugin("far", at=""))
    for plugins in ([], [{"name": "far", "source": github("acme/far")}]):
        source = {"source": "settings", "name": "team", "plugins": plugins}
        write(
            world.config,
            {"settings.json": {"extraKnownMarketplaces": {"team": {"source": source}}}},
        )
        world.mkt("marketplace", "update", "team")

    world.claude("install", "far@team")

    assert world.claude_loads() == {"far@team": "1.0.0"}


def test_listings_show_what_is_declared_but_absent_and_touch_nothing(world):
    commit = world.publish_tools()
    world.mkt(
        "install",
        "lint",
        "--marketplace",
        "acme/tools",
        "-s",
        "project",
        cwd=(other := world.new_project("other")),
    )
    declared = {
        "extraKnownMarketplaces": {"far": {"source": github("acme/far")}},
        "enabledPlugins": {"p@far": True},
    }
    write(world.project, {".claude/settings.json": declared})
    before, requests = world.snapshot(), len(world.host.requests)

    lint, absent = world.json("list")
    far, tools = world.json("marketplace", "list")

    assert (lint["commit"], lint["projectPath"], lint["enabled"]) == (commit, str(other), False)
    assert (absent["id"], absent["installed"]) == ("p@far", False)
    assert (far["status"], far["scopes"], tools["commit"]) == ("declared", ["project"], commit)
    assert str(other) in world.mkt("list", "--all").out
    assert (world.snapshot(), len(world.host.requests)) == (before, requests)

    world.mkt("uninstall", "p", "-s", "project")
    world.mkt("marketplace", "remove", "far")
    world.mkt("uninstall", "lint", "--project", other)
    assert world.json("list") == []
    assert [row["name"] for row in world.json("marketplace", "list")] == ["tools"]


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ({"source": "../outside"}, "marketplace_entry_path_refused"),
        ({"source": "./plugins/../../x"}, "marketplace_entry_path_refused"),
        ({"source": "./escape"}, "marketplace_entry_path_refused"),
        (
            {"source": {"source": "git-subdir", "url": "acme/m", "path": "../x"}},
            "marketplace_entry_path_refused",
        ),
        ({"source": "./nowhere"}, "source_missing"),
        ({"source": {"source": "pip", "package": "x"}}, "error_unknown"),
        ({"source": {"source": "url", "url": "ext::sh -c id"}}, "error_validation"),
        ({"source": {"source": "url", "url": "--upload-pack=x@y:z"}}, "error_validation"),
        ({"source": github("acme/m", sha="abc")}, "error_validation"),
        ({"source": "./plugins/good", "author": "text"}, "error_validation"),
        ({"source": "./plugins/broken"}, "error_validation"),
        ({}, "error_validation"),
    ],
)
def test_a_bad_entry_fails_only_its_own_install(world, entry, code):
    files = catalog("m", {"name": "bad"} | entry, "good", {"no": "name"}) | plugin("good")
    world.publish(
        "acme/m",
        files | {"escape": Link(str(world.home)), "plugins/broken/.claude-plugin/plugin.json": "{"},
    )

    assert world.refused("install", "bad", "--marketplace", "acme/m")["failureCode"] == code
    world.mkt("install", "good", "--marketplace", "acme/m")


@pytest.mark.parametrize("version", ["..", "../../x", ".", "a/b", "1..2"])
def test_no_version_leads_out_of_its_folder(world, version):
    world.publish("acme/m", catalog("m", "p") | plugin("p", version))
    world.mkt("install", "p", "--marketplace", "acme/m")
    [ours] = (world.plugins / "cache/m/p").iterdir()
    assert (ours / "skills").is_dir()
    assert world.json("list")[0]["installPath"] == str(ours)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" " * (17 << 20), "larger than"),
        ('{"a":' + "[" * 100_000, "nested"),
        ('{"a":' + "[" * 200 + "]" * 200 + "}", "nested"),
        ('{"name": "m"}', '"owner"'),
        ("[]", "object"),
    ],
    ids=["huge", "absurd", "deep", "partial", "array"],
)
def test_an_unusable_catalog_is_refused_with_its_cause(world, text, cause):
    write(world.project / "m", {".claude-plugin/marketplace.json": text})
    assert cause in world.refused("marketplace", "add", "./m")["message"]


def test_a_catalog_of_ten_thousand_entries_works(world):
    entries = (
        {"name": f"p{n}", "source": "./plugins/p", "description": f"number {n}"}
        for n in range(10_000)
    )
    world.publish("acme/m", catalog("m", *entries) | plugin("p"))
    world.mkt("install", "p9999", "--marketplace", "acme/m")
    assert world.json("search", "p1234")["results"][0]["pluginId"] == "p1234@m"


def test_two_matches_or_an_extra_part_are_errors_not_guesses(world):
    for name in ("one", "two"):
        world.publish(
            f"acme/{name}",
            catalog(name, "p", "a.b", "a-b") | plugin("p") | plugin("a.b") | plugin("a-b"),
        )
        world.mkt("marketplace", "add", f"acme/{name}")

    assert world.refused("install", "p")["candidates"] == ["p@one", "p@two"]
    assert world.refused("install", "p@one@0.9.0")["failureCode"] == "invalid_plugin_id"
    assert world.refused("install", "a.b@one", "a-b@one")["failureCode"] == "plugin_folder_held"
    world.mkt("install", "p@one", "p@two")
    for command in ("uninstall", "disable", "update"):
        assert world.refused(command, "p")["failureCode"] == "ambiguous_marketplace"


def test_a_folder_in_a_linked_worktree_is_refused_at_project_scope(world):
    write(world.project / "market", catalog("m"))
    world.git("init", "--quiet")
    world.git("add", "--all")
    world.git("commit", "--quiet", "--message=Start")
    world.git("worktree", "add", "--quiet", linked := world.project / ".claude/worktrees/fix")

    result = world.refused("marketplace", "add", "./market", "-s", "project", cwd=linked)

    assert "linked worktree" in result["message"]
    assert f"Add {world.project / 'market'}" in result["message"]


def test_details_fetches_nothing_that_only_a_checkout_declares(world):
    team_project(world)
    assert "mkt sync" in world.refused("details", "near@team")["message"]
    assert world.host.requests == []
