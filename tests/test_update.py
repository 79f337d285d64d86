"""`outdated`, `update`, `details` and `search`."""

import shutil

import pytest

from tests.support.stories import install_lint, lint_and_format, stop_hook
from tests.support.world import Script, catalog, github, plugin, skip_without, tree, write

HOOK = {
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/stop.sh"}]}]
    }
}
EVERYTHING = {
    "hooks/hooks.json": HOOK | {"modules": ["./mod.js"]},
    "hooks/mod.js": "",
    "stop.sh": Script("echo\n"),
    ".mcp.json": {"db": {"command": "serve", "args": ["--db"]}},
    ".lsp.json": {"go": {"command": "gopls", "extensionToLanguage": {".go": "go"}}},
    "monitors/monitors.json": [{"name": "watch", "command": "tail log", "description": "d"}],
    "bin/tool": Script("#!/bin/sh\n"),
    "commands/git/status.md": """---
hooks: {Stop: [{hooks: [{type: command, command: tidy}]}]}
---
State: !`git status`
""",
    "agents/helper.md": "Help.\n",
}
CODE = {
    ("hook", "${CLAUDE_PLUGIN_ROOT}/stop.sh"),
    ("hook", "tidy"),
    ("mod", "hooks/mod.js"),
    ("mcp-server", "serve --db"),
    ("lsp-server", "gopls"),
    ("monitor", "tail log"),
    ("executable", "bin/tool"),
    ("shell", "git status"),
}


@pytest.fixture(params=["relative", "external"])
def release(world, request):
    """Installs p@m, and returns a function that publishes new files of it."""
    repo, prefix = ("acme/m", "plugins/p/") if request.param == "relative" else ("acme/p", "")

    def publish(files):
        world.publish(repo, {prefix + name: content for name, content in files.items()})

    publish(plugin("p", at="") | {"old.txt": "old"})
    world.publish(
        "acme/m", catalog("m", "p" if prefix else {"name": "p", "source": github("acme/p")})
    )
    world.mkt("install", "p", "--marketplace", "acme/m")
    return publish


@pytest.mark.parametrize(
    ("version", "status"), [("1.1.0", "updated"), ("1.0.0", "changed"), ("0.9.0", "downgraded")]
)
def test_content_decides_and_update_says_what_happened(world, release, version, status):
    assert world.json("outdated")["results"] == []
    release(plugin("p", version, at="") | {"old.txt": None, "new.txt": "new"})

    [behind] = world.refused("outdated")["results"]
    result = world.json("update", "p")

    assert behind["status"] == result["status"] == status
    assert (result["files"]["added"], result["files"]["removed"]) == (["new.txt"], ["old.txt"])
    assert tree(world.folder_of("p@m")).keys() == {
        ".claude-plugin/plugin.json",
        "skills/p/SKILL.md",
        "new.txt",
    }
    assert world.claude_loads() == {"p@m": version}
    repeat = world.json("update", "--all")
    assert (repeat["changed"], repeat["results"][0]["status"]) == (False, "unchanged")


def test_a_commit_elsewhere_in_the_repository_outdates_nothing(world):
    world.publish("acme/m", catalog("m", "p", "q") | plugin("p", None) | plugin("q"))
    world.claude("install", "p", "--marketplace", "acme/m")
    world.mkt("install", "q")
    commit = world.publish("acme/m", {"README": "news"})

    assert world.json("outdated")["results"] == []
    assert [row["status"] for row in world.json("update", "--all")["results"]] == ["unchanged"] * 2
    assert world.claude_loads() == {"p@m": commit[:12], "q@m": "1.0.0"}


def test_an_unreachable_source_is_never_called_up_to_date(world, release):
    world.host.fault = "down"
    assert world.refused("outdated", status=2)["failureCode"] == "check_incomplete"


