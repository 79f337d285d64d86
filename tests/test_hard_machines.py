"""Volumes, full and read-only disks, other users, tight limits, and servers that say nothing."""

import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import time

import pytest

from tests.support.disks import bind, mount, with_own_mounts
from tests.support.stories import install_lint, serve_catalog
from tests.support.world import MKT, Script, catalog, plugin, read, skip_without, tree, write

USER = 4242
DEEP = "a/" * 1200


def require_root():
    skip_without(
        "root and setpriv, to act as other users", not os.geteuid() and shutil.which("setpriv")
    )


def make_deep(folder, rounds=1):
    """A few rounds go deeper than a path can spell."""
    script = f"for n in $(seq {rounds}); do mkdir -p {DEEP} && cd -P {DEEP}; done; echo x > f.md"
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True)


@pytest.fixture
def deep(world):
    yield
    subprocess.run(["rm", "-rf", world.root], check=True)  # pytest's own removal recurses


@with_own_mounts
def test_data_that_cannot_be_removed_from_its_volume_stays_whole(world):
    require_root()
    install_lint(world)
    volume = mount("tmpfs", world.plugins / "data")
    write(volume / "lint-tools", {"a": "precious", "theirs/f": "", "z": "precious"})
    os.chown(volume / "lint-tools/theirs", USER, USER)
    before = world.snapshot()

    without_power = "setpriv", "--bounding-set=-dac_override,-fowner,-chown"
    ran = world.run(*without_power, MKT, "uninstall", "lint", status=1)

    assert "Permission denied" in ran.err
    assert world.snapshot() == before


@with_own_mounts
def test_data_returns_to_its_volume_with_its_modes_and_links(world):
    install_lint(world)
    data = write(mount("tmpfs", world.plugins / "data") / "lint-tools", {"own/key": "precious"})
    (data / "own/key").chmod(0o400)
    (data / "link").symlink_to("own/key")
    os.mkfifo(data / "pipe")
    before = tree(data)

    world.mkt("uninstall", "lint")
    assert list(data.parent.iterdir()) == []
    world.mkt("undo", "--yes")

    assert tree(data) == before
    assert (data / "own/key").stat().st_mode & 0o777 == 0o400


@with_own_mounts
def test_a_copy_to_another_disk_is_flushed_before_its_original_goes(world):
    skip_without("strace", shutil.which("strace"))
    install_lint(world)
    write(mount("tmpfs", world.plugins / "data") / "lint-tools", {"own/precious": "x"})
    trace = "strace", "--follow-forks", "--decode-fds=path", "--trace=fsync,unlink,unlinkat"

    calls = world.run(*trace, MKT, "uninstall", "lint").err

    file, folder, removal = r"fsync\S*/own/", r"fsync\S*/own>", r'unlink[^\n]*precious"'
    assert re.search(f"(?s){file}.*{folder}.*{removal}", calls)


@with_own_mounts
def test_a_settings_file_mounted_from_a_full_disk_stays_as_it_was(world):
    world.publish_tools()
    small = write(mount("tmpfs", world.root / "small", "size=4k"), {"s": {"pad": "x" * 4050}})
    write(world.config, {"settings.json": ""})
    bind(small / "s", world.settings)

    result = world.refused("install", "lint", "--marketplace", "acme/tools")

    assert f"{world.settings}: No space" in result["message"]


@with_own_mounts
def test_a_read_only_store_stops_no_fetch(world):
    world.env["MKT_CACHE_DIR"] = store = world.root / "store"
    part = {"source": "git-subdir", "url": "acme/mono"}
    parts = [{"name": name, "source": part | {"path": f"plugins/{name}"}} for name in "ab"]
    world.publish("acme/mono", plugin("a") | plugin("b"))
    install_lint(world)
    world.mkt("install", "a", "--marketplace", serve_catalog(world, *parts)["url"])
    bind(store, store, "ro")
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    serve_catalog(world, *parts, description="new")

    assert world.json("update", "--all")["warnings"] == []
    world.mkt("install", "b")
    world.mkt("clean")

    assert world.installed() == {"lint@tools": "2.0.0", "a@m": "1.0.0", "b@m": "1.0.0"}


def test_bytes_that_are_not_text_in_the_store_are_passed_over(world):
    install_lint(world)
    [memo] = world.plugins.glob("mkt/store-v1/git/*/*.ref")
    memo.write_bytes(b"\xff\xfe")

    offline = world.another().json(
        "marketplace",
        "add",
        "acme/tools",
        "--offline",
        status=1,
        env={"MKT_CACHE_DIR": world.plugins / "mkt"},
    )
    world.mkt("clean")

    assert offline["failureCode"] == "offline"
    assert not memo.exists()


