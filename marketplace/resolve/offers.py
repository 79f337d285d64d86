"""The catalog entry to install a plugin from: today's, or the one that its pin was made from."""

from marketplace.content.catalog import Entry
from marketplace.diagnose.pins import is_at_pin
from marketplace.model.errors import attempt
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import MarketplacePin, PluginPin
from marketplace.model.sources import Remote
from marketplace.origins.base import Origin
from marketplace.resolve.marketplaces import Marketplaces, Refresh
from marketplace.resolve.package import Offer, offer_in
from marketplace.resolve.staging import seeded_entry
from marketplace.state.records import Record


def find_offer(marketplaces: Marketplaces, plugin: PluginId) -> Offer:
    name = plugin.marketplace
    if plugin.name not in marketplaces.load(name).catalog.entries:
        marketplaces.load_all({name: Refresh.YES})  # it may be new
    return offer_in(marketplaces.load(name), plugin)


def offer_at(marketplaces: Marketplaces, plugin: PluginId, state: MarketplacePin) -> Offer:
    catalog = marketplaces.load(plugin.marketplace).catalog
    former = (name for name in catalog.renames if catalog.successor(name) == plugin.name)
    return offer_in(marketplaces.load_at(plugin.marketplace, state), plugin, former)


def offer_for(
    marketplaces: Marketplaces, plugin: PluginId, pin: PluginPin | None, record: Record | None
) -> Offer:
    """An earlier catalog is fetched only when nothing at hand gives the pinned entry."""
    present = marketplaces.load(plugin.marketplace)
    listing = pin.listing(present.source) if pin else None
    if not pin or not listing or not isinstance(present.source, Remote):
        return find_offer(marketplaces, plugin)
    if isinstance(offer := attempt(lambda: offer_in(present, plugin)), Offer):
        if _is_pinned_entry(offer.entry, pin) and offer.entry.version in (None, pin.version):
            return offer
        if record and is_at_pin(marketplaces.installation.places, record, pin):
            return offer._replace(
                entry=offer.entry.as_installed(record.snapshot), is_installed=True
            )
    if (entry := seeded_entry(marketplaces.session, plugin, pin)) and _is_pinned_entry(entry, pin):
        return Offer(plugin, present, entry, entry.require_origin())
    return offer_at(marketplaces, plugin, listing)


def _is_pinned_entry(entry: Entry, pin: PluginPin) -> bool:
    is_same_origin = isinstance(entry.origin, Origin) and entry.origin.label == pin.source
    return is_same_origin and entry.declares == pin.entry
