"""The commands that change plugins."""

import sys
from pathlib import Path

import click

from marketplace.cli import options, running
from marketplace.cli.completion import AVAILABLE, INSTALLED
from marketplace.cli.options import Flags
from marketplace.cli.output import Invocation
from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.ids import SCOPES

_ANY_SCOPE = (*SCOPES, "managed")


def _note(plugins: tuple[str, ...], scope: str | None) -> None:
    Invocation.fields = jsontext.present(
        plugin=plugins[0] if len(plugins) == 1 else None, scope=scope
    )


@click.command()
@click.argument("plugins", nargs=-1, required=True, shell_complete=AVAILABLE)
@options.scope("user")
@click.option("--marketplace", metavar="SOURCE", help="Install from here, adding it if it is new.")
@click.option(
    "--marketplace-scope",
    type=click.Choice(SCOPES),
    help="Declare the marketplace here, not in user settings.",
)
@click.option(
    "--config", "settings", metavar="KEY=VALUE", multiple=True, help="Set an option. Repeatable."
)
@options.shared(changes=True, fetches=True)
def install(
    flags: Flags,
    plugins: tuple[str, ...],
    scope: str,
    marketplace: str | None,
    marketplace_scope: str | None,
    settings: tuple[str, ...],
) -> int:
    """Install plugins, all of them or none.

    \b
    Examples:
      mkt install code-review --marketplace anthropics/claude-plugins-official
      mkt install lint@tools format@tools --scope project
    """
    from marketplace.ops.marketplaces.add import typed_source
    from marketplace.ops.plugins import install as op

    _note(plugins, scope)
    if marketplace is not None and any("@" in text for text in plugins):
        raise options.usage("With --marketplace, name the plugin without @.")
    if settings and len(plugins) > 1:
        raise options.usage("--config needs exactly one plugin.")
    values = options.pairs(settings, "KEY=VALUE")
    source = None if marketplace is None else typed_source(marketplace)
    request = op.Request(plugins, scope, source, marketplace_scope, values)
    with running.fetching(flags) as session:
        return running.apply(flags, lambda config: op.install(config, session, request))


@click.command()
@click.argument("plugins", nargs=-1, required=True, shell_complete=INSTALLED)
@options.scope(None, choices=_ANY_SCOPE, help="Whose settings.  [default: user]")
@click.option(
    "--project",
    type=click.Path(resolve_path=True, path_type=Path),
    help="Another project, even a deleted one.",
)
@click.option("--keep-data", is_flag=True, help="Keep its data, options and secrets.")
@click.option("--prune", is_flag=True, help="Also remove dependencies that are no longer needed.")
@options.shared(changes=True)
def uninstall(
    flags: Flags,
    plugins: tuple[str, ...],
    scope: str | None,
    project: Path | None,
    keep_data: bool,
    prune: bool,
) -> int:
    """Remove plugins from one scope.

    \b
    Example:
      mkt uninstall lint --scope project --keep-data
    """
    from marketplace.ops.plugins import uninstall as op

    at = scope or ("project" if project else "user")
    _note(plugins, at)
    if project and (prune or at not in ("project", "local")):
        raise options.usage("--project goes with project or local scope, and not with --prune.")
    return running.apply(
        flags, lambda c: op.uninstall(c, plugins, at, project, keep_data=keep_data, prune=prune)
    )


@click.command()
@click.argument("plugins", nargs=-1, required=True, shell_complete=INSTALLED)
@options.scope(None, help="Whose settings.  [default: the nearest that names it]")
@options.shared(changes=True)
def enable(flags: Flags, plugins: tuple[str, ...], scope: str | None) -> int:
    """Turn plugins on, with what they depend on."""
    from marketplace.ops.plugins.switch import switch

    _note(plugins, scope)
    return running.apply(flags, lambda config: switch(config, plugins, scope, on=True))


