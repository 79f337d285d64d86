"""Real mounts, and what a test needs after it has killed mkt."""

import functools
import inspect
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.world import CHECKOUT, UNSHARE, can_mount, skip_without

SABOTEUR = Path(__file__).parent / "saboteur"
_FOLDING_DISK = Path(__file__).with_name("folding_disk.py")
PENDING = "mkt/pending.json"
_IS_INSIDE = "MKT_TEST_OWN_MOUNTS" in os.environ


def with_own_mounts(test):
    """Runs the test in a pytest of its own, as root of a mount namespace that ends with it."""
    if _IS_INSIDE:
        return test

    @functools.wraps(test)
    def outside(request, tmp_path_factory, **unused):
        skip_without("mount namespaces, for other disks", can_mount())
        scratch = tmp_path_factory.mktemp("mounts")
        pytest = [
            sys.executable,
            "-m",
            "pytest",
            "-pno:cacheprovider",
            "--tb=short",
            f"--basetemp={scratch}",
        ]
        done = subprocess.run(
            [*UNSHARE, *pytest, request.node.nodeid],
            cwd=CHECKOUT,
            env=os.environ | {"MKT_TEST_OWN_MOUNTS": "1"},
            capture_output=True,
            text=True,
        )
        skip_without("a tool that the test itself asks for", "1 skipped" not in done.stdout)
        assert "1 passed" in done.stdout and not done.returncode, done.stdout + done.stderr

    names = dict.fromkeys([*inspect.signature(test).parameters, "request", "tmp_path_factory"])
    outside.__signature__ = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    )
    return outside


def mount(kind, folder, options="rw"):
    folder.mkdir(parents=True, exist_ok=True)
    _run("mount", "-t", kind, "-o", options, kind, folder)
    return folder


def bind(source, target, options="rw"):
    _run("mount", "--bind", "-o", options, source, target)


@contextmanager
def ignoring_case(folder):
    """Like a Mac's disk."""
    backing = folder.parent.with_name("backing")
    for each in (backing, folder):
        each.mkdir(exist_ok=True)
    assert _IS_INSIDE, "a test that mounts needs @with_own_mounts"
    with subprocess.Popen([sys.executable, _FOLDING_DISK, backing, folder]) as server:
        try:
            while not folder.is_mount():
                assert server.poll() is None, "the disk needs /dev/fuse and libfuse2"
                time.sleep(0.02)
            yield
        finally:
            server.kill()


def unmount(folder):
    if folder.is_mount():
        _run("umount", "--recursive", folder)


def kill_at(world, ending, *words):
    """Kills mkt just before it first renames or removes a path with this ending."""
    env = {"PYTHONPATH": SABOTEUR, "FAULT": "kill:1", "FAULT_AT": ending, "FAULT_IN_FOLDERS": 1}
    assert "STRUCK" in world.mkt(*words, env=env, status=None).err
    age_locks(world)


def age_locks(world):
    """As if time had passed, so that Claude Code need not wait for a killed run's locks."""
    for lock in (*world.config.glob("*.lock"), *world.plugins.glob("*.lock")):
        os.utime(lock, (0, 0))


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink().is_relative_to(folder):
                found.append(link.parent.name)
    return found


def _run(*command):
    assert _IS_INSIDE, "a test that mounts needs @with_own_mounts"
    subprocess.run(command, check=True)
