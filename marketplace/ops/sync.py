"""`sync`: installing all that the settings declare."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from marketplace.content.marketplace import Marketplace
from marketplace.diagnose.compliance import (
    Ban,
    Banned,
    PolicyMove,
    banned_installs,
    moves_by_policy,
)
from marketplace.diagnose.edits import edit_problems
from marketplace.diagnose.loading import plugins_here
from marketplace.edit import auto_update, evicting, following, placing, registering
from marketplace.edit.removing import remove_record, unregister
from marketplace.model.errors import MktError
from marketplace.model.ids import MANAGED, PluginId, Slot
from marketplace.model.policy import ENABLED, OPTIONS
from marketplace.model.sources import Local
from marketplace.resolve.comparison import Comparison, compare_with
from marketplace.resolve.copies import copies_for
from marketplace.resolve.denials import denied_at_source
from marketplace.resolve.freshness import warn_of_reloads
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package
from marketplace.resolve.requirements import (
    Provision,
    Refusal,
    Requirements,
    provide,
    requirements_of,
)
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation
from marketplace.state.records import Record
from marketplace.state.settings import Settings
from marketplace.transaction.draft import Draft


class Synced(NamedTuple):
    record: Record
    status: Literal["installed", "updated", "unchanged", "removed"]
    comparison: Comparison | None = None  # where other content was fetched
    banned: Banned | None = None


class Fetched(NamedTuple):
    marketplace: Marketplace
    was_there: bool


class Result(NamedTuple):
    followed: list[PolicyMove]
    marketplaces: list[Fetched]
    plugins: list[Synced]
    unmet: list[MktError]  # what the settings still require, and was not provided
    is_fresh: bool = True
    on_reload: Sequence[Comparison] = ()  # of plugins that stay, while their copy moves

    @property
    def compared(self) -> list[Comparison]:
        return [*(each.comparison for each in self.plugins if each.comparison), *self.on_reload]


def sync(
    draft: Draft, session: Session, scope: str | None, *, locked: bool, prunes: bool
) -> Result:
    everywhere, followed = draft.every_settings(), list(moves_by_policy(draft))
    removed = _remove_banned(draft, everywhere, banned_installs(draft))
    denied, unjudged = denied_at_source(draft, session)
    removed += _remove_banned(draft, everywhere, denied)
    for each in followed:
        following.follow(draft, session, each)
    moved = {each.former for each in followed}

    def is_kept(record: Record) -> bool:
        """What came from a former source need not be what the new one has under that name."""
        return record.plugin.marketplace not in moved

    required = requirements_of(draft, scope or ("project" if locked else None))
    provision = provide(draft, session, required, locked=locked, is_kept=is_kept)
    every = [package for _, each in provision.packages for package in each.values()]
    copies = copies_for(provision.marketplaces, every)
    on_reload = warn_of_reloads(provision.marketplaces, copies, every)
    staged = (copy for copy in copies if copy.is_staged)
    fetched = [Fetched(copy, draft.places.marketplace(copy.name).exists()) for copy in staged]
    registering.register_all(draft, copies)
    installed = _apply(draft, provision, prunes=prunes)
    unmet = [*unjudged, *_unmet(draft, provision.refusals, everywhere)]
    _warn_if_enabled(draft, removed, everywhere)
    is_fresh = not provision.marketplaces.refresh_failures
    return Result(followed, fetched, [*removed, *installed], unmet, is_fresh, on_reload)


def with_edits(draft: Draft, result: Result) -> Result:
    """A sync trusts the files that are there. A check of one does not."""
    unchanged = {each.record.folder for each in result.plugins if each.status == "unchanged"}
    states = (state for state in plugins_here(draft) if state.folder in unchanged)
    edits = [MktError("out_of_sync", each.message) for each in edit_problems(draft.places, states)]
    return result._replace(unmet=[*result.unmet, *edits])


def has_banned(installation: Installation) -> bool:
    return bool(banned_installs(installation))


def only_remove_banned(draft: Draft, session: Session, obstacle: MktError) -> Result:
    """For a sync that has failed. A host that is down is no reason to keep what is banned."""
    everywhere = draft.every_settings()
    removed = _remove_banned(draft, everywhere, banned_installs(draft))
    _warn_if_enabled(draft, removed, everywhere)
    return Result([], [], removed, [obstacle])


def _remove_banned(draft: Draft, everywhere: list[Settings], banned: list[Banned]) -> list[Synced]:
    for record, _, ban in banned:
        if ban is Ban.MARKETPLACE:  # its switches stay, so that lifting the block brings all back
            remove_record(draft, record, keep_data=True)
        else:
            evicting.evict(draft, record, everywhere, is_denied=ban is Ban.CONTENT)
    return [Synced(each.record, "removed", banned=each) for each in banned]


def _warn_if_enabled(draft: Draft, removed: list[Synced], everywhere: list[Settings]) -> None:
    for each in removed:
        if each.banned and each.banned.ban is Ban.CONTENT:
            evicting.warn_if_enabled(draft, each.record.plugin, everywhere)


def _apply(draft: Draft, provision: Provision, *, prunes: bool) -> list[Synced]:
    marketplaces, found, refusals = provision
    results: list[Synced] = []
    for required, packages in found:
        _require_none_off(required, packages)
        done = {each.record.plugin for each in results if each.record.slot == MANAGED}
        for slot, share in _by_slot(draft, required.slot, packages, done).items():
            results += _install(draft, marketplaces, slot, share, required.plugins)
        _heed_auto_update(draft, required.slot, packages)
    if draft.baseline:
        _merge_into_user(draft, marketplaces, draft.baseline, [r.subject for r in refusals])
    if prunes:
        results += [row for each, packages in found for row in _prune(draft, each, packages)]
    marketplaces.warn_of_refresh_failures()
    return results


def _unmet(draft: Draft, refusals: list[Refusal], everywhere: list[Settings]) -> list[MktError]:
    """Settings that policy outranks, or that are the user's own to correct, are no failure."""
    unmet = []
    for _, subject, error in refusals:
        if isinstance(subject, PluginId) and error.code == "plugin_denied":
            evicting.switch_off(draft, subject, everywhere)
        if isinstance(subject, PluginId) and not draft.is_enabled(subject):
            draft.warn(error.message)
        else:
            unmet.append(error)
    return unmet


