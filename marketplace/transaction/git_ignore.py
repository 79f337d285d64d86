"""Keeping a new settings.local.json out of commits, in the way Claude Code does."""

import os
from pathlib import Path

from marketplace.system import files, process
from marketplace.transaction.draft import Draft
from marketplace.transaction.steps import WriteFile

_RULE = "**/.claude/settings.local.json"


def ignore_local_settings(draft: Draft) -> None:
    if not draft.new_local_settings():
        return

    def git(*words: str) -> str:
        program = process.which("git")
        done = program and process.run([program, *words], cwd=draft.project, timeout=10)
        return done.output.strip() if done and done.ok else ""

    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    chosen = git("config", "--global", "--includes", "--path", "core.excludesFile")
    path = Path(chosen) if os.path.isabs(chosen) else default
    before = draft.text(path)
    lines = before or ""
    if _RULE in lines.splitlines():
        return
    settings = (str(new.path) for new in draft.new_local_settings())
    if git("-c", "core.fsmonitor=false", "check-ignore", "--no-index", *settings):
        return
    if not files.is_writable(path):
        draft.warn(
            f"{path} is read-only. Add {_RULE} to it, or the local settings may be committed."
        )
        return
    separator = "\n" if lines and not lines.endswith("\n") else ""
    draft.add_steps(WriteFile(path, f"{lines}{separator}{_RULE}\n", before, optional=True))
