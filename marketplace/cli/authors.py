"""The commands for those who publish plugins."""

from pathlib import Path

import click

from marketplace.cli import options, output
from marketplace.cli.options import Flags


@click.command()
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@options.shared()
def validate(flags: Flags, path: Path, strict: bool) -> int:
    """Check a marketplace, a plugin, or a folder of skills.

    \b
    Examples:
      mkt validate
      mkt validate plugins/lint --strict --json
    """
    from marketplace.authoring.validate import run

    output.Invocation.is_check = True
    verdict = run.validate(path, strict=strict)
    if flags.json:
        output.say_json({"command": "validate"} | verdict.to_json())
    else:
        output.say(verdict.lines())
    return 0 if verdict.success else 1


@click.command()
@click.argument(
    "path", type=click.Path(exists=True, resolve_path=True, path_type=Path), default="."
)
@click.option("-f", "--force", is_flag=True, help="Ignore uncommitted changes; move the tag.")
@click.option("-m", "--message", help="The tag's message; %s stands for the version.")
@click.option("--push", is_flag=True, help="Push the tag.")
@click.option("--remote", default="origin", show_default=True, help="Where to push it.")
@options.shared(changes=True)
def tag(flags: Flags, path: Path, force: bool, message: str | None, push: bool, remote: str) -> int:
    """Tag a plugin's release as NAME--vVERSION.

    \b
    Examples:
      mkt tag plugins/lint --dry-run
      mkt tag --push -m "Release %s"
    """
    from marketplace.authoring import tag as op
    from marketplace.cli import running

    request = op.Request(path, force, message, push, remote, flags.dry_run)
    return running.report(flags, op.tag(request))
