"""`details`: all that a plugin is and does, installed or not."""

from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.jsontext import JsonObject, as_object, present
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.lookup.health import offered
from marketplace.ops.lookup.selection import parse_plugin, pick, records_here
from marketplace.ops.resolving.choice import find_listed
from marketplace.ops.resolving.markets import Markets
from marketplace.ops.resolving.package import installed_plugin
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.inventory import components
from marketplace.state.plugin import Plugin


def details(config: Configuration, session: Session, text: str) -> Result:
    """An installed plugin is described as installed. No command of a plugin is ever run."""
    records = [r for r in records_here(config) if config.records.folder(r).is_dir()]
    plugin = pick(text, (record.plugin for record in records)) or parse_plugin(text)
    if not plugin.marketplace:
        entries = offered(config)
        if not (found := pick(text, entries)):
            advice = did_you_mean(text, (known.name for known in entries))
            raise MktError(
                "not_found", f'Plugin "{text}" not found in any added marketplace.{advice}'
            )
        plugin = found
    record = next((record for record in records if record.plugin == plugin), None)
    markets = Markets(config, session, register=False)
    markets.heeds_project = False
    try:
        if not config.registry.find(plugin.marketplace) and config.declarations(plugin.marketplace):
            raise MktError(
                "not_found", f'"{plugin.marketplace}" is declared but not fetched. Run `mkt sync`.'
            )
        listed = find_listed(markets, plugin, may_refresh=not record)
    except MktError as error:
        if not record:
            raise
        config.warn(error.message)
        listed = None
    entry, version, commit = listed.entry if listed else {}, None, None
    if listed and listed.is_in_place:
        read = Plugin(listed.market.root / listed.source.path, entry)
    elif record:
        read, version, commit = (
            installed_plugin(config, record, entry),
            record.version,
            record.commit,
        )
    elif listed and listed.runs_command:
        config.warn(f"{plugin} is installed by running a command, so only its entry is described.")
        read = Plugin(session.workspace.new_folder(), entry)
    else:
        from marketplace.ops.resolving import staging
        from marketplace.ops.resolving.package import Revision

        assert listed
        staging.require_permission(config, session, listed, is_dependency=False)
        package = staging.fetch_package(config, session, listed, Revision())
        read, version, commit = package.plugin, package.version, package.revision.commit
    manifest = read.manifest
    fields = present(
        pluginId=str(plugin),
        displayName=manifest.get("displayName"),
        version=version or read.version or "unknown",
        description=manifest.get("description"),
        author=as_object(manifest.get("author")).get("name"),
        homepage=manifest.get("homepage"),
        license=manifest.get("license"),
        marketplace=listed and str(listed.market.source),
        source=listed and listed.source.label,
        commit=commit,
        installed=bool(record),
        scope=record and record.scope,
        enabled=config.is_enabled(plugin),
        options=read.options,
        dependencies=[present(pluginId=str(p), range=r) for p, r in read.dependencies(plugin)],
        components=[component.to_json() for component in components(read)],
    )
    return Result(_lines(fields), fields)


def _lines(fields: JsonObject) -> list[str]:
    state = "enabled" if fields["enabled"] else "disabled"
    status = f"{state}, at {fields['scope']} scope" if fields["installed"] else "not installed"
    facts = ("description", "author", "license", "homepage", "marketplace", "source", "commit")
    lines = [f"{fields['pluginId']} {fields['version']} ({status})"]
    lines += [f"  {fact.capitalize() + ':':<13}{fields[fact]}" for fact in facts if fact in fields]
    passive: dict[str, list[str]] = {}
    for component in fields["components"]:
        if not component["runsCode"]:
            passive.setdefault(component["kind"], []).append(component["name"])
    sections = {
        "Options": [
            f"{key} ({o.get('type')}): {o.get('description')}"
            for key, o in fields["options"].items()
        ],
        "Dependencies": [
            f"{d['pluginId']} {d.get('range', '')}".strip() for d in fields["dependencies"]
        ],
        "Components": [
            f"{plural(len(names), kind)}: {', '.join(names)}" for kind, names in passive.items()
        ],
        "Runs code": [
            f"! {c['kind']} {c['name']}: {c['command']}"
            for c in fields["components"]
            if c["runsCode"]
        ]
        or ["nothing"],
    }
    for heading, items in sections.items():
        lines += ["", heading, *(f"  {item}" for item in items)] if items else []
    return lines
