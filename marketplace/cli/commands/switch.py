"""`enable` and `disable`."""

from collections.abc import Sequence

import click

from marketplace.cli import changing, options
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, did, one_or_many, succeeded
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import plural
from marketplace.ops import switch as op

_SCOPE = options.scope(None, help="Whose settings.  [default: the nearest that names it]")


@click.command()
@click.argument("plugins", nargs=-1, required=True, shell_complete=INSTALLED)
@_SCOPE
@options.shared(changes=True, subject=options.plugin_and_scope)
def enable(call: Call, plugins: tuple[str, ...], scope: str | None) -> int:
    """Turn plugins on, with what they depend on."""
    return _switch(call, plugins, scope, on=True)


@click.command()
@click.argument("plugins", nargs=-1, shell_complete=INSTALLED)
@_SCOPE
@click.option("-a", "--all", "everything", is_flag=True, help="Every plugin, in every scope.")
@options.shared(changes=True, subject=options.plugin_and_scope)
def disable(call: Call, plugins: tuple[str, ...], scope: str | None, everything: bool) -> int:
    """Turn plugins off, and keep them installed."""
    if plugins and not everything:
        return _switch(call, plugins, scope, on=False)
    if plugins or scope or not everything:
        raise options.usage("Name a plugin, or give --all with no plugin and no scope.")
    return changing.run(call, lambda draft, _: op.disable_all(draft), _word_all)


def _word_all(disabled: set[PluginId], is_done: bool) -> Wording:
    return Wording([f"{did(is_done, 'disable')} {plural(len(disabled), 'plugin')}"], {"all": True})


def _switch(call: Call, plugins: Sequence[str], scope: str | None, *, on: bool) -> int:
    def word(results: list[op.Switched], is_done: bool) -> Wording:
        rows = [_row(each, "enable" if on else "disable", is_done) for each in results]
        return Wording([row["message"] for row in rows], one_or_many(rows))

    return changing.run(call, lambda draft, _: op.switch(draft, plugins, scope, on=on), word)


def _row(switched: op.Switched, verb: str, is_done: bool) -> JsonObject:
    typed, plugin, scope, was_so = switched
    row = {"plugin": typed, "pluginId": str(plugin), "scope": scope}
    if was_so:
        message = f"Plugin {plugin.name} is already {verb}d (scope: {scope})"
        return row | {"alreadyInGoalState": True, "message": message}
    return row | {"message": succeeded(is_done, verb, f"plugin: {plugin.name} (scope: {scope})")}
