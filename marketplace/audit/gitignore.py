"""`--respect-gitignore`: a scan that leaves out what a commit would not hold."""

import os
from functools import cache
from pathlib import Path

from marketplace.audit.scan import Scan
from marketplace.fetch.ignored import IgnoreRules
from marketplace.system.checkouts import checkout_root

_rules_of = cache(IgnoreRules)


class ScanWithoutIgnored(Scan):
    def _list(self, folder: str) -> dict[str, os.DirEntry[str]]:
        """Asking about every source file would be slow, and few are opened outside .claude."""
        entries = super()._list(folder)
        is_dot_claude = os.path.basename(folder) == ".claude"
        for name, entry in list(entries.items()):
            matters = name != ".git" and (is_dot_claude or os.path.isdir(entry))
            if matters and _is_ignored(entry.path):
                del entries[name]
        return entries

    def _finish(self) -> None:
        """The folder of a plugin or a skill has been searched whole."""
        super()._finish()
        self._findings.found = {f: None for f in self._findings.found if not _is_ignored(f.file)}


@cache
def _is_ignored(path: str) -> bool:
    root = checkout_root(Path(path).parent)
    return root is not None and _rules_of(root).ignores(Path(path))
