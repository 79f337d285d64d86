"""What git ignores in a checkout of the user's own: keys, local settings, build output."""

import os
import threading
from functools import cache, cached_property
from pathlib import Path

from marketplace.fetch.checkout import OwnCheckout
from marketplace.system.checkouts import checkout_root, git_dir, repository_of

_reading_rules = threading.Lock()


@cache
def _rules_of(root: Path) -> "IgnoreRules":
    return IgnoreRules(root)


def ignored_paths(folder: Path) -> list[Path]:
    """Within `folder` and behind its links. Nothing, if git ignores the folder as a whole."""
    folder = folder.resolve()
    if not (root := checkout_root(folder)):
        return []
    with _reading_rules:  # or each plugin's thread would read its own
        rules = _rules_of(root)
    if folder != root and rules.ignores(folder):
        return []
    found, waiting, seen = [], [folder], {folder}
    while waiting:
        for path in waiting.pop().iterdir():
            real = Path(os.path.realpath(path))
            if path.name == ".git" or real == root or not real.is_relative_to(root):
                continue
            if ignored := next(filter(rules.ignores, dict.fromkeys([path, real])), None):
                found.append(ignored)
            elif real.is_dir() and real not in seen:
                seen.add(real)
                waiting.append(real)
    return found


def is_tracked(file: Path) -> bool:
    root = checkout_root(file.parent)
    return root is not None and file.relative_to(root) in _tracked_in(root)


class IgnoreRules:
    def __init__(self, root: Path) -> None:
        """dulwich's Repo would refuse a checkout for extensions that play no part here."""
        from dulwich.config import ConfigFile, StackedConfig
        from dulwich.ignore import (
            IgnoreFilter,
            IgnoreFilterManager,
            default_user_ignore_filter_path,
        )

        shared = repository_of(root) or git_dir(root)
        own = [ConfigFile.from_path(shared / "config")] if (shared / "config").is_file() else []
        config = StackedConfig([*own, *StackedConfig.default_backends()])
        lists = shared / "info/exclude", os.path.expanduser(default_user_ignore_filter_path(config))
        filters = [IgnoreFilter.from_path(file) for file in lists if os.path.isfile(file)]
        ignores_case = bool(config.get_boolean("core", "ignorecase"))
        self._root, self._patterns = root, IgnoreFilterManager(str(root), filters, ignores_case)

    def ignores(self, path: Path) -> bool:
        """No pattern applies to what is tracked."""
        relative = path.relative_to(self._root)
        spelled = relative.as_posix() + ("/" if path.is_dir() and not path.is_symlink() else "")
        return bool(self._patterns.is_ignored(spelled)) and relative not in self._tracked

    @cached_property
    def _tracked(self) -> set[Path]:
        return _tracked_in(self._root)


def _tracked_in(root: Path) -> set[Path]:
    from dulwich.index import Index

    if not (git_dir(root) / "index").exists():
        return set()
    try:
        names = list(map(os.fsdecode, Index(git_dir(root) / "index")))
    except Exception:  # a split, sparse or SHA-256 index; its failures share no base class
        listing = OwnCheckout(root).output("ls-files", "-z")
        names = listing.split("\0")
    return {each for path in map(Path, names) for each in (path, *path.parents)}
