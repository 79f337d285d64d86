"""The commands that mend a configuration."""

from functools import partial
from pathlib import Path

import click

from marketplace.cli import options, output, running
from marketplace.cli.options import Flags
from marketplace.cli.output import Invocation
from marketplace.ops.change import Outcome, Result
from marketplace.state.places import Places


@click.command()
@click.option(
    "--rename", "renames", metavar="OLD=NEW", multiple=True, help="Choose a new name. Repeatable."
)
@options.projects()
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if there is work.")
@options.shared(changes=True, fetches=True)
def migrate(flags: Flags, renames: tuple[str, ...], projects: tuple[Path, ...], check: bool) -> int:
    """Follow renames and fix refused names, losing nothing.

    \b
    Examples:
      mkt migrate --dry-run
      mkt migrate --rename claude-plugins-acme=acme --yes
    """
    from marketplace.ops.repair import migrate as op

    chosen = options.pairs(renames, "OLD=NEW")
    with running.fetching(flags) as session:
        planner = partial(op.migrate, session=session, chosen=chosen, projects=projects)
        return (
            running.check(flags, planner, "migration_needed")
            if check
            else running.apply(flags, planner, needs_yes=True)
        )


@click.command()
@click.option("--list", "listing", is_flag=True, help="Show what can be undone, newest first.")
@options.shared(changes=True)
def undo(flags: Flags, listing: bool) -> int:
    """Reverse the last change; again for the one before."""
    from marketplace.ops.repair import undo as op

    if not listing:
        return running.apply(flags, op.undo, needs_yes=True)
    entries = op.history(Places.from_environment())
    if entries and not flags.json:
        output.table(["TIME", "COMMAND"], [[entry["time"], entry["command"]] for entry in entries])
        return 0
    return running.inspect(
        flags, lambda _: Result([] if entries else ["Nothing to undo."], {"history": entries})
    )


@click.command()
@click.option("--fix", is_flag=True, help="Repair what can be repaired, as one plan.")
@options.shared(changes=True, fetches=True)
def doctor(flags: Flags, fix: bool) -> int:
    """Explain what is wrong with the configuration."""
    from marketplace.ops.repair import doctor as op

    Invocation.is_check = not fix
    with running.fetching(flags) as session:
        run = running.apply if fix else running.inspect
        return run(flags, lambda config: op.doctor(config, session, fix=fix))


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also drop the undo history.")
@options.shared(changes=True)
def clean(flags: Flags, everything: bool) -> int:
    """Free old versions, unused downloads and expired data."""
    from marketplace.ops.repair import clean as op

    places = running.places_to_write()
    result = op.clean(places, everything=everything, dry_run=flags.dry_run, on_wait=running.on_wait)
    return running.report(flags, Outcome(result, [], []))
