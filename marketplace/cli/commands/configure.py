"""`configure`."""

import json
import sys

import click

from marketplace.cli import options
from marketplace.cli.completion import INSTALLED
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, did, installation_for, report
from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.options import Option
from marketplace.ops import configure as op


@click.command()
@click.argument("plugin", shell_complete=INSTALLED)
@click.argument("settings", metavar="[KEY=VALUE]...", nargs=-1)
@click.option(
    "--values-stdin", is_flag=True, help="Read a JSON object of strings; best for secrets."
)
@options.shared(changes=True, subject=lambda given: {"pluginId": given["plugin"]})
def configure(call: Call, plugin: str, settings: tuple[str, ...], values_stdin: bool) -> int:
    """Show or set a plugin's options.

    \b
    Examples:
      mkt configure deploy@tools region=eu
      mkt configure deploy@tools --values-stdin < secrets.json
    """
    if settings and values_stdin:
        raise options.usage("Give KEY=VALUE or --values-stdin, not both.")
    if not settings and not values_stdin:
        installation = installation_for(call)
        return report(call, _word_options(op.show(installation, plugin)), installation.warnings)
    from marketplace.cli import changing  # showing the options needs none of it

    values = _values_from_stdin() if values_stdin else options.pairs(settings, "KEY=VALUE")
    return changing.run(call, lambda draft, _: op.configure(draft, plugin, values), _word_saved)


def _values_from_stdin() -> dict[str, str]:
    data, origin, code = (
        sys.stdin.buffer.read(jsontext.MAX_BYTES + 1),
        "Standard input",
        "invalid_option",
    )
    values = jsontext.parse_object(jsontext.decode(data, origin, code), origin, code)
    if not all(isinstance(value, str) for value in values.values()):
        raise MktError(code, f"{origin} must hold a JSON object of strings.")
    return values


def _fields(result: op.Configured) -> JsonObject:
    name = result.manifest.display_name or result.plugin.name
    return {"pluginId": str(result.plugin), "displayName": name, "unconfigured": result.unset}


def _word_saved(result: op.Configured, is_done: bool) -> Wording:
    saved = (
        f"{did(is_done, 'save')} {', '.join(result.saved)}" if result.saved else "Nothing to save"
    )
    return Wording([f"{saved} for {result.plugin}."], _fields(result) | {"saved": result.saved})


def _word_options(result: op.Configured) -> Wording:
    known, lines = result.manifest.options, []
    inputs = {key: _input(option, result.stored.get(key)) for key, option in known.items()}
    for key, option in known.items():
        state = "(secret)" if option.is_secret else inputs[key]
        if key in result.unset:
            state = "not set, required" if option.is_required else "not set"
        lines.append(f"{key} ({option.type}): {state} — {option.description}")
    choices = {k: ["true", "false"] if o.type == "boolean" else o.choices for k, o in known.items()}
    fields = _fields(result) | {
        "schema": {key: option.schema for key, option in known.items()},
        "inputs": inputs,
        "choices": {key: listed for key, listed in choices.items() if listed},
        "configured": [key for key in known if key not in result.unset],
    }
    return Wording(lines or [f"{result.plugin} has no options."], fields)


def _input(option: Option, stored: object) -> str:
    """What a form would show at first."""
    first_choice = False if option.type == "boolean" else next(iter(option.choices), "")
    value = next(value for value in (stored, option.default, first_choice) if value is not None)
    if option.is_secret:
        return ""
    return value if isinstance(value, str) else json.dumps(value)
