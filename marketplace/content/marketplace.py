"""A marketplace's catalog and files at one moment: on disk, or freshly fetched into staging."""

import os
from pathlib import Path
from typing import NamedTuple

from marketplace.content.catalog import Catalog
from marketplace.fetch import recipes
from marketplace.fetch.recipes import Amendment
from marketplace.model.content import text_hash
from marketplace.model.errors import MktError
from marketplace.model.lockfile import MarketplacePin
from marketplace.model.sources import CATALOG_PATH, Git, Inline, Local, Npm, Source, Url
from marketplace.system import files
from marketplace.system.checkouts import head_commit


class Marketplace(NamedTuple):
    name: str
    source: Source
    root: Path  # where its files can be read right now
    catalog: Catalog
    commit: str | None
    is_staged: bool = False
    amendment: Amendment | None = None  # makes the stored copy this one; `root` may then be lean

    @property
    def lean_folders(self) -> tuple[str, ...] | None:
        """The plugins' folders that `root` holds, unless it holds all."""
        return recipes.lean_folders(self.root) if isinstance(self.source, Git) else None

    def leaves_out(self, folder: str) -> bool:
        recipe = recipes.recipe_of(self.root) if isinstance(self.source, Git) else None
        return recipe is not None and recipe.leaves_out(folder)

    @property
    def digest(self) -> str:
        return text_hash(self.catalog.text)

    def pin(self, label: str = "") -> MarketplacePin:
        if isinstance(self.source, Local):
            return MarketplacePin(label)
        commit = self.commit if isinstance(self.source, Git) else None
        return MarketplacePin(label, commit, self.digest)

    def is_at(self, pin: MarketplacePin) -> bool:
        """A stored copy's commit speaks for it; `verify` looks deeper."""
        if pin.commit and (pin.commit != self.commit or not self.is_staged):
            return pin.commit == self.commit
        return not pin.catalog or pin.catalog == self.digest

    def folder_of(self, name: str) -> Path | None:
        """None unless the plugin's files lie in the marketplace itself."""
        entry = self.catalog.entries.get(name)
        return self.root / entry.folder if entry and entry.folder else None

    def in_place(self, name: str) -> Path | None:
        """The user's own folder, where Claude Code reads the plugin from that and not the cache."""
        return self.folder_of(name) if isinstance(self.source, Local) else None

    def lacks(self, name: str) -> bool:
        """Whether it has no usable entry for a plugin, or no folder behind that."""
        entry, folder = self.catalog.entries.get(name), self.folder_of(name)
        if not entry or isinstance(entry.origin, MktError):
            return True
        return folder is not None and not (folder.is_dir() or self.leaves_out(entry.folder or ""))


def read_marketplace(source: Source, root: Path, name: str | None = None) -> Marketplace:
    """`root` is its copy, or the folder of a local one. By default the catalog names it."""
    catalog = read_catalog(source, root)
    return Marketplace(name or catalog.name, source, root, catalog, head_commit(root))


def read_catalog(source: Source, root: Path) -> Catalog:
    match source:
        case Inline(name, plugins, owner):
            owner = {"name": "settings"} if owner is None else owner
            return Catalog({"name": name, "owner": owner, "plugins": plugins}, source)
        case Git():
            path = root / (source.path or CATALOG_PATH)
            if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)):
                raise MktError("manifest_invalid", f"The catalog of {source} lies outside it.")
            return _read(path, source, f"{source.path or CATALOG_PATH} in {source}")
        case Url():
            return _read(root, source)
        case Local(is_file=True):
            return _read(root / Path(source.path).relative_to(source.root), source)
        case Local() | Npm():
            return _read(root / CATALOG_PATH, source)


def _read(path: Path, source: Source, shown: str | None = None) -> Catalog:
    data = files.read_object(path, "manifest_invalid", f"The catalog of {source}")
    if data is None:
        raise MktError("manifest_missing", f"Marketplace file not found at {shown or path}.")
    return Catalog(data, source)
