"""A disk with no run bits or links, short paths, and files that cannot go while they are open."""

import io
import shutil
import tarfile
import zipfile
from contextlib import contextmanager

import pytest

from tests.support.wine import HOME, PYTHON
from tests.support.world import Link, Script, catalog, github, plugin, read, tree, write

TEAM = "--scope", "project", "--marketplace-scope", "project"
DEEP = "/".join(["a-rather-long-folder-name"] * 11)
AWKWARD = {
    "run.sh": Script("echo hi\n"),
    "run.cmd": "@echo hi\n",
    "docs/guide.md": "Read me.\n",
    "docs/again.md": Link("./guide.md"),
    "README.md": Link("docs/again.md"),
    "manual": Link("docs"),
    "itself": Link("."),
    "dangling": Link("nothing"),
    "outside": Link("/etc/hostname"),
}
# Only Git for Windows has core.longpaths, and the git of these tests is the plain one.
TOO_DEEP_FOR_GIT = {f"{DEEP}/deep.md": "Deep.\n", f"{DEEP}/again.md": Link("deep.md")}


def awkward(name, at, is_deep=False):
    files = AWKWARD | TOO_DEEP_FOR_GIT if is_deep else AWKWARD
    return plugin(name, at=at) | {at + path: content for path, content in files.items()}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            info = zipfile.ZipInfo(path)
            is_link = isinstance(content, Link)
            info.external_attr = (0o120777 if is_link else 0o100644 | 0o111 * content[1]) << 16
            archive.writestr(info, content[0])
    return buffer.getvalue()


def archive_entry(world, name, files):
    write(world.host.root, {f"{name}.zip": zipped(files)})
    return {"name": name, "source": {"source": "archive", "url": f"https://x.test/{name}.zip"}}


def npm_entry(world, name):
    folder = write(world.root / "package", plugin(name, at="") | {"run.sh": Script("echo hi\n")})
    write(folder, {"package.json": {"name": name, "version": "1.0.0"}})
    with tarfile.open(world.host.root / "kit.tgz", "w:gz") as archive:
        archive.add(folder, "package")
    release = {"name": name, "version": "1.0.0", "dist": {"tarball": f"{world.host.url}/kit.tgz"}}
    write(world.host.root, {f"a b/{name}": {"name": name, "versions": {"1.0.0": release}}})
    fields = {"package": name, "version": ">=1.0.0 <2 || ^3", "registry": f"{world.host.url}/a%20b"}
    return {"name": name, "source": {"source": "npm"} | fields}


def lock_on_linux(world, windows, *names):
    world.mkt("install", *names, "--marketplace", "acme/m", *TEAM)
    world.mkt("lock")
    shutil.copytree(world.project / ".claude", windows.project / ".claude")


@contextmanager
def holding_open(windows, path):
    code = f"import os; file = open(r'{path}'); print(os.getpid(), flush=True); input()"
    with windows.start(PYTHON, "-c", code) as holder:
        yield int(holder.stdout.readline())


@pytest.mark.parametrize("has_git", [True, False], ids=["git", "dulwich"])
def test_a_lock_from_linux_holds_for_every_kind_of_source(world, windows, has_git):
    world.publish("acme/own", awkward("own", "") | awkward("part", "sub/"))
    folder = write(world.root / "zipped", awkward("zip", "top/", is_deep=True))
    entries = [
        {"name": "own", "source": github("acme/own")},
        {"name": "part", "source": {"source": "git-subdir", "url": "acme/own", "path": "sub"}},
        archive_entry(world, "zip", tree(folder)),
        npm_entry(world, "kit"),
    ]
    shared = {
        "shared/tool.sh": Script("echo shared\n"),
        "plugins/near/tools": Link("../../shared"),
        "plugins/far": Link("../elsewhere"),
    }
    near = awkward("near", "plugins/near/", not has_git) | awkward("far", "elsewhere/") | shared
    world.publish("acme/m", catalog("m", "near", "far", *entries) | near)
    names = "near", "far", "own", "part", "zip", "kit"
    lock_on_linux(world, windows, *names)
    env = {} if has_git else windows.without_git()

    windows.mkt("sync", "--locked", "--yes", env=env)

    records = read(windows.records)["plugins"]
    folders = {key: windows.outside(records[key][0]["installPath"]) for key in records}
    near = folders["near@m"]
    assert {(near / p).read_text() for p in ("README.md", "manual/again.md")} == {"Read me.\n"}
    assert (near / "tools/tool.sh").read_text() == "echo shared\n"
    assert (folders["zip@m"] / DEEP / "again.md").read_text() == "Deep.\n"
    assert not windows.json("sync", "--locked", env=env)["changed"]
    windows.mkt("verify", env=env)
    assert windows.json("audit", "--verify")["summary"]["errors"] == 0
    windows.lock.unlink()
    windows.mkt("lock", env=env)
    assert windows.lock.read_bytes() == world.lock.read_bytes()
    assert {f"{name}@m" for name in names if name != "far"} <= windows.start_claude().plugins.keys()


