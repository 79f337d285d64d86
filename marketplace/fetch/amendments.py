"""Bringing a copy to another commit by writing only the files that differ."""

import os
import posixpath
import stat
from pathlib import Path

from marketplace.fetch import clones
from marketplace.fetch.git import Checkout, Repository
from marketplace.fetch.recipes import Amendment, Recipe
from marketplace.fetch.selection import Selection
from marketplace.fetch.transport import SUBMODULE_MODE, Changed, GitError
from marketplace.model.sources import CATALOG_PATH

_MAX_CHANGES = 600  # the copy is out of sight while they are swapped in


def prepare(remote: Repository, copy: Path, base: str, recipe: Recipe) -> Amendment | None:
    """For an untouched copy. None where a new checkout is the safer or the quicker way."""
    workspace, objects = remote.workspace, remote.fetch(recipe.commit)
    try:
        changes = remote.transport.changes(copy / ".git/objects", base, objects)
        if len(changes) > _MAX_CHANGES or any(_reaches_further(copy, each) for each in changes):
            return None
        checkout = Checkout(workspace.new_folder(), objects, workspace.new_path(), Selection())
        checkout.index_file.write_bytes((copy / ".git/index").read_bytes())
        written = [each.path for each in changes if each.after and not stat.S_ISDIR(each.after)]
        remote.transport.write_files(objects, checkout.folder, checkout.index_file, written)
    except (GitError, OSError):
        return None
    clones.make_clone(remote, checkout, recipe)
    staying = {c.path for c in changes if stat.S_ISDIR(c.before) and stat.S_ISDIR(c.after)}
    differing = {each.path for each in changes} - staying
    outermost = sorted(path for path in differing if posixpath.dirname(path) not in differing)
    return Amendment(base, checkout.folder, [*outermost, ".git"])


def _reaches_further(copy: Path, changed: Changed) -> bool:
    """Whether it bears on files that have not changed themselves."""
    if posixpath.basename(changed.path) in (".gitattributes", ".gitmodules"):
        return True
    if SUBMODULE_MODE in (changed.before, changed.after):
        return True
    if changed.path == CATALOG_PATH and (copy / ".gitmodules").exists():
        return True  # the catalog decides which submodules are filled
    # A new name that is there already: the disk ignores case, or a file has become a folder.
    return not changed.before and os.path.lexists(copy / changed.path)
