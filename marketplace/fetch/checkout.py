"""Asking git about a checkout of the user's own."""

import os
from pathlib import Path

from marketplace.model.errors import MktError
from marketplace.system import process

_TIMEOUT = 120


class OwnCheckout:
    def __init__(self, folder: Path) -> None:
        if not (program := process.which("git")):
            raise MktError("git_missing", "This needs the git program on PATH.")
        self._program, self._folder = program, folder

    def run(self, *words: str) -> process.Finished:
        env = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        return process.run([self._program, *words], cwd=self._folder, timeout=_TIMEOUT, env=env)

    def output(self, *words: str) -> str:
        if not (done := self.run(*words)).ok:
            raise MktError("git_failed", f"`git {words[0]}` failed: {done.errors.strip()}")
        return done.output.rstrip("\n")

    def resolve(self, ref: str) -> str:
        """Empty if there is no such ref."""
        return self.run("rev-parse", "--quiet", "--verify", "--end-of-options", ref).output.strip()

    def commit_of(self, revision: str) -> str:
        top = self.output("rev-parse", "--show-toplevel")
        if not (commit := self.resolve(f"{revision}^{{commit}}")):
            message = f'{top} has no revision "{revision}". Check the name, or fetch it.'
            raise MktError("revision_not_found", message)
        return commit

    def text_at(self, commit: str, path: str) -> str | None:
        """`path` is relative to the folder."""
        if not self.output("ls-tree", commit, "--", path):
            return None
        return self.output("cat-file", "blob", f"{commit}:./{path}")
