"""`migrate`: finding all that needs moving, and moving it in one plan."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from marketplace.content.marketplace import Marketplace
from marketplace.edit import moving, pinning, registering, renaming
from marketplace.edit.managed_names import require_unmanaged
from marketplace.edit.reach import of_marketplace, settings_about
from marketplace.edit.removing import remove_record, remove_switch
from marketplace.edit.renaming import Renamed
from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.sources import Inline, Source
from marketplace.resolve.comparison import Comparison
from marketplace.resolve.freshness import changes_on_reload
from marketplace.resolve.marketplaces import Marketplaces, Refresh, Terms
from marketplace.resolve.session import Session
from marketplace.state.settings import Settings
from marketplace.transaction.draft import Draft


class Succession(NamedTuple):
    old: PluginId
    new: PluginId | None  # None for one that was withdrawn


class Result(NamedTuple):
    upgraded_records: bool
    moves: list[Renamed | Succession]
    stuck: list[MktError]
    left_behind: list[Comparison]
    is_fresh: bool


def migrate(draft: Draft, session: Session, chosen: Mapping[str, str]) -> Result:
    was_old = draft.records.is_version_1
    draft.upgrade_records()
    declared = (name for settings in draft.every_settings() for name in settings.declared_names)
    known = {name: draft.known_source(name) for name in (*draft.marketplace_names(), *declared)}
    for old, new in chosen.items():
        if old not in known and new not in known:
            raise draft.not_configured(old)
    published = _as_published(draft, session)
    current = {marketplace.name: marketplace for marketplace in published.loaded}
    result = Result(was_old, [], [], [], not published.refresh_failures)
    sources = {name: source for name, source in known.items() if source}
    for old, source in sources.items():
        marketplace, moves = current.get(old), len(result.moves)
        name = chosen.get(old) or _better_name(draft, old, marketplace, sources)
        behind = []
        if marketplace and marketplace.is_staged and (name != old or marketplace.catalog.renames):
            behind = changes_on_reload(draft, session, marketplace)
        if name != old:
            try:
                marketplace = renaming.under_new_name(draft, session, old, name, source)
                require_unmanaged(draft, old, name)
            except MktError as error:
                if old in chosen and error.code != "managed_settings_override":
                    raise
                result.stuck.append(error)  # which is no reason to hold up the others
                continue
            result.moves.append(renaming.carry(draft, session, old, marketplace))
        if marketplace and marketplace.catalog.renames:
            result.moves.extend(_follow_renames(draft, session, marketplace))
        if len(result.moves) > moves:
            result.left_behind.extend(behind)
    return result


def _as_published(draft: Draft, session: Session) -> Marketplaces:
    marketplaces = Marketplaces(draft, session, Terms(takes_refused_names=True))
    published = [
        n for n, source in draft.registry.sources().items() if not isinstance(source, Inline)
    ]
    marketplaces.load_all(dict.fromkeys(published, Refresh.YES))
    marketplaces.warn_of_refresh_failures()
    for name in published:
        if isinstance(error := marketplaces.try_load(name), MktError):
            draft.warn(f'"{name}" was not checked. {error.message}')
    return marketplaces


def _better_name(
    draft: Draft, old: str, marketplace: Marketplace | None, sources: Mapping[str, Source]
) -> str:
    """The old one, if there is none better."""
    if isinstance(source := sources[old], Inline):
        return _twin_name(draft, old, source, sources) or _free_name(old, source, sources)
    published = marketplace.catalog.name if marketplace else old
    if refused := names.refusal(published, source):
        draft.warn(refused.error(source).message)
    return old if refused else published


def _twin_name(draft: Draft, old: str, source: Inline, sources: Mapping[str, Source]) -> str | None:
    """A teammate or administrator may have renamed the declaration already."""
    twins = {
        name: other
        for name, other in sources.items()
        if name != old and isinstance(other, Inline) and not names.refusal(name, other)
        if source.offers & other.offers and draft.declarations(name)
    }
    if len(twins) != 1:
        return None
    [(name, twin)] = twins.items()
    signs = [
        names.refusal(old, source),
        twin.offers == source.offers,
        not draft.every_declaration(old),
    ]
    return name if sum(map(bool, signs)) >= 2 else None


def _free_name(old: str, source: Inline, sources: Mapping[str, Source]) -> str:
    if not names.refusal(old, source):
        return old
    proposal, taken = names.propose(old), {name.lower() for name in sources}
    candidates = [proposal, *(f"{proposal}-{n}" for n in range(2, len(taken) + 3))]
    return next(candidate for candidate in candidates if candidate not in taken)


def _follow_renames(
    draft: Draft, session: Session, marketplace: Marketplace
) -> Iterator[Succession]:
    name, catalog = marketplace.name, marketplace.catalog
    everywhere = settings_about(draft, name)
    used = [*draft.records.plugins, *(plugin for s in everywhere for plugin in s.switches)]
    # Claude Code's own rename strands secrets and data.
    former = (PluginId(old, name) for old in catalog.renames)
    stranded = [*draft.credentials.plugins, *(p for p in former if draft.places.data(p).exists())]
    has_moved = False
    for old in of_marketplace([*used, *stranded], name):
        successor = catalog.successor(old.name)
        if successor == old.name or (successor is None and old not in used):
            continue
        if old in draft.policy.switches:
            advice = f"an administrator must change it to {successor or 'nothing'}"
            draft.warn(f"Managed settings name {old}; {advice}.")
            continue
        has_moved, new = True, PluginId(successor, name) if successor else None
        if new:
            moving.move_plugin(draft, session, old, new, everywhere)
        else:
            _withdraw(draft, old, everywhere)
        yield Succession(old, new)
    if has_moved:
        registering.register(draft, marketplace)
        pinning.follow_marketplace(draft, marketplace)


def _withdraw(draft: Draft, plugin: PluginId, everywhere: list[Settings]) -> None:
    for record in draft.records.of(plugin):
        remove_record(draft, record, keep_data=True)
    for settings in everywhere:
        remove_switch(draft, settings, plugin)