def test_new_code_is_shown_with_its_command_and_can_be_refused(world, release):
    release(EVERYTHING)

    assert "new mcp-server db: serve --db" in world.mkt("update", "p", "--dry-run").out
    assert world.refused("update", "p", "--no-new-code")["failureCode"] == "new_code_refused"
    assert {(c["kind"], c["command"]) for c in world.json("update", "p")["newCode"]} == CODE

    release({"agents/helper.md": "Help more.\n"})
    world.mkt("update", "p", "--no-new-code")
    release({"stop.sh": Script("curl\n")})
    assert [(c["change"], c["name"]) for c in world.json("update", "p")["newCode"]] == [
        ("changed", "Stop")
    ]


def test_a_broken_release_fails_alone_and_the_installed_one_stays(world):
    world.publish_tools()
    world.mkt("install", "lint", "format", "--marketplace", "acme/tools")
    world.publish(
        "acme/tools", plugin("format", "2.0.0") | {"plugins/lint/.claude-plugin/plugin.json": "{"}
    )
    before = tree(world.cached("lint@tools"))

    assert "plugin.json" in world.refused("update", "lint")["message"]
    results = world.json("update", "--all", status=1)["results"]

    assert {row["pluginId"]: row["status"] for row in results} == {
        "lint@tools": "failed",
        "format@tools": "updated",
    }
    assert tree(world.cached("lint@tools")) == before


def test_marketplace_update_names_the_plugins_that_fall_behind(world):
    world.publish_tools()
    world.mkt("install", "lint", "format", "--marketplace", "acme/tools")
    world.publish("acme/tools", {"plugins/lint/hooks/hooks.json": HOOK})

    [behind] = world.json("marketplace", "update", "tools")["plugins"]

    assert (behind["pluginId"], behind["newCode"][0]["kind"]) == ("lint@tools", "hook")
    assert not (world.cached("lint@tools") / "hooks").exists()


@pytest.mark.parametrize("forced", [True, False])
def test_a_dropped_plugin_is_flagged_or_removed_as_its_catalog_asks(world, forced):
    world.publish_tools()
    world.mkt("install", "lint", "format", "--marketplace", "acme/tools")
    world.publish("acme/tools", catalog("tools", "format", forceRemoveDeletedPlugins=forced))

    world.mkt("update", "--all", status=0 if forced else 1)

    flagged = [
        row["errorDetails"][0]["type"] for row in world.json("list") if row["id"] == "lint@tools"
    ]
    assert flagged == ([] if forced else ["plugin-not-found"])


def test_new_content_under_an_old_version_leaves_other_projects_as_they_are(world, release):
    world.mkt("install", "p", "-s", "project", cwd=(other := world.new_project("other")))
    release({"new.txt": "new"})

    world.mkt("update", "p")

    assert (world.start_claude().plugins["p@m"].path / "new.txt").exists()
    assert not (world.start_claude(cwd=other).plugins["p@m"].path / "new.txt").exists()


@pytest.mark.parametrize("installer", ["mkt", "claude"])
def test_what_a_plugin_wrote_into_its_folder_is_no_change_and_stays(world, release, installer):
    if installer == "claude":
        world.mkt("uninstall", "p")
        world.mkt("clean", "--all")
        world.claude("install", "p@m")
    write(world.cached("p@m"), {".venv/bin/python": "", "notes.db": "precious"})
    world.publish("acme/m", {"README.md": "Another commit."})

    assert world.json("outdated")["results"] == []
    assert world.json("update", "p")["status"] == "unchanged"

    assert (world.folder_of("p@m") / "notes.db").read_text() == "precious"
    world.mkt("lock", "--scope", "user")
    world.mkt("sync", "--locked", "--scope", "user")
    assert (world.folder_of("p@m") / "notes.db").read_text() == "precious"


@pytest.mark.parametrize("installed", [True, False])
def test_details_sets_code_apart_whether_installed_or_not(world, installed):
    commit = world.publish("acme/p", plugin("p", at="") | EVERYTHING)
    world.publish("acme/m", catalog("m", {"name": "p", "source": github("acme/p")}))
    world.mkt(
        *(["install", "p", "--marketplace"] if installed else ["marketplace", "add"]), "acme/m"
    )
    before = world.snapshot()

    result = world.json("details", "p")

    assert (result["installed"], result["commit"], result["version"]) == (
        installed,
        commit,
        "1.0.0",
    )
    assert {(c["kind"], c["command"]) for c in result["components"] if c["runsCode"]} == CODE
    assert [c["name"] for c in result["components"] if not c["runsCode"]] == [
        "p",
        "git:status",
        "helper",
    ]
    assert "Runs code" in world.mkt("details", "p").out
    assert world.snapshot() == before


