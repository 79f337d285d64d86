"""`install`."""

from collections.abc import Sequence
from functools import partial

import click

from marketplace.cli import changing, comparisons, options
from marketplace.cli.completion import AVAILABLE
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, one_or_many, succeeded
from marketplace.cli.sources import marketplace_source
from marketplace.model.ids import SCOPES
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.text import plural
from marketplace.model.typed import is_source
from marketplace.ops import install as op
from marketplace.resolve.admission import typed_plugin_source

_LINES_SHOWN = 5


@click.command()
@click.argument("plugins", nargs=-1, required=True, shell_complete=AVAILABLE)
@options.scope("user")
@click.option("--marketplace", metavar="SOURCE", help="Install from here, adding it if it is new.")
@click.option(
    "--marketplace-scope",
    type=click.Choice(SCOPES),
    help="Declare the marketplace here, not in user settings.",
)
@options.at("Install and hold this")
@click.option("--config", metavar="KEY=VALUE", multiple=True, help="Set an option. Repeatable.")
@options.shared(changes=True, fetches=True, subject=options.plugin_and_scope)
def install(
    call: Call,
    plugins: tuple[str, ...],
    scope: str,
    marketplace: str | None,
    marketplace_scope: str | None,
    config: tuple[str, ...],
    at: str | None,
) -> int:
    """Install plugins, all of them or none.

    Each is NAME, NAME@MARKETPLACE, or a repository or folder that has one plugin.

    \b
    Examples:
      mkt install code-review --marketplace anthropics/claude-plugins-official
      mkt install lint@tools format@tools --scope project
      mkt install obra/superpowers
      mkt install ./my-plugin
    """
    if marketplace is not None and any(map(is_source, plugins)):
        raise options.usage("With --marketplace, name a plugin, not another source.")
    if marketplace is not None and any("@" in text for text in plugins):
        raise options.usage(
            "With --marketplace, name the plugin without @. For a version, use --at."
        )
    if (config or at) and len(plugins) > 1:
        raise options.usage("--config and --at need exactly one plugin.")
    values = options.pairs(config, "KEY=VALUE")
    source = marketplace_source(call, marketplace)
    typed = [typed_plugin_source(text) if is_source(text) else text for text in plugins]
    arguments = op.Arguments(typed, scope, source, marketplace_scope, values, at)
    return changing.run(
        call, partial(op.install, arguments=arguments), partial(_word, plugins, arguments)
    )


def _word(
    typed: Sequence[str], arguments: op.Arguments, result: op.Result, is_done: bool
) -> Wording:
    rows = [_row(arguments, installed, is_done) for installed in result.plugins]
    if len(rows) == 1 and not arguments.source:
        rows[0]["plugin"] = typed[0]
    lines = []
    for row, installed in zip(rows, result.plugins, strict=True):
        lines += [row["message"], *_code_lines(installed)]
    return Wording(lines, one_or_many(rows, scope=arguments.scope), is_fresh=result.is_fresh)


def _code_lines(installed: op.Installed) -> list[str]:
    """A few lines for each plugin that arrives. `details` has the rest."""
    lines: list[str] = []
    for plugin, code, risks in installed.arrivals:
        own = "" if plugin == installed.package.id else f"{plugin.name}: "
        told = [f"{own}{part.kind} {part.name}: {part.command}" for part in code]
        told[:0] = (own + comparisons.risk_text(risk) for risk in risks if risk.severity != "note")
        lines += (f"  ! {line}" for line in told[:_LINES_SHOWN])
        if len(told) > _LINES_SHOWN:
            lines.append(f"  … and {len(told) - _LINES_SHOWN} more: `mkt details {plugin}`")
    return lines


def _row(arguments: op.Arguments, installed: op.Installed, is_done: bool) -> JsonObject:
    package, was_there, brought, available, unset, arrivals = installed
    plugin, scope = str(package.id), arguments.scope
    message = succeeded(is_done, "install", f"plugin: {plugin} (scope: {scope})")
    if was_there:
        message = f'Plugin "{plugin}" is already installed (scope: {scope})'
    if package.pin and package.pin.held:
        message += f", held at {package.version}"
    if available:
        message += f". {available} is available: `mkt update {plugin}`"
    if brought:
        count = plural(len(brought), "dependency", "dependencies")
        message += f" (+ {count}: {', '.join(dependency.name for dependency in brought)})"
    return present(
        plugin=plugin,
        pluginId=plugin,
        scope=scope,
        version=package.version,
        dependencies=list(map(str, brought)),
        installedVersion=package.version if was_there else None,
        availableVersion=available,
        configApplied=True if arguments.options else None,
        unsetOptionCount=len(unset) or None,
        newCode=[
            comparisons.component_json(part) | {"change": "new", "pluginId": str(each.plugin)}
            for each in arrivals
            for part in each.code
        ],
        risks=[
            comparisons.risk_json(risk) | {"pluginId": str(each.plugin)}
            for each in arrivals
            for risk in each.risks
        ],
        message=message,
    )
