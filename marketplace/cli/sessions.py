"""The Session of a command that may fetch: its progress display and its questions."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import click

from marketplace.cli import output
from marketplace.cli.options import Call
from marketplace.cli.progress import Progress
from marketplace.cli.reporting import Wording, installation_for, report
from marketplace.fetch.workspace import Workspace
from marketplace.resolve.session import Consent, Extent, Session
from marketplace.state import variables
from marketplace.state.installation import Installation
from marketplace.state.places import Places
from marketplace.state.seeds import open_seed
from marketplace.system import account

R = TypeVar("R")


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def places_to_write() -> Places:
    places = Places.from_environment()
    if account.become_owner(places.config, places.root):
        variables.adopt()
    return Places.from_environment()


def ask(question: str, progress: Progress) -> bool:
    progress.stop()
    *context, last = question.split("\n")
    output.say(context, err=True)
    return click.confirm(output.clean(last), err=True)


@contextmanager
def open_session(
    call: Call,
    progress: Progress,
    *,
    applies: bool,
    only_reads: bool = False,
    while_waiting: Callable[[], None] | None = None,
) -> Iterator[Session]:
    """Only a run that `applies` its plan can consent to a command."""
    places, consent = places_to_write(), None
    if applies and not call.no_new_code:
        consent = Consent(
            call.yes, call.accept_command, lambda q: is_interactive() and ask(q, progress)
        )
    seed = open_seed(call.seed) if call.seed else None
    extent = Extent.READ if only_reads else Extent.LEAN if call.lean else Extent.WHOLE
    with Workspace(
        places.own / "staging",
        places.store,
        progress.update,
        offline=call.offline,
        while_waiting=while_waiting,
    ) as workspace:
        try:
            yield Session(workspace, consent, not applies, seed, extent)
        finally:
            progress.stop()


def inspect(
    call: Call, read: Callable[[Installation, Session], R], word: Callable[[R], Wording]
) -> int:
    installation = installation_for(call)
    with open_session(call, Progress(), applies=False, only_reads=True) as session:
        wording = word(read(installation, session))
    return report(call, wording, installation.warnings)
