"""`outdated`: which installed plugins differ from their sources."""

from collections.abc import Sequence

from marketplace.resolve.freshness import OFFLINE_NOTE, Lag, ask_sources, lag_of
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.selection import pick_records
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation


def outdated(installation: Installation, session: Session, typed: Sequence[str]) -> Lag:
    records, marketplaces = pick_records(installation, typed), Marketplaces(installation, session)
    ask_sources(marketplaces, records)
    lag = lag_of(marketplaces, records)
    lag.unchecked.extend(error.about(name) for name, error in marketplaces.refresh_failures.items())
    for error in lag.unchecked:
        installation.warn(f"Not checked: {error.message}")
    if session.workspace.offline:
        installation.warn(OFFLINE_NOTE)
    return lag
