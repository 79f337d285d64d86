"""`marketplace update`: new catalogs, and what they mean for the installed plugins."""

import os
from typing import NamedTuple

from marketplace.content.marketplace import Marketplace
from marketplace.diagnose.marketplaces import diagnose_marketplace, suggest_migration
from marketplace.edit import registering
from marketplace.model import clock
from marketplace.model.errors import MktError, raise_all
from marketplace.model.sources import Remote
from marketplace.resolve.comparison import Comparison
from marketplace.resolve.copies import pinned_records, warn_of_stopped_pins
from marketplace.resolve.freshness import lag_of
from marketplace.resolve.marketplaces import Marketplaces, Refresh
from marketplace.resolve.overrides import overriding_fewest, warn_of_overridden_pins
from marketplace.resolve.session import Session
from marketplace.state.records import Record
from marketplace.transaction.draft import Draft


class Result(NamedTuple):
    marketplaces: dict[str, Marketplace | MktError]
    errors: list[MktError]  # those that fail the command
    left_behind: list[Comparison]


def update(draft: Draft, session: Session, only: str | None) -> Result:
    if only and not draft.registry.find(only) and not draft.declarations(only):
        raise draft.not_configured(only)
    names, marketplaces = [only] if only else draft.registry.sources(), Marketplaces(draft, session)
    marketplaces.load_all(dict.fromkeys(names, Refresh.YES))
    outcomes = {name: _outcome(marketplaces, name) for name in names}
    is_forgiving = os.environ.get("CLAUDE_CODE_PLUGIN_KEEP_MARKETPLACE_ON_FAILURE")
    forgiven = marketplaces.refresh_failures if is_forgiving else {}
    errors = [got for n, got in outcomes.items() if isinstance(got, MktError) and n not in forgiven]
    if len(errors) == len(names):
        raise_all(errors)
    affected = []
    for marketplace in (got for got in outcomes.values() if isinstance(got, Marketplace)):
        name = marketplace.name
        stored = diagnose_marketplace(draft, name).stored if marketplace.is_staged else None
        if stored:
            marketplace = overriding_fewest(draft, marketplace, [marketplace, stored], [])
            outcomes[name] = marketplace
        affected += _affected(draft, marketplace, stored)
        registering.register_all(draft, [marketplace])
        draft.edit(draft.registry).set(name, "lastUpdated", value=clock.timestamp())
    behind, unchecked = lag_of(marketplaces, affected)
    for error in unchecked:
        draft.warn(error.message)
    return Result(outcomes, errors, behind)


def _outcome(marketplaces: Marketplaces, name: str) -> Marketplace | MktError:
    got = marketplaces.refresh_failures.get(name) or marketplaces.try_load(name)
    if isinstance(got, MktError):
        if got.code == "marketplace_policy_blocked":  # Claude Code's code for this command
            return MktError("source_blocked_by_policy", got.message, **got.fields)
    elif (
        marketplaces.session.workspace.offline
        and isinstance(got.source, Remote)
        and not got.is_staged
    ):
        return MktError("offline", f"{got.source} cannot be asked, since --offline was given.")
    return got


def _affected(draft: Draft, marketplace: Marketplace, before: Marketplace | None) -> list[Record]:
    suggest_migration(draft, marketplace)
    if draft.records.fault or not marketplace.is_staged:
        return []
    warn_of_stopped_pins(draft, marketplace)
    warn_of_overridden_pins(draft, marketplace)

    def has_moved(name: str) -> bool:
        old, new = (
            before and before.catalog.entries.get(name),
            marketplace.catalog.entries.get(name),
        )
        return not old or not new or bool(new.folder) or old.written != new.written

    ours = (r for r in draft.records_here() if r.plugin.marketplace == marketplace.name)
    pinned = pinned_records(draft, marketplace.name)
    return [
        r for r in ours if has_moved(r.plugin.name) and all(r.folder != p.folder for p in pinned)
    ]
