"""`update`: content decides, not the version string."""

from collections.abc import Sequence

from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.ops.change import RESTART, Result
from marketplace.ops.editing import pins, placing
from marketplace.ops.editing.removing import remove_key, remove_record
from marketplace.ops.lookup.health import suggest_migration
from marketplace.ops.lookup.selection import pick_record, records_here
from marketplace.ops.plugins.outdated import OFFLINE_NOTE, ask_sources, behind, behind_lines
from marketplace.ops.resolving.comparison import PluginChange, new_code_question, plugin_change
from marketplace.ops.resolving.markets import Markets
from marketplace.ops.resolving.package import Package
from marketplace.ops.resolving.resolver import Resolver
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
    session.runs_new_commands &= not no_new_code
    markets = Markets(config, session, register=False)
    markets.heeds_project = False
    resolvers = _resolvers(markets, records, everything=not typed)
    ask_sources(markets, records)
    others = [_remove(config, record) for r in resolvers.values() for record in _withdrawn(r)]
    moved = {at: _resolve(resolver, at) for at, resolver in resolvers.items()}
    failures = [
        (r.record(p), errors[0]) for r in resolvers.values() for p, errors in r.failures.items()
    ]
    others += [_failed(record, error) for record, error in failures if record]
    errors = [error for _, error in failures if error.code != "engine_range"]
    changes = [
        plugin_change(config, resolvers[at].record(plugin), package)
        for at, packages in moved.items()
        for plugin, package in packages.items()
    ]
    if not changes:
        raise_all(errors)
    neighbours = _move_copies(markets, [change.record for change in changes], failures)
    question = new_code_question(changes + neighbours, refuse=no_new_code)
    for at, packages in moved.items():
        placing.put_all(config, session, at, packages, filter(resolvers[at].record, packages))
    placing.install_node_packages(config, session, (change.package for change in changes))
    results = [change.to_json() for change in changes] + others
    distinct = dict.fromkeys(tuple(c.lines()) for c in changes)  # scopes often share one copy
    lines = [line for group in distinct for line in group] + [r["message"] for r in others]
    fields = {"results": results} | _freshness(markets, records)
    if neighbours:
        lines += behind_lines(neighbours)
        fields["plugins"] = [change.to_json() for change in neighbours]
    if len(typed) == 1:
        own = next(r for r in results if r["pluginId"] == str(records[0].plugin))
        fields = {"plugin": typed[0]} | own | fields
    if any(change.status != "unchanged" for change in changes):
        lines.append(RESTART)
    failure = errors[0].code if errors else None
    return Result(lines or ["No plugins are installed here."], fields, question, failure)


def _resolvers(markets: Markets, records: list[Record], *, everything: bool) -> dict[str, Resolver]:
    """One for each scope. A marketplace stays at a lock's pin only if no scope needs it to move."""
    config, resolvers, freed = markets.config, {}, set()
    for scope in dict.fromkeys(record.scope for record in records):
        named = [record.plugin for record in records if record.scope == scope]
        own = Markets(config, markets.session, register=False)
        held = pins.follow(own, config.settings(scope)) if scope != "managed" else {}
        whole = {plugin.marketplace for plugin in named} if everything else set()
        resolvers[scope] = Resolver(markets, scope, held, pins.release(own, held, named, whole))
        markets.pins = own.pins | markets.pins
        freed |= {plugin.marketplace for plugin in named} - own.pins.keys()
    markets.pins = {name: pin for name, pin in markets.pins.items() if name not in freed}
    return resolvers


def _resolve(resolver: Resolver, scope: str) -> dict[PluginId, Package]:
    """The packages to compare and place. One that would leave its lock torn fails the update."""
    wanted = list(filter(resolver.record, resolver.renew))
    moved = {
        p: found for p, found in resolver.resolve_each(wanted).items() if p in wanted or found.copy
    }
    if scope != "managed" and resolver.config.lock(settings := resolver.config.settings(scope)):
        named = {
            p: found
            for p, found in moved.items()
            if str(p) in settings.enabled or not resolver.record(p)
        }
        raise_all(pins.record_pins(resolver.markets, settings, named))
    return moved


def _move_copies(
    markets: Markets, updated: list[Record | None], failures: list[tuple[Record | None, MktError]]
) -> list[PluginChange]:
    """Claude Code reads relative plugins from these. Returns what that does to those not named."""
    config, neighbours = markets.config, []
    failed = [record for record, _ in failures if record]
    for market in markets.opened():
        inside = [
            record
            for record in records_here(config)
            if record.plugin.marketplace == market.name and market.holds(record.plugin.name)
        ]
        broken = [str(record.plugin) for record in inside if record in failed]
        if broken and market.is_staged and config.places.marketplace(market.name).exists():
            config.warn(
                f'The copy of "{market.name}" stays as it is, so that {broken[0]} still loads.'
            )
            continue
        Markets(config, markets.session).adopt(market)
        if market.is_staged:
            pins.warn_of_other_pins(config, market)
            neighbours += [record for record in inside if record not in (*updated, *failed)]
    changes, unchecked = behind(markets, neighbours)
    config.warnings += [error.message for error in unchecked]
    return changes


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


def _failed(record: Record, error: MktError) -> JsonObject:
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
    markets.warn_of_refresh_failures()
    if markets.session.workspace.offline:
        config.warn(OFFLINE_NOTE)
    return {"refreshFailed": True} if markets.refresh_failures else {}
