"""What a commit would not hold, for `--respect-gitignore`."""

import os
from functools import cache
from pathlib import Path

from marketplace.fetch.ignored import IgnoreRules
from marketplace.system.checkouts import checkout_root

_rules_of = cache(IgnoreRules)


def hides(entry: os.DirEntry[str]) -> bool:
    """Asking about every source file would be slow, and few are opened outside .claude."""
    is_opened = os.path.isdir(entry) or Path(entry).parent.name == ".claude"
    return is_opened and entry.name != ".git" and is_ignored(entry.path)


@cache
def is_ignored(path: str) -> bool:
    root = checkout_root(Path(path).parent)
    return root is not None and _rules_of(root).ignores(Path(path))