def _heed_auto_update(draft: Draft, slot: Slot, packages: Mapping[PluginId, Package]) -> None:
    if not draft.is_locked(slot):
        return
    settings, names = draft.settings_for(slot), {p.marketplace for p in packages if packages[p].pin}
    for known in filter(None, map(draft.registry.find, sorted(names))):
        if settings.auto_update(known.name) is False and settings.project:
            auto_update.keep_on_elsewhere(draft, known.name)
        elif settings.auto_update(known.name) is not False and not isinstance(known.source, Local):
            cause = f'Auto-update of "{known.name}" is not turned off, and may undo its pins.'
            draft.warn(f"{cause} Run `{settings.lock_command}`.")


def _require_none_off(required: Requirements, packages: Mapping[PluginId, Package]) -> None:
    if off := [str(p) for p in packages if required.settings.switch(p) is False]:
        scope = required.slot.scope
        message = f"The {scope} settings turn off {', '.join(off)}, which another plugin needs."
        raise MktError("dependency_disabled", message, dependencies=off)


def _by_slot(
    draft: Draft, slot: Slot, packages: Mapping[PluginId, Package], done: Collection[PluginId]
) -> dict[Slot, dict[PluginId, Package]]:
    """What policy requires has one install, for which the first scope to name it chooses."""
    shares: dict[Slot, dict[PluginId, Package]] = {}
    for plugin, package in packages.items():
        if not draft.policy.requires(plugin):
            shares.setdefault(slot, {})[plugin] = package
        elif plugin not in done:
            shares.setdefault(MANAGED, {})[plugin] = package
    return shares


def _install(
    draft: Draft,
    marketplaces: Marketplaces,
    slot: Slot,
    packages: Mapping[PluginId, Package],
    wanted: Collection[PluginId],
) -> Iterator[Synced]:
    before = draft.records.at(slot)
    order = {plugin: draft.records.of(plugin) for plugin in packages}
    fetched = {plugin: package for plugin, package in packages.items() if package.staged}
    compared = {p: compare_with(marketplaces, slot, before.get(p), fetched[p]) for p in fetched}
    placing.put_all(draft, marketplaces.session, slot, packages, wanted)
    after = draft.records.at(slot)
    for plugin in packages:
        record, comparison = after[plugin], compared.get(plugin)
        if plugin not in before:
            yield Synced(record, "installed", comparison)
        elif draft.records.of(plugin) != order[plugin] or draft.is_placed(record.folder):
            is_other = comparison and comparison.status != "unchanged"
            yield Synced(record, "updated", comparison if is_other else None)
        else:
            yield Synced(record, "unchanged")


def _merge_into_user(
    draft: Draft, marketplaces: Marketplaces, baseline: Settings, banned: list[PluginId | str]
) -> None:
    user = draft.edit(draft.user)
    for name in (name for name in baseline.declared_names if name not in banned):
        registering.declare(draft, draft.user, name, marketplaces.load(name).source)
        if (auto := baseline.auto_update(name)) is not None:
            user.set(draft.user.declarations_key, name, "autoUpdate", value=auto)
    for key, value in baseline.section(ENABLED).items():
        plugin = PluginId.parse(key)
        if plugin not in banned and plugin.marketplace not in banned:
            user.set(ENABLED, key, value=value)
    for plugin in baseline.configured:
        for option, value in baseline.options(plugin).items():
            user.set(OPTIONS, str(plugin), "options", option, value=value)


def _prune(
    draft: Draft, required: Requirements, packages: Mapping[PluginId, Package]
) -> Iterator[Synced]:
    slot = required.slot
    named = (draft.managed if slot.scope == "managed" else draft.settings(slot.scope)).switches
    for plugin, record in draft.records.at(slot).items():
        if plugin not in named and plugin not in packages and not draft.policy.requires(plugin):
            remove_record(draft, record, keep_data=False)
            _prune_marketplace(draft, plugin.marketplace)
            yield Synced(record, "removed")


def _prune_marketplace(draft: Draft, name: str) -> None:
    plugins = [*draft.records.plugins, *draft.policy.switches]
    plugins += (plugin for settings in draft.every_settings() for plugin in settings.switches)
    is_used = draft.every_declaration(name) or any(plugin.marketplace == name for plugin in plugins)
    if (known := draft.registry.find(name)) and not is_used:
        unregister(draft, known)
