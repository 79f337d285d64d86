"""`uninstall` and `prune`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import click

from marketplace.cli import changing, options, sessions
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, did, one_or_many, succeeded
from marketplace.model.ids import PROJECT_SCOPES, RECORD_SCOPES, PluginId, Slot
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.text import plural
from marketplace.ops import uninstall as op
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


def _subject(given: Mapping[str, Any]) -> JsonObject:
    return options.plugin_and_scope(given) | {"scope": _scope(given["scope"], given["project"])}


def _scope(typed: str | None, project: Path | None) -> str:
    return typed or ("project" if project else "user")


@click.command()
@click.argument("plugins", nargs=-1, required=True, shell_complete=INSTALLED)
@options.scope(
    None,
    choices=RECORD_SCOPES,
    help="Whose settings.  [default: user, or the only one that has it]",
)
@click.option(
    "--project",
    type=click.Path(resolve_path=True, path_type=Path),
    help="Another project, even a deleted one.",
)
@click.option(
    "--everywhere",
    is_flag=True,
    help="From every scope and project. Keeps its data, and edits no committed file.",
)
@click.option("--keep-data", is_flag=True, help="Keep its data, options and secrets.")
@click.option("--prune", is_flag=True, help="Also remove dependencies that are no longer needed.")
@options.shared(changes=True, subject=_subject)
def uninstall(
    call: Call,
    plugins: tuple[str, ...],
    scope: str | None,
    project: Path | None,
    everywhere: bool,
    keep_data: bool,
    prune: bool,
) -> int:
    """Remove plugins from one scope, or from all.

    \b
    Examples:
      mkt uninstall lint --scope project --keep-data
      mkt uninstall lint --everywhere
    """
    if everywhere:
        if scope or project or prune:
            raise options.usage("--everywhere goes without --scope, --project and --prune.")
        return changing.run(
            call, lambda draft, _: op.uninstall_everywhere(draft, plugins), _word_everywhere
        )
    at = _scope(scope, project)
    if project and (prune or at not in PROJECT_SCOPES):
        raise options.usage("--project goes with project or local scope, and not with --prune.")

    def plan(draft: Draft, _: Session) -> op.Result:
        slot = Slot(at, project) if project else draft.slot(at) if scope else None
        return op.uninstall(draft, plugins, slot, keep_data=keep_data, prunes=prune)

    def word(result: op.Result, is_done: bool) -> Wording:
        rows = [_row(each, is_done) | {"keptData": keep_data} for each in result.plugins]
        scopes, lines = list(result.unneeded), [str(row["message"]) for row in rows]
        fields = one_or_many(rows, scope=scopes[0]) if len(scopes) == 1 else one_or_many(rows)
        for each, spare in result.unneeded.items():
            if prune:
                lines += _word_prune(each, spare, is_done).lines
            elif names := ", ".join(plugin.name for plugin in spare):
                lines.append(f"No longer needed: {names}. `mkt prune --scope {each}` removes them.")
        if prune:
            fields["pruned"] = [str(p) for spare in result.unneeded.values() for p in spare]
        return Wording(lines, fields)

    return changing.run(call, plan, word)


@click.command()
@options.scope("user")
@options.shared(changes=True)
def prune(call: Call, scope: str) -> int:
    """Remove dependencies that no plugin needs any more."""
    if not call.yes and not call.dry_run and not sessions.is_interactive():
        call = call._replace(dry_run=True)
        if not call.json:
            click.echo("Not a terminal: pass --yes to remove anything.", err=True)
    return changing.run(call, lambda draft, _: op.prune(draft, scope), partial(_word_prune, scope))


def _row(uninstalled: op.Uninstalled, is_done: bool) -> JsonObject:
    typed, (plugin, (scope, _), saved), remaining = uninstalled
    message = succeeded(is_done, "uninstall", f"plugin: {plugin.name} (scope: {scope})")
    if saved:
        fate = "went too; `mkt undo` brings all back" if is_done else "would go too"
        message += f". Its {', '.join(saved)} {fate}"
    if remaining:
        stays = "is still" if is_done else "would stay"
        message += f". It {stays} installed at {' and '.join(remaining)}"
    return {"plugin": typed, "pluginId": str(plugin), "scope": scope, "message": message}


def _word_everywhere(uninstalled: list[op.Uninstalled], is_done: bool) -> Wording:
    rows, lines = [], []
    for each in uninstalled:
        plugin, slot, _ = each.removal
        where = present(projectPath=slot.project and str(slot.project))
        rows.append(_row(each, is_done) | {"keptData": True} | where)
        lines.append(f"{did(is_done, 'uninstall')} {plugin} from the {slot}.")
    lines.append("Data, options and secrets are kept." if rows else "It is installed nowhere.")
    return Wording(lines, {"results": rows})


def _word_prune(scope: str, pruned: list[PluginId], is_done: bool) -> Wording:
    names = list(map(str, pruned))
    count = plural(len(names), "auto-installed plugin")
    line = f"{did(is_done, 'remove')} {count}: {', '.join(names)}"
    lines = [line if names else f"Nothing to prune (scope: {scope})."]
    return Wording(lines, {"scope": scope, "pruned": names}, "Remove them?")
