"""`sync`, `lock`, `verify` and `seed`."""

import shutil

import pytest

from tests.support.stories import edit_json, team_project, teammate
from tests.support.world import catalog, github, plugin, read, tree, write

BOTH = {"near@team": "1.0.0", "far@team": "1.0.0"}


@pytest.fixture(autouse=True)
def team(world):
    team_project(world)


def move_upstream(world, version="2.0.0"):
    world.publish("acme/far", plugin("far", version, at="") | {"new": version})
    world.publish("acme/team", plugin("near", version) | {"plugins/near/new": version})


def test_sync_installs_each_plugin_at_the_scope_that_declares_it(world):
    world.publish_tools()
    write(
        world.config,
        {
            "settings.json": {
                "extraKnownMarketplaces": {"tools": {"source": github("acme/tools")}},
                "enabledPlugins": {"lint@tools": True, "off@tools": False},
            }
        },
    )
    write(
        world.project, {".claude/settings.local.json": {"enabledPlugins": {"format@tools": True}}}
    )
    settings = world.project_settings.read_bytes()
    world.refused("sync", "--check")

    assert [row["pluginId"] for row in world.json("sync", "--scope", "local")["results"]] == [
        "format@tools"
    ]
    result = world.json("sync")

    scopes = {
        "near@team": "project",
        "far@team": "project",
        "lint@tools": "user",
        "format@tools": "local",
    }
    assert {row["pluginId"]: row["scope"] for row in result["results"]} == scopes
    assert world.claude_loads().keys() == scopes.keys()
    assert world.project_settings.read_bytes() == settings
    assert world.json("sync", "--check")["changed"] is False


def test_each_repository_is_fetched_once(world):
    world.publish("acme/mono", plugin("a") | plugin("b"))
    entries = [
        {"name": n, "source": {"source": "git-subdir", "url": "acme/mono", "path": f"plugins/{n}"}}
        for n in "ab"
    ]
    world.publish(
        "acme/team",
        catalog(
            "team", *entries, *({"name": n, "source": github("acme/far")} for n in ("near", "far"))
        ),
    )
    edit_json(
        world.project_settings,
        lambda data: data["enabledPlugins"].update({"a@team": True, "b@team": True}),
    )

    world.mkt("sync")

    connections = sorted(
        r.path.split("/")[1] for r in world.host.requests if r.path.endswith("info/refs")
    )
    assert connections == ["far.git", "mono.git", "mono.git", "team.git"]  # mono: trees, then files


def test_a_failure_reports_every_cause_and_changes_nothing(world):
    def spoil(data):
        data["enabledPlugins"] |= {"nothing@team": True, "p@unknown": True}
        data["extraKnownMarketplaces"] |= {
            "gone": {"source": github("acme/gone")},
            "alias": {"source": github("acme/team")},
        }

    edit_json(world.project_settings, spoil)

    result = world.refused("sync")

    assert sorted(error["failureCode"] for error in result["errors"]) == [
        "error_not_found",
        "name_mismatch",
        "not_found",
        "not_found",
    ]
    assert "mkt marketplace rename alias team" in result["message"]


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
    old_lock, old_copy = world.lock.read_bytes(), tree(world.plugins / "marketplaces")
    move_upstream(world, version)

    assert world.json("lock")["changed"] is False
    assert [
        row["pluginId"]
        for row in world.json("lock", "--upgrade", "far")["results"]
        if row["changed"]
    ] == ["far@team"]
    world.mkt("lock", "--upgrade")
    world.mkt("sync", "--locked")
    assert (world.cached("near@team", version) / "new").exists()
    world.lock.write_bytes(old_lock)
    world.mkt("sync", "--locked")

    assert world.claude_loads() == BOTH
    assert not (world.cached("far@team") / "new").exists()
    assert tree(world.plugins / "marketplaces") == old_copy
    world.mkt("verify")


def test_commands_keep_the_lock_current(world):
    world.publish_tools()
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
    "newer": (lambda text: text.replace("version = 1\n", "version = 2\n"), "lock_too_new"),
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


def test_sync_says_when_something_else_has_moved_the_copy(world):
    world.mkt("lock")
    world.mkt("sync")
    move_upstream(world)
    world.claude("marketplace", "update", "team")

    assert "had moved it" in world.refused("sync", "--check")["warnings"][0]
    world.mkt("sync", "--locked")

    assert "1.0.0" in world.claude("details", "near@team").out


def test_content_that_another_projects_lock_pins_is_not_overwritten(world):
    world.mkt("lock")
    world.mkt("sync")
    other = world.new_project("other")
    world.mkt("install", "far@team", "-s", "project", cwd=other)
    move_upstream(world, "1.0.0")

    result = world.refused("update", "far", cwd=other)

    assert result["failureCode"] == "pinned_elsewhere"
    assert str(world.lock) in result["message"]


