"""`outdated`: which installed plugins differ from their sources."""

from collections.abc import Callable, Sequence
from functools import partial

from marketplace.fetch.git import Repository
from marketplace.fetch.workspace import attempt, parallel
from marketplace.model.entries import plugin_source
from marketplace.model.errors import MktError
from marketplace.ops.change import Result
from marketplace.ops.lookup.health import standing
from marketplace.ops.lookup.selection import pick_record, records_here
from marketplace.ops.resolving.choice import find_listed
from marketplace.ops.resolving.comparison import PluginChange, plugin_change
from marketplace.ops.resolving.markets import Markets, Refresh
from marketplace.ops.resolving.package import Listed
from marketplace.ops.resolving.resolver import Resolver
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.records import Record

OFFLINE_NOTE = "Offline: compared with what is stored on this machine, not with the sources."


def outdated(config: Configuration, session: Session, typed: Sequence[str]) -> Result:
    records = [pick_record(config, text) for text in typed] or records_here(config)
    markets = Markets(config, session, register=False)
    markets.heeds_project = False
    ask_sources(markets, records)
    changes, errors = behind(markets, records)
    errors += [error.about(name) for name, error in markets.refresh_failures.items()]
    config.warnings += [f"Not checked: {error.message}" for error in errors]
    current = (
        "Nothing that could be checked is outdated." if errors else "All plugins are up to date."
    )
    lines = behind_lines(changes) if changes else [current]
    if session.workspace.offline:
        config.warn(OFFLINE_NOTE)
    fields = {"results": [change.to_json() for change in changes]}
    return Result(
        lines, fields, failure="check_incomplete" if errors else "outdated" if changes else None
    )


def ask_sources(markets: Markets, records: Sequence[Record]) -> None:
    """Refresh the marketplaces, and meanwhile the repositories that their stored catalogs name.

    A catalog seldom changes those, so waiting for it first would only add round trips.
    """
    config, used = (
        markets.config,
        dict.fromkeys((r.plugin.marketplace for r in records), Refresh.YES),
    )
    standings = {k.name: standing(config, k) for k in config.registry.all() if k.name in used}

    def look_ahead(record: Record) -> None:
        catalog, status, _ = standings.get(record.plugin.marketplace, (None, None, None))
        if not catalog or status != "ok":
            return
        config.policy.check_plugin(record.plugin)
        source = plugin_source(catalog.entries.get(record.plugin.name, {}))
        if source.is_git and "resolvedVersion" not in record.fields:
            config.policy.check_repository(source.location, source.ref)
            remote = Repository(
                markets.session.workspace, source.location, shorthand=source.is_shorthand
            )
            if remote.tip(source.ref) != record.commit and source.kind != "git-subdir":
                remote.fetch(source.ref)

    # Whatever fails in looking ahead fails again, and is reported, when the plugin is resolved.
    jobs: list[Callable[[], object]] = [
        partial(markets.open, used),
        partial(parallel, look_ahead, records),
    ]
    parallel(lambda job: job(), jobs)


def behind(
    markets: Markets, records: Sequence[Record]
) -> tuple[list[PluginChange], list[MktError]]:
    """How these plugins differ from their sources. No plugin's command is run to find out."""
    config, changes, errors = markets.config, [], []
    for scope in dict.fromkeys(record.scope for record in records):
        wanted = []
        for record in (record for record in records if record.scope == scope):
            listed = attempt(partial(find_listed, markets, record.plugin))
            if isinstance(listed, Listed) and listed.runs_command:
                config.warn(
                    f"{record.plugin} needs a command to be run; only `mkt update` does that."
                )
            else:
                wanted.append(record.plugin)
        resolver = Resolver(markets, scope, renew=wanted)
        packages = resolver.resolve_each(wanted)
        changes += [
            plugin_change(config, resolver.record(p), packages[p]) for p in wanted if p in packages
        ]
        errors += [error for causes in resolver.failures.values() for error in causes]
    return [change for change in changes if change.status != "unchanged"], errors


def behind_lines(changes: list[PluginChange]) -> list[str]:
    lines = [f"  {line}" for change in changes for line in change.lines()]
    return [
        "These plugins are behind their sources. After `mkt update --all` they would be:",
        *lines,
    ]
