"""The `policy` commands."""

from pathlib import Path

import click

from marketplace.cli import options
from marketplace.cli.options import Flags
from marketplace.cli.output import Invocation

POLICY = click.Path(exists=True, path_type=Path)


@click.group()
def policy() -> None:
    """Check sources against policy, or suggest an allowlist."""


@policy.command()
@click.argument("source")
@click.option("--name", help="Also judge this marketplace name.")
@click.option(
    "--policy", "policy_file", type=POLICY, help="Judge by this file, not the machine's policy."
)
@options.shared()
def check(flags: Flags, source: str, name: str | None, policy_file: Path | None) -> int:
    """Say, offline, whether a marketplace would be accepted.

    SOURCE is typed as for `marketplace add`, or is a source object in JSON.

    \b
    Example:
      mkt policy check acme/tools --name tools --policy next.json
    """
    from marketplace.cli import running
    from marketplace.ops.policy_check import policy_check

    Invocation.is_check = True
    return running.inspect(flags, lambda config: policy_check(config, source, name, policy_file))
