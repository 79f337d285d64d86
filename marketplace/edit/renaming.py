"""Carrying a marketplace to a new name, which is complete before anything of the old one goes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from marketplace.content.marketplace import Marketplace, read_marketplace
from marketplace.diagnose.dependents import warn_of_dependents
from marketplace.edit import moving, pinning, registering
from marketplace.edit.reach import of_marketplace, settings_about
from marketplace.edit.removing import set_copy_aside
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import as_object
from marketplace.model.manifest import renamed_dependencies
from marketplace.model.policy import ALIASES, DECLARATIONS
from marketplace.model.sources import Git, Inline, Local, Remote, Source
from marketplace.resolve.admission import admit_name, admit_source
from marketplace.resolve.fetching import fetch_marketplace, require_same_owner
from marketplace.resolve.marketplaces import source_of
from marketplace.resolve.session import Session
from marketplace.state.registry import Registration
from marketplace.state.settings import Settings
from marketplace.system import files
from marketplace.system.checkouts import head_commit
from marketplace.transaction.draft import Draft
from marketplace.transaction.editor import Editor


class Renamed(NamedTuple):
    old: str
    new: str
    installs: int


def under_new_name(
    draft: Draft, session: Session, old: str, new: str, source: Source
) -> Marketplace:
    """The marketplace as it will be, once it is sure that the new name may be had."""
    source = _renamed_inline(source, old, new) if isinstance(source, Inline) else source
    admit_name(draft, new, source, succeeding=old)
    known = draft.registry.find(old)
    if known and not isinstance(source, Inline):
        with suppress(MktError):
            if (stored := read_marketplace(source, known.location)).name == new:
                return stored
    if isinstance(source, Remote):
        admit_source(draft.policy, source)
    marketplace = fetch_marketplace(draft, session, source)
    if marketplace.name != new:
        raise MktError(
            "name_mismatch",
            f'The catalog of {source} is named "{marketplace.name}", and teammates would get that '
            f'name. Ask its publisher to set "name": "{new}" in marketplace.json, '
            "then run `mkt migrate`.",
        )
    if known and isinstance(source, Git) and head_commit(known.location) != marketplace.commit:
        require_same_owner(session, source, known.location)
    return marketplace


def carry(draft: Draft, session: Session, old: str, marketplace: Marketplace) -> Renamed:
    new, known = marketplace.name, draft.registry.find(old)
    admit_source(draft.policy, marketplace.source)
    everywhere = settings_about(draft, old)
    installs = len(draft.records.of_marketplace(old))
    for plugin in _plugins_with_state(draft, old, marketplace, everywhere):
        name = marketplace.catalog.successor(plugin.name) or plugin.name
        moving.move_plugin(draft, session, plugin, PluginId(name, new), everywhere)
    for settings in everywhere:
        rename_declarations(draft.edit(settings), old, new)
    draft.edit_pins(everywhere, lambda lock: lock.with_marketplace_renamed(old, new))
    if known:
        marketplace = _move_registration(draft, session, known, marketplace)
    _rename_dependencies(draft, session, old, new)
    warn_of_dependents(draft, old, f"until its publisher writes @{new} in its plugin.json")
    pinning.follow_marketplace(draft, marketplace)
    return Renamed(old, new, installs)


def rename_declarations(settings: Editor, old: str, new: str) -> None:
    for key in (DECLARATIONS, ALIASES[DECLARATIONS]):
        entries = settings.document.section(key).values()
        rename_in_sources((as_object(entry).get("source") for entry in entries), old, new)
        settings.merge(key, old, into=new, may_differ=True)


def rename_in_sources(written: Iterable[Any], old: str, new: str) -> None:
    """In place, in each source object that is inline, however malformed."""
    for source in map(as_object, written):
        if source.get("source") == "settings" and isinstance(source.get("plugins"), list):
            inline = _renamed_inline(Inline(source.get("name", ""), source["plugins"]), old, new)
            source.update(name=inline.name, plugins=inline.plugins)


def _renamed_inline(source: Inline, old: str, new: str) -> Inline:
    """Its own name, and its entries' dependencies."""
    plugins = [renamed_dependencies(e, old, new) if as_object(e) else e for e in source.plugins]
    return source._replace(name=new if source.name == old else source.name, plugins=plugins)


def _move_registration(
    draft: Draft, session: Session, known: Registration, marketplace: Marketplace
) -> Marketplace:
    new = marketplace.name
    draft.edit(draft.registry).rename(known.name, to=new)
    if isinstance(marketplace.source, Remote):  # the new name may be declared in another spelling
        registering.write_registration(draft, new, marketplace.source)
        marketplace = marketplace._replace(source=source_of(draft, new))
    if not isinstance(marketplace.source, Local):
        if not files.is_same(known.location, draft.places.marketplace(new)):
            set_copy_aside(draft, known)
        if marketplace.amendment:  # which would fit only the copy under the old name
            whole = fetch_marketplace(draft, session, marketplace.source, marketplace.pin())
            marketplace = whole._replace(name=new)
        elif not marketplace.is_staged:
            copy = session.workspace.new_copy(known.location)
            marketplace = marketplace._replace(root=copy, is_staged=True)
    registering.register(draft, marketplace)
    return marketplace


def _rename_dependencies(draft: Draft, session: Session, old: str, new: str) -> None:
    """In the records' snapshots, and in the registered inline catalogs."""
    for plugin in draft.records.plugins:
        records = draft.records.of(plugin)
        snapshots = [r.snapshot and renamed_dependencies(r.snapshot, old, new) for r in records]
        if snapshots != [record.snapshot for record in records]:
            pairs = zip(records, snapshots, strict=True)
            draft.set_records(plugin, [r._replace(snapshot=s).rewritten() for r, s in pairs])
    for source in draft.registry.sources().values():
        if isinstance(source, Inline) and (edited := _renamed_inline(source, old, new)) != source:
            registering.register(draft, fetch_marketplace(draft, session, edited))


def _plugins_with_state(
    draft: Draft, name: str, marketplace: Marketplace, everywhere: list[Settings]
) -> list[PluginId]:
    """Those with a record, a key or a secret, and those whose data outlived an uninstall."""
    found = [*draft.records.plugins, *draft.credentials.plugins]
    found += (plugin for s in everywhere for plugin in (*s.switches, *s.configured))
    owned = set(map(draft.places.data, draft.records.plugins))
    if unowned := set(files.children(draft.places.root / "data")) - owned:
        listed = (PluginId(entry, name) for entry in marketplace.catalog.entries)
        found += (plugin for plugin in listed if draft.places.data(plugin) in unowned)
    return of_marketplace(found, name)
