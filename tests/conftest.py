import os
from pathlib import Path

import pytest

from tests.support.world import CHECKOUT, World

CORPUS = Path(os.environ.get("MKT_TEST_CORPUS", CHECKOUT / "corpus"))


@pytest.fixture(autouse=True)
def world(tmp_path_factory, monkeypatch):
    """Every test runs in a scratch home, with none of this machine's environment."""
    world = World(tmp_path_factory.mktemp("world"))
    for name in os.environ.keys() - {"MKT_TEST_STRICT", "PATH", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(world.home))
    yield world
    world.host.close()


@pytest.fixture
def corpus():
    """Real catalogs and settings files. They are other people's, so they are not kept here."""
    if not CORPUS.is_dir():
        pytest.skip("MKT_TEST_CORPUS does not name a folder of real catalogs")
    return CORPUS
