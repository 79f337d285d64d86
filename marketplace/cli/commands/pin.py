"""`pin` and `unpin`."""

from functools import partial

import click

from marketplace.cli import changing, comparisons, options
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording
from marketplace.model.ids import RECORD_SCOPES
from marketplace.ops import pin as op
from marketplace.resolve.comparison import Comparison

_SCOPE = options.scope(None, choices=RECORD_SCOPES, help="Whose install.  [default: the nearest]")


@click.command()
@click.argument("plugin", shell_complete=INSTALLED)
@options.at("Move it to this first")
@_SCOPE
@options.no_new_code()
@options.shared(changes=True, fetches=True, seeks_lock=True)
def pin(call: Call, plugin: str, at: str | None, scope: str | None) -> int:
    """Hold a plugin, so that no update moves it.

    \b
    Examples:
      mkt pin lint
      mkt pin lint --at 1.4.2 --scope project
    """
    plan = partial(op.pin, text=plugin, scope=scope, at=at)
    planner = comparisons.heeding_no_new_code(call, plan, lambda result: result)
    return changing.run(call, planner, _word_pin)


@click.command()
@click.argument("plugin", shell_complete=INSTALLED)
@_SCOPE
@options.shared(changes=True, seeks_lock=True)
def unpin(call: Call, plugin: str, scope: str | None) -> int:
    """Let updates move a plugin again."""
    return changing.run(call, lambda draft, _: op.unpin(draft, plugin, scope), _word_unpin)


def _word_pin(compared: list[Comparison], is_done: bool) -> Wording:
    slot, package = compared[0].slot, compared[0].package
    moved = (each for each in compared if each.status != "unchanged")
    lines = [line for each in moved for line in comparisons.lines(each, is_done=is_done)]
    verb = "is" if is_done else "would be"
    lines.append(f"{package.id} {verb} held at {package.version} (scope: {slot.scope}).")
    fields = comparisons.to_json(compared[0]) | {"version": package.version}
    question = comparisons.question(compared)
    return Wording(lines, fields, question, tells_settings=True, compared=compared)


def _word_unpin(result: op.Unpinned, is_done: bool) -> Wording:
    plugin, scope, was_held, stays_locked = result
    freed = "is no longer" if is_done else "would no longer be"
    line = f"{plugin} {freed if was_held else 'is not'} held (scope: {scope})."
    if stays_locked:
        line += " The lock still pins it until it is updated."
    return Wording([line], {"pluginId": str(plugin), "scope": scope})
