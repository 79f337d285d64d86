"""`sync`, `lock` and `seed`."""

from functools import partial
from pathlib import Path

import click

from marketplace.cli import changing, comparisons, options
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, did, installation_for
from marketplace.model.errors import MktError
from marketplace.model.ids import RECORD_SCOPES
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.lock_merge import Side
from marketplace.model.lockfile import Lock
from marketplace.model.text import abridged, plural
from marketplace.ops import lock as lock_op
from marketplace.ops import seed as seed_op
from marketplace.ops import sync as sync_op
from marketplace.state.places import Places
from marketplace.state.seeds import is_seed

_PLANNED = {
    "fetched": "would fetch",
    "moved": "would move",
    "installed": "would install",
    "updated": "would update",
    "removed": "would remove",
}
_BASELINE = click.option(
    "--from", "baseline", type=options.FILE, help="A settings-shaped file, for user scope."
)
_LEAN = click.option(
    "--lean", is_flag=True, help="Fetch only the catalogs and these plugins, for CI and images."
)
_LOCKABLE = options.scope(
    None, choices=("project", "user", "managed"), help="Whose settings.  [default: project]"
)


@click.command()
@options.scope(None, choices=RECORD_SCOPES, help="Only this scope.  [default: all]")
@_BASELINE
@click.option("--locked", is_flag=True, help="Fail unless the lock is there and in step.")
@_LEAN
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
    _require_one_scope(call, scope)
    if call.offline and not call.seed:
        call = call._replace(seed=next(filter(is_seed, Places.from_environment().seeds), None))
    plan = partial(sync_op.sync, scope=scope, locked=locked, prunes=prune)
    planner = comparisons.heeding_no_new_code(call, plan, lambda result: result.compared)
    try:
        return _run_sync(call, planner)
    except MktError as error:
        if not sync_op.has_banned(installation_for(call)):
            raise
        return _run_sync(call, partial(sync_op.only_remove_banned, obstacle=error))


def _run_sync(call: Call, planner: changing.Planner[sync_op.Result]) -> int:
    if call.check:
        return changing.check(
            call,
            lambda draft, session: sync_op.with_edits(draft, planner(draft, session)),
            _word_sync,
            "out_of_sync",
        )
    return changing.run(call, planner, _word_sync)


@click.command()
@click.argument("names", nargs=-1, shell_complete=INSTALLED)
@_LOCKABLE
@_BASELINE
@click.option("--upgrade", is_flag=True, help="Renew the pins of NAMES, or all of them.")
@click.option("--ours", metavar="PLUGIN", multiple=True, help="In a merge, keep our pin of this.")
@click.option(
    "--theirs", metavar="PLUGIN", multiple=True, help="In a merge, take their pin of this."
)
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if the lock is out of step.")
@options.no_new_code("With --upgrade, refuse")
@options.shared(changes=True, fetches=True, seeks_lock=True)
def lock(
    call: Call,
    names: tuple[str, ...],
    scope: str | None,
    upgrade: bool,
    ours: tuple[str, ...],
    theirs: tuple[str, ...],
) -> int:
    """Pin the declared marketplaces and plugins in mkt.lock.

    \b
    Examples:
      mkt lock
      mkt lock --upgrade lint@tools
    """
    _require_one_scope(call, scope)
    if (names or call.no_new_code) and not upgrade:
        raise options.usage("NAMES and --no-new-code go with --upgrade.")
    if both := set(ours) & set(theirs):
        raise options.usage(f"{min(both)} cannot be both --ours and --theirs.")
    sides: dict[str, Side] = dict.fromkeys(ours, "ours")
    sides.update(dict.fromkeys(theirs, "theirs"))
    arguments = lock_op.Arguments(
        scope or "project", names if upgrade else None, sides, not call.check
    )
    plan = partial(lock_op.lock, arguments=arguments)
    planner = comparisons.heeding_no_new_code(call, plan, lambda result: result.compared)
    word = partial(_word_lock, upgrade)
    if call.check:
        return changing.check(call, planner, word, "lock_outdated")
    return changing.run(call, planner, word)


@click.command()
@click.argument("folder", type=click.Path(resolve_path=True, path_type=Path))
@_LOCKABLE
@_BASELINE
@_LEAN
@options.shared(changes=True, fetches=True, seeks_lock=True)
def seed(call: Call, folder: Path, scope: str | None) -> int:
    """Build a folder that provisions machines with no network."""
    _require_one_scope(call, scope)

    def word(index: Lock, is_done: bool) -> Wording:
        plugins, marketplaces = sorted(map(str, index.plugins)), sorted(index.marketplaces)
        fields = {"seed": str(folder), "plugins": plugins, "marketplaces": marketplaces}
        verb = "holds" if is_done else "would hold"
        return Wording([f"{folder} {verb} {_counts(index)}."], fields)

    return changing.run(call, partial(seed_op.seed, target=folder, scope=scope or "project"), word)


def _require_one_scope(call: Call, scope: str | None) -> None:
    if call.baseline and scope not in (None, "user"):
        raise options.usage("--from applies to user scope.")


def _counts(lock: Lock) -> str:
    return (
        f"{plural(len(lock.plugins), 'plugin')} and {plural(len(lock.marketplaces), 'marketplace')}"
    )


def _word_sync(result: sync_op.Result, is_done: bool) -> Wording:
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


def _word_lock(is_upgrade: bool, result: lock_op.Locked, is_done: bool) -> Wording:
    path, old, new, held, was_merged, compared, unsynced = result
    if not old.plugins and not new.plugins and not new.marketplaces:
        return Wording(["There are no plugins to pin."], {"lock": str(path), "results": []})
    by_plugin, rows, lines = {each.package.id: each for each in compared}, [], []
    for plugin, pin in sorted(new.plugins.items(), key=lambda item: str(item[0])):
        row = present(version=pin.version, commit=pin.commit, hash=pin.hash, held=pin.held)
        row = {"pluginId": str(plugin), **row, "changed": old.plugins.get(plugin) != pin}
        if comparison := by_plugin.get(plugin):
            row |= comparisons.to_json(comparison)
            lines += comparisons.lines(comparison, is_done=is_done)
        elif row["changed"]:
            lines.append(f"{'pinned' if is_done else 'would pin'} {plugin} {pin.version}")
        rows.append(row)
    gone = sorted(old.plugins.keys() - new.plugins.keys())
    lines += (f"{'unpinned' if is_done else 'would unpin'} {plugin}" for plugin in gone)
    summary = f"{path} {'would pin' if lines and not is_done else 'pins'} {_counts(new)}."
    if is_upgrade and not lines:
        lines.append(f"No {'other ' if held else ''}plugin has changed at its source.")
    lines.append(summary)
    if unsynced and is_done:
        lines.append(f"`mkt sync` installs {abridged([p.name for p in unsynced], 3)}.")
    lines[:0] = (f"{plugin} is held. `mkt unpin {plugin}` lets it move." for plugin in held)
    if was_merged:
        merged = f"merged both sides of {path}; `git add` it to finish"
        lines.insert(0, merged if is_done else f"would merge both sides of {path}")
    return Wording(lines, {"lock": str(path), "results": rows}, tells_settings=True)
