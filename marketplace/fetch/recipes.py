"""What a marketplace's copy says of itself, which can be read without any of git's machinery."""

import json
from pathlib import Path
from typing import NamedTuple

from marketplace.fetch.workspace import Workspace
from marketplace.model.content import is_commit, is_within
from marketplace.model.errors import MktError
from marketplace.model.sources import Git, parse_source, public
from marketplace.system import files, trees
from marketplace.system.checkouts import COPY_NOTE, head_commit, is_untouched


class Recipe(NamedTuple):
    """All that it takes to make a copy again. Each of mkt's copies has its own in COPY_NOTE."""

    source: Git
    commit: str
    folders: tuple[str, ...] | None = None  # of the plugins that it holds, if it is lean

    @property
    def is_whole(self) -> bool:
        return self.folders is None and not self.source.sparse_paths

    def leaves_out(self, folder: str) -> bool:
        held = self.folders
        return held is not None and not any(is_within(folder, each) for each in held)

    def __str__(self) -> str:
        source = public(self.source).to_json()
        return json.dumps({"source": source, "commit": self.commit, "folders": self.folders})


class Amendment(NamedTuple):
    """What makes one commit's copy into another's."""

    base: str  # the commit that the copy must still be at
    staged: Path  # holds those of `paths` that the new commit has
    paths: list[str]  # the files and folders to replace, add or remove, none inside another


def read_recipe(file: Path) -> Recipe | None:
    try:
        data = files.read_object(file, "") or {}
        source, commit, folders = parse_source(data["source"]), data["commit"], data["folders"]
        if isinstance(source, Git) and is_commit(commit):
            return Recipe(source, commit, None if folders is None else tuple(map(str, folders)))
    except (MktError, OSError, KeyError, TypeError):
        pass
    return None


def recipe_of(copy: Path) -> Recipe | None:
    return read_recipe(copy / COPY_NOTE)


def lean_folders(copy: Path) -> tuple[str, ...] | None:
    """None unless the copy is lean."""
    recipe = recipe_of(copy)
    return recipe.folders if recipe else None


def is_as_fetched(workspace: Workspace, copy: Path) -> bool:
    """Whether its files are still those of its commit, as far as their times tell."""
    commit, recipe = head_commit(copy), recipe_of(copy)
    if recipe and recipe.commit != commit:
        return False
    return workspace.once(("untouched", copy, commit), lambda: is_untouched(copy))


def is_stub(copy: Path) -> bool:
    """Whether its .git folder only names the commit, as in a seed and in 0.1.0's copies."""
    return (copy / ".git/shallow").exists() and not (copy / ".git/config").exists()


def reduce_to_stub(copy: Path) -> None:
    """Packs also hold what earlier commits had, which must not travel."""
    for name in ("config", "index", "objects"):
        trees.remove(copy / ".git" / name)
    (copy / ".git/objects").mkdir()
