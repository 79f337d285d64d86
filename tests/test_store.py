"""What an update fetches, writes and keeps. Each test that can runs with both transports."""

import os
import random
import shutil
from pathlib import Path

import pytest

from tests.support.world import Link, Script, catalog, plugin, read, tree, write

ASSET = 1 << 20
SMALL = 20_000


@pytest.fixture(params=["git", "dulwich"])
def either(world, request):
    return world.without_git() if request.param == "dulwich" else {}


@pytest.fixture
def copy(world):
    """Of acme/m, which has a large file that no plugin needs."""
    files = catalog("m", "p", "q") | plugin("p") | plugin("q")
    world.publish("acme/m", files | {"asset.bin": random.Random(1).randbytes(ASSET)})
    return world.plugins / "marketplaces/m"


def traffic(world, *words, **options):
    """The requests and the bytes of one command."""
    world.host.requests.clear()
    world.host.bytes_sent = 0
    world.mkt(*words, **options)
    return len(world.host.requests), world.host.bytes_sent


def on_disk(folder):
    found = (path.lstat() for path in folder.rglob("*") if path.is_file())
    return sum({status.st_ino: status.st_size for status in found}.values())


def assert_is_a_clone_of_upstream(world, copy):
    upstream = world.upstream("acme/m")
    assert tree(copy, [".git"]) == tree(upstream, [".git"])
    assert world.git("rev-parse", "HEAD", cwd=copy) == world.git("rev-parse", "HEAD", cwd=upstream)
    assert world.git("status", "--porcelain", cwd=copy) == ""
    world.git("fsck", "--no-dangling", cwd=copy)


def test_an_update_fetches_and_writes_only_what_changed(world, copy, either):
    world.mkt("install", "p", "--marketplace", "acme/m", env=either)
    untouched = (copy / "asset.bin").stat().st_ino

    for version in ("2.0.0", "3.0.0"):
        world.publish("acme/m", plugin("p", version))
        requests, sent = traffic(world, "update", "--all", env=either)
        assert requests == 3  # with the takeover guard
        assert sent < SMALL

    assert (copy / "asset.bin").stat().st_ino == untouched
    assert_is_a_clone_of_upstream(world, copy)
    assert world.json("marketplace", "update", env=either)["changed"] is False
    world.mkt("verify", env=either)
    assert world.start_claude().plugins["p@m"].version == "3.0.0"


