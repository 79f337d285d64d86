"""`details`."""

from functools import partial

import click

from marketplace.cli import comparisons, options, sessions
from marketplace.cli.completion import AVAILABLE
from marketplace.cli.options import Call
from marketplace.cli.problems import problem_fields
from marketplace.cli.reporting import Wording
from marketplace.cli.sources import marketplace_source
from marketplace.content import tokens
from marketplace.content.catalog import NO_ENTRY
from marketplace.content.inventory import Component, components
from marketplace.content.risks import risks_of
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import present
from marketplace.model.manifest import Manifest
from marketplace.model.text import plural
from marketplace.ops import details as op

_FACTS = (
    "description",
    "author",
    "license",
    "homepage",
    "marketplace",
    "source",
    "commit",
    "hash",
    "path",
)


@click.command()
@click.argument("plugin", shell_complete=AVAILABLE)
@options.at("Describe this")
@click.option("--versions", is_flag=True, help="Also list the versions that it has had.")
@click.option("--marketplace", metavar="SOURCE", help="Look here, without adding it.")
@options.shared(fetches=True)
def details(
    call: Call, plugin: str, at: str | None, versions: bool, marketplace: str | None
) -> int:
    """Show all that a plugin holds and runs, installed or not."""
    if marketplace is not None and "@" in plugin:
        raise options.usage("With --marketplace, name the plugin without @.")
    source = marketplace_source(call, marketplace)
    arguments = op.Arguments(plugin, source, at, versions)
    return sessions.inspect(call, partial(op.details, arguments=arguments), _word)


def _word(found: op.Details) -> Wording:
    state, manifest = found.state, (found.plugin or NO_ENTRY).manifest
    parts = components(found.plugin) if found.plugin else []
    risks = risks_of(found.plugin) if found.plugin else []
    is_installed = bool(state and (state.record or state.plugin))
    fields = present(
        pluginId=str(found.id),
        displayName=manifest.display_name,
        version=found.version or "unknown",
        description=manifest.description,
        author=manifest.author,
        homepage=manifest.homepage,
        license=manifest.license,
        marketplace=str(found.source) if found.source else None,
        source=found.origin.label if found.origin else None,
        commit=found.commit,
        hash=found.hash,
        tokens=tokens.estimate(found.plugin) if found.plugin else None,
        risks=list(map(comparisons.risk_json, risks)),
        installed=is_installed,
        scope=state.slot.scope if state and is_installed else None,
        path=str(state.folder) if state and state.folder else None,
        enabled=bool(state and state.is_enabled),
        options={key: option.schema for key, option in manifest.options.items()},
        dependencies=[
            present(pluginId=str(p), range=asked) for p, asked in manifest.needs(found.id)
        ],
        components=list(map(comparisons.component_json, parts)),
    )
    status = "not installed"
    if state and is_installed:
        status = f"{'enabled' if state.is_enabled else 'disabled'}, at {state.slot.scope} scope"
    lines = [f"{found.id} {fields['version']} ({status})"]
    lines += [f"  {fact.capitalize() + ':':<13}{fields[fact]}" for fact in _FACTS if fact in fields]
    sections = {"Problems": [problem.message for problem in state.errors] if state else []}
    if found.plugin:
        lines.append(f"  {'Tokens:':<13}about {fields['tokens']:,} in every conversation")
        sections |= _sections(found.id, manifest, parts)
        sections["Risks"] = [f"! {comparisons.risk_text(risk)}" for risk in risks]
    if found.versions is not None:
        known = found.versions.items()
        fields["versions"] = [present(version=v, commit=revision.commit) for v, revision in known]
        listed = [
            f"{version}  {(revision.commit or '')[:12]}".strip() for version, revision in known
        ]
        sections["Versions"] = listed or ["none but the present one"]
    for heading, items in sections.items():
        lines += ["", heading, *(f"  {item}" for item in items)] if items else []
    return Wording(lines, fields | (problem_fields(state) if state else {"loads": False}))


def _sections(plugin: PluginId, manifest: Manifest, parts: list[Component]) -> dict[str, list[str]]:
    passive: dict[str, list[str]] = {}
    code = []
    for part in parts:
        if part.command is None:
            passive.setdefault(part.kind, []).append(part.name)
        else:
            code.append(f"! {part.kind} {part.name}: {part.command}")
            if part.condition and part.condition not in part.name:
                code.append(f"    only if {part.condition}")
            code += (f"    runs {path}" for path in part.files if path != part.command)
    return {
        "Options": [f"{key} ({o.type}): {o.description}" for key, o in manifest.options.items()],
        "Dependencies": [
            f"{needed} {asked or ''}".strip() for needed, asked in manifest.needs(plugin)
        ],
        "Components": [f"{plural(len(n), kind)}: {', '.join(n)}" for kind, n in passive.items()],
        "Runs code": code or ["nothing"],
    }
