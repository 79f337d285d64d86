"""`marketplace set-source`: another host, repository or ref, with the plugins kept."""

from pathlib import Path
from typing import NamedTuple

from marketplace.content.marketplace import Marketplace
from marketplace.diagnose.marketplaces import diagnose_marketplace
from marketplace.edit import pinning, registering, renaming
from marketplace.edit.managed_names import require_unmanaged
from marketplace.edit.reach import of_marketplace, settings_about
from marketplace.edit.removing import set_copy_aside
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.sources import Inline, Local, Source, matches
from marketplace.resolve.admission import admit_name, admit_source
from marketplace.resolve.comparison import Comparison
from marketplace.resolve.fetching import fetch_typed, use_typed_login
from marketplace.resolve.freshness import changes_on_reload
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.pinned import as_locked
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


class Moved(NamedTuple):
    marketplace: Marketplace
    old_source: Source | None
    declared_in: list[Path]
    lacking: list[PluginId]
    left_behind: list[Comparison]
    renamed: renaming.Renamed | None = None

    @property
    def loses_catalog(self) -> bool:
        return isinstance(self.old_source, Inline) and not isinstance(
            self.marketplace.source, Inline
        )


def set_source(
    draft: Draft, session: Session, name: str, typed: Source, *, follows_name: bool
) -> Moved:
    state, old = diagnose_marketplace(draft, name), draft.known_source(name)
    if not (known := state.registration) and not old:
        raise draft.not_configured(name)
    marketplace = _fetch(draft, session, name, typed, follows_name=follows_name)
    source = marketplace.source
    installed = of_marketplace(draft.records.plugins, name)
    lacking = sorted(plugin for plugin in installed if marketplace.lacks(plugin.name))
    behind = changes_on_reload(draft, session, marketplace._replace(name=name))
    moved = Moved(marketplace, old, _redeclare(draft, name, source), lacking, behind)
    if moved.loses_catalog:
        draft.warn("This replaces an inline catalog, which only the settings hold.")
    if lacking:
        listed = ", ".join(map(str, lacking))
        draft.warn(f"{source} lacks {listed}: still installed, but will not load.")
    if known and isinstance(source, Local) and not source.root.is_relative_to(known.location):
        set_copy_aside(draft, known)
    if marketplace.name != name:
        require_unmanaged(draft, name, marketplace.name)
        registering.write_registration(draft, name, source)
        return moved._replace(renamed=renaming.carry(draft, session, name, marketplace))
    is_stored = (
        state.stored and state.stored.root.exists() and state.stored.pin() == marketplace.pin()
    )
    if old == source and is_stored:
        marketplace = marketplace._replace(is_staged=False)
    registering.register(draft, marketplace)
    pinning.follow_marketplace(draft, marketplace)
    _warn_of_lost_pins(draft, session, marketplace)
    return moved


def _warn_of_lost_pins(draft: Draft, session: Session, marketplace: Marketplace) -> None:
    marketplaces = Marketplaces(draft, session, given=[marketplace])
    for settings, lock in draft.locks().items():
        wanted = of_marketplace(lock.plugins, marketplace.name)
        for plugin, package in as_locked(marketplaces, lock, wanted, {}).items():
            if isinstance(package, MktError):
                draft.warn(
                    f"{marketplace.source} lacks {plugin} as {settings.lock_path} pins it. "
                    f"`{settings.lock_command} --upgrade {plugin}` takes what it has."
                )


def _fetch(
    draft: Draft, session: Session, name: str, typed: Source, *, follows_name: bool
) -> Marketplace:
    admit_source(draft.policy, typed)
    for declared in draft.declarations(name):
        if declared.scope == "managed" and declared.source and not matches(typed, declared.source):
            message = f'Managed settings declare "{name}" as {declared.source}.'
            raise MktError("declared", f"{message} Ask your administrator.")
    use_typed_login(session, typed)
    marketplace = fetch_typed(draft, session, typed)
    if marketplace.name != name and not follows_name:
        message = (
            f'The catalog of {marketplace.source} is named "{marketplace.name}", not "{name}".'
        )
        raise MktError("name_mismatch", f"{message} Add --rename to take that name too.")
    admit_name(draft, marketplace.name, marketplace.source, succeeding=name)
    return marketplace


def _redeclare(draft: Draft, name: str, source: Source) -> list[Path]:
    declaring = [s for s in settings_about(draft, name) if name in s.declared_names]
    if not declaring and not draft.declarations(name):
        declaring = [draft.user]
    for settings in declaring:
        if not settings.can_share(source) and settings.project != draft.project:
            message = f"Teammates lack {source}, and {settings.path} is theirs too."
            raise MktError(
                "invalid_source", f"{message} To put it there, run this in that project."
            )
        registering.declare(draft, settings, name, source)
    return [settings.path for settings in declaring]
