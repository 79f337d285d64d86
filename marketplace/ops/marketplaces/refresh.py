"""`marketplace update`: new catalogs, and what they mean for the installed plugins."""

import os

from marketplace.model import clock
from marketplace.model.errors import MktError, raise_all
from marketplace.model.jsontext import JsonObject, present
from marketplace.ops.change import Result
from marketplace.ops.lookup.health import standing, suggest_migration
from marketplace.ops.lookup.selection import records_here
from marketplace.ops.resolving.market import Market
from marketplace.ops.resolving.markets import Markets, Refresh, not_configured
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.records import Record


def refresh(
    config: Configuration, session: Session, name: str | None, *, no_new_code: bool
) -> Result:
    if name and not config.registry.find(name) and not config.declarations(name):
        raise not_configured(config, name)
    names = [name] if name else list(config.registry.sources())
    before = {k.name: standing(config, k).catalog for k in config.registry.all() if k.name in names}
    markets = Markets(config, session)
    markets.heeds_project = False
    markets.open(dict.fromkeys(names, Refresh.YES))
    lines, results, errors, affected = [], [], [], []
    for each in names:
        market = _outcome(markets, each)
        if isinstance(market, MktError):
            if (
                not os.environ.get("CLAUDE_CODE_PLUGIN_KEEP_MARKETPLACE_ON_FAILURE")
                or each not in markets.refresh_failures
            ):
                errors.append(market)
            lines.append(f"{each} was not updated. {market.message}")
            results.append({"marketplace": each, "status": "failed", "failureCode": market.code})
            continue
        config.registry.set(each, "lastUpdated", value=clock.timestamp())
        status = "updated" if market.is_staged else "unchanged"
        lines.append(
            f"Successfully updated marketplace: {each}" + " (no changes)" * (not market.is_staged)
        )
        results.append(present(marketplace=each, status=status, commit=market.commit))
        old = before.get(each)
        affected += _affected(config, market, old.entries if old else {})
    if errors and len(errors) == len(names):
        raise_all(errors)
    fields: JsonObject = (results[0] if name else {"results": results}) | {"plugins": []}
    if not affected:
        return Result(lines, fields, failure=errors[0].code if errors else None)
    from marketplace.ops.plugins.outdated import behind, behind_lines
    from marketplace.ops.resolving.comparison import new_code_question

    changes, unchecked = behind(markets, affected)
    config.warnings += [error.message for error in unchecked]
    lines += behind_lines(changes) if changes else []
    fields["plugins"] = [change.to_json() for change in changes]
    question = new_code_question(changes, refuse=no_new_code)
    return Result(lines, fields, question, errors[0].code if errors else None)


def _outcome(markets: Markets, name: str) -> Market | MktError:
    market = markets.refresh_failures.get(name) or markets.get(name)
    if isinstance(market, MktError):
        blocked = market.code == "marketplace_policy_blocked"
        return (
            MktError("source_blocked_by_policy", market.message, **market.fields)
            if blocked
            else market
        )
    if markets.session.workspace.offline and market.source.is_fetched and not market.is_staged:
        return MktError("offline", f"{market.source} cannot be asked, since --offline was given.")
    return market


def _affected(config: Configuration, market: Market, old_entries: JsonObject) -> list[Record]:
    suggest_migration(config, market.name, market.catalog)
    if config.records.problem or not market.is_staged:
        return []
    from marketplace.ops.editing.pins import warn_of_other_pins

    warn_of_other_pins(config, market)
    affected = []
    for record in records_here(config):
        entry = market.catalog.entries.get(record.plugin.name, {})
        moved = market.holds(record.plugin.name) or entry != old_entries.get(record.plugin.name)
        if record.plugin.marketplace == market.name and moved:
            affected.append(record)
    return affected
