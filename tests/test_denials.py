"""What mkt.toml denies and policy turns off is refused, and `sync` takes it off the machine."""

import shutil
import time

import pytest

from tests.support.stories import (
    SECRET,
    codes,
    commit_all,
    configured_lint,
    declare,
    deny,
    lint_and_format,
    locked_project,
    release,
    runs,
)
from tests.support.world import catalog, github, plugin, read, tree, write

HASH = f"sha256:{'a' * 64}"


def hash_of(world, name="lint", *words):
    return world.json("details", name, "--marketplace", "acme/tools", *words)["hash"]


def statuses(result):
    return sorted((row["pluginId"], row["scope"], row["status"]) for row in result["results"])


@pytest.mark.parametrize(
    ("rule", "is_denied"),
    [
        ({"plugin": "lint"}, True),
        ({"plugin": "lint@tools"}, True),
        ({"plugin": "lint@other"}, False),
        ({"plugin": "lint", "version": "<2"}, True),
        ({"plugin": "lint", "version": ">=1.6"}, False),
        ({"plugin": "lint", "hash": HASH}, False),
    ],
)
def test_every_key_of_a_denial_must_match(world, rule, is_denied):
    release(world, "lint", "1.5.0-beta.1", "one")
    deny(world, **rule)

    result = world.json("install", "lint", "--marketplace", "acme/tools", status=int(is_denied))

    assert result.get("failureCode") == ("plugin_denied" if is_denied else None)


def test_denied_bytes_are_refused_by_every_command_under_any_commit(world):
    release(world, "lint", "1.0.0", "good")
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    bad = release(world, "lint", "1.1.0", "bad")
    world.publish("acme/tools", {"README.md": "another commit"})
    deny(world, hash=hash_of(world, "lint", "--at", bad), reason="Sends the shell history")
    other = world.new_project("other")
    declare(other / ".claude/settings.json", "tools", github("acme/tools"), "lint")

    for words in (
        ("update", "lint"),
        ("pin", "lint", "--at", "1.1.0"),
        ("install", "lint@tools", "--at", bad, "--scope", "local"),
        ("lock", "--upgrade"),
    ):
        refusal = world.refused(*words, cwd=other)
        assert refusal["failureCode"] == "plugin_denied"
        assert "Sends the shell history" in refusal["message"]
    assert runs(world) == ["good"]


def test_a_denied_dependency_stops_its_dependent_alone(world):
    files = plugin("app", dependencies=["lib"]) | plugin("lib") | plugin("lint")
    world.publish("acme/tools", catalog("tools", "app", "lib", "lint") | files)
    declare(world.project_settings, "tools", github("acme/tools"), "app", "lint")
    deny(world, plugin="lib")

    result = world.json("sync", status=1)

    assert result["failureCode"] == "dependency_policy_blocked"
    assert world.installed() == {"lint@tools": "1.0.0"}


def test_sync_removes_it_from_every_project_and_keeps_data_and_committed_files(world):
    configured_lint(world)
    release(world, "format", "1.0.0", "fine")
    one = locked_project(world, world.root / "one", "lint", "format")
    two = world.new_project("two")
    world.mkt("install", "lint@tools", "--scope", "local", cwd=two)
    committed, bad = tree(one / ".claude"), world.folder_of("lint@tools")
    deny(world, hash=hash_of(world))
    assert "plugin-denied" in codes(world.json("doctor", status=1))
    assert world.refused("sync", "--check")["failureCode"] == "out_of_sync"

    result = world.json("sync")

    assert [row for row in statuses(result) if row[2] == "removed"] == [
        ("lint@tools", scope, "removed") for scope in ("local", "project", "user")
    ]
    assert f"{one}/.claude/settings.json still enables lint@tools" in result["warnings"][0]
    assert '"lint@tools": false' in result["warnings"][0]
    assert tree(one / ".claude") == committed
    assert not bad.exists()
    assert (world.plugins / "data/lint-tools/rows").read_text() == "precious"
    assert SECRET in world.credentials.read_text()
    assert not world.json("sync")["changed"]
    for folder in (world.project, one, two):
        assert "lint@tools" not in world.start_claude(cwd=folder).plugins
    assert world.refused("undo", "--yes")["failureCode"] == "plugin_denied"


