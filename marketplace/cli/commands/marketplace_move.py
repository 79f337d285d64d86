"""`marketplace rename` and `marketplace set-source`."""

from functools import partial
from pathlib import Path

import click

from marketplace.cli import changing, comparisons, options
from marketplace.cli.completion import MARKETPLACES
from marketplace.cli.options import Call
from marketplace.cli.reporting import (
    Wording,
    did,
    renamed_line,
)
from marketplace.model.jsontext import present
from marketplace.ops import marketplace_rename, marketplace_set_source
from marketplace.resolve.admission import typed_source


@click.command()
@click.argument("name", metavar="OLD", shell_complete=MARKETPLACES)
@click.argument("new")
@options.projects()
@click.option(
    "--file",
    "policies",
    type=options.FILE,
    multiple=True,
    help="An administrator's copy of managed settings.",
)
@options.shared(changes=True, fetches=True, subject=options.marketplace_name)
def rename(call: Call, name: str, new: str, policies: tuple[Path, ...]) -> int:
    """Rename a marketplace, keeping plugins, options and data.

    \b
    Example:
      mkt marketplace rename claude-plugins-acme acme --dry-run
    """

    def word(result: marketplace_rename.Result, is_done: bool) -> Wording:
        lines = [
            f"{did(is_done, 'rename')} {name} to {new} in {path}."
            if was_used
            else f"{path} does not use {name}."
            for path, was_used in result.policies.items()
        ]
        if result.renamed:
            lines.append(renamed_line(*result.renamed, is_done=is_done))
        lines = lines or [f'The marketplace is already called "{new}".']
        return Wording(lines, {"marketplace": new, "oldName": name})

    planner = partial(marketplace_rename.rename, old=name, new=new, policies=policies)
    return changing.run(call, planner, word)


@click.command("set-source")
@click.argument("name", shell_complete=MARKETPLACES)
@click.argument("source")
@options.projects()
@click.option("--rename", "follows_name", is_flag=True, help="Also take the new catalog's name.")
@options.sparse
@options.no_new_code()
@options.shared(changes=True, fetches=True, subject=options.marketplace_name)
def set_source(
    call: Call, name: str, source: str, sparse: tuple[str, ...], follows_name: bool
) -> int:
    """Point a marketplace at another host, repository or ref.

    \b
    Example:
      mkt marketplace set-source tools acme/tools#v3
    """

    def word(moved: marketplace_set_source.Moved, is_done: bool) -> Wording:
        now = moved.marketplace.source
        comes = "now comes" if is_done else "would come"
        lines = [f"{name} {comes} from {now}. `mkt update --all` brings its plugins up to that."]
        lines += (f"  declared in {path}" for path in moved.declared_in)
        if moved.renamed:
            lines.append(renamed_line(*moved.renamed, is_done=is_done))
        lines += comparisons.reload_lines(moved.left_behind)
        fields = present(
            plugins=list(map(comparisons.to_json, moved.left_behind)),
            marketplace=moved.marketplace.name,
            oldSource=moved.old_source.to_json() if moved.old_source else None,
            source=now.to_json(),
            missingPlugins=list(map(str, moved.lacking)),
        )
        return Wording(lines, fields, "Replace it?" if moved.loses_catalog else None)

    typed = typed_source(source, sparse)
    plan = partial(
        marketplace_set_source.set_source, name=name, typed=typed, follows_name=follows_name
    )
    planner = comparisons.heeding_no_new_code(call, plan, lambda result: result.left_behind)
    return changing.run(call, planner, word)
