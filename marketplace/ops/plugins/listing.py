"""`list` and `marketplace list`. They write nothing and use no network."""

import os.path
from collections.abc import Iterator
from pathlib import Path

from marketplace.model.entries import plugin_source
from marketplace.model.errors import MktError, from_os_error
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.sources import Source
from marketplace.model.text import human_size
from marketplace.ops.lookup.health import Standing, offered, refusal, standing, suggest_migration
from marketplace.ops.lookup.selection import not_installed, pick
from marketplace.state.configuration import Configuration
from marketplace.state.plugin import MANIFEST, Plugin
from marketplace.state.records import Record
from marketplace.state.registry import Registration, head_commit
from marketplace.state.settings import enabled_plugins, is_on
from marketplace.system import files

_Problem = tuple[str, JsonObject]


def list_plugins(config: Configuration) -> list[JsonObject]:
    """One row for each record, then those that are only declared, then skills-folder plugins."""
    records = sorted(config.records.all(), key=lambda record: str(record.plugin))
    used = {record.plugin.marketplace for record in records}
    markets = {k.name: (k, standing(config, k)) for k in config.registry.all() if k.name in used}
    here = {r.plugin: r for r in records if r.applies_in(config.places.project)}
    rows = [_row(config, r, markets.get(r.plugin.marketplace), here) for r in records]
    for name, (_, (catalog, _, _)) in markets.items():
        if catalog:
            suggest_migration(config, name, catalog)
    if config.records.is_version_1:
        config.warn("The install records have the old format. Run `mkt migrate`.")
    if (config.places.own / "pending.json").exists():
        config.warn("A change is under way, or was interrupted. `mkt doctor --fix` settles it.")
    return [*rows, *_declared_only(config, here), *_from_skills_folder(config)]


def list_available(config: Configuration) -> list[JsonObject]:
    return [
        present(
            pluginId=str(plugin),
            name=plugin.name,
            marketplaceName=plugin.marketplace,
            source=entry.get("source"),
            description=entry.get("description"),
            version=entry.get("version"),
        )
        for plugin, entry in offered(config).items()
        if not config.records.of(plugin)
    ]


def add_data_sizes(config: Configuration, rows: list[JsonObject], only: str) -> None:
    """For one plugin, or for all if `only` is empty."""
    ids = [PluginId.parse(row["id"]) for row in rows]
    chosen = pick(only, ids) if only else None
    if only and not chosen:
        raise not_installed(only, ids)
    for plugin, row in zip(ids, rows, strict=True):
        if chosen in (None, plugin):
            size = files.size(config.places.data(plugin).resolve())
            row["dataDirSize"] = {"bytes": size, "human": human_size(size)}


def list_marketplaces(config: Configuration) -> list[JsonObject]:
    rows = []
    for name in sorted(
        {*(known.name for known in config.registry.all()), *config.declared_names()}
    ):
        known, declared = config.registry.find(name), config.declarations(name)
        source = known.source if known else declared[0].source
        row: JsonObject = {"name": name} | _flat(source)
        if known:
            catalog, status, reason = standing(config, known)
            row |= present(installLocation=str(known.location), commit=head_commit(known.location))
            row |= present(lastUpdated=known.fields.get("lastUpdated"))
            if catalog:
                suggest_migration(config, name, catalog)
        elif declared[0].problem or not source:
            status, reason = "damaged", f"{declared[0].file}: {declared[0].problem}"
        else:
            absent = "declared", "It is declared but not fetched. Run `mkt sync`."
            status, reason = refusal(config, name, name, source) or absent
        scopes = list(dict.fromkeys(declaration.scope for declaration in declared))
        rows.append(
            row | present(registered=bool(known), scopes=scopes, status=status, reason=reason)
        )
    return rows


def _flat(source: Source | None) -> JsonObject:
    shown = ("source", "repo", "url", "path", "package", "ref", "sparsePaths")
    fields = source.redacted() | {"label": str(source)} if source else {"source": "unknown"}
    return {key: fields[key] for key in (*shown, "label") if key in fields}


def _row(
    config: Configuration,
    record: Record,
    market: tuple[Registration, Standing] | None,
    here: dict[PluginId, Record],
) -> JsonObject:
    plugin, folder = record.plugin, config.records.folder(record)
    row = present(
        id=str(plugin),
        version=record.version,
        scope=record.scope,
        enabled=config.is_enabled(plugin),
        installed=True,
        installPath=str(folder),
        installedAt=record.fields.get("installedAt"),
        lastUpdated=record.fields.get("lastUpdated"),
        projectPath=record.project and str(record.project),
        projectEnabled=is_on(config.settings("project").enabled.get(str(plugin))),
        commit=record.commit,
        auto=record.is_auto or None,
    )
    problems = list(_record_problems(config, record, market))
    known, catalog = (market[0], market[1].catalog) if market else (None, None)
    entry = catalog.entries.get(plugin.name) if catalog else None
    try:
        if known and known.source and catalog and entry:
            source = plugin_source(entry, catalog.plugin_root)
            row["source"] = str(known.source if source.kind == "relative" else source)
            if source.kind == "relative" and known.source.is_local:
                folder = known.location / source.path
                row["readFromFolder"] = str(folder)
            elif source.kind == "relative" and not os.path.isdir(f"{known.location}/{source.path}"):
                message = f"The marketplace's copy lacks its folder {source}."
                problems.append((message, {"type": "source-missing"}))
        if not folder.is_dir():
            problems.append(
                (
                    f"Its folder {folder} is missing. Run `mkt doctor --fix`.",
                    {"type": "generic-error"},
                )
            )
        else:
            read = Plugin(folder, entry or record.entry_as_installed({}))
            row |= _features(read, plugin, "readFromFolder" in row)
            problems += read.load_problems()
            if row["enabled"] and plugin in here:
                problems += _unmet(config, plugin, read, here)
    except (MktError, OSError) as error:
        cause = error if isinstance(error, MktError) else from_os_error(error)
        problems.append((cause.message, {"type": "generic-error"}))
    return row | _errors(plugin, problems)


