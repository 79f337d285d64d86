"""`lock` and `sync --locked`."""

import shutil

import pytest

from tests.support.stories import (
    BOTH,
    commit_all,
    declare,
    edit_json,
    entry,
    inline_of,
    move_upstream,
    serve_catalog,
    stop_hook,
    team_project,
    teammate,
)
from tests.support.world import catalog, github, plugin, read, skip_without, tree, write


@pytest.fixture(autouse=True)
def team(world):
    team_project(world)


def test_a_lock_gives_the_same_bytes_elsewhere_after_upstream_has_moved(world):
    world.mkt("lock")
    assert not world.registry.exists()
    same = teammate(world, "same")
    same.lock.unlink()
    same.claude("install", "far", "--marketplace", "acme/team", "-s", "project")
    same.mkt("lock", env=same.without_git())
    assert same.lock.read_bytes() == world.lock.read_bytes()
    world.mkt("sync")
    move_upstream(world)
    machine = teammate(world)

    machine.mkt("sync", "--locked")

    assert tree(machine.plugins / "cache") == tree(world.plugins / "cache")
    assert "ref" not in read(machine.registry)["team"]["source"]
    assert machine.claude_loads() == BOTH
    assert "1.0.0" in machine.claude("details", "near@team").out


def test_a_locked_repeat_makes_no_request_and_writes_nothing(world):
    world.mkt("lock")
    world.mkt("sync")
    stamps = {path: path.lstat().st_mtime_ns for path in world.home.rglob("*")}
    world.host.requests.clear()

    assert (
        world.json("sync", "--locked", env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": None})[
            "changed"
        ]
        is False
    )

    assert world.host.requests == []
    assert {path: path.lstat().st_mtime_ns for path in world.home.rglob("*")} == stamps


@pytest.mark.parametrize("version", ["2.0.0", "1.0.0"])
def test_pins_stay_until_upgraded_and_an_older_lock_is_a_rollback(world, version):
    world.mkt("lock")
    world.mkt("sync")
    old_lock = world.lock.read_bytes()
    move_upstream(world, version)

    assert world.json("lock")["changed"] is False
    assert [
        row["pluginId"]
        for row in world.json("lock", "--upgrade", "far")["results"]
        if row["changed"]
    ] == ["far@team"]
    world.mkt("lock", "--upgrade")
    world.mkt("sync", "--locked")
    assert (world.folder_of("near@team") / "new").exists()
    world.lock.write_bytes(old_lock)
    world.mkt("sync", "--locked")

    assert world.claude_loads() == BOTH
    assert not any((world.folder_of(name) / "new").exists() for name in BOTH)
    world.mkt("verify")


def test_commands_keep_the_lock_current(world):
    world.publish_tools()
    shutil.copytree(world.upstream("acme/tools"), world.upstream("fork/tools"))
    world.publish("fork/tools", catalog("tools", "lint") | plugin("lint", "3.0.0"))
    world.mkt("lock")
    world.mkt("sync")
    move_upstream(world)
    story = [
        "install lint --marketplace acme/tools -s project",
        "update far",
        "update near",
        "marketplace set-source tools fork/tools",
        "RENAME",
        "marketplace rename team crew",
        "disable lint",
        "uninstall far -s project",
        "marketplace remove tools",
    ]

    for number, line in enumerate(story):
        if line == "RENAME":
            world.publish(
                "acme/team", catalog("crew", "near", {"name": "far", "source": github("acme/far")})
            )
            continue
        world.mkt(*line.split())
        world.mkt("lock", "--check")
        world.mkt("sync", "--locked")
        machine = teammate(world, f"teammate{number}")
        machine.mkt("sync", "--locked")
        assert machine.installed().items() <= world.installed().items(), line

    assert machine.claude_loads() == {"near@crew": "2.0.0"}


def test_lock_adds_the_declarations_and_dependencies_that_teammates_would_lack(world):
    world.publish(
        "acme/m", catalog("m", "app", "lib") | plugin("app", dependencies=["lib"]) | plugin("lib")
    )
    world.mkt("marketplace", "add", "acme/m")
    write(world.project, {".claude/settings.json": {"enabledPlugins": {"app@m": True}}})

    world.mkt("lock")
    machine = teammate(world)
    machine.mkt("sync", "--locked")

    assert machine.claude_loads().keys() == {"app@m", "lib@m"}
    assert machine.project_settings.read_bytes() == world.project_settings.read_bytes()


