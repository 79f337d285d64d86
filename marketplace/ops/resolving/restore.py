"""Fetching an installed plugin again, at the revision that its record or a lock names."""

from marketplace.model.entries import plugin_source
from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_object
from marketplace.model.lockfile import MarketplacePin
from marketplace.ops.resolving import staging
from marketplace.ops.resolving.choice import find_listed
from marketplace.ops.resolving.market import fetch_market
from marketplace.ops.resolving.markets import Markets
from marketplace.ops.resolving.package import Listed, Package, Revision
from marketplace.state.receipts import read_receipt
from marketplace.state.records import Record


def as_installed(markets: Markets, record: Record, revision: Revision | None = None) -> Package:
    config, session, plugin = markets.config, markets.session, record.plugin
    receipt = read_receipt(config.places, record)
    noted = receipt and Revision(record.commit, receipt.release, receipt.download)
    revision = revision or noted or Revision.of_record(record)
    market = markets[plugin.marketplace]
    was_relative = "relativeSource" in as_object(record.fields.get("entryDeclarations"))
    if (
        was_relative
        and market.source.is_git
        and revision.commit not in (None, market.commit)
        and not revision.release
    ):
        # The entry may have moved or gone since, so read the catalog of that time.
        market = fetch_market(config, session, market.source, MarketplacePin("", revision.commit))
        entry = market.catalog.entry(plugin.name, plugin.marketplace)
        listed = Listed(plugin, market, entry, plugin_source(entry, market.catalog.plugin_root))
    else:
        listed = find_listed(markets, plugin, may_refresh=False)
    staging.require_permission(config, session, listed, is_dependency=False)
    package = staging.fetch_package(config, session, listed, revision)
    is_same_revision = revision.download or (revision.commit and listed.repository(session))
    if not is_same_revision and package.version != record.version:
        message = (
            f"Its source now gives {package.version}, not {record.version}. "
            f"Run `mkt update {plugin}`."
        )
        raise MktError("source_changed", message)
    return package._replace(version=record.version)
