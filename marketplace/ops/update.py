"""`update` and `outdated`: content decides, not the version string."""

from collections.abc import Sequence

from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.ops import pins, placing
from marketplace.ops.change import Result
from marketplace.ops.changes import PluginChange, new_code_question, plugin_change
from marketplace.ops.health import suggest_migration
from marketplace.ops.markets import Markets, Refresh
from marketplace.ops.removing import remove_key, remove_record
from marketplace.ops.resolve import Resolver
from marketplace.ops.selection import pick_record, records_here
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.records import Record


def update(
    config: Configuration,
    session: Session,
    typed: Sequence[str],
    scope: str | None,
    *,
    no_new_code: bool,
) -> Result:
    """With nothing typed, all that apply here. A plugin that fails keeps its installed version."""
    records = [pick_record(config, text, scope) for text in typed] or records_here(config, scope)
    markets = Markets(config, session)
    markets.heeds_project = False
    resolvers = {
        s: _resolver(markets, s, records, everything=not typed)
        for s in dict.fromkeys(r.scope for r in records)
    }
    markets.open({record.plugin.marketplace: Refresh.YES for record in records})
    changes: list[PluginChange] = []
    others: list[JsonObject] = []
    errors: list[MktError] = []
    for at, resolver in resolvers.items():
        others += [_remove(config, record) for record in _withdrawn(resolver)]
        wanted = [plugin for plugin in resolver.renew if resolver.record(plugin)]
        packages = resolver.resolve_each(wanted)
        for plugin, causes in resolver.failures.items():
            others.append(_failed(resolver, plugin, causes[0]))
            errors += (cause for cause in causes if cause.code != "engine_range")
        moved = {p: package for p, package in packages.items() if p in wanted or package.copy}
        changes += [
            plugin_change(config, resolver.record(p), package) for p, package in moved.items()
        ]
        placing.put_all(config, session, at, moved, (p for p in moved if resolver.record(p)))
        if at != "managed" and config.lock(settings := config.settings(at)):
            raise_all(
                [c for causes in resolver.failures.values() for c in causes]
            )  # or the lock would be torn
            pins.record_pins(
                config, settings, {p: k for p, k in moved.items() if str(p) in settings.enabled}
            )
    if not changes:
        raise_all(errors)
    question = new_code_question(changes, refuse=no_new_code)
    placing.install_node_packages(config, session, (change.package for change in changes))
    results = [change.to_json() for change in changes] + others
    lines = [line for change in changes for line in change.lines()] + [r["message"] for r in others]
    fields = {"results": results} | _freshness(markets, records)
    if len(typed) == 1:
        own = next(r for r in results if r["pluginId"] == str(records[0].plugin))
        fields = {"plugin": typed[0]} | own | fields
    if any(change.status != "unchanged" for change in changes):
        lines.append("Restart Claude Code to apply the changes.")
    return Result(
        lines or ["No plugins are installed here."],
        fields,
        question,
        errors[0].code if errors else None,
    )


def outdated(config: Configuration, session: Session, typed: Sequence[str]) -> Result:
    records = [pick_record(config, text) for text in typed] or records_here(config)
    markets = Markets(config, session, register=False)
    markets.heeds_project = False
    markets.open({record.plugin.marketplace: Refresh.YES for record in records})
    changes, errors = behind(markets, records)
    errors += [error.about(name) for name, error in markets.refresh_failures.items()]
    config.warnings += [f"Not checked: {error.message}" for error in errors]
    lines = [line for change in changes for line in change.lines()]
    if not changes:
        lines = [
            "Nothing that could be checked is outdated."
            if errors
            else "All plugins are up to date."
        ]
    fields = {"results": [change.to_json() for change in changes]} | _freshness(markets, [])
    return Result(
        lines, fields, failure="check_incomplete" if errors else "outdated" if changes else None
    )


def behind(
    markets: Markets, records: Sequence[Record]
) -> tuple[list[PluginChange], list[MktError]]:
    """How these plugins differ from their sources. No plugin's command is run to find out."""
    config, changes, errors = markets.config, [], []
    for scope in dict.fromkeys(record.scope for record in records):
        wanted = []
        for record in (record for record in records if record.scope == scope):
            if "sourceCommand" in record.fields:
                config.warn(f"{record.plugin} comes from a command; only `mkt update` runs that.")
            else:
                wanted.append(record.plugin)
        resolver = Resolver(markets, scope, renew=wanted)
        packages = resolver.resolve_each(wanted)
        changes += [
            plugin_change(config, resolver.record(p), packages[p]) for p in wanted if p in packages
        ]
        errors += [error for causes in resolver.failures.values() for error in causes]
    return [change for change in changes if change.status != "unchanged"], errors


def _resolver(markets: Markets, scope: str, records: list[Record], *, everything: bool) -> Resolver:
    named = [record.plugin for record in records if record.scope == scope]
    if scope == "managed" or not markets.config.lock(settings := markets.config.settings(scope)):
        return Resolver(markets, scope, renew=named)
    held = pins.follow(markets, settings)
    whole = {plugin.marketplace for plugin in named} if everything else set()
    return Resolver(markets, scope, held, pins.release(markets, held, named, whole))


def _withdrawn(resolver: Resolver) -> list[Record]:
    """Plugins that their catalog has dropped, and wants uninstalled."""
    found = []
    for plugin in resolver.renew:
        if isinstance(market := resolver.markets.get(plugin.marketplace), MktError):
            continue  # resolving it reports the cause
        catalog = market.catalog
        gone = plugin.name not in catalog.entries and catalog.successor(plugin.name) in (
            None,
            plugin.name,
        )
        record = resolver.record(plugin)
        required = resolver.config.policy.requires(plugin) or resolver.scope == "managed"
        if record and gone and catalog.removes_deleted_plugins and not required:
            found.append(record)
    return found


def _remove(config: Configuration, record: Record) -> JsonObject:
    remove_record(config, record, keep_data=True)
    remove_key(config, config.settings(record.scope), record.plugin)
    message = f"{record.plugin}: removed, as its publisher asks. Its data is kept."
    return _result(record, "removed", message)


def _failed(resolver: Resolver, plugin: PluginId, error: MktError) -> JsonObject:
    record = resolver.record(plugin)
    assert record
    if error.code == "engine_range":
        skipped = _result(record, "skipped", f"{error.message} It stays at {record.version}.")
        return skipped | {"newVersion": record.version, "skipReason": "engine_range"}
    return _result(record, "failed", error.message) | {"failureCode": error.code} | error.fields


def _result(record: Record, status: str, message: str) -> JsonObject:
    fields = {"pluginId": str(record.plugin), "scope": record.scope, "oldVersion": record.version}
    return fields | {"status": status, "updateOutcome": status, "message": message}


def _freshness(markets: Markets, records: list[Record]) -> JsonObject:
    config = markets.config
    for name in {record.plugin.marketplace for record in records}:
        if not isinstance(market := markets.get(name), MktError):
            suggest_migration(config, name, market.catalog)
    if records:
        markets.warn_of_refresh_failures()
    if markets.session.workspace.offline:
        config.warn("Offline: compared with what is stored on this machine, not with the sources.")
    return {"refreshFailed": True} if markets.refresh_failures else {}
