import math
import os
from itertools import groupby
from pathlib import Path

import pytest

from tests.support.wine import Windows
from tests.support.world import CHECKOUT, COVERAGE, World

CORPUS = Path(os.environ.get("MKT_TEST_CORPUS", CHECKOUT / "corpus"))
KEPT_VARIABLES = {"MKT_TEST_STRICT", "PATH", "PYTEST_CURRENT_TEST", COVERAGE}

# These files repeat a command at every step, or start other large programs. They are not in the
# quick tier, and their subprocesses are not measured for coverage, which doubles a command's time.
SLOW = {"test_ansible", "test_faults", "test_pins_at_random", "test_properties", "test_recipes"}
SLOW |= {"test_pre_commit", "test_windows", "test_windows_files"}

# The quick tier is all the recorded verdicts, and a few tests from every other file, taken at
# even steps through it. So a new file joins by itself.
QUICK_IN_FULL = {"test_cases"}
QUICK_PER_FILE = 4


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a sample, in under a minute")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("quick"):
        return
    chosen = []
    for name, group in groupby(items, key=lambda item: item.path.stem):
        tests = list(group)
        if name in QUICK_IN_FULL:
            chosen += tests
        elif name not in SLOW:
            chosen += tests[:: math.ceil(len(tests) / QUICK_PER_FILE)]
    config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
    items[:] = chosen


@pytest.fixture(autouse=True)
def world(request, tmp_path_factory, monkeypatch):
    """Every test runs in a scratch home, with none of this machine's environment."""
    if request.path.stem in SLOW:
        monkeypatch.delenv(COVERAGE, raising=False)
    world = World(tmp_path_factory.mktemp("world"))
    for name in os.environ.keys() - KEPT_VARIABLES:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(world.home))
    yield world
    world.host.close()


@pytest.fixture
def windows(world):
    """A Windows machine that sees the same host."""
    machine = Windows(world.root / "windows", world.host)
    yield machine
    machine.close()


@pytest.fixture
def corpus():
    """Real catalogs and settings files. They are other people's, so they are not kept here."""
    if not CORPUS.is_dir():
        pytest.skip("MKT_TEST_CORPUS does not name a folder of real catalogs")
    return CORPUS
