"""`audit` and `policy suggest`."""

import json
from importlib import import_module
from pathlib import Path
from typing import Literal

import click

from marketplace.audit import formats
from marketplace.cli import options, output
from marketplace.cli.options import Call

PATH = click.Path(exists=True, readable=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("paths", nargs=-1, type=PATH)
@click.option("--policy", type=PATH, help="Judge by this file or folder, not the machine's policy.")
@click.option("--against", type=PATH, help="The current policy: report who loses or gains what.")
@click.option("--rules", type=options.FILE, help="An mkt.toml, in addition to the machine's.")
@click.option(
    "--baseline", "known", type=options.FILE, metavar="SNAPSHOT", help="Fail only on new findings."
)
@click.option("--fetch", is_flag=True, help="Also read what locks and catalogs only point to.")
@click.option("--respect-gitignore", is_flag=True, help="Leave out the files that git ignores.")
@click.option(
    "--verify", is_flag=True, help="Also compare installed files with their fingerprints."
)
@click.option(
    "--fail-on",
    type=click.Choice(("error", "warning", "note", "never")),
    default="error",
    show_default=True,
    help="Exit 1 for a finding this severe.",
)
@click.option("--ignore", "ignored", metavar="RULE", multiple=True, help="Leave out. Repeatable.")
@click.option(
    "--format", "form", type=click.Choice(tuple(formats.MODULES)), help="By default, from -o."
)
@click.option(
    "-o",
    "--output",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the report to this file.",
)
@click.option("--host", metavar="NAME", help="What the report calls this machine.")
@options.shared(checks=True)
def audit(
    call: Call,
    paths: tuple[Path, ...],
    policy: Path | None,
    against: Path | None,
    rules: Path | None,
    known: Path | None,
    fetch: bool,
    respect_gitignore: bool,
    verify: bool,
    fail_on: Literal["error", "warning", "note", "never"],
    ignored: tuple[str, ...],
    form: str | None,
    file: Path | None,
    host: str | None,
) -> int:
    """Report who has which plugins, and what breaks the rules.

    Inspects this machine, or the checkouts, bare mirrors, configuration folders, seeds, marketplace
    repositories and JSON snapshots under PATHS. It is offline unless given --fetch, and writes
    only its report.

    \b
    Examples:
      mkt audit
      mkt audit repos/ -o report.html
      mkt audit snapshots/ --rules mkt.toml
      mkt audit repos/ --policy next.json --against current.json
    """
    from marketplace.audit import run  # loads msgspec
    from marketplace.audit.findings import RULES
    from marketplace.audit.formats import text

    if unknown := [rule for rule in ignored if rule not in RULES]:
        raise options.usage(f'There is no rule "{unknown[0]}". The rules: {", ".join(RULES)}.')
    if against and not policy:
        raise options.usage("--against needs --policy, the policy to compare it with.")
    form = _format(form, file, as_json=call.json)
    target = file.resolve() if file else None
    arguments = run.Arguments(
        paths,
        policy=policy,
        against=against,
        rules=rules,
        baseline=known,
        verify=verify,
        fetches=fetch,
        respects_gitignore=respect_gitignore,
        ignored=ignored,
        fail_on=fail_on,
        host=host,
        output=target,
    )
    report = run.audit(arguments)

    def rendered(name: str) -> bytes:
        return bytes(import_module(f"marketplace.audit.{formats.MODULES[name]}").render(report))

    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(rendered(form))
    if call.json or (not file and form != "text"):
        click.echo(rendered("json" if call.json else form), nl=False)
    else:
        output.say([*text.headline(report), f"Wrote {file}."] if file else text.lines(report))
    if not call.json:
        output.warn(_abridged(report.warnings))
    if form == "sarif":
        from marketplace.audit.formats import sarif

        output.warn(sarif.omissions(report))
    return 1 if report.failure else 0


@click.command()
@click.argument("paths", nargs=-1, type=PATH)
@options.shared(checks=True)
def suggest(call: Call, paths: tuple[Path, ...]) -> None:
    """Print the tightest allowlist that admits what is in use.

    PATHS are as for `mkt audit`. Marketplaces with a refused name are left out.

    \b
    Example:
      mkt policy suggest repos/ snapshots/ > next.json
    """
    from marketplace.audit import run, suggest  # loads msgspec

    document, warnings = suggest.suggest(run.audit(run.Arguments(paths)))
    if call.json:
        fields = {"policy": document, "message": "This admits what is in use."}
        output.say_json(output.envelope(call.command, fields | {"warnings": warnings}))
    else:
        output.say(json.dumps(document, indent=2).splitlines())
        output.warn(_abridged(warnings))


def _abridged(warnings: list[str], shown: int = 20) -> list[str]:
    if len(warnings) <= shown:
        return warnings
    return [*warnings[:shown], f"… and {len(warnings) - shown:,} more, which --json lists."]


def _format(form: str | None, file: Path | None, *, as_json: bool) -> str:
    if not file:
        if as_json and form not in (None, "json"):
            raise options.usage(f"--json and --format {form} both need stdout. Add -o FILE.")
        return form or "text"
    if chosen := form or formats.format_of(file) or ("json" if as_json else None):
        return chosen
    raise options.usage(f"Add --format, or end the file's name in {', '.join(formats.ENDINGS)}.")
