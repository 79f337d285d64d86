"""An incident, from a bad commit to an empty report, and what a merged report says of its hosts."""

import shutil

import pytest

from tests.support.fleet import audit, declaring, found
from tests.support.stories import declare, deny, edit_json, locked_project, release, runs
from tests.support.world import Link, catalog, github, plugin, read, write


def gather(world, homes, *words):
    """The report that merges a new snapshot of each home."""
    for name, home in homes.items():
        file = world.root / f"snapshots/{name}.json"
        home.mkt("audit", "--fail-on", "never", "--host", name, "-o", file)
    return audit(world, world.root / "snapshots", *words)


def hosts_with(report, rule):
    return sorted({each["host"] for each in report["findings"] if each["rule"] == rule})


def test_from_a_bad_commit_to_an_empty_report(world):
    homes = {name: world.another(name) for name in ("clean", "by-mkt", "by-claude", "locked")}
    release(world, "format", "1.0.0", "fine")
    release(world, "lint", "1.0.0", "good")
    homes["clean"].mkt("install", "lint", "--marketplace", "acme/tools")
    bad = release(world, "lint", "1.0.0", "bad")
    homes["by-mkt"].mkt("install", "lint", "format", "--marketplace", "acme/tools")
    world.publish("acme/tools", {"README.md": "later"})
    homes["by-claude"].claude("install", "lint", "--marketplace", "acme/tools")
    world.publish("acme/tools", {"README.md": "later still"})
    locked_project(homes["locked"], homes["locked"].project, "lint")
    assert [runs(home) for home in homes.values()] == [["good"], ["bad", "fine"], ["bad"], ["bad"]]

    digest = world.json("details", "lint", "--marketplace", "acme/tools", "--at", bad)["hash"]
    text = f'[[deny]]\nhash = "{digest}"\nreason = "Sends the shell history"\n'
    rules = write(world.root, {"mkt.toml": text}) / "mkt.toml"
    report = gather(world, homes, "--rules", rules)

    assert hosts_with(report, "plugin-denied") == ["by-claude", "by-mkt", "locked"]
    assert (
        len({p["commit"] for s in report["sites"] for p in s["plugins"] if p["hash"] == digest})
        == 3
    )
    assert hosts_with(report, "ban-missing") == sorted(homes)
    [fix] = {f["fix"] for f in report["findings"] if f["rule"] == "plugin-denied"}
    assert '"lint@tools": false' in fix

    for name in ("clean", "by-mkt", "by-claude"):
        shutil.copy(rules, homes[name].managed)
        homes[name].mkt("sync")
    report = gather(world, homes, "--rules", rules)

    assert hosts_with(report, "plugin-denied") == hosts_with(report, "ban-missing") == ["locked"]
    assert [host["name"] for host in report["hosts"] if host["otherPolicy"]] == ["locked"]

    shutil.copy(rules, homes["locked"].managed)
    homes["locked"].mkt("sync", status=1)
    assert homes["locked"].start_claude().marks == set()
    [left] = (f for f in gather(world, homes)["findings"] if f["severity"] == "error")
    assert "mkt lock --upgrade lint@tools" in left["fix"]
    release(world, "lint", "1.0.1", "mended")
    homes["locked"].mkt("lock", "--upgrade", "lint@tools")
    homes["locked"].mkt("sync")

    assert [runs(home) for home in homes.values()] == [["good"], ["fine"], [], ["mended"]]
    report = gather(world, homes, "--rules", rules, "--ignore", "unpinned", "--fail-on", "note")
    assert (report["findings"], report["warnings"], report["outcome"]) == ([], [], "ok")


def test_a_ban_that_one_host_has_is_expected_of_all_and_an_old_snapshot_is_stale(world):
    homes = {name: world.another(name) for name in ("one", "two")}
    homes["one"].set_policy(enabledPlugins={"lint@tools": False})
    gather(world, homes)
    old = "2020-01-01T00:00:00.000Z"
    edit_json(world.root / "snapshots/two.json", lambda s: s["hosts"][0].update(createdAt=old))
    world.mkt("audit", world.root / "snapshots", "-o", "merged.json")

    report = audit(world, "merged.json")

    assert found(report) == [("ban-missing", "turn off lint@tools"), ("host-stale", "two")]
    one, two = report["hosts"]
    assert (two["createdAt"], two["stale"], two["policy"]) == (old, True, None)
    assert (one["stale"], one["lacks"], bool(one["policy"])) == (False, [], True)


