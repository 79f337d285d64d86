"""What a Mac's disk does, on Linux: names that ignore case, the Finder's files, and profiles."""

import os
import plistlib
from ctypes.util import find_library
from pathlib import Path

import pytest

from tests.support.disks import ignoring_case, with_own_mounts
from tests.support.world import Script, catalog, github, plugin, skip_without, write

FINDER = b"\0\0\0\1Bud1"
SKILL = "skills/lint/SKILL.md"


@pytest.fixture
def fuse():
    is_usable = os.geteuid() == 0 and os.path.exists("/dev/fuse") and find_library("fuse")
    skip_without("root, /dev/fuse and libfuse2, for a disk that ignores case", is_usable)


def marked(name, version, mark, at="plugins/p/"):
    return plugin(name, version, at) | {
        f"{at}skills/{name}/SKILL.md": f"---\ndescription: {mark}\n---\n"
    }


def offer(world, name, version, mark):
    entry = {"name": name, "source": f"./{mark}", "version": version}
    world.publish("acme/m", catalog("m", entry) | marked(name, None, mark, f"{mark}/"))


@pytest.mark.usefixtures("fuse")
@with_own_mounts
def test_clean_spares_an_install_whose_name_changed_case(world):
    with ignoring_case(world.config):
        offer(world, "Kit", "1.0.0", "MARK-old")
        world.mkt("install", "Kit", "--marketplace", "acme/m")
        world.mkt("uninstall", "Kit@m")
        offer(world, "kit", "2.0.0", "MARK-new")
        world.mkt("install", "kit", "--marketplace", "acme/m")

        world.mkt("clean", "--yes")

        assert [path.name for path in world.cached("kit@m").parent.iterdir()] == ["2.0.0"]
        assert world.start_claude().marks == {"MARK-new"}


@pytest.mark.usefixtures("fuse")
@with_own_mounts
def test_plugins_that_differ_only_in_case_do_not_overwrite_each_other(world):
    entries = ({"name": name, "source": f"./{at}"} for name, at in (("kit", "a"), ("Kit", "b")))
    files = marked("kit", "1.0.0", "MARK-a", "a/") | marked("Kit", "1.0.0", "MARK-b", "b/")
    world.publish("acme/m", catalog("m", *entries) | files)
    with ignoring_case(world.config):
        both = world.refused("install", "kit", "Kit", "--marketplace", "acme/m")
        world.mkt("install", "kit", "--marketplace", "acme/m")

        second = world.refused("install", "Kit@m")

        assert both["failureCode"] == second["failureCode"] == "plugin_folder_held"
        assert world.start_claude().marks == {"MARK-a"}


@pytest.mark.parametrize("mark", ["MARK-old", "MARK-new"])
@pytest.mark.usefixtures("fuse")
@with_own_mounts
def test_a_version_can_change_only_its_case(world, mark):
    with ignoring_case(world.config):
        offer(world, "kit", "1.0.0-rc1", "MARK-old")
        world.mkt("install", "kit", "--marketplace", "acme/m")
        offer(world, "kit", "1.0.0-RC1", mark)

        world.mkt("update", "kit")

        assert world.installed() == {"kit@m": "1.0.0-RC1"}
        [row] = world.json("list")
        assert not Path(row["installPath"], ".orphaned_at").exists()
        world.mkt("undo", "--yes")
        assert world.start_claude().marks == {"MARK-old"}
        world.mkt("update", "kit")
        world.mkt("clean", "--yes")
        world.mkt("verify")
        assert world.start_claude().marks == {mark}


def assert_nothing_is_amiss(world):
    assert world.json("verify")["outcome"] == "ok"
    assert world.json("audit", "--verify")["summary"]["errors"] == 0
    assert "lint" not in world.mkt("outdated").out
    assert world.json("update", "--all", "--dry-run")["results"][0]["status"] == "unchanged"


@pytest.mark.parametrize("is_shipped", [False, True])
def test_the_finders_files_are_no_tampering(world, is_shipped):
    world.publish_tools()
    if is_shipped:
        world.publish("acme/tools", {"plugins/lint/.DS_Store": FINDER + b"theirs"})
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    world.mkt("lock", "--scope", "user")
    for folder in [world.plugins, *filter(lambda p: p.is_dir(), world.plugins.rglob("*"))]:
        write(folder, {".DS_Store": FINDER + b"ours"})

    assert_nothing_is_amiss(world)
    world.mkt("verify", "--offline")
    world.mkt("sync", "--scope", "user", "--locked", "--check")
    world.mkt("doctor")
    world.mkt("clean", "--yes")
    assert world.claude_loads() == {"lint@tools": "1.0.0"}


def test_line_ends_that_claude_codes_git_converted_are_no_tampering(world):
    world.publish_tools()
    other = world.another()
    other.mkt("install", "lint", "--marketplace", "acme/tools")
    other.mkt("lock", "--scope", "user")
    world.git("config", "--global", "core.autocrlf", "true")
    world.claude("marketplace", "add", "acme/tools")
    world.claude("install", "lint@tools")
    installed = world.cached("lint@tools") / SKILL
    assert b"\r\n" in installed.read_bytes()

    assert_nothing_is_amiss(world)
    write(world.config, {"mkt.lock": (other.config / "mkt.lock").read_bytes()})
    assert world.json("audit", "--verify")["summary"]["errors"] == 0
    assert "other content" not in world.mkt("list").out

    installed.write_bytes(installed.read_bytes().replace(b"\r\n", b"\n", 1))
    assert SKILL in world.mkt("verify", status=1).out
    assert "content-modified" in world.mkt("audit", "--verify", status=1).out


def test_a_publishers_own_change_of_line_ends_is_an_update(world):
    world.publish("acme/tools", catalog("tools", "lint") | plugin("lint"))
    world.publish("acme/tools", {"plugins/lint/run.sh": "echo hi\r\n"})
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    world.publish("acme/tools", {"plugins/lint/run.sh": "echo hi\n"})

    world.mkt("update", "lint")

    [row] = world.json("list")
    assert (world.root / row["installPath"] / "run.sh").read_bytes() == b"echo hi\n"


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_a_profile_is_read_as_policy(world, form):
    policy = {"blockedMarketplaces": [github("acme/tools")]}
    write(world.project, {"policy.plist": plistlib.dumps(policy, fmt=form)})

    ran = world.mkt("policy", "check", "acme/tools", "--policy", "policy.plist", status=1)

    assert "blockedMarketplaces" in ran.out + ran.err


@pytest.mark.parametrize(
    "text", [b"junk", b"<?xml version='1.0'?><plist><dict>", plistlib.dumps([])]
)
def test_a_malformed_profile_is_named(world, text):
    write(world.project, {"policy.plist": text})

    refusal = world.json("policy", "check", "acme/tools", "--policy", "policy.plist", status=2)

    assert refusal["failureCode"] == "managed_settings_unreadable"
    assert "policy.plist" in refusal["message"]


def test_a_script_that_converted_line_ends_keep_from_starting_is_a_difference(world):
    script = {"plugins/lint/run.sh": Script("#!/bin/sh\necho hello\n")}
    world.publish("acme/tools", catalog("tools", "lint") | plugin("lint") | script)
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    write(world.cached("lint@tools"), {"run.sh": Script("#!/bin/sh\r\necho hello\r\n")})

    assert "run.sh" in world.mkt("verify", status=1).out
