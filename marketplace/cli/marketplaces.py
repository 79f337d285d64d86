"""The `marketplace` commands."""

from pathlib import Path

import click

from marketplace.cli import options, output
from marketplace.cli.completion import MARKETPLACES
from marketplace.cli.group import AliasedGroup
from marketplace.cli.options import Flags
from marketplace.cli.output import Invocation
from marketplace.state.configuration import Configuration
from marketplace.state.places import Places

_SPARSE = click.option(
    "--sparse", metavar="DIR...", multiple=True, help="Check out only these folders."
)
_MORE_FOLDERS = click.argument("folders", nargs=-1, metavar="")


def _sparse_folders(sparse: tuple[str, ...], folders: tuple[str, ...]) -> tuple[str, ...]:
    """Claude Code's --sparse takes all the words that follow it."""
    if folders and not sparse:
        raise options.usage(f"Got unexpected extra argument ({folders[0]}).")
    return (*sparse, *folders)


@click.group(cls=AliasedGroup, aliases={"rm": "remove"})
def marketplace() -> None:
    """Add, list, update, rename and remove marketplaces."""


@marketplace.command()
@click.argument("source")
@_MORE_FOLDERS
@options.scope("user")
@_SPARSE
@options.shared(changes=True, fetches=True)
def add(
    flags: Flags, source: str, folders: tuple[str, ...], scope: str, sparse: tuple[str, ...]
) -> int:
    """Add a marketplace from owner/repo, a URL or a path.

    \b
    Examples:
      mkt marketplace add acme/tools#v2
      mkt marketplace add git@git.example.com:team/tools.git --scope project
      mkt marketplace add acme/monorepo --sparse .claude-plugin plugins
    """
    from marketplace.cli import running
    from marketplace.ops.marketplaces import add as op

    typed = op.typed_source(source, _sparse_folders(sparse, folders))
    with running.fetching(flags) as session:
        return running.apply(flags, lambda config: op.add(config, session, typed, scope))


@marketplace.command("list")
@options.shared()
def list_marketplaces(flags: Flags) -> None:
    """List marketplaces, and those declared but not fetched."""
    from marketplace.ops.plugins import listing

    config = Configuration(Places.from_environment())
    rows = listing.list_marketplaces(config)
    if flags.json:
        output.say_json(rows)
    elif rows:
        cells = [
            [r["name"], ",".join(r["scopes"]) or "-", r.get("commit", "-")[:7], r.get("label", "?")]
            for r in rows
        ]
        notes = [[f"! {row['reason']}"] if "reason" in row else [] for row in rows]
        output.table(["MARKETPLACE", "DECLARED", "COMMIT", "SOURCE"], cells, notes)
    else:
        output.say(["No marketplaces are added. Try `mkt marketplace add OWNER/REPO`."])
    output.warn(config.warnings)


@marketplace.command()
@click.argument("name", required=False, shell_complete=MARKETPLACES)
@options.no_new_code()
@options.shared(changes=True, fetches=True)
def update(flags: Flags, name: str | None, no_new_code: bool) -> int:
    """Refresh one marketplace, or all."""
    from marketplace.cli import running
    from marketplace.ops.marketplaces.refresh import refresh

    Invocation.fields = {"marketplace": name} if name else {}
    with running.fetching(flags) as session:
        return running.apply(flags, lambda c: refresh(c, session, name, no_new_code=no_new_code))


@marketplace.command()
@click.argument("name", shell_complete=MARKETPLACES)
@options.scope(None, help="Only this declaration, if another remains.")
@click.option("--keep-data", is_flag=True, help="Keep its plugins' data, options and secrets.")
@options.shared(changes=True)
def remove(flags: Flags, name: str, scope: str | None, keep_data: bool) -> int:
    """Remove a marketplace and its plugins, in every project."""
    from marketplace.cli import running
    from marketplace.ops.marketplaces import remove as op

    Invocation.fields = {"marketplace": name}
    return running.apply(flags, lambda config: op.remove(config, name, scope, keep_data=keep_data))


@marketplace.command()
@click.argument("old", shell_complete=MARKETPLACES)
@click.argument("new")
@options.projects()
@click.option(
    "--file",
    "copies",
    type=options.FILE,
    multiple=True,
    help="An administrator's copy of managed settings.",
)
@options.shared(changes=True, fetches=True)
def rename(
    flags: Flags, old: str, new: str, projects: tuple[Path, ...], copies: tuple[Path, ...]
) -> int:
    """Rename a marketplace, keeping plugins, options and data.

    \b
    Example:
      mkt marketplace rename claude-plugins-acme acme --dry-run
    """
    from marketplace.cli import running
    from marketplace.ops.marketplaces import rename as op

    Invocation.fields = {"marketplace": old}
    with running.fetching(flags) as session:
        return running.apply(flags, lambda c: op.rename(c, session, old, new, projects, copies))


@marketplace.command("set-source")
@click.argument("name", shell_complete=MARKETPLACES)
@click.argument("source")
@_MORE_FOLDERS
@_SPARSE
@options.projects()
@click.option("--rename", "follow_name", is_flag=True, help="Also take the new catalog's name.")
@options.shared(changes=True, fetches=True)
def set_source(
    flags: Flags,
    name: str,
    source: str,
    folders: tuple[str, ...],
    sparse: tuple[str, ...],
    projects: tuple[Path, ...],
    follow_name: bool,
) -> int:
    """Point a marketplace at another host, repository or ref.

    \b
    Example:
      mkt marketplace set-source tools acme/tools#v3
    """
    from marketplace.cli import running
    from marketplace.ops.marketplaces import set_source as op
    from marketplace.ops.marketplaces.add import typed_source

    Invocation.fields = {"marketplace": name}
    typed = typed_source(source, _sparse_folders(sparse, folders))
    with running.fetching(flags) as session:
        return running.apply(
            flags,
            lambda c: op.set_source(c, session, name, typed, projects, follow_name=follow_name),
        )
