"""What lasts for a whole run that fetches, across each of its plans."""

import os
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from marketplace.fetch.workspace import Workspace
from marketplace.model.content import text_hash
from marketplace.model.errors import MktError
from marketplace.model.jsontext import canonical
from marketplace.model.policy import Policy
from marketplace.origins.base import Program
from marketplace.state.seeds import Seed


class Consent(NamedTuple):
    """The ways in which the user can let a command run for the first time."""

    to_all: bool
    to_digest: str | None
    ask: Callable[[str], bool]


class Extent(Enum):
    """How much of a git marketplace a run fetches."""

    WHOLE = auto()
    LEAN = auto()  # the catalog and the installed plugins, unless the copy is whole already
    READ = auto()  # those, in a run that leaves the copy alone


class Session(NamedTuple):
    workspace: Workspace
    consent: Consent | None  # None in a run that only looks, which so cannot start a new command
    is_preview: bool
    seed: Seed | None
    extent: Extent

    def require_consent(self, policy: Policy, subject: str, program: Program) -> None:
        """The digest binds consent to exactly what is shown."""
        command, consent = program.command, self.consent
        if policy.forbids_commands:
            message = f"{subject} runs a command (`{command}`), and managed settings forbid that."
            raise MktError("command_source_refused", message)
        shown: dict[str, object] = {**program.shown, "command": command}
        shown["sha256"] = digest = text_hash(canonical(shown))
        if not consent:
            message = f"{subject} runs a new command (`{command}`), which this run may not do."
            raise MktError("command_source_refused", message, shownCommand=shown)
        # An agent must not be able to consent for its user.
        flags_count = not os.environ.get("CLAUDECODE")
        if flags_count and (consent.to_all or consent.to_digest == digest):
            return
        question = f"{subject} runs this command on your machine:\n  {command}\nRun it?"
        if self.workspace.once(("consent", digest), lambda: consent.ask(question)):
            return
        if consent.to_digest:
            shown["acceptCommandMatched"] = False
        advice = f"To accept it, pass --yes or --accept-command {digest}."
        if not flags_count:
            advice = "Accept it in a terminal outside Claude Code."
        message = (
            f"{subject} runs a command (`{command}`) that was not accepted, so it was not run."
        )
        raise MktError("command_source_refused", f"{message} {advice}", shownCommand=shown)