@click.command()
@click.argument("plugins", nargs=-1, shell_complete=INSTALLED)
@options.scope(None, help="Whose settings.  [default: the nearest that names it]")
@click.option("-a", "--all", "everything", is_flag=True, help="Every plugin, in every scope.")
@options.shared(changes=True)
def disable(flags: Flags, plugins: tuple[str, ...], scope: str | None, everything: bool) -> int:
    """Turn plugins off, and keep them installed."""
    from marketplace.ops.plugins.switch import disable_all, switch

    _note(plugins, scope)
    if everything == bool(plugins) or (everything and scope):
        raise options.usage("Name a plugin, or give --all with no plugin and no scope.")
    return running.apply(
        flags, disable_all if everything else lambda c: switch(c, plugins, scope, on=False)
    )


@click.command()
@click.argument("plugins", nargs=-1, shell_complete=INSTALLED)
@options.scope(None, choices=_ANY_SCOPE, help="Whose install.  [default: the nearest]")
@click.option("-a", "--all", "everything", is_flag=True, help="Every plugin that applies here.")
@options.no_new_code()
@options.shared(changes=True, fetches=True)
def update(
    flags: Flags, plugins: tuple[str, ...], scope: str | None, everything: bool, no_new_code: bool
) -> int:
    """Bring plugins up to their sources, showing what changes.

    \b
    Examples:
      mkt update --all --dry-run
      mkt update lint --no-new-code --json
    """
    from marketplace.ops.plugins import update as op

    _note(plugins, scope)
    if everything == bool(plugins):
        raise options.usage("Name a plugin, or give --all.")
    with running.fetching(flags) as session:
        return running.apply(
            flags, lambda c: op.update(c, session, plugins, scope, no_new_code=no_new_code)
        )


@click.command()
@click.argument("plugins", nargs=-1, shell_complete=INSTALLED)
@options.shared(fetches=True)
def outdated(flags: Flags, plugins: tuple[str, ...]) -> int:
    """List plugins whose content has changed at the source.

    Exits 1 if there are any, and 2 if a source could not be asked.
    """
    from marketplace.ops.plugins import outdated as op

    Invocation.is_check = True
    with running.fetching(flags) as session:
        return running.inspect(flags, lambda config: op.outdated(config, session, plugins))


@click.command()
@click.argument("plugin", shell_complete=INSTALLED)
@click.argument("settings", metavar="[KEY=VALUE]...", nargs=-1)
@click.option(
    "--values-stdin", is_flag=True, help="Read a JSON object of strings; best for secrets."
)
@options.shared(changes=True)
def configure(flags: Flags, plugin: str, settings: tuple[str, ...], values_stdin: bool) -> int:
    """Show or set a plugin's options.

    \b
    Examples:
      mkt configure deploy@tools region=eu
      mkt configure deploy@tools --values-stdin < secrets.json
    """
    from marketplace.ops.plugins import configure as op

    Invocation.fields = {"pluginId": plugin}
    if settings and values_stdin:
        raise options.usage("Give KEY=VALUE or --values-stdin, not both.")
    values = _values_from_stdin() if values_stdin else options.pairs(settings, "KEY=VALUE") or None
    run = running.inspect if values is None else running.apply
    return run(flags, lambda config: op.configure(config, plugin, values))


@click.command()
@options.scope("user")
@options.shared(changes=True)
def prune(flags: Flags, scope: str) -> int:
    """Remove dependencies that no plugin needs any more."""
    from marketplace.ops.plugins.uninstall import prune_unneeded

    only_lists = not flags.yes and not running.is_interactive()
    if only_lists and not flags.dry_run and not flags.json:
        click.echo("Not a terminal: pass --yes to remove anything.", err=True)
    return running.apply(
        flags._replace(dry_run=flags.dry_run or only_lists), lambda c: prune_unneeded(c, scope)
    )


def _values_from_stdin() -> dict[str, str]:
    data, origin = sys.stdin.buffer.read(jsontext.MAX_BYTES + 1), "Standard input"
    values = jsontext.parse_object(
        jsontext.decode(data, origin, "invalid_option"), origin, "invalid_option"
    )
    if not all(isinstance(value, str) for value in values.values()):
        raise MktError("invalid_option", f"{origin} must hold a JSON object of strings.")
    return values
