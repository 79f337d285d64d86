"""The `audit` command."""

import click

from marketplace.cli import options
from marketplace.cli.options import Flags
from marketplace.cli.output import Invocation


@click.command()
@options.shared()
def audit(flags: Flags) -> int:
    """Report who has which plugins, and what breaks the rules."""
    from marketplace.cli import running
    from marketplace.ops.change import Result

    Invocation.is_check = True
    return running.inspect(
        flags, lambda config: Result(list(map(str, config.mentioned_plugins())), {})
    )