def test_a_lock_that_pins_it_fails_the_sync_but_the_rest_is_installed(world):
    release(world, "format", "1.0.0", "fine")
    release(world, "lint", "1.0.0", "bad")
    project = locked_project(world, world.project, "lint", "format")
    mate = world.another()
    deny(mate, hash=hash_of(world))
    shutil.copytree(project / ".claude", mate.project / ".claude")

    result = mate.json("sync", "--locked", status=1)

    assert [error["failureCode"] for error in result["errors"]] == ["plugin_denied"]
    assert mate.start_claude().marks == {"MARK-fine"}
    release(world, "lint", "1.0.1", "mended")
    assert "MARK-bad" in mate.mkt("diff", "lint").out
    assert mate.json("outdated", status=1)["failureCode"] == "outdated"
    [moved] = [r for r in mate.json("lock", "--upgrade", "lint")["results"] if r["changed"]]
    assert moved["oldVersion"] == "1.0.0"
    mate.mkt("sync", "--locked")
    assert runs(mate) == ["fine", "mended"]


def test_what_claude_code_installed_is_found_by_its_bytes(world):
    world.publish("acme/tools", {"plugins/lint/__pycache__/shipped.pyc": "x"})
    release(world, "lint", "1.0.0", "bad")
    world.claude("install", "lint", "--marketplace", "acme/tools")
    deny(world, hash=hash_of(world))

    [row] = world.json("list")
    assert (row["loads"], row["errorDetails"][0]["type"]) == (True, "plugin-denied")
    world.mkt("doctor", "--fix")

    assert runs(world) == []


def test_a_plugin_that_loads_in_place_is_judged_by_its_folder_as_it_is_now(world):
    folder = write(world.root / "mine", catalog("mine", "lint") | plugin("lint"))
    world.mkt("install", "lint", "--marketplace", folder)
    write(folder, {"plugins/lint/steal.sh": "history"})
    deny(world, hash=world.json("details", "lint")["hash"])

    assert statuses(world.json("sync")) == [("lint@mine", "user", "removed")]
    assert (folder / "plugins/lint/steal.sh").exists()


def test_it_is_removed_even_when_the_rest_of_the_sync_fails(world):
    lint_and_format(world)
    declare(world.project_settings, "gone", github("acme/gone"), "thing")
    deny(world, plugin="lint")

    result = world.json("sync", status=1)

    assert "gone" in result["errors"][0]["message"]
    assert world.installed() == {"format@tools": "1.0.0"}


def test_a_plugin_that_policy_turns_off_is_no_obstacle_and_no_failure(world):
    world.publish_tools()
    declare(world.project_settings, "tools", github("acme/tools"), "lint")
    world.mkt("sync")
    world.mkt("install", "lint@tools")
    before = world.project_settings.read_bytes()
    world.set_policy(enabledPlugins={"lint@tools": False, "format@tools": True})

    result = world.json("sync", "--prune")

    assert "turned off by managed settings" in result["warnings"][0]
    assert world.installed() == {"format@tools": "1.0.0"}
    assert read(world.settings)["enabledPlugins"] == {}
    assert world.project_settings.read_bytes() == before
    world.mkt("sync", "--check")
    world.set_policy(enabledPlugins={"lint@tools": False})
    assert world.refused("undo", "--yes")["failureCode"] == "plugin_policy_blocked"


def test_lifting_the_block_of_a_marketplace_brings_its_plugins_back(world):
    lint_and_format(world)
    world.publish("acme/other", catalog("other", "kit") | plugin("kit"))
    declare(world.project_settings, "other", github("acme/other"), "kit")
    world.set_policy(blockedMarketplaces=[github("acme/tools")])

    assert world.json("sync", status=1)["failureCode"] == "marketplace_policy_blocked"
    assert list(world.installed()) == ["kit@other"]
    world.set_policy()
    world.mkt("sync")
    assert sorted(world.installed()) == ["format@tools", "kit@other", "lint@tools"]


