"""What a lock says is what a real start of Claude Code runs."""

import shutil
import subprocess

import pytest

from tests.support.stories import (
    codes,
    commit_all,
    declare,
    edit_json,
    entry,
    locked_project,
    release,
    runs,
    teammate,
)
from tests.support.world import catalog, github, plugin, read, tree, write

CHECK = "sync", "--locked", "--check"


@pytest.fixture(autouse=True)
def first_release(world):
    release(world, "a", "1.0.0", "a1")
    release(world, "b", "1.0.0", "b1")


def folder_of(world, plugin_id, **options):
    return world.start_claude(**options).plugins[plugin_id].path


@pytest.mark.parametrize("version", ["2.0.0", "1.0.0"])
def test_two_projects_are_in_step_at_different_content(world, version):
    old = locked_project(world, world.project, "a")
    release(world, "a", version, "a2")
    new = locked_project(world, world.root / "new", "a")

    for project in (old, new):
        world.mkt(*CHECK, cwd=project)
        world.mkt("verify", cwd=project)
        assert codes(world.json("doctor", cwd=project)) == []
    assert (runs(world, old), runs(world, new)) == (["a1"], ["a2"])


@pytest.mark.parametrize("installer", ["mkt", "claude"])
def test_a_lock_wins_over_an_earlier_user_install(world, installer):
    pinned = locked_project(world.another(), world.root / "pinned", "a")
    release(world, "a", "2.0.0", "a2")
    getattr(world, installer)("install", "a", "--marketplace", "acme/tools")
    world.mkt(*CHECK, cwd=pinned, status=1)

    world.mkt("sync", "--locked", cwd=pinned)

    assert (runs(world, pinned), runs(world)) == (["a1"], ["a2"])


def test_a_user_record_that_comes_first_fails_every_check(world):
    locked_project(world, world.project, "a")
    release(world, "a", "2.0.0", "a2")
    world.mkt("marketplace", "update")
    world.mkt("install", "a@tools")
    assert runs(world) == ["a1"]
    edit_json(world.records, lambda data: data["plugins"]["a@tools"].reverse())

    world.mkt(*CHECK, status=1)
    world.mkt("verify", status=1)
    assert "pin-not-in-effect" in codes(world.json("doctor", status=None))
    assert runs(world) == ["a2"]
    world.mkt("sync", "--locked", "--offline")
    assert runs(world) == ["a1"]


def test_the_checkout_that_synced_last_decides_for_its_worktrees(world):
    main, branch = locked_project(world, world.project, "a"), world.root / "branch"
    world.git("worktree", "add", "--quiet", branch)
    release(world, "a", "2.0.0", "a2")
    world.mkt("lock", "--upgrade", cwd=branch)

    assert str(main) in world.mkt("sync", "--locked", cwd=branch).err

    world.mkt(*CHECK, cwd=branch)
    world.mkt(*CHECK, cwd=main, status=1)
    assert runs(world, branch) == runs(world, main) == ["a2"]
    assert str(branch) in world.mkt("sync", "--locked", cwd=main).err
    world.mkt(*CHECK, cwd=branch, status=1)
    assert runs(world, main) == ["a1"]


def test_neither_a_reload_nor_another_projects_install_moves_a_pin(world):
    def with_hook(version):
        hook = {"type": "command", "command": f"echo {version} > {world.root / 'ran'}"}
        hooks = {"plugins/a/hooks/hooks.json": {"hooks": {"SessionEnd": [{"hooks": [hook]}]}}}
        world.publish("acme/tools", plugin("a", version) | hooks)

    with_hook("1.0.0")
    locked_project(world, world.project, "a")
    with_hook("2.0.0")
    other = world.new_project("other")
    world.claude("marketplace", "update", "tools", cwd=other)
    world.claude("install", "a@tools", "--scope", "project", cwd=other)

    world.start_claude(prompt="/reload-plugins")

    assert (world.root / "ran").read_text() == "1.0.0\n"
    world.mkt(*CHECK)


def test_an_explicit_update_by_claude_beats_a_pin_and_the_check_says_so(world):
    locked_project(world, world.project, "a")
    release(world, "a", "2.0.0", "a2")
    world.claude("marketplace", "update", "tools")
    world.claude("update", "a@tools", "--scope", "project")

    world.mkt(*CHECK, status=1)
    assert runs(world) == ["a2"]
    world.mkt("sync", "--locked")
    assert runs(world) == ["a1"]


