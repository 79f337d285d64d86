"""`lock`."""

from functools import partial

import click

from marketplace.cli import changing, comparisons, options, provisioning
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording
from marketplace.model.jsontext import present
from marketplace.model.lock_merge import Side
from marketplace.model.text import abridged
from marketplace.ops import lock as op


@click.command()
@click.argument("names", nargs=-1, shell_complete=INSTALLED)
@provisioning.LOCKABLE
@provisioning.BASELINE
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
    provisioning.require_one_scope(call, scope)
    if (names or call.no_new_code) and not upgrade:
        raise options.usage("NAMES and --no-new-code go with --upgrade.")
    if both := set(ours) & set(theirs):
        raise options.usage(f"{min(both)} cannot be both --ours and --theirs.")
    sides: dict[str, Side] = dict.fromkeys(ours, "ours")
    sides.update(dict.fromkeys(theirs, "theirs"))
    arguments = op.Arguments(scope or "project", names if upgrade else None, sides, not call.check)
    plan = partial(op.lock, arguments=arguments)
    planner = comparisons.heeding_no_new_code(call, plan, lambda result: result.compared)
    word = partial(_word, upgrade)
    if call.check:
        return changing.check(call, planner, word, "lock_outdated")
    return changing.run(call, planner, word)


def _word(is_upgrade: bool, result: op.Locked, is_done: bool) -> Wording:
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
    verb = "would pin" if lines and not is_done else "pins"
    if is_upgrade and not lines:
        lines.append(f"No {'other ' if held else ''}plugin has changed at its source.")
    lines.append(f"{path} {verb} {provisioning.counts(new)}.")
    if unsynced and is_done:
        lines.append(f"`mkt sync` installs {abridged([p.name for p in unsynced], 3)}.")
    lines[:0] = (f"{plugin} is held. `mkt unpin {plugin}` lets it move." for plugin in held)
    if was_merged:
        merged = f"merged both sides of {path}; `git add` it to finish"
        lines.insert(0, merged if is_done else f"would merge both sides of {path}")
    return Wording(lines, {"lock": str(path), "results": rows}, tells_settings=True)
