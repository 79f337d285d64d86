"""The pre-commit hook `mkt-lock`: what `mkt lock --check` does, for each changed project."""

import sys
from functools import partial
from pathlib import Path

import click

from marketplace.cli import failures, output
from marketplace.cli.options import Call
from marketplace.cli.progress import Progress
from marketplace.cli.sessions import open_session
from marketplace.ops.lock import Arguments, lock
from marketplace.state import variables
from marketplace.state.places import Places
from marketplace.state.settings import Settings
from marketplace.transaction import change
from marketplace.transaction.draft import Draft


class _WithoutLocalSettings(Draft):
    """A project as teammates get it."""

    def project_settings(self, project: Path) -> list[Settings]:
        return [each for each in super().project_settings(project) if each.scope != "local"]


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@click.option("--offline", is_flag=True, help="Use only what is on this machine.")
def hook(files: tuple[Path, ...], offline: bool) -> None:
    """Check the lock of each project that has one of FILES in its .claude folder."""
    variables.adopt()
    call, context = Call("lock", offline=offline), failures.Context(as_json=False, is_check=True)
    worst = 0
    for project in sorted({file.absolute().parent.parent for file in files}):
        status = failures.exit_status(partial(_check, call, project), context)
        if status == failures.INTERRUPTED:
            sys.exit(status)
        if status:
            output.say([f"Run `mkt lock` in {project}."], err=True)
        worst = max(worst, status)
    sys.exit(worst)


def _check(call: Call, project: Path) -> int:
    arguments = Arguments("project", upgrade=None, sides={}, settles=False)
    with open_session(call, Progress(), applies=False) as session:
        draft = _WithoutLocalSettings(Places.from_environment(), project)
        outcome = change.preview(draft, partial(lock, session=session, arguments=arguments))
    output.warn(outcome.warnings)
    stale = dict.fromkeys(step.file for step in outcome.plan.shown)
    output.say([f"{file} is out of step." for file in stale], err=True)
    return failures.FAILED if stale else 0


if __name__ == "__main__":
    hook()
