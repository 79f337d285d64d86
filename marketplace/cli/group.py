"""The table of commands. A command's module is imported only when that command is called."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import click

from marketplace import __version__
from marketplace.model.errors import did_you_mean

# Under each heading of the help: a command's name, and its module in `commands` and function.
_Table = Mapping[str, Mapping[str, str]]
_MARKETPLACE: _Table = {
    "Commands": {
        "add": "marketplace_add.add",
        "list": "marketplace_list.list_marketplaces",
        "update": "marketplace_update.update",
        "remove": "marketplace_remove.remove",
        "rename": "marketplace_move.rename",
        "set-source": "marketplace_move.set_source",
    }
}
_POLICY: _Table = {"Commands": {"check": "policy_check.check", "suggest": "audit.suggest"}}
_CATALOG: _Table = {
    "Commands": {"add": "catalog.add", "update": "catalog.update", "remove": "catalog.remove"}
}
_MKT: _Table = {
    "Plugins": {
        "install": "install.install",
        "uninstall": "uninstall.uninstall",
        "enable": "switch.enable",
        "disable": "switch.disable",
        "update": "update.update",
        "outdated": "update.outdated",
        "diff": "diff.diff",
        "pin": "pin.pin",
        "unpin": "pin.unpin",
        "configure": "configure.configure",
        "prune": "uninstall.prune",
        "list": "listing.list_plugins",
        "details": "details.details",
        "search": "search.search",
    },
    "Marketplaces": {"marketplace": ""},
    "Provisioning": {
        "sync": "sync.sync",
        "lock": "lock.lock",
        "verify": "verify.verify",
        "seed": "seed.seed",
    },
    "Governance": {"audit": "audit.audit", "policy": ""},
    "Repair": {
        "migrate": "migrate.migrate",
        "undo": "undo.undo",
        "doctor": "doctor.doctor",
        "clean": "clean.clean",
    },
    "Authors": {"validate": "validate.validate", "tag": "tag.tag", "catalog": ""},
    "Shell": {"completion": "completion.completion"},
}
# What people bring from other tools, and no spelling leads to.
_ADVICE = {
    "plugin": "Leave that word out: `claude plugin list` is `mkt list`.",
    "add": "Did you mean `mkt install` or `mkt marketplace add`?",
    "help": "Put --help after the command.",
    "ls": "Did you mean list?",
    "info": "Did you mean details?",
    "show": "Did you mean details?",
}


class Group(click.Group):
    def __init__(
        self, *args: Any, table: _Table, aliases: Mapping[str, str], **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._table = table
        self._places = {name: place for names in table.values() for name, place in names.items()}
        self._aliases = aliases

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._places)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not self._places.get(cmd_name):
            return self.commands.get(cmd_name)
        module, _, function = self._places[cmd_name].partition(".")
        command: click.Command = getattr(
            import_module(f"marketplace.cli.commands.{module}"), function
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args == ["help"] and not ctx.resilient_parsing:
            click.echo(ctx.get_help())
            ctx.exit()
        name = self._aliases.get(args[0], args[0])
        if name not in self._places and not name.startswith("-") and not ctx.resilient_parsing:
            advice = None if ctx.parent else _ADVICE.get(name)
            advice = f" {advice}" if advice else did_you_mean(name, self._places)
            ctx.fail(f"No such command '{name}'.{advice}")
        return super().resolve_command(ctx, [name, *args[1:]])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            # For an option that lacks its value, click does not say whose it is.
            name = ctx.invoked_subcommand
            if not error.ctx and name and (command := self.get_command(ctx, name)):
                error.ctx = click.Context(command, ctx, name)
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in self._table.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl([(f"{c.name:<11}", c.get_short_help_str(62)) for c in commands])


@click.group(
    cls=Group,
    table=_MKT,
    aliases={"i": "install", "remove": "uninstall", "rm": "uninstall", "autoremove": "prune"},
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="mkt %(version)s")
def mkt() -> None:
    """Manage Claude Code's plugin marketplaces and plugins, on its own files.

    \b
    Examples:
      mkt install code-review --marketplace anthropics/claude-plugins-official
      mkt update --all --dry-run
      mkt sync --locked --json
    """


@mkt.group(cls=Group, table=_MARKETPLACE, aliases={"rm": "remove"})
def marketplace() -> None:
    """Add, list, update, rename and remove marketplaces."""


@mkt.group(cls=Group, table=_POLICY, aliases={})
def policy() -> None:
    """Check sources against policy, or suggest an allowlist."""


@mkt.group(cls=Group, table=_CATALOG, aliases={"rm": "remove"})
def catalog() -> None:
    """Keep a catalog of other people's plugins, at reviewed commits."""
