"""Writing pins: into a slot's lock, or where it has none, into its holds."""

from collections.abc import Iterable, Mapping

from marketplace.content.marketplace import Marketplace
from marketplace.edit import auto_update
from marketplace.edit.removing import release_hold
from marketplace.model.ids import PluginId, Slot
from marketplace.model.lockfile import Lock, PluginPin
from marketplace.resolve.package import Package
from marketplace.resolve.pins import pin_of
from marketplace.state.settings import Settings
from marketplace.transaction.draft import Draft


def record_pins(
    draft: Draft, slot: Slot, packages: Iterable[Package], copies: Iterable[Marketplace]
) -> None:
    """Without a lock, only what is held is pinned. No other plugin's pin moves."""
    is_managed = slot.scope == "managed"  # whose lock is the administrator's alone
    settings = draft.user if is_managed else draft.settings_for(slot)
    is_locked = draft.is_locked(slot) and not is_managed
    path = settings.lock_path if is_locked else draft.holds_path(slot)
    lock = draft.lock_at(path) or Lock()
    kept = (package for package in packages if is_locked or (package.pin and package.pin.held))
    pins = {p.id: pin_of(draft, p, lock.plugins.get(p.id)) for p in kept}
    moved = {plugin.marketplace for plugin in changed(lock.plugins, pins)}
    states = {}
    for marketplace in (copy for copy in copies if copy.name in moved):
        auto_update.turn_off(draft, settings, marketplace)
        states[marketplace.name] = marketplace.pin(settings.label(marketplace.name) or "")
    if moved:
        draft.set_lock_at(path, lock.with_pins(Lock(states, pins)))
    for plugin in pins if is_locked else ():
        release_hold(draft, plugin, slot)


def changed(old: Mapping[PluginId, PluginPin], new: Mapping[PluginId, PluginPin]) -> list[PluginId]:
    return [plugin for plugin, pin in new.items() if old.get(plugin) != pin]


def follow_marketplace(
    draft: Draft, marketplace: Marketplace, only: Settings | None = None
) -> None:
    """After a new source or name, each lock starts from the new state, with the same pins."""
    name = marketplace.name
    for settings, lock in draft.locks().items():
        if (
            only in (None, settings)
            and name in lock.marketplaces
            and (label := settings.label(name))
        ):
            draft.set_lock(settings, lock.with_pins(Lock({name: marketplace.pin(label)})))
    state = Lock({name: marketplace.pin(str(marketplace.source))})
    draft.edit_pins((), lambda held: held.with_pins(state) if name in held.marketplaces else held)