def test_locking_turns_auto_update_off_here_alone_and_reports_each_edit(world):
    world.mkt("install", "a", "--marketplace", "acme/tools", "-s", "project")
    edit_json(world.registry, lambda known: known["tools"].update(autoUpdate=True))
    write(world.project, {".claude/settings.json": {"enabledPlugins": {"a@tools": True}}})

    said = world.mkt("lock").out

    assert "auto-update" in said and str(world.project_settings) in said
    assert read(world.project_settings)["extraKnownMarketplaces"] == {
        "tools": {"source": github("acme/tools"), "autoUpdate": False}
    }
    world.start_claude()
    world.start_claude(cwd=world.new_project("other"))
    assert read(world.registry)["tools"]["autoUpdate"] is True


def test_a_start_that_copies_auto_update_into_the_registry_does_not_block_undo(world):
    declare(world.project_settings, "tools", github("acme/tools"), "a")
    world.mkt("lock")
    world.mkt("sync")
    world.start_claude()

    world.mkt("undo", "--yes")

    assert world.installed() == {}


def test_an_update_moves_one_plugin_and_leaves_the_others_lines(world):
    locked_project(world, world.project, "a", "b")
    lines_of_b = world.lock.read_text().partition('[plugins."b@tools"]')[2]
    release(world, "a", "1.1.0", "a2")
    release(world, "b", "2.0.0", "b2")

    world.mkt("update", "a", "--yes")

    assert lines_of_b and world.lock.read_text().endswith(lines_of_b)
    assert runs(world) == ["a2", "b1"]
    machine = teammate(world)
    machine.mkt("sync", "--locked")
    assert runs(machine) == ["a2", "b1"]


def test_upgrading_everything_leaves_the_lines_of_unchanged_content(world):
    release(world, "b", None, "b1")
    locked_project(world, world.project, "a", "b")
    lines_of_b = world.lock.read_text().partition('[plugins."b@tools"]')[2]
    release(world, "a", "1.1.0", "a2")

    world.mkt("lock", "--upgrade")

    assert "1.1.0" in world.lock.read_text()
    assert lines_of_b and world.lock.read_text().endswith(lines_of_b)


def test_a_catalog_that_drops_a_pinned_plugin_is_a_problem_that_sync_mends(world):
    locked_project(world, world.project, "a")
    world.publish("acme/tools", catalog("tools", "b"))
    world.claude("marketplace", "update", "tools")

    world.mkt(*CHECK, status=1)
    assert codes(world.json("doctor", status=None))
    world.mkt("sync", "--locked")

    assert runs(world) == ["a1"]


def test_a_placed_folder_never_changes_and_stays_while_it_is_loaded(world):
    world.mkt("install", "a", "--marketplace", "acme/tools")
    first = folder_of(world, "a@tools")
    assert first == world.cached("a@tools")
    content = tree(first)
    with subprocess.Popen(["sleep", "60"]) as session:
        write(first, {f".in_use/{session.pid}": {"pid": session.pid}})
        for version, mark in [("1.0.0", "a2"), ("2.0.0", "a3")]:
            release(world, "a", version, mark)
            world.mkt("update", "a", "--yes")
            world.mkt("clean", "--all")
            assert tree(first, skip=(".in_use", ".orphaned_at")) == content
        session.kill()

    assert runs(world) == ["a3"]
    world.mkt("clean", "--all")
    assert not first.exists()


@pytest.mark.parametrize(
    "command", ["marketplace set-source tools acme/mirror", "marketplace rename tools kit"]
)
def test_a_new_source_or_name_keeps_pinned_content(world, command):
    locked_project(world, world.project, "a")
    release(world, "a", "2.0.0", "a2")
    shutil.copytree(world.upstream("acme/tools"), world.upstream("acme/mirror"))
    if "rename" in command:
        world.publish("acme/tools", catalog("kit", "a", "b"))

    world.mkt(*command.split(), "--yes")

    world.mkt(*CHECK)
    assert runs(world) == ["a1"]
    machine = teammate(world)
    machine.mkt("sync", "--locked")
    assert runs(machine) == ["a1"]


def on_two_branches(world, ours, theirs):
    """Runs each step on its own branch, then merges them. The lock must conflict."""
    world.git("checkout", "--quiet", "-b", "theirs")
    theirs()
    commit_all(world)
    world.git("checkout", "--quiet", "main")
    ours()
    commit_all(world)
    world.run("git", "merge", "theirs", status=1)
    assert "<<<<<<<" in world.lock.read_text()


def upgrade(world, name, version):
    release(world, name, version, f"{name}{version[0]}")
    world.mkt("lock", "--upgrade", f"{name}@tools")


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_a_merge_keeps_the_pins_of_both_sides(world, style):
    locked_project(world, world.project, "a", "b")
    world.git("config", "merge.conflictStyle", style)
    on_two_branches(
        world, lambda: upgrade(world, "a", "2.0.0"), lambda: upgrade(world, "b", "2.0.0")
    )
    release(world, "a", "3.0.0", "a3")
    assert "mkt lock" in world.refused("sync", "--locked")["message"]

    world.mkt("lock")

    world.mkt("sync", "--locked")
    assert runs(world) == ["a2", "b2"]


