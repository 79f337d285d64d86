"""Where Claude Code keeps things, and where mkt keeps its own."""

import os
import re
import sys
from functools import cached_property, lru_cache
from pathlib import Path

from marketplace.model.ids import PluginId, folder_name, version_folder


class Places:
    def __init__(self, config: Path, root: Path, project: Path) -> None:
        self.config = config
        self.root = root
        self.project = project
        self.user_settings = config / "settings.json"
        self.credentials = config / ".credentials.json"
        self.secrets = config / ".mkt-secrets"
        self.registry = root / "known_marketplaces.json"
        self.records = root / "installed_plugins.json"
        self.marketplaces = root / "marketplaces"
        self.cache = root / "cache"
        self.own = root / "mkt"

    @classmethod
    def from_environment(cls) -> "Places":
        config = _from_variable("CLAUDE_CONFIG_DIR") or absolute("~/.claude")
        root = _from_variable("CLAUDE_CODE_PLUGIN_CACHE_DIR") or config / "plugins"
        return cls(config, root, Path.cwd())

    @cached_property
    def store(self) -> Path:
        return (_from_variable("MKT_CACHE_DIR") or self.own) / "store-v1"

    @property
    def private(self) -> list[Path]:
        """What is no part of a plugin, even when the plugin's folder holds it."""
        return [self.root, self.own, self.store, self.credentials, self.secrets]

    @cached_property
    def seeds(self) -> list[Path]:
        listed = os.environ.get("CLAUDE_CODE_PLUGIN_SEED_DIR", "").split(os.pathsep)
        return [absolute(seed) for seed in listed if seed]

    def marketplace(self, name: str) -> Path:
        return self.marketplaces / (re.sub(r"[/\\\0]|^\.+$", "-", name) or "-")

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


def checkout_root(folder: Path) -> Path | None:
    return next((f for f in (folder, *folder.parents) if os.path.exists(f / ".git")), None)


def main_checkout(folder: Path) -> Path:
    """The root of the repository's main worktree, or `folder` outside a repository."""
    root = checkout_root(folder)
    if not root or root == Path.home():
        return folder
    if (root / ".git").is_file():
        git_dir = root / os.fsdecode((root / ".git").read_bytes()).removeprefix("gitdir:").strip()
        if (git_dir / "commondir").is_file():
            common = (git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()).resolve()
            return common.parent if common.name == ".git" else root
    return root


def local_settings_folder(project: Path) -> Path:
    """The folder whose .claude holds the local settings of `project`."""
    if sys.platform == "win32":
        return project
    root = main_checkout(project)
    owners = {p.stat().st_uid for p in (root, root / ".git", root / ".claude") if p.exists()}
    return root if owners <= {os.geteuid()} else project


def _from_variable(name: str) -> Path | None:
    return absolute(value) if (value := os.environ.get(name)) else None