@pytest.mark.parametrize("can_reach_mkt", [True, False])
def test_root_leaves_nothing_of_its_own_in_a_users_home(world, can_reach_mkt):
    require_root()
    world.publish_tools()
    write(world.config, {"settings.json": {}})
    subprocess.run(["chown", "-R", f"{USER}:{USER}", world.home], check=True)
    # The scratch folders are private to root, unless the right to look into them is passed on.
    passing_on = (
        "setpriv --securebits=+no_setuid_fixup"
        " --inh-caps=+dac_read_search --ambient-caps=+dac_read_search"
    )
    words = MKT, "install", "lint", "--marketplace", "acme/tools"

    if can_reach_mkt:
        world.run(*passing_on.split(), *words)
        assert world.installed() == {"lint@tools": "1.0.0"}
    else:
        assert "would lock them out" in world.run(*words, status=1).err

    assert {path.lstat().st_uid for path in world.home.rglob("*")} == {USER}


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams_stop_nothing(world, closing):
    world.publish_tools()
    world.run("sh", "-c", f"mkt install lint --marketplace acme/tools {closing}")
    assert read(world.settings)["enabledPlugins"] == {"lint@tools": True}


def test_a_hangup_that_the_caller_ignores_is_ignored(world):
    world.publish_tools()
    world.host.delay = 0.1
    words = MKT, "marketplace", "add", "acme/tools"

    with world.start(
        *words, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as running:
        while not world.host.requests and running.poll() is None:
            time.sleep(0.01)
        running.send_signal(signal.SIGHUP)

        assert running.wait(20) == 0


def test_a_server_that_stalls_in_the_handshake_fails_after_thirty_seconds(world):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        place = f"127.0.0.1:{silent.getsockname()[1]}/o/r.git"
        stalled_ssh = write(world.root, {"stalled": Script("#!/bin/sh\nexec sleep 100\n")})
        ssh = {"GIT_SSH_COMMAND": f"'{stalled_ssh}/stalled'", "GIT_SSH_VARIANT": "ssh"}
        runs = [
            world.start(MKT, "marketplace", "add", url, env=env)
            for url, env in (
                (f"https://{place}", {}),
                (f"https://{place}", world.without_git()),
                (f"ssh://git@{place}", ssh),
            )
        ]
        for running in runs:
            with running:
                try:
                    assert "went silent" in running.communicate(timeout=50)[1]
                finally:
                    running.terminate()


@pytest.mark.parametrize(
    ("limit", "size"), [(resource.RLIMIT_AS, 250 << 20), (resource.RLIMIT_STACK, 1 << 46)]
)
def test_many_plugins_install_where_there_is_no_room_for_threads(world, limit, size):
    names = [f"p{number}" for number in range(24)]
    files = {path: text for name in names for path, text in plugin(name).items()}
    world.mkt("marketplace", "add", write(world.root / "m", catalog("m", *names) | files))

    world.mkt("install", *names, preexec_fn=lambda: resource.setrlimit(limit, (size, size)))

    assert len(world.installed()) == 24


@pytest.mark.parametrize("has_git", [True, False])
def test_a_very_deep_marketplace_can_be_added_seeded_and_cleaned_away(world, deep, has_git):
    make_deep(world.upstream("acme/tools") / "other")
    install_lint(world, env={} if has_git else world.without_git())

    for line in ("verify", "seed seed --scope user", "marketplace remove tools", "clean --all"):
        world.mkt(*line.split())

    assert [*world.plugins.glob("mkt/history/*"), *world.plugins.glob("mkt/staging/*")] == []


def test_data_deeper_than_a_path_can_spell_is_sized_and_cleaned_away(world, deep):
    install_lint(world)
    make_deep(world.plugins / "data/lint-tools", rounds=3)

    for line in ("list --json", "uninstall lint", "clean --all"):
        world.mkt(*line.split())

    assert list(world.plugins.glob("mkt/history/*")) == []


def test_a_very_deep_plugin_is_read_or_refused_without_a_crash(world, deep):
    folder = write(world.root / "m", catalog("m", "p") | plugin("p"))
    make_deep(folder / "plugins/p/commands")
    make_deep(folder / "plugins/p/skills/p")
    world.mkt("marketplace", "add", folder)

    assert "f.md" in world.mkt("validate", folder / "plugins/p").out
    world.mkt("audit", folder, status=None)
    world.mkt("details", "p@m", status=None)
    assert "deep" in world.mkt("install", "p@m", status=1).err
