"""The commands that make a machine match its settings."""

from functools import partial
from pathlib import Path

import click

from marketplace.cli import options, running
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Flags
from marketplace.cli.output import Invocation
from marketplace.model.ids import SCOPES
from marketplace.state.places import Places

_LOCKABLE = ("project", "user")
_BASELINE = click.option(
    "--from", "baseline", type=options.FILE, help="A settings-shaped file, for user scope."
)
_DEFAULT_PROJECT = "Whose settings.  [default: project]"


def _one_of(scope: str | None, baseline: Path | None) -> None:
    if baseline and scope not in (None, "user"):
        raise options.usage("--from applies to user scope.")


@click.command()
@options.scope(None, choices=(*SCOPES, "managed"), help="Only this scope.  [default: all]")
@_BASELINE
@click.option("--locked", is_flag=True, help="Fail unless the lock is there and in step.")
@click.option("--prune", is_flag=True, help="Uninstall what the scope no longer names.")
@click.option("--check", is_flag=True, help="Change nothing; exit 1 on any difference.")
@click.option("--seed", type=options.FOLDER, help="Install from a folder that `mkt seed` built.")
@options.shared(changes=True, fetches=True)
def sync(
    flags: Flags,
    scope: str | None,
    baseline: Path | None,
    locked: bool,
    prune: bool,
    check: bool,
    seed: Path | None,
) -> int:
    """Install all that the settings declare.

    \b
    Examples:
      mkt sync
      mkt sync --locked --json
      mkt sync --offline --seed /opt/plugins
    """
    from marketplace.ops.provisioning import sync as op

    _one_of(scope, baseline)
    with running.fetching(flags._replace(dry_run=flags.dry_run or check)) as session:
        if seed or flags.offline:
            from marketplace.ops.provisioning.seed import is_seed, open_seed

            folder = seed or next(filter(is_seed, Places.from_environment().seeds), None)
            session.seed = open_seed(folder) if folder else None
        planner = partial(
            op.sync, session=session, request=op.Request(scope, baseline, locked, prune)
        )
        return (
            running.check(flags, planner, "out_of_sync") if check else running.apply(flags, planner)
        )


@click.command()
@click.argument("names", nargs=-1, shell_complete=INSTALLED)
@options.scope(None, choices=_LOCKABLE, help=_DEFAULT_PROJECT)
@_BASELINE
@click.option("--upgrade", is_flag=True, help="Renew the pins of NAMES, or all of them.")
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if the lock is out of step.")
@options.shared(changes=True, fetches=True)
def lock(
    flags: Flags,
    names: tuple[str, ...],
    scope: str | None,
    baseline: Path | None,
    upgrade: bool,
    check: bool,
) -> int:
    """Pin the declared marketplaces and plugins in mkt.lock.

    \b
    Examples:
      mkt lock
      mkt lock --upgrade lint@tools
    """
    from marketplace.ops.provisioning import lock as op

    _one_of(scope, baseline)
    if names and not upgrade:
        raise options.usage("NAMES go with --upgrade.")
    with running.fetching(flags) as session:
        planner = partial(
            op.lock,
            session=session,
            scope=scope or "project",
            baseline=baseline,
            upgrade=names if upgrade else None,
        )
        return (
            running.check(flags, planner, "lock_outdated")
            if check
            else running.apply(flags, planner)
        )


@click.command()
@click.argument("plugins", nargs=-1, shell_complete=INSTALLED)
@click.option("--repair", is_flag=True, help="Restore what differs. Plugin data is kept.")
@options.shared(changes=True, fetches=True)
def verify(flags: Flags, plugins: tuple[str, ...], repair: bool) -> int:
    """Compare installed files with the lock or recorded commit."""
    from marketplace.ops.provisioning import verify as op

    Invocation.is_check = not repair
    with running.fetching(flags) as session:
        run = running.apply if repair else running.inspect
        return run(flags, lambda config: op.verify(config, session, plugins, repair=repair))


@click.command()
@click.argument("folder", type=click.Path(resolve_path=True, path_type=Path))
@options.scope(None, choices=_LOCKABLE, help=_DEFAULT_PROJECT)
@_BASELINE
@options.shared(changes=True, fetches=True)
def seed(flags: Flags, folder: Path, scope: str | None, baseline: Path | None) -> int:
    """Build a folder that provisions machines with no network."""
    from marketplace.ops.provisioning import seed as op

    _one_of(scope, baseline)
    with running.fetching(flags) as session:
        return running.apply(
            flags, lambda c: op.seed(c, session, folder, scope or "project", baseline)
        )