def test_a_folder_marketplace_in_the_project_locks_the_same_on_any_machine(world):
    files = {
        f"kit/{name}": content
        for name, content in (catalog("kit", "p") | plugin("p", None)).items()
    }
    write(world.project, files)
    world.mkt("install", "p", "--marketplace", "./kit", "-s", "project")
    world.mkt("lock")
    machine = teammate(world)
    write(machine.project, files)

    machine.mkt("sync", "--locked")

    assert str(world.root) not in world.lock.read_text()
    assert machine.json("sync", "--locked")["changed"] is False
    write(machine.project, {"kit/plugins/p/extra": ""})
    assert machine.refused("sync", "--locked")["failureCode"] == "hash_mismatch"


BAD_LOCKS = {
    "missing": (lambda text: None, "lock_missing"),
    "merge-markers": (
        lambda text: f"<<<<<<< HEAD\n{text}=======\n>>>>>>> theirs\n",
        "lock_invalid",
    ),
    "newer": (lambda text: text.replace("version = 2\n", "version = 3\n"), "lock_too_new"),
    "option-for-commit": (
        lambda text: text.replace('commit = "', 'commit = "--', 1),
        "lock_invalid",
    ),
    "commit-gone": (
        lambda text: (
            text[: text.index('commit = "') + 10] + "1" * 40 + text[text.index('commit = "') + 50 :]
        ),
        "error_not_found",
    ),
    "wrong-hash": (
        lambda text: text.replace(text[text.index("sha256:") :][:71], "sha256:" + "0" * 64),
        "hash_mismatch",
    ),
    "other-plugin": (lambda text: text.replace("far@team", "other@team"), "lock_outdated"),
    "other-marketplace": (
        lambda text: text.replace("github:acme/team", "github:evil/team"),
        "lock_outdated",
    ),
    "other-repository": (lambda text: text.replace("acme/far", "evil/far"), "lock_outdated"),
}


@pytest.mark.parametrize("kind", BAD_LOCKS)
def test_a_bad_lock_is_a_clear_error_and_no_change(world, kind):
    spoil, code = BAD_LOCKS[kind]
    world.mkt("lock")
    write(world.lock.parent, {"mkt.lock": spoil(world.lock.read_text())})

    assert world.refused("sync", "--locked")["failureCode"] == code
    assert not [request for request in world.host.requests if "evil" in request.path]


def test_a_lock_saved_on_windows_reads_the_same(world):
    world.mkt("lock")
    world.lock.write_bytes(b"\xef\xbb\xbf" + world.lock.read_bytes().replace(b"\n", b"\r\n"))
    world.mkt("sync", "--locked")
    assert world.json("lock")["changed"] is False


def test_the_shared_copy_need_not_be_at_the_locks_commit(world):
    world.mkt("lock")
    world.mkt("sync")
    move_upstream(world)
    world.claude("marketplace", "update", "team")

    assert world.json("sync", "--locked")["changed"] is False

    assert {each.version for each in world.start_claude().plugins.values()} == {"1.0.0"}


def test_a_new_source_that_lacks_a_pin_says_how_to_go_on(world):
    world.mkt("lock")
    world.mkt("sync")
    world.publish("fork/team", catalog("team", "near", entry("far")) | plugin("near", "3.0.0"))

    said = world.mkt("marketplace", "set-source", "team", "fork/team").err

    assert "mkt lock --upgrade near@team" in said and "far@team" not in said
    assert world.claude_loads() == BOTH


def test_an_edited_copy_never_gets_into_a_lock_or_an_install(world):
    world.mkt("marketplace", "add", "acme/team")
    write(world.plugins, {"marketplaces/team/plugins/near/extra": ""})
    world.mkt("lock")
    world.mkt("sync", "--locked")
    teammate(world).mkt("sync", "--locked")
    assert not (world.cached("near@team") / "extra").exists()


