"""Fetching an installed plugin again, at the revision that its record or a lock names."""

from marketplace.model.content import Revision
from marketplace.model.errors import MktError
from marketplace.model.lockfile import MarketplacePin
from marketplace.model.sources import Git
from marketplace.resolve import staging
from marketplace.resolve.fetching import fetch_marketplace
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package, offer_in
from marketplace.state.receipts import receipt_of
from marketplace.state.records import Record


def as_installed(
    marketplaces: Marketplaces, record: Record, revision: Revision | None = None
) -> Package:
    installation, session, plugin = marketplaces.installation, marketplaces.session, record.plugin
    receipt = receipt_of(installation.places, record)
    revision = revision or (receipt.revision if receipt else record.revision)
    marketplace = marketplaces.load(plugin.marketplace)
    was_relative = "relativeSource" in (record.snapshot or {})
    has_moved = revision.commit not in (None, marketplace.commit) and not revision.release
    if was_relative and has_moved and isinstance(marketplace.source, Git):
        # The entry may have moved or gone since, so read the catalog of that time.
        then = MarketplacePin("", revision.commit)
        marketplace = fetch_marketplace(installation, session, marketplace.source, then)
    offer = offer_in(marketplace, plugin)
    staging.require_permission(installation, session, offer)
    package = staging.fetch_package(installation, session, offer, revision)
    is_same_revision = revision.download or (revision.commit and offer.repository)
    if not is_same_revision and package.version != record.version:
        message = f"Its source now gives {package.version}, not {record.version}."
        raise MktError("source_changed", f"{message} Run `mkt update {plugin}`.")
    return package._replace(version=record.version)
