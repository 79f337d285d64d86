"""`catalog add`, `catalog update` and `catalog remove`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from marketplace.authoring.catalog import add as adding
from marketplace.authoring.catalog import remove as removing
from marketplace.authoring.catalog import update as updating
from marketplace.authoring.catalog import vendoring
from marketplace.authoring.catalog.proposals import Proposal
from marketplace.cli import changing, comparisons, markdown, options, patches
from marketplace.cli.options import Call, Decorator
from marketplace.cli.reporting import Wording, did
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import abridged, plural
from marketplace.model.typed import is_source
from marketplace.resolve.admission import typed_plugin_source
from marketplace.resolve.fetcher import NO_VERDICT

_FORMS = "summary", "stat", "text", "markdown"
_SHOWN = 10
_SHOWS_ALL = "mkt catalog update --dry-run"


def _format(default: str) -> Decorator:
    return click.option(
        "--format",
        "form",
        type=click.Choice(_FORMS),
        default=default,
        show_default=True,
        help="How much of the change to show. Markdown fits a pull request.",
    )


@click.command()
@click.argument("plugins", nargs=-1, required=True)
@click.option("--marketplace", metavar="SOURCE", help="Take the plugins from this marketplace.")
@options.at("Take this")
@click.option("--vendor", is_flag=True, help="Copy the files into this repository.")
@click.option("--name", help="Start a new catalog of this name.")
@click.option("--replace", is_flag=True, help="Replace entries of the same name.")
@click.option("--allow-invalid", is_flag=True, help="Take plugins that `validate` has errors for.")
@_format("summary")
@options.shared(changes=True, fetches=True)
def add(
    call: Call,
    plugins: tuple[str, ...],
    marketplace: str | None,
    at: str | None,
    vendor: bool,
    name: str | None,
    replace: bool,
    allow_invalid: bool,
    form: str,
) -> int:
    """Add plugins to this folder's catalog, at exact commits.

    Each is a name in --marketplace, or a repository that has one plugin.

    \b
    Examples:
      mkt catalog add code-review --marketplace anthropics/claude-plugins-official --name approved
      mkt catalog add obra/superpowers --at 6.1.1 --vendor
    """
    if "" in (*plugins, marketplace, at):
        raise options.usage("An argument is empty.")
    if at and len(plugins) > 1:
        raise options.usage("--at needs exactly one plugin.")
    if marketplace is None and not all(map(is_source, plugins)):
        raise options.usage("Give a repository, or names and --marketplace SOURCE.")
    if marketplace is None:
        wanted = [adding.Wanted(typed_plugin_source(text), ()) for text in plugins]
    elif any(is_source(text) or "@" in text for text in plugins):
        raise options.usage("With --marketplace, give bare names. For a version, use --at.")
    else:
        wanted = [adding.Wanted(typed_plugin_source(marketplace), plugins)]
    arguments = adding.Arguments(wanted, at, name, vendor, replace, allow_invalid)
    return changing.run(call, partial(adding.add, arguments=arguments), partial(_word_add, form))


@click.command()
@click.argument("plugins", nargs=-1)
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if an entry would move.")
@options.no_new_code("Hold back plugins with")
@_format("text")
@options.shared(changes=True, fetches=True)
def update(call: Call, plugins: tuple[str, ...], form: str) -> int:
    """Move pinned entries to what their upstreams have now.

    \b
    Examples:
      mkt catalog update --dry-run
      mkt catalog update lint format --no-new-code
      mkt catalog update --format markdown > review.md
    """
    planner = partial(updating.update, names=plugins, no_new_code=call.no_new_code)
    return changing.run(call, planner, partial(_word_update, call, form))


@click.command()
@click.argument("plugins", nargs=-1, required=True)
@options.shared(changes=True, fetches=True)
def remove(call: Call, plugins: tuple[str, ...]) -> int:
    """Take out plugins that no other entry needs.

    \b
    Examples:
      mkt catalog remove lint
    """
    return changing.run(call, partial(removing.remove, names=plugins), _word_remove)


def _word_add(form: str, result: adding.Result, is_done: bool) -> Wording:
    heading = [f"{name} is listed already." for name in result.present]
    replaced = sum(bool(each.review.comparison.before) for each in result.added)
    if new := len(result.added) - replaced:
        heading.append(f"{did(is_done, 'add')} {plural(new, 'plugin')} to {result.catalog}.")
    if replaced:
        count = plural(replaced, "plugin")
        heading.append(f"{did(is_done, 'replace')} {count} in {result.catalog}.")
    rows = [_row(result.catalog, name, "unchanged") for name in result.present]
    return _reviewed(form, result.catalog, heading, result.added, rows, is_done=is_done)


def _word_update(call: Call, form: str, result: updating.Result, is_done: bool) -> Wording:
    catalog, moved, unchanged, unpinned, failed = result
    counts = f"{len(unchanged):,} unchanged, {len(failed):,} held back"
    heading = [f"{did(is_done, 'move')} {plural(len(moved), 'entry', 'entries')}; {counts}."]
    if unpinned:
        heading.append(f"Not pinned, so left alone: {abridged(unpinned, _SHOWN)}.")
    held = [f"! {name} is held back: {error.message}" for name, error in failed.items()]
    if form == "markdown" and not call.json and len(held) > _SHOWN:  # leave room for the review
        held[_SHOWN:] = [f"! also held back: {', '.join(list(failed)[_SHOWN:])}"]
    rows = [_row(catalog, name, "unchanged") for name in unchanged]
    rows += (_row(catalog, name, "skipped") for name in unpinned)
    rows += (_row(catalog, name, "failed") | _cause(error) for name, error in failed.items())
    wording = _reviewed(form, catalog, [*heading, *held], moved, rows, is_done=is_done)
    return wording._replace(failure=_failure(call, result))


def _failure(call: Call, result: updating.Result) -> str | None:
    codes = [error.code for error in result.failed.values()]
    if not call.check:
        return codes[0] if codes else None
    if findings := [code for code in codes if code not in NO_VERDICT]:
        return findings[0]
    if result.moved:
        return "outdated"
    return "check_incomplete" if codes or call.offline else None


def _word_remove(result: removing.Result, is_done: bool) -> Wording:
    lines = [f"{did(is_done, 'remove')} {name} from {result.catalog}." for name in result.removed]
    rows = [_row(result.catalog, name, "removed") for name in result.removed]
    return Wording(lines, {"marketplace": result.catalog, "results": rows})


def _reviewed(
    form: str,
    catalog: str,
    heading: list[str],
    proposals: Sequence[Proposal],
    other_rows: list[JsonObject],
    *,
    is_done: bool,
) -> Wording:
    reviews = [proposal.review for proposal in proposals]
    compared = [review.comparison for review in reviews]
    heading = [*heading, *(line for each in proposals for line in _remarks(each, is_done=is_done))]
    rows = [_proposal_row(proposal, form) for proposal in proposals]

    def show(warnings: Sequence[str]) -> None:
        if form == "markdown":
            click.echo(markdown.comment([*heading, *warnings], reviews, _SHOWS_ALL))
        else:
            patches.show(heading, reviews, only_stat=form == "stat")

    return Wording(
        [*heading, *(line for review in reviews for line in patches.summary(review))],
        {"marketplace": catalog, "results": [*rows, *other_rows]},
        question=comparisons.question(compared),
        compared=compared,
        show=None if form == "summary" else show,
    )


def _remarks(proposal: Proposal, *, is_done: bool) -> list[str]:
    name, lines = proposal.name, []
    if proposal.keeps_version:
        lines.append(
            f"! {name} keeps its version, {proposal.package.version}, "
            "so Claude Code's users who have it will not get the new content "
            "until they run `mkt update`."
        )
    lines += (f"! {name} does not validate: {fault}" for fault in proposal.faults)
    if is_done and proposal.vendored and vendoring.ignored_by_git(Path.cwd(), name):
        folder = vendoring.folder_of(Path(), name).as_posix()
        lines.append(f"! git ignores some files of {name}. Run `git add --force {folder}`.")
    return lines


def _proposal_row(proposal: Proposal, form: str) -> JsonObject:
    row = patches.to_json(proposal.review, only_stat=form in ("summary", "stat"))
    row.pop("scope", None)
    return row | {
        "source": proposal.source,
        "vendored": proposal.vendored is not None,
        "keepsVersion": proposal.keeps_version,
    }


def _row(catalog: str, name: str, status: str) -> JsonObject:
    return {"pluginId": f"{name}@{catalog}", "status": status}


def _cause(error: MktError) -> JsonObject:
    return {"failureCode": error.code, "message": error.message, **error.fields}