def test_prune_removes_what_the_scope_no_longer_names(world):
    world.mkt("sync")
    world.mkt("install", "near@team")
    write(world.project, {".claude/settings.json": {}})

    assert world.json("sync")["changed"] is False
    world.mkt("sync", "--prune")

    assert [(row["id"], row["scope"]) for row in world.claude_list()] == [("near@team", "user")]


def test_a_baseline_file_applies_to_user_scope_with_its_lock_beside_it(world):
    baseline = world.project_settings.rename(world.root / "baseline.json")
    write(world.config, {"settings.json": {"model": "opus"}})
    world.mkt("lock", "--from", baseline)
    move_upstream(world)

    world.mkt("sync", "--locked", "--from", baseline)

    assert (world.root / "mkt.lock").exists()
    assert read(world.settings) == {"model": "opus"} | read(baseline)
    assert world.claude_loads() == BOTH
    assert world.json("sync", "--locked", "--from", baseline)["changed"] is False


@pytest.mark.parametrize("installer", ["mkt", "claude", "locked"])
def test_verify_names_each_difference_and_repair_restores_it(world, installer):
    if installer == "locked":
        world.mkt("lock")
    for name in ("near", "far"):
        (world.claude if installer == "claude" else world.mkt)(
            "install", name, "--marketplace", "acme/team", "-s", "project"
        )
    good = tree(world.plugins / "cache"), tree(world.plugins / "marketplaces", [".git"])
    move_upstream(world)
    write(world.cached("far@team"), {".in_use/1": "", "node_modules/x/y": ""})
    world.mkt("verify")
    write(
        world.cached("far@team"),
        {"skills/far/SKILL.md": "evil", "extra": "", ".claude-plugin/plugin.json": None},
    )
    write(
        world.plugins, {"marketplaces/team/plugins/near/extra": "", "data/far-team/db": "precious"}
    )

    found = {
        row["subject"]: row["files"]
        for row in world.refused("verify")["results"]
        if row["status"] == "modified"
    }
    world.mkt("verify", "--repair")

    assert found == {
        "far@team 1.0.0": {
            "changed": ["skills/far/SKILL.md"],
            "added": ["extra"],
            "missing": [".claude-plugin/plugin.json"],
        },
        "marketplace team": {"changed": [], "added": ["plugins/near/extra"], "missing": []},
    }
    assert (tree(world.plugins / "cache"), tree(world.plugins / "marketplaces", [".git"])) == good
    assert (world.plugins / "data/far-team/db").exists()
    assert world.claude_loads() == BOTH


def test_an_edited_copy_never_gets_into_a_lock_or_an_install(world):
    world.mkt("marketplace", "add", "acme/team")
    write(world.plugins, {"marketplaces/team/plugins/near/extra": ""})
    world.mkt("lock")
    world.mkt("sync", "--locked")
    teammate(world).mkt("sync", "--locked")
    assert not (world.cached("near@team") / "extra").exists()


def test_a_seed_provisions_a_machine_with_no_network_from_anywhere(world):
    world.mkt("lock")
    world.mkt("seed", world.root / "built")
    assert world.json("seed", world.root / "built")["changed"] is False
    seed = shutil.move(world.root / "built", world.root / "moved")
    world.host.fault = "down"
    machine = teammate(world)

    machine.mkt("sync", "--locked", "--offline", "--seed", seed, env=machine.without_git())

    assert machine.claude_loads() == BOTH
    assert tree(seed / "cache") == tree(machine.plugins / "cache")
    assert (
        world.another("reader")
        .claude("marketplace", "list", "--json", env={"CLAUDE_CODE_PLUGIN_CACHE_DIR": seed})
        .json[0]["name"]
        == "team"
    )
    write(seed, {"cache/team/far/1.0.0/extra": ""})
    assert (
        teammate(world, "third").refused("sync", "--offline", "--seed", seed)["failureCode"]
        == "hash_mismatch"
    )
    assert world.refused("seed", world.project)["failureCode"] == "conflict"


def test_a_warm_cache_serves_an_empty_configuration_offline(world):
    world.publish(
        "acme/team",
        catalog(
            "team",
            "near",
            {
                "name": "far",
                "source": {"source": "git-subdir", "url": "acme/far", "path": "skills"},
            },
        ),
    )
    env = {"MKT_CACHE_DIR": world.host.root / "cache"}
    world.mkt("lock", env=env)
    world.host.requests.clear()
    machine = teammate(world)

    assert machine.refused("sync", "--locked", "--offline")["failureCode"] == "offline"
    machine.mkt("sync", "--locked", "--offline", env=env)

    assert world.host.requests == []
    assert machine.claude_loads().keys() == BOTH.keys()