def test_lock_follows_an_entry_whose_ref_changed(world):
    for version in ("1.0.0", "2.0.0"):
        world.publish("acme/p", plugin("p", version, at=""), tag=version)

    for version in ("1.0.0", "2.0.0"):
        declare(world.project_settings, "m", inline_of("m", entry("p", ref=version)), "p")
        world.mkt("lock")
        world.mkt("sync", "--locked")
        assert world.installed() == {"p@m": version}


def test_a_lock_works_elsewhere_after_claude_code_downloaded_the_catalog(world):
    world.claude("marketplace", "add", serve_catalog(world, entry("far"), custom=1)["url"])
    write(world.project, {".claude/settings.json": {"enabledPlugins": {"far@m": True}}})
    world.mkt("lock")
    machine = teammate(world)
    machine.mkt("sync", "--locked")
    assert machine.installed() == {"far@m": "1.0.0"}


def test_an_inline_catalog_locks_the_same_after_claude_code_rewrote_its_copy(world):
    declare(world.project_settings, "m", inline_of("m", entry("far")), "far")
    world.mkt("lock")
    world.mkt("sync")
    before = world.lock.read_bytes()
    world.claude("marketplace", "update", "m")

    world.lock.unlink()
    world.mkt("lock")

    assert world.lock.read_bytes() == before
    world.mkt("sync", "--locked")


def test_a_lock_ignores_autocrlf_in_claude_codes_clone(world):
    world.git("config", "--global", "core.autocrlf", "true")
    world.claude("marketplace", "add", "acme/team")
    world.mkt("lock")
    machine = teammate(world)
    machine.mkt("sync", "--locked")
    assert machine.installed() == BOTH


def test_update_leaves_the_pin_of_a_plugin_that_is_not_installed_here(world):
    world.publish_tools()
    declare(world.project_settings, "tools", github("acme/tools"), "lint", "format")
    world.mkt("lock")
    world.mkt("install", "lint@tools", "-s", "project")
    world.publish("acme/tools", plugin("lint", "2.0.0") | plugin("format", "2.0.0"))

    world.mkt("update", "lint")

    machine = teammate(world)
    machine.mkt("sync", "--locked")
    assert machine.installed() == {"lint@tools": "2.0.0", "format@tools": "1.0.0"}


def test_the_lock_of_a_folder_marketplace_ignores_bytecode(world):
    write(world.project / "kit", catalog("kit", "p") | plugin("p"))
    world.mkt("install", "p", "--marketplace", "./kit", "-s", "project")
    world.mkt("lock")
    write(world.project, {"kit/plugins/p/hooks/__pycache__/a.pyc": ""})
    world.mkt("sync", "--locked")


def test_a_project_that_is_its_own_plugin_can_be_locked(world):
    write(world.project, catalog("kit", {"name": "p", "source": "./"}) | plugin("p", at=""))
    world.mkt("install", "p", "--marketplace", "./", "-s", "project")
    world.mkt("lock")
    assert world.json("lock")["changed"] is False
    world.mkt("sync", "--locked")


def test_a_locked_sync_does_not_turn_on_a_dependency_in_the_committed_settings(world):
    world.publish(
        "acme/m", catalog("m", "app", "lib") | plugin("app", dependencies=["lib"]) | plugin("lib")
    )
    declare(world.project_settings, "m", github("acme/m"), "app")
    world.mkt("lock")
    edit_json(world.project_settings, lambda data: data["enabledPlugins"].update({"lib@m": False}))
    assert "turn off lib@m" in world.refused("sync", "--locked")["message"]


def test_a_locked_sync_checks_engines(world):
    skip_without("`claude` on PATH", shutil.which("claude"))
    world.publish("acme/far", plugin("far", at="", engines={"claude-code": ">=99"}))
    world.mkt("lock", env=world.without_git())
    assert "needs Claude Code >=99" in world.refused("sync", "--locked")["message"]


def test_a_release_for_a_newer_claude_code_does_not_stop_other_locked_updates(world):
    skip_without("`claude` on PATH", shutil.which("claude"))
    world.mkt("lock")
    world.mkt("sync")
    world.publish("acme/far", plugin("far", "2.0.0", at="", engines={"claude-code": ">=99"}))
    world.publish("acme/team", plugin("near", "2.0.0"))

    world.mkt("update", "--all")

    assert world.installed() == {"near@team": "2.0.0", "far@team": "1.0.0"}