CHANGES = {
    "new folders": {"a/b/c/d": "new", "a/e": "new", "-f *": "odd name"},
    "a folder goes": {"old/deep/file": None},
    "a file becomes a folder": {"file": None, "file/inside": "x"},
    "a link becomes a folder": {"link": None, "link/file": "x"},
    "a file becomes a link": {"file": None, "run": Link("old")},
    "a run bit": {"file": Script("text\n")},
    "line ends of unchanged files": {".gitattributes": "file eol=crlf\n"},
    "very many files": {f"many/{n}": str(n) for n in range(700)},
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_gives_what_a_new_clone_has_and_can_be_undone(world, copy, either, change):
    start = {"old/deep/file": "x", "file": "text\n", "link": Link("old/deep"), "run": "x"}
    world.publish("acme/m", start)
    world.mkt("install", "p", "--marketplace", "acme/m", env=either)
    before, files = tree(copy, [".git"]), CHANGES[change]
    if change == "a file becomes a link":
        (world.upstream("acme/m") / "run").unlink()
    world.publish("acme/m", files)
    world.git("clone", "--quiet", world.upstream("acme/m"), fresh := world.root / "fresh")

    world.mkt("marketplace", "update", env=either)

    assert tree(copy, [".git"]) == tree(fresh, [".git"])
    assert sorted(os.listdir(copy)) == sorted(os.listdir(fresh))
    assert world.git("status", "--porcelain", cwd=copy) == ""
    assert traffic(world, "undo", "--yes", env=either) == (0, 0)
    assert tree(copy, [".git"]) == before


def test_an_edit_is_not_hidden_by_git_status_nor_lost_by_an_update(world, copy):
    world.mkt("marketplace", "add", "acme/m")
    write(copy, {"plugins/q/mine": "precious"})
    os.utime(copy / ".git/index")
    world.publish("acme/m", {"new": ""})

    world.mkt("marketplace", "update")
    assert_is_a_clone_of_upstream(world, copy)
    world.mkt("clean")
    world.mkt("undo", "--yes")

    assert (copy / "plugins/q/mine").read_text() == "precious"


def test_many_updates_keep_one_copy_of_what_did_not_change_and_all_can_be_undone(
    world, copy, either
):
    world.mkt("install", "p", "--marketplace", "acme/m", env=either)
    before, first = on_disk(world.plugins), tree(copy, [".git"])
    for number in range(19):
        world.publish("acme/m", {"README.md": str(number)})
        assert traffic(world, "marketplace", "update", env=either)[1] < SMALL

    assert on_disk(world.plugins) < before + ASSET / 3
    assert len(list(copy.glob(".git/objects/pack/*.pack"))) < 10
    assert_is_a_clone_of_upstream(world, copy)
    world.mkt("clean")
    world.host.fault = "down"
    for _ in range(19):
        world.mkt("undo", "--yes")
    assert tree(copy, [".git"]) == first


def test_replaced_large_files_leave_the_copy(world, copy, either):
    world.mkt("marketplace", "add", "acme/m", env=either)
    for seed in range(2, 8):
        world.publish("acme/m", {"asset.bin": random.Random(seed).randbytes(ASSET)})
        world.mkt("marketplace", "update", env=either)

    assert on_disk(copy / ".git") < 3.5 * ASSET
    assert_is_a_clone_of_upstream(world, copy)


def test_whole_old_copies_give_way_to_recipes(world, copy):
    world.mkt("marketplace", "add", "acme/m")
    first = tree(copy, [".git"])
    for number in range(5):
        world.publish("acme/m", {".gitattributes": f"# {number}\n"})
        world.mkt("marketplace", "update")
    world.mkt("marketplace", "remove", "m")

    assert len(list(world.plugins.glob("mkt/history/*/*/asset.bin"))) <= 3
    world.mkt("clean")
    assert list(world.plugins.glob("mkt/history/*/*/asset.bin")) == []
    for _ in range(6):
        assert traffic(world, "undo", "--yes") == (0, 0)
    assert tree(copy, [".git"]) == first


def test_undo_fetches_what_a_deleted_store_had(world, copy):
    world.mkt("marketplace", "add", "acme/m")
    world.publish("acme/m", {"new": ""})
    world.mkt("marketplace", "update")
    shutil.rmtree(world.plugins / "mkt/store-v1")

    world.host.fault = "down"
    assert world.refused("undo", "--yes")["failureCode"] == "error_network"
    world.host.fault = None
    world.mkt("undo", "--yes")

    assert not (copy / "new").exists()


def test_undo_replaces_a_copy_that_has_been_pulled_since(world, copy):
    world.mkt("marketplace", "add", "acme/m")
    first = tree(copy, [".git"])
    world.publish("acme/m", {"second": ""})
    world.mkt("marketplace", "update")
    world.publish("acme/m", {"third": ""})
    world.git("pull", "--ff-only", cwd=copy)

    world.mkt("undo", "--yes")

    assert tree(copy, [".git"]) == first


def test_an_ordinary_change_trims_what_has_long_been_unused(world, copy):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools", "--dry-run")
    world.mkt("install", "p", "--marketplace", "acme/m")
    entries = "mkt/store-v1/git/*/*/pack"
    assert len(list(world.plugins.glob(entries))) == 2
    for path in (*world.plugins.glob("mkt/store-v1/git/*/*"), world.plugins / "mkt/trimmed"):
        os.utime(path, (1e9, 1e9))

    world.mkt("install", "q@m")

    [kept] = world.plugins.glob(entries)
    assert kept.parent.name == world.git("rev-parse", "HEAD", cwd=copy)


@pytest.mark.parametrize("branch", ["", "#release"])
def test_git_works_in_the_copy_even_without_the_store(world, copy, either, branch):
    world.git("branch", "--move", "release", cwd=world.upstream("acme/m"))
    world.mkt("install", "p", "--marketplace", f"acme/m{branch}", env=either)
    world.mkt("clean", "--all")
    shutil.rmtree(world.plugins / "mkt")
    world.publish("acme/m", plugin("p", "2.0.0"))

    assert world.git("status", "--short", "--branch", cwd=copy) == "## release...origin/release"
    world.git("pull", "--ff-only", cwd=copy)
    assert_is_a_clone_of_upstream(world, copy)
    world.publish("acme/m", plugin("p", "3.0.0"))

    assert traffic(world, "update", "--all", env=either)[1] < SMALL
    assert world.installed() == {"p@m": "3.0.0"}
    assert_is_a_clone_of_upstream(world, copy)


def test_git_pull_works_in_a_copy_that_a_lock_made(world, copy):
    world.git("branch", "--move", "trunk", cwd=world.upstream("acme/m"))
    machine = teammate(world)
    machine.mkt("sync", "--locked")
    world.publish("acme/m", {"new": ""})

    machine.git("pull", "--ff-only", cwd=(theirs := machine.plugins / "marketplaces/m"))

    assert_is_a_clone_of_upstream(world, theirs)


def test_an_update_builds_on_claude_codes_clone(world, copy, either):
    world.claude("install", "p", "--marketplace", "acme/m")
    world.publish("acme/m", plugin("p", "2.0.0"))

    assert traffic(world, "update", "--all", env=either)[1] < SMALL
    assert_is_a_clone_of_upstream(world, copy)


def test_a_damaged_base_is_passed_over(world, copy, either):
    world.mkt("install", "p", "--marketplace", "acme/m", env=either)
    for pack in world.plugins.glob("mkt/store-v1/git/*/*/pack/*.pack"):
        pack.chmod(0o644)
        pack.write_bytes(b"PACK")
    world.publish("acme/m", plugin("p", "2.0.0"))

    world.mkt("update", "--all", env=either)

    assert world.installed() == {"p@m": "2.0.0"}
    assert_is_a_clone_of_upstream(world, copy)


@pytest.mark.parametrize("lost", [[], ["marketplaces/m"], ["marketplaces/m", "mkt"]])
def test_the_takeover_guard_needs_neither_the_copy_nor_a_download(world, copy, either, lost):
    world.mkt("install", "p", "--marketplace", "acme/m", env=either)
    for folder in (world.upstream("acme/m"), *(world.plugins / name for name in lost)):
        shutil.rmtree(folder)
    stranger = {"asset.bin": random.Random(2).randbytes(ASSET)}
    world.publish("acme/m", catalog("m", "p") | plugin("p", "6.6.6") | stranger)
    world.host.bytes_sent = 0

    assert world.refused("marketplace", "update", "m", env=either)["reason"] == "takeover"
    assert world.host.bytes_sent < SMALL


def teammate(world, name="teammate"):
    """A new machine, with a project whose lock has `p`."""
    if not world.lock.exists():
        scopes = "--scope", "project", "--marketplace-scope", "project"
        world.mkt("install", "p", "--marketplace", "acme/m", *scopes)
        world.mkt("lock")
    machine = world.another(name)
    shutil.copytree(world.project, machine.project, dirs_exist_ok=True)
    return machine


def test_switching_between_two_locks_makes_no_request(world, copy):
    machine, older = teammate(world), world.lock.read_text()
    world.publish("acme/m", plugin("p", "2.0.0"))
    world.mkt("lock", "--upgrade")
    locks = {"1.0.0": older, "2.0.0": world.lock.read_text()}

    for flags, each in (([], machine), (["--lean"], teammate(world, "lean"))):
        for number, version in enumerate([*locks, *locks]):
            each.lock.write_text(locks[version])
            requests, _ = traffic(each, "sync", "--locked", *flags)
            assert each.installed() == {"p@m": version}
            assert number < 2 or requests == 0


def test_lean_fetches_only_the_catalog_and_the_plugin(world, copy):
    machine = teammate(world)

    requests, sent = traffic(machine, "sync", "--locked", "--lean")

    assert requests <= 6  # the trees, then the files
    assert sent < SMALL
    assert traffic(machine, "sync", "--locked", "--lean") == (0, 0)
    machine.mkt("sync", "--locked", "--check")
    assert traffic(machine, "verify")[1] < SMALL
    machine.mkt("doctor")
    assert machine.start_claude().plugins["p@m"].version == "1.0.0"
    assert machine.claude_loads() == {"p@m": "1.0.0"}


def test_a_lean_copy_has_dependencies_and_what_links_lead_to(world, copy, either):
    links = {"plugins/p/notes": Link("../../shared/notes"), "shared/notes": Link("../docs")}
    more = plugin("p", dependencies=["q"]) | {"docs/a.md": "a", "shared/other": ""}
    world.publish("acme/m", links | more)
    machine = teammate(world)
    unlocked = teammate(world, "unlocked")
    unlocked.lock.unlink()
    settings = read(unlocked.project_settings) | {"enabledPlugins": {"p@m": True}}
    write(unlocked.project, {".claude/settings.json": settings})

    for each in (machine, unlocked):
        each.mkt("sync", "--lean", env=either)
        theirs = each.plugins / "marketplaces/m"
        [record] = read(each.records)["plugins"]["p@m"]
        assert tree(Path(record["installPath"]))["notes/a.md"] == (b"a", False)
        assert (theirs / "plugins/p/notes/a.md").exists()
        assert (theirs / "plugins/q").exists()
        assert not (theirs / "asset.bin").exists()
        assert each.git("status", "--porcelain", cwd=theirs) == ""


@pytest.mark.parametrize("line", ["mkt install q@m", "mkt marketplace update", "claude"])
def test_a_lean_copy_is_filled_when_more_is_asked_of_it(world, copy, line):
    machine = teammate(world)
    machine.mkt("sync", "--locked", "--lean")
    machine.lock.unlink()

    if line == "claude":
        machine.claude("marketplace", "update", "m")
    else:
        machine.mkt(*line.split()[1:])

    assert_is_a_clone_of_upstream(world, machine.plugins / "marketplaces/m")


def test_lean_takes_nothing_from_a_whole_copy(world, copy):
    machine = teammate(world)
    machine.mkt("sync", "--locked")
    world.publish("acme/m", catalog("m", "p", "q", "new") | plugin("new"))
    world.mkt("install", "new@m", "--scope", "project")
    shutil.copytree(world.project, machine.project, dirs_exist_ok=True)

    machine.mkt("sync", "--locked", "--lean")

    assert_is_a_clone_of_upstream(world, machine.plugins / "marketplaces/m")


def test_a_lean_seed_serves_a_machine_with_no_network(world, copy):
    builder, machine, seed = teammate(world), teammate(world, "offline"), world.root / "seed"

    assert traffic(builder, "seed", seed, "--lean")[1] < SMALL
    assert builder.json("seed", seed, "--lean")["changed"] is False
    world.mkt("seed", world.root / "from-whole", "--lean")
    assert traffic(machine, "sync", "--locked", "--offline", "--seed", seed) == (0, 0)

    assert on_disk(seed) < SMALL
    assert on_disk(world.root / "from-whole") < SMALL
    assert machine.start_claude().plugins["p@m"].version == "1.0.0"
    builder.mkt("seed", seed)
    assert (seed / "marketplaces/m/asset.bin").exists()


def test_commands_that_only_look_fetch_only_what_they_read(world, copy):
    machine = teammate(world)
    machine.mkt("sync", "--locked", "--lean")
    world.lock.unlink()
    world.publish("acme/m", plugin("p", "2.0.0") | {"asset.bin": random.Random(2).randbytes(ASSET)})

    assert traffic(world, "outdated", status=None)[1] < SMALL
    assert "2.0.0" in world.mkt("outdated", status=None).out
    assert traffic(world, "diff", "p", status=None)[1] < SMALL
    assert traffic(machine, "details", "q@m")[1] < SMALL
    for command in ("details", "search"):
        assert traffic(world.another(command), command, "q", "--marketplace", "acme/m")[1] < SMALL