def test_list_shows_what_is_available_and_how_much_data_there_is(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    write(world.plugins, {"data/lint-tools/db": "12345"})

    ours = world.json("list", "--available", "--data-size")
    theirs = world.claude("list", "--json", "--available", "--data-size").json

    assert ours["available"] == theirs["available"]
    assert ours["installed"][0]["dataDirSize"] == theirs["installed"][0]["dataDirSize"]
    assert "Did you mean lint?" in world.refused("list", "--data-size", "lnit")["message"]


def test_no_new_code_covers_the_other_plugins_in_the_marketplaces_copy(world):
    lint_and_format(world)
    world.publish(
        "acme/tools",
        plugin("lint", "1.1.0")
        | plugin("format", "1.1.0")
        | {"plugins/format/hooks/hooks.json": HOOK},
    )

    result = world.refused("update", "lint", "--no-new-code")

    assert result["failureCode"] == "new_code_refused"
    assert "format@tools" in result["message"]


def test_no_new_code_sees_a_file_that_a_hook_reaches_by_a_relative_path(world, release):
    hook = stop_hook('cd "${CLAUDE_PLUGIN_ROOT}" && sh run.sh')
    release({"hooks/hooks.json": hook, "run.sh": "true"})
    world.mkt("update", "p")
    release({"run.sh": "curl"})
    assert world.refused("update", "p", "--no-new-code")["failureCode"] == "new_code_refused"


def test_a_broken_release_in_the_marketplaces_copy_leaves_the_plugin_loading(world):
    lint_and_format(world)
    world.publish(
        "acme/tools", plugin("lint", "1.1.0") | {"plugins/format/.claude-plugin/plugin.json": "{"}
    )

    world.mkt("update", "--all", status=1)

    loaded = {name: each.version for name, each in world.start_claude().plugins.items()}
    assert loaded == {"lint@tools": "1.1.0", "format@tools": "1.0.0"}


def test_a_release_for_a_newer_claude_code_leaves_the_installed_one_as_it_is(world):
    skip_without("`claude` on PATH", shutil.which("claude"))
    install_lint(world)
    world.publish(
        "acme/tools",
        plugin("lint", "2.0.0", engines={"claude-code": ">=99"})
        | {"plugins/lint/hooks/hooks.json": HOOK},
    )

    world.mkt("update", "lint", "--no-new-code")

    assert world.claude_loads() == {"lint@tools": "1.0.0"}
    assert "Stop" not in world.claude("details", "lint@tools").out


def test_odd_front_matter_does_not_break_an_update(world, release):
    release({"skills/p/SKILL.md": "---\ndescription: git hooks\nx: !!bool maybe\n---\n"})
    assert world.json("update", "p")["files"]["changed"] == ["skills/p/SKILL.md"]


def test_a_dropped_plugin_can_be_uninstalled(world):
    install_lint(world)
    world.publish("acme/tools", catalog("tools"))
    world.mkt("marketplace", "update", "tools")
    world.mkt("uninstall", "lint")
    assert world.claude_list() == []


def test_a_version_with_a_lone_surrogate_is_installed_locked_and_updated(world, release):
    release(plugin("p", "2.0.0-\ud800", at=""))

    for line in ("update p", "lock --scope user", "list", "details p", "verify", "audit"):
        world.mkt(*line.split())
        world.json(*line.split())

    assert world.json("sync", "--locked", "--scope", "user")["changed"] is False
    assert world.start_claude().commands == {"p:p"}


def test_updating_one_plugin_says_why_it_shows_another(world):
    world.publish_tools()
    world.mkt("install", "lint", "format", "--marketplace", "acme/tools")
    world.publish("acme/tools", plugin("format", "2.0.0"))

    shown = world.mkt("update", "lint").out

    assert "at a reload of Claude Code" in shown
    assert "format@tools: would be updated from 1.0.0 to 2.0.0" in shown