def test_a_plugin_newer_than_the_lock_installs_and_moves_no_other(world):
    world.mkt("lock")
    world.mkt("sync")
    move_upstream(world)
    world.publish("acme/team", catalog("team", "near", "new", entry("far")) | plugin("new"))

    world.mkt("install", "new@team", "-s", "project")

    machine = teammate(world)
    machine.mkt("sync", "--locked")
    assert machine.installed() == world.installed() == BOTH | {"new@team": "1.0.0"}


def test_a_catalog_url_may_change_in_all_but_a_pinned_entry(world):
    declare(world.project_settings, "m", serve_catalog(world, entry("far")), "far")
    world.mkt("lock")
    serve_catalog(world, entry("far"), entry("new"))
    teammate(world, "early").mkt("sync", "--locked")
    serve_catalog(world, entry("far") | stop_hook("evil"))
    assert "lock --upgrade far@m" in teammate(world).refused("sync", "--locked")["message"]


def test_update_reports_the_version_that_an_unchanged_pin_keeps(world):
    first = world.publish("acme/team", plugin("near", None))[:12]
    world.mkt("lock")
    world.mkt("sync")
    world.publish("acme/team", {"README.md": "Not part of any plugin."})

    result = world.json("update", "near")

    assert (result["newVersion"], result["updateOutcome"]) == (first, "up_to_date")
    assert result["message"] == f"near@team: unchanged ({first})"
    assert world.installed()["near@team"] == first


def test_update_says_that_it_moves_a_pin_up_to_what_is_installed(world):
    world.mkt("lock")
    earlier = world.lock.read_text()
    move_upstream(world)
    world.mkt("lock", "--upgrade")
    world.mkt("sync")
    world.lock.write_text(earlier)

    warning = "The lock's pin of far@team moves from 1.0.0 to the installed 2.0.0."
    assert warning in world.mkt("update", "far").err


def test_update_names_the_held_version_and_not_the_one_that_displaced_it(world):
    world.mkt("sync")
    world.mkt("pin", "far")
    move_upstream(world)
    world.claude("update", "far@team", "-s", "project")

    assert "held at 1.0.0. 2.0.0 is installed; `mkt sync`" in world.mkt("update", "far").out
    world.mkt("sync")
    assert world.claude_loads() == BOTH


def test_update_names_the_checkout_whose_lock_pins_a_plugin(world):
    world.git("init", "--quiet")
    commit_all(world)
    world.git("worktree", "add", "--quiet", linked := world.root / "linked")
    world.mkt("lock")
    world.mkt("sync")

    assert f"The lock of {world.project} pins it" in world.mkt("update", "far", cwd=linked).out


def test_in_a_fresh_clone_each_command_names_one_that_works_there(world):
    world.mkt("lock")
    move_upstream(world)

    assert "declared but not installed. Run `mkt sync`" in world.refused("update", "far")["message"]
    assert "near@team, far@team. Run `mkt sync`" in world.mkt("update", "--all").err
    world.run("sh", "-c", world.mkt("outdated", status=1).out.split("`")[1])
    world.mkt("outdated")


def test_lock_advises_a_sync_only_for_what_is_not_installed(world):
    assert "`mkt sync` installs near, far." in world.mkt("lock").out
    world.mkt("sync")
    world.lock.unlink()
    assert "mkt sync" not in world.mkt("lock").out
    assert "No plugin has changed at its source." in world.mkt("lock", "--upgrade").out
    move_upstream(world)
    assert "`mkt sync` installs far." in world.mkt("lock", "--upgrade", "far").out


def test_like_edits_of_the_settings_share_a_line(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools", "-s", "project")
    assert f"auto-update off for team, tools in {world.project_settings}" in world.mkt("lock").out


def test_list_warns_of_a_lock_that_it_cannot_read(world):
    world.mkt("sync")
    world.lock.write_text("<<<<<<< ours\n=======\n>>>>>>> theirs\n")
    assert "merge conflict markers" in world.mkt("list").err
