"""Staging a git marketplace's copy: whole, lean, or as an amendment to the one in place."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from marketplace.content.catalog import Catalog
from marketplace.content.marketplace import Marketplace, read_catalog
from marketplace.fetch import amendments, clones, recipes, submodules
from marketplace.fetch.git import Checkout, Repository
from marketplace.fetch.workspace import Workspace, together
from marketplace.model.errors import MktError
from marketplace.model.policy import Policy
from marketplace.model.sources import CATALOG_PATH, Git


class Copier:
    def __init__(self, workspace: Workspace, policy: Policy, source: Git) -> None:
        self.remote = Repository(workspace, source)
        self._workspace = workspace
        self._policy = policy
        self._source = source

    def whole(self, ref: str | None) -> Marketplace:
        """Or all of the source's sparse folders."""
        sparse = [p.removeprefix("./").strip("/") or "." for p in self._source.sparse_paths or ()]
        return self._finish(self.remote.check_out(ref, sparse, is_cone=True), None)

    def lean(
        self, ref: str | None, folders: Iterable[str], plugins: Collection[str] = ()
    ) -> Marketplace:
        """The catalog, `folders`, and the folders that the catalog gives `plugins`."""
        if self._source.sparse_paths:
            return self.whole(ref)
        catalog_paths = [CATALOG_PATH, self._source.path or CATALOG_PATH]
        held = set(folders)
        checkout = self.remote.check_out_linked(ref, [*catalog_paths, *held])
        entries = read_catalog(self._source, checkout.folder).entries
        held.update(filter(None, (entries[name].folder for name in plugins if name in entries)))
        if not all(map(checkout.selection.covers, held)):
            checkout = self.remote.check_out_linked(ref, [*catalog_paths, *held])
        return self._finish(checkout, tuple(sorted(held)) if checkout.selection.paths else None)

    def amended(
        self, copy: Path, ref: str | None, view: Callable[[str], Marketplace]
    ) -> Marketplace | None:
        """`view` stages what the plan will read of a commit. None if the copy cannot be amended."""
        source, old = self._source, recipes.recipe_of(copy)
        if not old or not old.is_whole or recipes.is_stub(copy) or copy.is_symlink():
            return None
        if source.sparse_paths or source.path or old.source.path:
            return None
        objects, is_sound = together(
            partial(self.remote.fetch, ref), partial(recipes.is_as_fetched, self._workspace, copy)
        )
        if not is_sound:
            return None
        recipe = recipes.Recipe(source, objects.stem)
        amendment, staged = together(
            partial(amendments.prepare, self.remote, copy, old.commit, recipe),
            partial(view, recipe.commit),
        )
        is_whole = staged.lean_folders is None  # as when a plugin is the whole repository
        return staged._replace(amendment=amendment) if amendment or is_whole else None

    def _finish(self, checkout: Checkout, folders: tuple[str, ...] | None) -> Marketplace:
        source, root = self._source, checkout.folder
        catalog = read_catalog(source, root)
        if (root / ".gitmodules").exists():
            listed = {entry.folder for entry in catalog.entries.values() if entry.folder}
            for folder in listed if folders is None else folders:
                with suppress(MktError):  # only the install of that plugin has to answer for it
                    submodules.fill(self.remote, checkout, [folder], self._policy.check_repository)
        if source.path and not (root / CATALOG_PATH).parent.is_symlink():
            # Claude Code loads plugins by the catalog in the usual place, whatever `path` says.
            write_catalog(self._workspace, catalog, root)
        clones.make_clone(self.remote, checkout, recipes.Recipe(source, checkout.commit, folders))
        return Marketplace(catalog.name, source, root, catalog, checkout.commit, is_staged=True)


def write_catalog(workspace: Workspace, catalog: Catalog, root: Path) -> None:
    (root / CATALOG_PATH).parent.mkdir(exist_ok=True)
    workspace.new_file(catalog.text).replace(root / CATALOG_PATH)
