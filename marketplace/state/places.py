"""Where Claude Code keeps things, and where mkt keeps its own."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from marketplace.model.ids import PluginId, folder_name, version_folder
from marketplace.model.sources import Local, Source
from marketplace.system import native
from marketplace.system.checkouts import checkout_root, main_checkout

WRAPPER_LINK = "plugin"


class Places:
    def __init__(
        self,
        config: Path,
        root: Path,
        seeds: Sequence[Path] = (),
        store: Path | None = None,
        former_home: Path | None = None,
    ) -> None:
        """`former_home` is where the folder that holds `config` was, before it was copied here."""
        self.config = config
        self.root = root
        self.seeds = seeds
        self._former_home = former_home
        self.user_settings = config / "settings.json"
        self.credentials = config / ".credentials.json"
        self.secrets = config / ".mkt-secrets"
        self.registry = root / "known_marketplaces.json"
        self.records = root / "installed_plugins.json"
        self.marketplaces = root / "marketplaces"
        self.cache = root / "cache"
        self.own = root / "mkt"
        self.holds = self.own / "holds"
        self.wrappers = self.own / "wrappers-v1"
        self.store = (store or self.own) / "store-v1"

    @classmethod
    def from_environment(cls) -> "Places":
        config = _from_variable("CLAUDE_CONFIG_DIR") or absolute("~/.claude")
        root = _from_variable("CLAUDE_CODE_PLUGIN_CACHE_DIR") or config / "plugins"
        listed = os.environ.get("CLAUDE_CODE_PLUGIN_SEED_DIR", "").split(os.pathsep)
        seeds = [absolute(seed) for seed in listed if seed]
        return cls(config, root, seeds, _from_variable("MKT_CACHE_DIR"))

    @property
    def private(self) -> list[Path]:
        """What is no part of a plugin, even when the plugin's folder holds it."""
        return [self.root, self.own, self.store, self.credentials, self.secrets]

    @property
    def global_state(self) -> Path:
        inside = self.config / ".claude.json"
        return inside if inside.exists() else self.config.with_name(".claude.json")

    @property
    def ignores_case(self) -> bool:
        """Asked of the disk, since each system has disks of both kinds."""
        return any(os.path.exists(p.with_name(p.name.upper())) for p in (self.own, self.records))

    def relocated(self, path: Path) -> Path:
        if not self._former_home or not path.is_relative_to(self._former_home):
            return path
        moved = self.config.parent / path.relative_to(self._former_home)
        return moved if os.path.exists(moved) else path

    def marketplace(self, name: str) -> Path:
        return self.marketplaces / (re.sub(r"[/\\\0]|^\.+$", "-", name) or "-")

    def is_wrapper(self, source: Source | None) -> bool:
        """Whether it is a marketplace that mkt made for a plugin's folder."""
        return isinstance(source, Local) and self.relocated(source.root).parent == self.wrappers

    def wrapped(self, source: Source | None, root: Path) -> Local | None:
        """The folder for which a wrapper stands, read from its files at `root`."""
        link = root / WRAPPER_LINK
        return Local(os.readlink(link)) if self.is_wrapper(source) and link.is_symlink() else None

    def versions(self, plugin: PluginId) -> Path:
        return self.plugin(plugin, "-").parent

    def plugin(self, plugin: PluginId, version: str) -> Path:
        return _version_path(self.cache, plugin, version)

    def data(self, plugin: PluginId) -> Path:
        return self.root / "data" / folder_name(str(plugin))

    def receipt(self, folder: Path) -> Path:
        """Where the fingerprints of a folder in the cache are kept."""
        return self.own.joinpath("receipts", *folder.parts[-3:-1], f"{folder.name}.json")


@lru_cache(4096)
def _version_path(cache: Path, plugin: PluginId, version: str) -> Path:
    return cache.joinpath(
        folder_name(plugin.marketplace), folder_name(plugin.name), version_folder(version)
    )


def absolute(path: str | Path) -> Path:
    """Cleaned lexically, as Claude Code does: links stay unresolved."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def locked_project(folder: Path) -> Path:
    """The nearest locked folder of the repository, for one that has no settings of its own."""
    root = checkout_root(folder)
    if not root or root == Path.home() or (folder / ".claude/settings.json").exists():
        return folder
    above = (parent for parent in folder.parents if parent.is_relative_to(root))
    return next((parent for parent in above if (parent / ".claude/mkt.lock").exists()), folder)


def local_settings_folder(project: Path) -> Path:
    """The folder whose .claude holds the local settings of `project`."""
    root = main_checkout(project)
    return root if native.shares_local_settings(root) else project


def _from_variable(name: str) -> Path | None:
    return absolute(value) if (value := os.environ.get(name)) else None
