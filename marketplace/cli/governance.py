"""The `policy` commands."""

from pathlib import Path

import click

from marketplace.cli import options, output
from marketplace.cli.audit import PATH, abridged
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
    from marketplace.ops.marketplaces.policy_check import policy_check

    Invocation.is_check = True
    return running.inspect(flags, lambda config: policy_check(config, source, name, policy_file))


@policy.command()
@click.argument("paths", nargs=-1, type=PATH)
@options.shared()
def suggest(flags: Flags, paths: tuple[Path, ...]) -> int:
    """Print the tightest allowlist that admits what is in use.

    PATHS are as for `mkt audit`. Marketplaces with a refused name are left out.

    \b
    Example:
      mkt policy suggest repos/ snapshots/ > next.json
    """
    import json

    from marketplace.audit import run
    from marketplace.audit.suggest import suggest as suggested

    Invocation.is_check = True
    document, warnings = suggested(run.audit(run.Request(paths)))
    if flags.json:
        common = {"command": Invocation.name, "outcome": "ok", "changed": False, "actions": []}
        output.say_json(common | {"policy": document, "warnings": warnings})
    else:
        output.say(json.dumps(document, indent=2).splitlines())
        output.warn(abridged(warnings))
    return 0
