"""`lock`: pinning what a settings file declares. It installs nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from marketplace.edit import pinning
from marketplace.model.errors import MktError, did_you_mean, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock
from marketplace.model.sources import Local, Url
from marketplace.resolve.marketplaces import Marketplaces, Refresh, Terms
from marketplace.resolve.pins import release
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.requirements import requirements_of
from marketplace.resolve.selection import pick
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


class Locked(NamedTuple):
    path: Path
    old: Lock
    new: Lock


def lock(draft: Draft, session: Session, scope: str, upgrade: Sequence[str] | None) -> Locked:
    """`upgrade` is None to keep every pin, empty to renew all, or the names to renew."""
    [required] = requirements_of(draft, scope)
    settings = draft.baseline or draft.settings(scope)
    old = draft.lock(settings) or Lock()
    # One that is switched off keeps its pin, so that switching it on needs no new lock.
    wanted = [p for p in settings.switches if p in required.plugins or p in old.plugins]
    names = list(dict.fromkeys([*required.marketplaces, *(p.marketplace for p in wanted)]))
    whole = [] if upgrade is None else [name for name in names if name in upgrade or not upgrade]
    named = [_pick(text, wanted, names) for text in upgrade or () if text not in names]
    named += (plugin for plugin in wanted if plugin.marketplace in whole)
    held, renew = release(draft, session, draft.pins(settings), named, whole)
    moving = {*whole, *(plugin.marketplace for plugin in renew)}
    # A URL serves only its present catalog, so an older one is no use to teammates.
    moving |= {name for name, source in draft.registry.sources().items() if isinstance(source, Url)}
    in_use = {plugin.marketplace for plugin in draft.records.plugins}  # pin what is installed
    marketplaces = Marketplaces(
        draft, session, Terms(held.marketplaces, in_use, heeds_project=True)
    )
    marketplaces.load_all({n: Refresh.YES if n in moving else Refresh.IF_STALE for n in names})
    loaded = {name: marketplaces.try_load(name) for name in names}
    raise_all([got.about(name) for name, got in loaded.items() if isinstance(got, MktError)])
    raise_all([] if upgrade is None else list(marketplaces.refresh_failures.values()))
    # A local folder is the user's own, and what is in it now is the truth.
    local = {each.name for each in marketplaces.loaded if isinstance(each.source, Local)}
    pins = {
        p: pin
        for p, pin in held.plugins.items()
        if not (pin.is_relative and p.marketplace in local)
    }
    request = Request(wanted, draft.records.at(required.slot), pins, renew, for_lock=True)
    packages = resolve(marketplaces, request).require_whole()
    marketplaces.warn_of_refresh_failures()
    for plugin in (plugin for plugin in packages if plugin not in wanted):
        draft.set_enabled(settings, plugin, True)
    draft.set_lock(settings, Lock())
    pinning.record_pins(draft, marketplaces, settings, packages, map(marketplaces.load, names))
    return Locked(settings.lock_path, old, draft.lock(settings) or old)


def _pick(text: str, wanted: list[PluginId], names: list[str]) -> PluginId:
    if plugin := pick(text, wanted):
        return plugin
    advice = did_you_mean(text, [*names, *(plugin.name for plugin in wanted)])
    raise MktError("not_found", f'"{text}" is no plugin or marketplace of these settings.{advice}')