@pytest.mark.parametrize(("choice", "mark"), [("--ours", "a3"), ("--theirs", "a2")])
def test_a_plugin_that_both_sides_moved_needs_a_choice(world, choice, mark):
    locked_project(world, world.project, "a")
    on_two_branches(
        world, lambda: upgrade(world, "a", "3.0.0"), lambda: upgrade(world, "a", "2.0.0")
    )

    refusal = world.refused("lock")

    assert refusal["failureCode"] == "lock_conflict"
    assert all(word in str(refusal) for word in ("a@tools", "2.0.0", "3.0.0", choice))
    world.mkt("lock", choice, "a@tools")
    world.mkt("sync", "--locked")
    assert runs(world) == [mark]


def test_with_nothing_to_pin_no_lock_is_written_or_wanted(world):
    world.mkt("lock", "--check")
    world.mkt("lock")

    assert tree(world.project) == {}


def test_outdated_sees_a_lock_with_nothing_installed(world):
    locked_project(world, world.project, "a", "b")
    release(world, "a", "2.0.0", "a2")

    ran = teammate(world).mkt("outdated", status=1)

    assert "a@tools" in ran.out and "2.0.0" in ran.out and "b@tools" not in ran.out


def test_outdated_names_other_projects_that_are_behind(world):
    world.mkt("install", "a", "--marketplace", "acme/tools", "-s", "project")
    release(world, "a", "2.0.0", "a2")

    ran = world.mkt("outdated", cwd=world.home, status=None)

    assert str(world.project) in ran.out + ran.err


def test_a_subfolder_uses_its_repositorys_lock(world):
    locked_project(world, world.project, "a")
    machine = teammate(world)
    machine.git("init", "--quiet")
    deep = machine.project / "src/deep"
    deep.mkdir(parents=True)

    machine.mkt(*CHECK, cwd=deep, status=1)
    machine.mkt("verify", cwd=deep, status=1)
    machine.mkt("sync", "--locked", cwd=deep)

    assert not (deep / ".claude").exists()
    assert runs(machine) == ["a1"]


def test_hints_about_the_users_lock_carry_its_scope(world):
    world.mkt("install", "a", "--marketplace", "acme/tools")
    world.mkt("lock", "--scope", "user")
    world.claude("install", "b@tools")

    assert "mkt lock --scope user" in str(world.refused("sync", "--locked", "--scope", "user"))


def test_a_recorded_commit_whose_content_disagrees_is_not_trusted(world):
    stale = world.publish("acme/own", plugin("own", at=""))
    present = world.publish("acme/own", plugin("own", "2.0.0", at=""))
    world.publish("acme/tools", catalog("tools", entry("own")))
    world.claude("install", "own", "--marketplace", "acme/tools")
    edit_json(world.records, lambda d: d["plugins"]["own@tools"][0].update(gitCommitSha=stale))

    world.mkt("verify", "--repair", "--yes", status=None)
    world.mkt("lock", "--scope", "user")

    assert present in (world.config / "mkt.lock").read_text()
    assert world.start_claude().plugins["own@tools"].version == "2.0.0"


def test_a_snapshot_of_a_marketplace_is_locked_at_the_commit_that_it_names(world):
    commit = release(world, "a", None, "a1")
    world.claude("marketplace", "add", "acme/tools")
    shutil.rmtree(world.plugins / "marketplaces/tools/.git")
    write(world.plugins, {"marketplaces/tools/.gcs-sha": commit})
    world.claude("install", "a@tools", "--scope", "project")

    world.mkt("lock")

    release(world, "a", None, "a2")
    machine = teammate(world)
    machine.mkt("sync", "--locked")
    assert commit in world.lock.read_text()
    assert runs(machine) == ["a1"]


@pytest.mark.parametrize("path", ["skills/lint/SKILL.md", "commands/new.md", ".mcp.json"])
def test_doctor_and_a_check_of_sync_read_the_files(world, path):
    release(world, "lint", "1.0.0", "approved")
    locked_project(world, world.project, "lint")
    folder = write(world.folder_of("lint@tools"), {"state/own-notes": ""})
    world.mkt("doctor")
    world.mkt("sync", "--locked", "--check")

    write(folder, {path: "{}"})

    assert path in world.refused("sync", "--locked", "--check")["errors"][0]["message"]
    assert codes(world.json("doctor", status=1)) == ["content-modified"]
    world.mkt("doctor", "--fix")
    world.mkt("sync", "--locked", "--check")
    assert runs(world) == ["approved"]
