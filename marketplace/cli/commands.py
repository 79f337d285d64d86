"""The table of commands. A command's module is imported only when that command is called."""

from importlib import import_module

import click

from marketplace import __version__
from marketplace.cli.group import AliasedGroup

# Each heading's commands, and the module of this package that defines them.
_COMMANDS: dict[str, dict[str, tuple[str, ...]]] = {
    "Plugins": {
        "plugins": (
            "install",
            "uninstall",
            "enable",
            "disable",
            "update",
            "outdated",
            "configure",
            "prune",
        ),
        "browsing": ("list", "details", "search"),
    },
    "Marketplaces": {"marketplaces": ("marketplace",)},
    "Provisioning": {"provisioning": ("sync", "lock", "verify", "seed")},
    "Governance": {"audit": ("audit",), "governance": ("policy",)},
    "Repair": {"repair": ("migrate", "undo", "doctor", "clean")},
    "Authors": {"authors": ("validate", "tag")},
    "Shell": {"completion": ("completion",)},
}
_MODULES = {
    n: module for group in _COMMANDS.values() for module, names in group.items() for n in names
}


class Commands(AliasedGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        defined = vars(import_module(f"marketplace.cli.{_MODULES[cmd_name]}")).values()
        return next(c for c in defined if isinstance(c, click.Command) and c.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, modules in _COMMANDS.items():
            commands = (self.get_command(ctx, name) for names in modules.values() for name in names)
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:<11}", c.get_short_help_str(62)) for c in commands if c]
                )


@click.group(
    cls=Commands,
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
