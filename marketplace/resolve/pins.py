"""Making the pin of a package."""

from collections.abc import Iterable

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId, Slot
from marketplace.model.lockfile import MarketplacePin, PluginPin
from marketplace.model.sources import Remote
from marketplace.resolve import versions
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package
from marketplace.resolve.staging import package_hash
from marketplace.state.installation import Installation


def marketplace_pins(
    installation: Installation, slots: Iterable[Slot]
) -> dict[str, MarketplacePin]:
    """Where two locks differ, the first wins."""
    found: dict[str, MarketplacePin] = {}
    for slot in slots:
        found = {**installation.pins(slot).marketplaces, **found}
    return found


def pin_of(installation: Installation, package: Package, old: PluginPin | None = None) -> PluginPin:
    """`old` stays, line for line, if it still pins the same content."""
    if package.pin:
        return package.pin
    offer, digest, declared = (
        package.offer,
        package_hash(installation, package),
        package.plugin.manifest.version,
    )
    if offer.is_in_place:  # its folder's own commit would move with each commit of the lock
        return PluginPin(offer.origin.label, declared or "unknown", digest)
    pin = PluginPin(offer.origin.label, package.version, digest, *package.revision)
    if not isinstance(offer.marketplace.source, Remote):  # then its only catalog is the present one
        return old if old and (old.source, old.version, old.hash) == pin[:3] else pin
    listed = offer.marketplace.commit or offer.marketplace.digest
    pin = pin._replace(entry=offer.entry.declares, listed=listed if pin.needs_listing else None)
    is_same = old and old.hash == digest and old.entry == pin.entry
    return old if old and is_same and (not declared or old.version == pin.version) else pin


def hold_of(marketplaces: Marketplaces, package: Package, typed: str) -> PluginPin:
    offer = package.offer
    if not offer.can_be_held:
        how = "reads it from your own folder" if offer.is_in_place else "runs its command again"
        raise MktError("not_pinnable", f"{package.id} cannot be held: Claude Code {how}.")
    pin = pin_of(marketplaces.installation, package)._replace(held=typed)
    versions.require_reachable(marketplaces, offer, pin)
    return pin


def hold_at(marketplaces: Marketplaces, plugin: PluginId, typed: str) -> PluginPin:
    marketplaces.installation.policy.check_plugin(plugin)
    return hold_of(marketplaces, versions.package_for(marketplaces, plugin, typed), typed)