def test_denied_content_is_found_in_locks_seeds_and_catalogs(world):
    release(world, "lint", "1.0.0", "good")
    project = locked_project(world, world.root / "fleet/app", "lint")
    release(world, "lint", "1.0.1", "bad")
    world.mkt("lock", "--upgrade", cwd=project)
    world.mkt("seed", world.root / "fleet/seed", cwd=project)
    shutil.copytree(world.upstream("acme/tools"), world.root / "fleet/tools")
    declare(
        world.root / "fleet/unlocked/.claude/settings.json", "tools", github("acme/tools"), "lint"
    )
    deny(world, hash=world.json("details", "lint", "--at", "1.0.1")["hash"])

    report = audit(world, world.root / "fleet", status=1)

    denied = (f["file"] for f in report["findings"] if f["rule"] == "plugin-denied")
    places = sorted(file.removeprefix(f"{world.root}/fleet/").split("/")[0] for file in denied)
    assert places == ["app", "seed", "tools"]
    said = world.mkt("audit", world.root / "fleet", status=1).out
    assert all(fix in said for fix in ("lock --upgrade", "Build the seed", "Move its entry"))
    own = audit(world, cwd=project, status=1)
    assert read(world.records)["plugins"]["lint@tools"][0]["version"] == "1.0.0"
    assert found(own, "plugin-denied") == [("plugin-denied", "lint@tools")]


def installed_by_a_start(world, files):
    """Returns the hash of lint, which a start installs from a marketplace of policy's."""
    source = github("acme/lint", sha=world.publish("acme/lint", plugin("lint", at="") | files))
    entry = {"name": "lint", "version": "1.0.0", "source": source}
    world.publish("acme/tools", catalog("tools", entry))
    digest = world.json("details", "lint", "--marketplace", "acme/tools")["hash"]
    world.set_policy(**declaring("tools", github("acme/tools"), "lint"))
    world.claude("marketplace", "add", "acme/tools")
    world.start_claude()
    assert (world.folder_of("lint@tools") / ".links_materialized").exists()
    return digest


def test_what_a_start_installed_is_intact_and_has_the_hash_of_its_source(world):
    digest = installed_by_a_start(world, {})
    world.mkt("verify")
    deny(world, hash=digest)

    assert found(audit(world)) == [("plugin-denied", "lint@tools")]
    world.mkt("sync", status=1)
    assert world.installed() == {}


def test_an_install_whose_links_a_start_replaced_does_not_pass_for_clean(world):
    deny(world, hash=installed_by_a_start(world, {"AGENTS.md": Link("skills/lint/SKILL.md")}))

    [finding] = (each for each in audit(world)["findings"] if each["severity"] == "error")

    assert (finding["rule"], "lint@tools" in finding["message"]) == ("not-checked", True)
    assert "mkt verify --repair" in finding["fix"]
    assert "organization denies" in world.json("verify", "--repair", status=1)["message"]
    deny(world, hash=f"sha256:{'a' * 64}")
    world.mkt("verify", "--repair")
    assert found(audit(world)) == []


def test_sync_asks_the_source_of_an_install_whose_links_a_start_replaced(world):
    deny(world, hash=installed_by_a_start(world, {"AGENTS.md": Link("skills/lint/SKILL.md")}))
    offline = {"MKT_CACHE_DIR": world.root / "empty"}

    assert "Cannot tell whether" in world.mkt("sync", "--offline", env=offline, status=1).out
    assert "removed lint@tools" in world.mkt("sync", status=1).out
    assert world.installed() == {}


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_start_under_policy_leaves_mkts_own_install_intact(world, is_locked):
    links = {"plugins/lint/AGENTS.md": Link("skills/lint/SKILL.md")}
    world.publish("acme/tools", catalog("tools", "lint") | plugin("lint") | links)
    world.set_policy(**declaring("tools", github("acme/tools"), "lint"))
    if is_locked:
        world.mkt("lock", "--scope", "managed")
    world.mkt("sync")

    world.start_claude(prompt="/reload-plugins")

    for check in ("verify", "doctor", "sync --check"):
        world.mkt(*check.split())
