"""`sync`: installing all that the settings declare."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from marketplace.content.marketplace import Marketplace
from marketplace.edit import auto_update, placing, registering
from marketplace.edit.removing import remove_record
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId, Slot
from marketplace.model.policy import ENABLED, OPTIONS
from marketplace.model.sources import Local
from marketplace.resolve.comparison import Comparison, compare_with
from marketplace.resolve.copies import copies_for
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package
from marketplace.resolve.requirements import Requirements, provide, requirements_of
from marketplace.resolve.session import Session
from marketplace.state.records import Record
from marketplace.state.settings import Settings
from marketplace.transaction.draft import Draft


class Synced(NamedTuple):
    record: Record
    status: Literal["installed", "updated", "unchanged", "removed"]
    comparison: Comparison | None = None  # where other content was fetched


class Fetched(NamedTuple):
    marketplace: Marketplace
    was_there: bool


class Result(NamedTuple):
    marketplaces: list[Fetched]
    plugins: list[Synced]
    is_fresh: bool

    @property
    def compared(self) -> list[Comparison]:
        return [each.comparison for each in self.plugins if each.comparison]


def sync(
    draft: Draft, session: Session, scope: str | None, *, locked: bool, prunes: bool
) -> Result:
    required = requirements_of(draft, scope or ("project" if locked else None))
    marketplaces, found = provide(draft, session, required, locked=locked, keeps_installed=True)
    copies = copies_for(marketplaces, (package for _, each in found for package in each.values()))
    staged = (copy for copy in copies if copy.is_staged)
    fetched = [Fetched(copy, draft.places.marketplace(copy.name).exists()) for copy in staged]
    registering.register_all(draft, copies)
    results = [
        row for each, packages in found for row in _install(draft, marketplaces, each, packages)
    ]
    if draft.baseline:
        _merge_into_user(draft, marketplaces, draft.baseline)
    if prunes:
        results += [row for each, packages in found for row in _prune(draft, each, packages)]
    marketplaces.warn_of_refresh_failures()
    return Result(fetched, results, not marketplaces.refresh_failures)


def _heed_auto_update(draft: Draft, slot: Slot, packages: Mapping[PluginId, Package]) -> None:
    settings, names = draft.settings_for(slot), {p.marketplace for p in packages if packages[p].pin}
    for known in filter(
        None, map(draft.registry.find, sorted(names) if draft.is_locked(slot) else ())
    ):
        if settings.auto_update(known.name) is False and settings.project:
            auto_update.keep_on_elsewhere(draft, known.name)
        elif settings.auto_update(known.name) is not False and not isinstance(known.source, Local):
            cause = f'Auto-update of "{known.name}" is not turned off, and may undo its pins.'
            draft.warn(f"{cause} Run `{settings.lock_command}`.")


def _install(
    draft: Draft,
    marketplaces: Marketplaces,
    required: Requirements,
    packages: Mapping[PluginId, Package],
) -> Iterator[Synced]:
    slot, settings = required.slot, required.settings
    if off := [str(p) for p in packages if settings and settings.switch(p) is False]:
        message = (
            f"The {slot.scope} settings turn off {', '.join(off)}, which another plugin needs."
        )
        raise MktError("dependency_disabled", message, dependencies=off)
    before = draft.records.at(slot)
    order = {plugin: draft.records.of(plugin) for plugin in packages}
    fetched = {plugin: package for plugin, package in packages.items() if package.staged}
    compared = {p: compare_with(marketplaces, slot, before.get(p), fetched[p]) for p in fetched}
    placing.put_all(draft, marketplaces.session, slot, packages, required.plugins)
    _heed_auto_update(draft, slot, packages)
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


def _merge_into_user(draft: Draft, marketplaces: Marketplaces, baseline: Settings) -> None:
    user = draft.edit(draft.user)
    for name in baseline.declared_names:
        registering.declare(draft, draft.user, name, marketplaces.load(name).source)
        if (auto := baseline.auto_update(name)) is not None:
            user.set(draft.user.declarations_key, name, "autoUpdate", value=auto)
    for key, value in baseline.section(ENABLED).items():
        user.set(ENABLED, key, value=value)
    for plugin in baseline.configured:
        for option, value in baseline.options(plugin).items():
            user.set(OPTIONS, str(plugin), "options", option, value=value)


def _prune(
    draft: Draft, required: Requirements, packages: Mapping[PluginId, Package]
) -> Iterator[Synced]:
    slot = required.slot
    named = (draft.policy if slot.scope == "managed" else draft.settings(slot.scope)).switches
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
        registering.unregister(draft, known)
