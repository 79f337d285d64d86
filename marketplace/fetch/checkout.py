"""Asking git about a checkout of the user's own."""

import os
from pathlib import Path

from marketplace.model.errors import MktError
from marketplace.system import process

_TIMEOUT = 60


def text_at(folder: Path, revision: str, path: str) -> str | None:
    """A file, relative to `folder`, as some revision has it. None if that has no such file."""
    found = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if not found.ok:
        cause = "is in no git repository" if "not a git repo" in found.errors else ""
        cause = cause or f'has no revision "{revision}". A shallow clone may have to fetch it first'
        raise MktError("revision_not_found", f"{folder} {cause}.")
    commit = found.output.strip()
    if not _output(folder, "ls-tree", commit, "--", path):
        return None
    return _output(folder, "cat-file", "blob", f"{commit}:./{path}")


def _output(folder: Path, *words: str) -> str:
    if not (done := _git(folder, *words)).ok:
        raise MktError("git_failed", f"`git {words[0]}` failed: {done.errors.strip()}")
    return done.output


def _git(folder: Path, *words: str) -> process.Finished:
    if not (program := process.which("git")):
        raise MktError("git_failed", "This needs the `git` program, which is not on PATH.")
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    return process.run([program, *words], cwd=folder, timeout=_TIMEOUT, env=env)
