"""`sync`."""

from functools import partial

import click

from marketplace.cli import changing, comparisons, options, provisioning
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, did, installation_for
from marketplace.model.errors import MktError
from marketplace.model.ids import RECORD_SCOPES
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.text import plural
from marketplace.ops import sync as op
from marketplace.state.places import Places
from marketplace.state.seeds import is_seed

_PLANNED = {
    "fetched": "would fetch",
    "moved": "would move",
    "installed": "would install",
    "updated": "would update",
    "removed": "would remove",
}


@click.command()
@options.scope(None, choices=RECORD_SCOPES, help="Only this scope.  [default: all]")
@provisioning.BASELINE
@click.option("--locked", is_flag=True, help="Fail unless the lock is there and in step.")
@provisioning.LEAN
@click.option("--prune", is_flag=True, help="Uninstall what the scope no longer names.")
@click.option("--check", is_flag=True, help="Change nothing; exit 1 on any difference.")
@click.option("--seed", type=options.FOLDER, help="Install from a folder that `mkt seed` built.")
@options.no_new_code()
@options.shared(changes=True, fetches=True, seeks_lock=True)
def sync(call: Call, scope: str | None, locked: bool, prune: bool) -> int:
    """Install all that the settings declare, and remove what is banned.

    \b
    Examples:
      mkt sync
      mkt sync --locked --lean --json
      mkt sync --offline --seed /opt/plugins
    """
    provisioning.require_one_scope(call, scope)
    if call.offline and not call.seed:
        call = call._replace(seed=next(filter(is_seed, Places.from_environment().seeds), None))
    plan = partial(op.sync, scope=scope, locked=locked, prunes=prune)
    planner = comparisons.heeding_no_new_code(call, plan, lambda result: result.compared)
    try:
        return _run(call, planner)
    except MktError as error:
        if not op.has_banned(installation_for(call)):
            raise
        return _run(call, partial(op.only_remove_banned, obstacle=error))


def _run(call: Call, planner: changing.Planner[op.Result]) -> int:
    if call.check:
        return changing.check(
            call,
            lambda draft, session: op.with_edits(draft, planner(draft, session)),
            _word,
            "out_of_sync",
        )
    return changing.run(call, planner, _word)


def _word(result: op.Result, is_done: bool) -> Wording:
    lines, rows = [], []
    for former, name, source in result.followed:
        verb, where = ("move", source) if former == name else ("rename", name)
        lines.append(
            f"{did(is_done, verb).lower()} marketplace {former} to {where}, as policy says"
        )
    for marketplace, was_there in result.marketplaces:
        verb = "moved" if was_there else "fetched"
        line = f"{verb if is_done else _PLANNED[verb]} marketplace {marketplace.name}"
        lines.append(f"{line} at {marketplace.commit[:12]}" if marketplace.commit else line)
    for record, status, comparison, banned in result.plugins:
        plugin, (scope, project), version = str(record.plugin), record.slot, record.version
        row = present(pluginId=plugin, scope=scope, version=version, commit=record.commit)
        row |= {"status": status, "changed": status != "unchanged"}
        if banned:
            row |= present(reason=banned.cause, projectPath=project and str(project))
        rows.append((comparisons.to_json(comparison) if comparison else {}) | row)
        if comparison and comparison.before:
            lines += comparisons.lines(comparison, is_done=is_done)
        elif banned:
            verb = status if is_done else _PLANNED[status]
            what = f"{plugin} {version} ({record.slot}), but not its data"
            lines.append(f"{verb} {what}. {banned.cause}")
        elif status != "unchanged":
            verb = status if is_done else _PLANNED[status]
            lines.append(f"{verb} {plugin} {version} ({scope})")
            lines += comparisons.code_lines(comparison) if comparison else []
    changed = sum(row["changed"] for row in rows)
    verb = "changed" if is_done else "would change"
    lines.append(f"{plural(changed, 'plugin')} {verb}, {len(rows) - changed} unchanged.")
    fields: JsonObject = {"results": rows}
    if result.followed:
        fields["followed"] = [
            {"from": former, "to": name, "source": source.to_json()}
            for former, name, source in result.followed
        ]
    if unmet := {error.message: error.code for error in result.unmet}:
        lines += (f"Not done: {message}" for message in unmet)
        fields["errors"] = [{"failureCode": unmet[text], "message": text} for text in unmet]
    return Wording(
        lines, fields, failure=next(iter(unmet.values()), None), is_fresh=result.is_fresh
    )
