"""`marketplace list`. It writes nothing and uses no network."""

from marketplace.diagnose.marketplaces import (
    MarketplaceState,
    diagnose_marketplace,
    suggest_migration,
)
from marketplace.state.installation import Installation


def list_marketplaces(installation: Installation) -> list[MarketplaceState]:
    installation.registry.require_readable()
    names = sorted(installation.marketplace_names())
    states = [diagnose_marketplace(installation, name) for name in names]
    for stored in filter(None, (state.stored for state in states)):
        suggest_migration(installation, stored)
    return states