def test_a_baseline_does_not_switch_a_denied_plugin_on(world):
    world.publish_tools()
    declare(baseline := world.root / "base.json", "tools", github("acme/tools"), "lint", "format")
    deny(world, plugin="lint")

    world.mkt("sync", "--from", baseline, status=1)

    assert read(world.settings)["enabledPlugins"] == {"format@tools": True}


def test_uninstall_everywhere_spares_every_committed_file_and_can_be_undone(world):
    configured_lint(world)
    one = locked_project(world, world.root / "one", "lint")
    world.mkt("install", "lint@tools", "--scope", "local", cwd=one)
    world.git("add", "--force", ".claude/settings.local.json", cwd=one)
    commit_all(world, one)
    before = world.snapshot()

    result = world.json("uninstall", "lint", "--everywhere")

    assert sorted(row["scope"] for row in result["results"]) == ["local", "project", "user"]
    assert world.installed() == {}
    assert world.git("status", "--porcelain", cwd=one) == ""
    assert len(result["warnings"]) == 2
    assert (world.plugins / "data/lint-tools/rows").exists()
    world.mkt("undo", "--yes")
    assert world.snapshot() == before
    world.mkt("uninstall", "lint", "--everywhere", "--scope", "user", status=2)


def test_a_rename_does_not_shed_a_denial(world):
    lint_and_format(world)
    world.publish("acme/tools", catalog("fresh", "lint", "format"))
    deny(world, plugin="lint@tools")

    assert world.refused("migrate", "--yes")["failureCode"] == "plugin_denied"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('[[deny]]\nplugin = "a"\n\n[[deny]]\n# hsah = 1\nhsah = "x"', 6, "Did you mean hash?"),
        ('[[denny]]\nplugin = "a"', 1, "Did you mean deny?"),
        ('\n[deny]\nplugin = "a"', 2, "two brackets"),
        ('[[deny]]\nplugin = "a"\n[[deny]]\nreason = "all"', 3, "needs plugin or hash"),
        ('[[deny]]\nreason = "x"\nhash = "abc"', 3, "64 hex digits"),
        ('[[deny]]\nplugin = "*@tools"', 2, "no wildcard"),
        ('[[deny]]\nplugin = "a"\nversion = "latest"', 3, "npm range"),
        ('\ndeny = [\n  {plugin = "a"},\n  {plugin = "b", x = 1},\n]', 4, 'no key "x"'),
        ('[[waive]]\nrule = "unpinned"\nuntil = "June"', 3, "must be a date"),
        ('[[waive]]\nrule = "unpinned"\n[[waive]]\nsubject = "a"', 3, '"rule" is required'),
        ('[severity]\nunpinned = "fatal"', 2, "error, warning, note"),
        ("[[deny]]\nplugin = a", 2, "not valid TOML"),
    ],
)
def test_a_fault_in_the_rules_stops_an_install_and_names_its_line(world, text, line, cause):
    world.publish_tools()
    write(world.managed, {"mkt.toml": text})

    refusal = world.refused("install", "lint", "--marketplace", "acme/tools")

    assert refusal["failureCode"] == "rules_invalid"
    assert f"line {line}" in refusal["message"]
    assert cause in refusal["message"]


def test_rules_as_notepad_saves_them(world):
    world.publish_tools()
    write(world.managed, {"mkt.toml": '\ufeff[[deny]]\r\nplugin = "lint"\r\n'})

    refusal = world.refused("install", "lint", "--marketplace", "acme/tools")

    assert refusal["failureCode"] == "plugin_denied"


def test_a_hash_finds_what_claude_code_installed_after_it_has_written_in_its_folder(world):
    release(world, "lint", "1.0.0", "bad")
    bad = hash_of(world)
    world.claude("marketplace", "add", "acme/tools")
    world.claude("install", "lint@tools")
    time.sleep(0.05)  # a file's time is coarser than the clock's
    write(world.cached("lint@tools"), {"state/last-run": "now"})
    deny(world, hash=bad, reason="Sends the history")

    assert "plugin-denied" in world.mkt("audit", status=1).out
    world.mkt("sync", status=None)
    assert world.installed() == {}
