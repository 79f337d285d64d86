"""A seed: a relocatable plugins root, with an index of what it holds."""

from pathlib import Path
from typing import NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.lockfile import Lock
from marketplace.state.installation import read_lock
from marketplace.state.places import Places

INDEX = "mkt-seed.lock"


class Seed(NamedTuple):
    places: Places
    lock: Lock


def is_seed(folder: Path) -> bool:
    return (folder / INDEX).is_file()


def open_seed(folder: Path) -> Seed:
    if (index := read_lock(folder / INDEX)) is None:
        raise MktError("not_found", f"{folder} is not a seed. Build one with `mkt seed`.")
    return Seed(Places(folder, folder), index)
