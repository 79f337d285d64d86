"""A command group that knows Claude Code's aliases."""

from typing import Any

import click

from marketplace.model.errors import did_you_mean


class AliasedGroup(click.Group):
    def __init__(self, *args: Any, aliases: dict[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.aliases = aliases or {}

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args == ["help"] and not ctx.resilient_parsing:
            click.echo(ctx.get_help())
            ctx.exit()
        name, known = self.aliases.get(args[0], args[0]), self.list_commands(ctx)
        if name not in known and not name.startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command '{name}'.{did_you_mean(name, known)}")
        return super().resolve_command(ctx, [name, *args[1:]])