def _features(read: Plugin, plugin: PluginId, in_place: bool) -> JsonObject:
    servers = {
        name: {"args": []} | server if "command" in server else server
        for name, server in read.servers("mcpServers", ".mcp.json").items()
    }
    return present(
        folderVersion=(read.own_manifest or {}).get("version") if in_place else None,
        mcpServers=servers or None,
        mcpServerNamespace=read.manifest.get("name", plugin.name) if servers else None,
        hasUserConfig=bool(read.options) or None,
    )


def _record_problems(
    config: Configuration, record: Record, market: tuple[Registration, Standing] | None
) -> Iterator[_Problem]:
    name, marketplace = record.plugin
    if record.problem:
        yield (
            f"Its record is damaged: {record.problem}. Run `mkt doctor --fix`.",
            {"type": "record-damaged"},
        )
    if record.project and not record.project.is_dir():
        yield (
            f"Its project {record.project} is gone. Run `mkt doctor --fix`.",
            {"type": "project-missing"},
        )
    if config.policy.enabled_plugins.get(str(record.plugin)) is False:
        yield "Managed settings turn it off.", {"type": "plugin-blocked-by-policy"}
    if not market:
        yield f'Its marketplace "{marketplace}" is not added.', {"type": "marketplace-not-found"}
        return
    catalog, status, reason = market[1]
    if reason:
        kind = "marketplace-blocked-by-policy" if status == "blocked" else "marketplace-load-failed"
        yield reason, {"type": kind, "marketplace": marketplace, "cause": status}
    elif catalog and name not in catalog.entries:
        detail = {"type": "plugin-not-found", "marketplace": marketplace, "cause": "not-listed"}
        yield f'"{marketplace}" no longer lists it.', detail


def _unmet(
    config: Configuration, plugin: PluginId, read: Plugin, here: dict[PluginId, Record]
) -> Iterator[_Problem]:
    for needed, asked in read.dependencies(plugin):
        detail = {"dependency": str(needed)}
        if needed not in here or not config.is_enabled(needed):
            cause = "not-enabled" if needed in here else "not-found"
            yield (
                f"It needs {needed}. Run `mkt install {plugin}`.",
                {"type": "dependency-unsatisfied", "cause": cause, **detail},
            )
        elif asked:
            from marketplace.model.ranges import satisfies

            if not satisfies(here[needed].release, asked):
                message = f"It needs {needed} {asked}, and {here[needed].release} is installed."
                yield (
                    message,
                    {"type": "dependency-version-unsatisfied", "required": asked, **detail},
                )


def _errors(plugin: PluginId, problems: list[_Problem]) -> JsonObject:
    details = [detail | {"plugin": plugin.name} for _, detail in problems]
    return (
        {"errors": [message for message, _ in problems], "errorDetails": details}
        if problems
        else {}
    )


def _declared_only(config: Configuration, here: dict[PluginId, Record]) -> Iterator[JsonObject]:
    maps = {layer.scope: layer.enabled for layer in reversed(config.layers) if layer.enabled}
    for scope, enabled in (maps | {"managed": config.policy.enabled_plugins}).items():
        for plugin in enabled_plugins(enabled):
            if plugin not in here:
                problem = (
                    "It is declared but not installed. Run `mkt sync`.",
                    {"type": "not-installed"},
                )
                project = config.project_for(scope)
                row = {"id": str(plugin), "version": "unknown", "scope": scope, "installed": False}
                row |= present(
                    enabled=config.is_enabled(plugin), projectPath=project and str(project)
                )
                yield row | _errors(plugin, [problem])


def _from_skills_folder(config: Configuration) -> Iterator[JsonObject]:
    for folder in files.children(config.places.config / "skills"):
        if Path(folder, MANIFEST).is_file():
            plugin = PluginId(folder.name, "skills-dir")
            row = {"id": str(plugin), "version": "unknown", "scope": "user", "installed": True}
            row |= {"enabled": not config.deciding_scope(plugin) or config.is_enabled(plugin)}
            try:
                row["version"] = Plugin(folder, {}).version or "unknown"
            except MktError as error:
                row |= _errors(plugin, [(error.message, {"type": "generic-error"})])
            yield row | {"installPath": str(folder)}
