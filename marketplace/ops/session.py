"""What lasts for a whole run of an operation that fetches, across each of its plans."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from marketplace.fetch.workspace import Workspace, short_hash
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, canonical
from marketplace.model.lockfile import Lock
from marketplace.model.policy import Policy
from marketplace.state.places import Places

_NEEDED_AFTER_A_FETCH = (
    "marketplace.transaction.rehearsal",
    "marketplace.model.schema",
    "marketplace.ops.resolving.staging",
    "marketplace.ops.resolving.releases",
)


class Seed(NamedTuple):
    places: Places
    lock: Lock


class Session:
    def __init__(self, workspace: Workspace, *, previewing: bool = False) -> None:
        self.workspace = workspace
        workspace.imports_for_later = _NEEDED_AFTER_A_FETCH
        self.previewing = previewing
        self.runs_new_commands = not previewing
        self.seed: Seed | None = None
        self.accepts_all = False
        self.accepted_digest: str | None = None
        self.ask: Callable[[str], bool] = lambda question: False

    def require_consent(self, policy: Policy, subject: str, shown: JsonObject) -> None:
        """`shown` describes a command. Its digest binds consent to exactly that."""
        command = shown["command"]
        if policy.forbids_commands:
            message = f"{subject} runs a command (`{command}`), and managed settings forbid that."
            raise MktError("command_source_refused", message)
        digest = short_hash(canonical(shown), 64)
        # An agent must not be able to consent for its user.
        flags_count = not os.environ.get("CLAUDECODE")
        if shown["kind"] == "command_source" and not self.runs_new_commands:
            message = f"{subject} runs a new command (`{command}`), which this run may not do."
            raise MktError(
                "command_source_refused", message, shownCommand=shown | {"sha256": digest}
            )
        if flags_count and (self.accepts_all or self.accepted_digest == digest):
            return
        question = f"{subject} runs this command on your machine:\n  {command}\nRun it?"
        if self.workspace.once(("consent", digest), lambda: self.ask(question)):
            return
        advice = f"To accept it, pass --yes or --accept-command {digest}."
        mismatch = {"acceptCommandMatched": False} if self.accepted_digest else {}
        raise MktError(
            "command_source_refused",
            f"{subject} runs a command (`{command}`) that was not accepted, so it was not run. "
            + (advice if flags_count else "Accept it in a terminal outside Claude Code."),
            shownCommand=shown | {"sha256": digest} | mismatch,
        )

    def staged_copy(self, original: Path) -> Path:
        from marketplace.system import files

        copy = self.workspace.new_path()
        files.copy(original.resolve(), copy)
        return copy