def test_a_lock_holds_for_a_clone_by_claude_exe_and_a_folder_in_the_project(world, windows):
    files = {"plugins/p/run.sh": Script("echo hi\n"), "plugins/p/again.sh": Link("run.sh")}
    world.publish("acme/m", catalog("m", "p") | plugin("p") | files | {".gitattributes": "* -text"})
    lock_on_linux(world, windows, "p")
    windows.claude("marketplace", "add", "acme/m")
    windows.run("git", "clone", "https://github.com/acme/m", "local")

    windows.mkt("sync", "--locked", "--offline")
    windows.mkt("verify")
    windows.mkt("marketplace", "set-source", "m", "./local", "--yes")
    windows.mkt("lock", "--upgrade")

    hashes = [
        [line for line in machine.lock.read_text().splitlines() if line.startswith("hash")]
        for machine in (world, windows)
    ]
    assert hashes[0] == hashes[1] != []


def test_an_edit_to_the_copy_of_a_link_is_found_and_repaired(world, windows):
    world.publish("acme/m", catalog("m", "p") | awkward("p", "plugins/p/", is_deep=True))
    windows.env |= windows.without_git()
    windows.mkt("install", "p", "--marketplace", "acme/m")
    write(windows.cached("p@m"), {"manual/guide.md": "Edited.\n"})

    assert "manual/guide.md" in windows.mkt("verify", status=1).out
    windows.mkt("verify", "--repair")
    world.publish("acme/m", catalog("n", "p"))
    windows.mkt("marketplace", "rename", "m", "n")

    assert (windows.cached("p@n") / "manual/guide.md").read_text() == "Read me.\n"
    assert windows.json("verify")["outcome"] == "ok"


def test_an_archive_cannot_name_a_drive_a_stream_or_a_device(world, windows):
    names = {"drive": "a/C:/project/escaped", "stream": "a.md:hidden", "device": "nul.md"}
    entries = (archive_entry(world, name, {path: (b"x", False)}) for name, path in names.items())
    world.publish("acme/m", catalog("m", *entries))
    windows.mkt("marketplace", "add", "acme/m")

    for name in names:
        assert "does not allow" in windows.refused("install", f"{name}@m")["message"]


def test_clean_frees_packs_deep_folders_and_what_only_a_dead_session_held(world, windows):
    deep = tree(write(world.root / "zipped", awkward("p", "", is_deep=True)))
    world.publish("acme/m", catalog("m", archive_entry(world, "p", deep), "q") | plugin("q"))
    windows.mkt("install", "p", "q", "--marketplace", "acme/m")
    windows.mkt("uninstall", "p", "q")

    with holding_open(windows, rf"{HOME}\.gitconfig") as pid:
        write(windows.cached("p@m"), {".in_use/999996": {"pid": 999996}})
        write(windows.cached("q@m"), {f".in_use/{pid}": {"pid": pid}})
        windows.mkt("clean", "--yes")
    assert [windows.cached(name).exists() for name in ("p@m", "q@m")] == [False, True]

    windows.mkt("marketplace", "remove", "m", "--yes")
    windows.mkt("clean", "--all", "--yes")
    assert list(windows.plugins.rglob("*.pack")) == list(windows.plugins.rglob("deep.md")) == []


def test_a_file_held_open_gives_a_clear_error_and_changes_nothing(world, windows):
    world.publish_tools()
    windows.mkt("install", "lint", "--marketplace", "acme/tools")

    with holding_open(windows, rf"{HOME}\.claude\settings.json"):
        refusal = windows.refused("install", "format@tools")

    assert "settings.json: it is read-only, or another program has it open" in refusal["message"]
    assert windows.json("install", "format@tools")["changed"]


def test_a_folder_held_open_gives_a_clear_error_and_changes_nothing(world, windows):
    world.publish_tools()
    windows.mkt("install", "lint", "--marketplace", "acme/tools")
    world.publish("acme/tools", plugin("lint", "1.1.0"))
    folder = rf"{HOME}\.claude\plugins\marketplaces\tools"

    with windows.start(PYTHON, "-c", "print(flush=True); input()", cwd=folder) as shell:
        shell.stdout.readline()
        refusal = windows.refused("update", "--all")

    assert f"{folder}: it is read-only, or another program has it open" in refusal["message"]
    assert windows.json("update", "--all")["changed"]


def test_a_rename_waits_for_a_scanner_to_let_go(world, windows):
    world.publish_tools()
    windows.mkt("install", "lint", "--marketplace", "acme/tools")
    scanner = """
import glob, sys, time
with open(sys.argv[1]):
    print(flush=True)
    while not glob.glob(sys.argv[1] + ".tmp.mkt*"):
        time.sleep(0.005)
    time.sleep(0.3)
"""

    with windows.start(PYTHON, "-c", scanner, rf"{HOME}\.claude\settings.json") as holder:
        holder.stdout.readline()
        windows.mkt("disable", "lint")

    assert read(windows.settings)["enabledPlugins"] == {"lint@tools": False}


def test_a_plugin_whose_run_bits_a_commit_would_lose_is_not_vendored(world, windows):
    script = {"plugins/p/run.sh": Script("echo hi\n")}
    world.publish("acme/m", catalog("m", "p", "q") | plugin("p") | plugin("q") | script)
    words = "--marketplace", "acme/m", "--vendor", "--name", "own"

    assert "run.sh" in windows.mkt("catalog", "add", "p", *words, status=1).err
    windows.mkt("catalog", "add", "q", *words)
