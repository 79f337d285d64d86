"""`diff`."""

import shlex
from collections.abc import Mapping

import click

from marketplace.cli import markdown, options, output, patches, sessions
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Call
from marketplace.cli.progress import Progress
from marketplace.cli.reporting import Wording, installation_for, report
from marketplace.model.jsontext import JsonObject, present
from marketplace.ops import diff as op


@click.command()
@click.argument("plugin", required=False, shell_complete=INSTALLED)
@click.option("--from", "old", metavar="REV", help="Start here.  [default: what is installed]")
@click.option("--to", "new", metavar="REV", help="End here.  [default: the newest]")
@click.option("--lock", "base", metavar="BASE", help="Compare the lock with this git revision's.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "stat", "markdown"]),
    default="text",
    help="Markdown fits a pull request comment.",
)
@click.option("--stat", "form", flag_value="stat", help="List the files, without their text.")
@options.no_new_code("Exit 1 for")
@options.shared(fetches=True, checks=True, seeks_lock=True)
def diff(
    call: Call, plugin: str | None, old: str | None, new: str | None, base: str | None, form: str
) -> int:
    """Show a change to a plugin, or to the lock, as text.

    REV is a version, a range, a tag or a commit.

    \b
    Examples:
      mkt diff lint
      mkt diff lint --from 1.0.0 --to 1.2.0 --stat
      mkt diff --lock origin/main --format markdown
    """
    if "" in (plugin, old, new, base):
        raise options.usage("An argument is empty.")
    installation = installation_for(call)
    with sessions.open_session(call, Progress(), applies=False, only_reads=True) as session:
        if plugin and not base:
            result = op.diff_plugin(installation, session, plugin, old, new)
        elif base and not (plugin or old or new):
            result = op.diff_lock(installation, session, base)
        else:
            raise options.usage(
                "Name a plugin, or give --lock BASE. --from and --to go with a plugin."
            )
    heading, failure = _heading(result), _failure(call, result)
    if call.json:
        lines = [*heading, *(line for each in result.reviews for line in patches.summary(each))]
        wording = Wording(lines, _fields(result, only_stat=form == "stat"), failure=failure)
        return report(call, wording, installation.warnings)
    if form == "markdown":
        command = _command(plugin, {"--from": old, "--to": new, "--lock": base})
        click.echo(markdown.comment([*heading, *installation.warnings], result.reviews, command))
    else:
        patches.show(heading, result.reviews, only_stat=form == "stat")
    if failure == "new_code_refused":
        output.complain("error:", "red", "This brings new or changed code.")
    return report(call, Wording([], {}, failure=failure), installation.warnings)


def _command(plugin: str | None, values: Mapping[str, str | None]) -> str:
    flags = (word for flag, value in values.items() if value for word in (flag, value))
    return shlex.join(["mkt", "diff", *filter(None, [plugin]), *flags])


def _heading(result: op.Result) -> list[str]:
    lines = [f"! not compared: {error.message}" for error in result.unread]
    for name, old, new in result.sources:
        change = f"moved from {old} to {new}" if old else f"added, from {new}"
        lines.append(f"marketplace {name}: {change if new else 'removed'}")
    lines += (f"{plugin}: removed ({pin.version})" for plugin, pin in result.removed)
    return lines if lines or result.reviews else ["No plugin's content has changed."]


def _failure(call: Call, result: op.Result) -> str | None:
    if call.no_new_code and any(review.comparison.code for review in result.reviews):
        return "new_code_refused"
    return "check_incomplete" if result.unread else None


def _fields(result: op.Result, *, only_stat: bool) -> JsonObject:
    rows = [patches.to_json(review, only_stat=only_stat) for review in result.reviews]
    rows += (
        {"pluginId": str(plugin), "status": "removed", "oldVersion": pin.version}
        for plugin, pin in result.removed
    )
    sources = [present(name=name, oldSource=old, source=new) for name, old, new in result.sources]
    return {"results": rows, "marketplaces": sources}
