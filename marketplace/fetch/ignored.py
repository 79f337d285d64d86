"""What git ignores in a checkout of the user's own: keys, local settings, build output."""

import os
from pathlib import Path

from marketplace.system.checkouts import checkout_root


def ignored_paths(folder: Path) -> list[Path]:
    """Within `folder` and behind its links. None, if git ignores the folder as a whole."""
    folder = folder.resolve()
    if not (root := checkout_root(folder)):
        return []
    rules = _Rules(root)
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


class _Rules:
    def __init__(self, root: Path) -> None:
        from dulwich.errors import NotGitRepository
        from dulwich.ignore import IgnoreFilterManager
        from dulwich.repo import Repo

        self._root = root
        try:
            with Repo(root) as repository:
                self._patterns = IgnoreFilterManager.from_repo(repository)
                tracked = [Path(os.fsdecode(path)) for path in repository.open_index()]
        except NotGitRepository:
            self._patterns, tracked = IgnoreFilterManager(str(root), [], False), []
        self._tracked = {each for path in tracked for each in (path, *path.parents)}

    def ignores(self, path: Path) -> bool:
        """No pattern applies to what is tracked."""
        relative = path.relative_to(self._root)
        spelled = relative.as_posix() + ("/" if path.is_dir() and not path.is_symlink() else "")
        return relative not in self._tracked and bool(self._patterns.is_ignored(spelled))
