"""A plugin whose files lie in its marketplace."""

import posixpath
import re
from pathlib import Path

from marketplace.fetch import modes, recipes
from marketplace.fetch.folders import Copy, copy_plugin
from marketplace.fetch.ignored import ignored_paths
from marketplace.model.content import Revision
from marketplace.model.errors import MktError
from marketplace.model.shapes import matching
from marketplace.model.sources import CATALOG_PATH, Git, Local
from marketplace.origins.base import Delivery, Order, Origin, folder_in, inside_path, invalid
from marketplace.origins.git import caveat_of, check_out
from marketplace.system import files

SHAPE = matching(r"\.(/.*)?", 'must start with "./"')


class Relative(Origin):
    server = None
    missing_pin = None

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def __str__(self) -> str:
        return "./" if self.folder == "." else f"./{self.folder}"

    def fetch(self, order: Order) -> Delivery:
        marketplace, source = order.marketplace, order.marketplace.source
        if isinstance(source, Local):
            return self._from_copy(order, Revision(marketplace.commit))
        if not isinstance(source, Git):
            message = f"Its source is relative, but only the catalog of {source} is fetched."
            raise MktError("marketplace_entry_path_refused", message)
        if order.revision.commit not in (None, marketplace.commit):
            return self._from_repository(order, source)
        revision = order.revision._replace(commit=marketplace.commit)
        if marketplace.leaves_out(self.folder):
            return self._from_repository(order._replace(revision=revision), source)
        if not marketplace.commit or not (flaw := self._flaw_of_copy(order)):
            return self._from_copy(order, revision)
        try:
            return self._from_repository(order._replace(revision=revision), source)
        except MktError as error:
            if error.code not in ("error_auth", "error_not_found", "offline"):
                raise
            caveat = f"{order.plugin} is installed from a copy that {flaw}. {error.message}"
            return self._from_copy(order, revision)._replace(caveat=caveat)

    def _from_copy(self, order: Order, revision: Revision) -> Delivery:
        copy = self._copy(order, order.marketplace.root)
        return Delivery(copy, revision, (revision.commit or "unknown")[:12])

    def _from_repository(self, order: Order, source: Git) -> Delivery:
        checkout, private = check_out(order, source, (self.folder,), follows_links=True)
        copy, caveat = self._copy(order, checkout.folder), caveat_of(order, self.folder, private)
        return Delivery(copy, order.revision, checkout.commit[:12], caveat=caveat)

    def _copy(self, order: Order, root: Path) -> Copy:
        source, cause = order.marketplace.source, "is not in the marketplace"
        if isinstance(source, Git) and source.sparse_paths:
            cause += ", or lies outside the sparse folders"
        absent = MktError("source_missing", f"Its folder {self.folder} {cause}.")
        path = self.folder
        if order.is_wrapped:
            root, path = (root / path).resolve(), "."
            absent = MktError("source_missing", f"Its folder {root} is gone.")
        folder, private = folder_in(root, path, absent), [*order.private]
        if isinstance(source, Local):  # it runs in place, so the copy serves only locks and seeds
            private += ignored_paths(folder)
        return copy_plugin(folder, root, order.workspace.new_path(), private=private)

    def _flaw_of_copy(self, order: Order) -> str | None:
        root = order.marketplace.root
        folder = root / self.folder
        for path in submodule_paths(root):
            module = root / path
            is_related = module.is_relative_to(folder) or folder.is_relative_to(module)
            if is_related and module.is_dir() and not files.children(module):
                return f"lacks the submodule {path}"
        if order.marketplace.is_staged:
            return None
        if not modes.are_known(root):
            return "has lost its run bits and links"
        is_clone = (root / ".git/index").exists() and not recipes.recipe_of(root)
        if is_clone and b"\r\n" in (files.read_bytes(root / CATALOG_PATH) or b""):
            return "Claude Code checked out with converted line ends"
        if not recipes.is_as_fetched(order.workspace, root):
            return "may have been edited"
        return None


def submodule_paths(root: Path) -> list[str]:
    return re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", files.read_text(root / ".gitmodules") or "")


def is_bare(source: object) -> bool:
    """A folder's name alone, which stands for that folder under metadata.pluginRoot."""
    return isinstance(source, str) and bool(re.fullmatch(r"\w[\w.-]*", source))


def parse(source: str, plugin_root: str | None) -> Relative:
    if plugin_root and is_bare(source):
        return Relative(inside_path(posixpath.join(plugin_root, source)))
    if SHAPE(source) and not source.startswith("../"):
        raise invalid('a relative "source" must start with "./"')
    return Relative(inside_path(source))
