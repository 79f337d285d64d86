"""`lock`: pinning what a settings file declares. It installs nothing new."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from marketplace.edit import auto_update, pinning, placing
from marketplace.edit.removing import release_hold
from marketplace.model.errors import MktError, did_you_mean, raise_all
from marketplace.model.ids import PluginId, Slot
from marketplace.model.lock_merge import Side, parse_merge
from marketplace.model.lockfile import Lock, MarketplacePin, PluginPin, has_conflict_markers
from marketplace.model.sources import Git, Url
from marketplace.resolve.comparison import Comparison
from marketplace.resolve.copies import best_of, stopped
from marketplace.resolve.marketplaces import Marketplaces, Refresh, Terms
from marketplace.resolve.package import Package
from marketplace.resolve.pinned import compare_with_lock
from marketplace.resolve.pins import pin_of
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.requirements import requirements_of, with_advice
from marketplace.resolve.selection import pick
from marketplace.resolve.session import Session
from marketplace.state.receipts import installed_hash
from marketplace.state.settings import Settings
from marketplace.transaction.draft import Draft


class Arguments(NamedTuple):
    scope: str
    upgrade: Sequence[str] | None  # None keeps every pin; empty renews all
    sides: Mapping[str, Side]  # for plugins that both sides of a merge have moved
    settles: bool  # whether installs that match their pins move into folders of their own


class Locked(NamedTuple):
    path: Path
    old: Lock
    new: Lock
    held: list[PluginId]  # which an upgrade passed over
    was_merged: bool = False
    compared: Sequence[Comparison] = ()  # of each pin that an upgrade has moved
    unsynced: Sequence[PluginId] = ()  # enabled, but not installed as pinned


def lock(draft: Draft, session: Session, arguments: Arguments) -> Locked:
    [(slot, _, required, declared)] = requirements_of(draft, arguments.scope)
    settings, upgrade = draft.settings_for(slot), arguments.upgrade
    was_merged = _resolve_conflicts(draft, settings, arguments)
    old, pins = draft.lock(settings), draft.pins(slot)
    # One that is switched off keeps its pin, so that switching it on needs no new lock.
    kept_off = () if slot.scope == "managed" else pins.plugins  # there, "off" is a ban
    wanted = [p for p in settings.switches if p in required or p in kept_off]
    if not wanted and not old:
        return Locked(settings.lock_path, Lock(), Lock(), [])
    names = list(dict.fromkeys([*declared, *(plugin.marketplace for plugin in wanted)]))
    named = [] if upgrade is None else _named(upgrade, wanted, names)
    held = [plugin for plugin in named if plugin in pins.plugins and pins.plugins[plugin].held]
    renew = [plugin for plugin in named if plugin not in held]
    whole = [] if upgrade is None else [name for name in names if name in upgrade or not upgrade]
    marketplaces = _load(draft, session, pins, names, {*whole, *(p.marketplace for p in renew)})
    raise_all([] if upgrade is None else list(marketplaces.refresh_failures.values()))
    packages = _resolve(marketplaces, slot, wanted, pins.without_plugins(renew), renew)
    _enable_dependencies(draft, settings, [p for p in packages if p not in wanted])
    plugins = {p: pin_of(draft, package, pins.plugins.get(p)) for p, package in packages.items()}
    moved = {p.marketplace for p in pinning.changed(pins.plugins, plugins)} | {*(upgrade or ())}
    states = {}
    for name in dict.fromkeys([*names, *(plugin.marketplace for plugin in packages)]):
        ours = [package for package in packages.values() if package.id.marketplace == name]
        has_moved = name in moved or (was_merged if ours else name in whole)
        kept = None if has_moved else pins.marketplaces.get(name)
        states[name] = _state(draft, marketplaces, settings, name, ours, kept)
    upgraded = [] if upgrade is None else pinning.changed(pins.plugins, plugins)
    compared = compare_with_lock(marketplaces, slot, pins, [packages[p] for p in upgraded])
    draft.set_lock(settings, new := Lock(states, plugins))
    lacking = _settle(draft, session, slot, packages if arguments.settles else {}, plugins)
    unsynced = list(filter(settings.switch, lacking))
    return Locked(settings.lock_path, old or Lock(), new, held, was_merged, compared, unsynced)


def _enable_dependencies(draft: Draft, settings: Settings, needed: list[PluginId]) -> None:
    if needed and settings.scope == "managed":  # a start hands any other plugin over to the user
        listed = ", ".join(map(str, needed))
        message = f"To lock what depends on them, enable these in managed settings too: {listed}."
        raise MktError("dependency_missing", message, dependencies=list(map(str, needed)))
    for plugin in needed:
        draft.set_enabled(settings, plugin, True)


def _resolve_conflicts(draft: Draft, settings: Settings, arguments: Arguments) -> bool:
    text, upgrade = draft.text(settings.lock_path) or "", arguments.upgrade
    if not has_conflict_markers(text):
        if arguments.sides:
            message = f"{settings.lock_path} has no conflict to choose a side in."
            raise MktError("not_found", message)
        return False
    merge = parse_merge(text, settings.lock_path)
    disputed = {p: pins for p, pins in merge.disputed.items() if settings.switch(p) is not None}
    chosen = {_pick(text, list(disputed), []): side for text, side in arguments.sides.items()}
    renewed = [] if upgrade is None else [p for p in disputed if _is_named(p, upgrade)]
    if undecided := [p for p in disputed if p not in chosen and p not in renewed]:
        lines = [f"Both sides of the merge have moved these in {settings.lock_path}:"]
        for plugin in undecided:
            ours, theirs = map(_short, disputed[plugin])
            lines.append(f"- {plugin}: ours is {ours}, theirs {theirs}")
        lines.append(f"Choose with `{settings.lock_command} --ours PLUGIN`, --theirs or --upgrade.")
        raise MktError("lock_conflict", "\n".join(lines), plugins=list(map(str, undecided)))
    draft.set_lock(settings, merge.settled(chosen))
    return True


def _short(pin: PluginPin) -> str:
    return f"{pin.version} ({pin.commit[:12]})" if pin.commit else pin.version


def _is_named(plugin: PluginId, typed: Sequence[str]) -> bool:
    """No name stands for all."""
    is_selected = any(PluginId.parse(text).selects(plugin) for text in typed)
    return not typed or plugin.marketplace in typed or is_selected


def _named(typed: Sequence[str], wanted: list[PluginId], names: list[str]) -> list[PluginId]:
    for text in (text for text in typed if text not in names):
        _pick(text, wanted, names)
    return [plugin for plugin in wanted if _is_named(plugin, typed)]


def _pick(text: str, wanted: list[PluginId], names: list[str]) -> PluginId:
    if plugin := pick(text, wanted):
        return plugin
    advice = did_you_mean(text, [*names, *(plugin.name for plugin in wanted)])
    raise MktError("not_found", f'"{text}" is no plugin or marketplace of these settings.{advice}')


def _load(
    draft: Draft, session: Session, pins: Lock, names: list[str], moving: set[str]
) -> Marketplaces:
    # A URL serves only its present catalog, so an older one is no use to teammates.
    moving |= {name for name, source in draft.registry.sources().items() if isinstance(source, Url)}
    in_use = {plugin.marketplace for plugin in draft.records.plugins}  # pin what is installed
    terms = Terms(pins.marketplaces, in_use, heeds_project=True)
    marketplaces = Marketplaces(draft, session, terms)
    usual = {name: Refresh.NO if name in pins.marketplaces else Refresh.IF_STALE for name in names}
    marketplaces.load_all({name: Refresh.YES if name in moving else usual[name] for name in names})
    loaded = {name: marketplaces.try_load(name) for name in names}
    raise_all([got.about(name) for name, got in loaded.items() if isinstance(got, MktError)])
    marketplaces.warn_of_refresh_failures()
    return marketplaces


def _resolve(
    marketplaces: Marketplaces,
    slot: Slot,
    wanted: list[PluginId],
    pins: Lock,
    renew: list[PluginId],
) -> dict[PluginId, Package]:
    here = marketplaces.installation
    # A local folder is the user's own, and what is in it now is the truth.
    in_place = [p for p in wanted if marketplaces.load(p.marketplace).in_place(p.name)]
    installed = {record.plugin: record for record in here.records_here(slot.scope)}
    kept = pins.without_plugins(in_place).plugins
    request = Request(wanted, installed, kept, renew, for_lock=True)
    packages, failures = resolve(marketplaces, request)
    raise_all([with_advice(e, here, slot, plugin) for plugin in failures for e in failures[plugin]])
    return packages


def _state(
    draft: Draft,
    marketplaces: Marketplaces,
    settings: Settings,
    name: str,
    packages: list[Package],
    kept: MarketplacePin | None,
) -> MarketplacePin:
    """What a machine that has no copy of the marketplace starts from."""
    present = marketplaces.load(name)
    if packages:
        auto_update.turn_off(draft, settings, present)
    if kept and isinstance(present.source, Git):
        return kept
    users = [(package.id, package.plugin) for package in packages]
    listings = filter(None, (p.pin and p.pin.listing(present.source) for p in packages))
    if isinstance(present.source, Git) and stopped(present, users):
        earlier = (marketplaces.load_at(name, state) for state in listings)
        present = best_of(
            chain((package.offer.marketplace for package in packages), earlier), users
        )
    return present.pin(settings.label(name) or "")


def _settle(
    draft: Draft,
    session: Session,
    slot: Slot,
    packages: Mapping[PluginId, Package],
    pins: Mapping[PluginId, PluginPin],
) -> list[PluginId]:
    """Returns those that are not installed as pinned."""
    lacking = []
    for plugin, package in packages.items():
        release_hold(draft, plugin, slot)
        record, pin = draft.records.find(plugin, slot), pins[plugin]
        is_installed = record and record.folder.is_dir() and record.version == pin.version
        if record and is_installed and installed_hash(draft.places, record) == pin.hash:
            placing.put(draft, session, package, slot)
        else:
            lacking.append(plugin)
    return lacking
