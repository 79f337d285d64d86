"""Carrying a marketplace to a new name, which is complete before anything of the old one goes."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import as_object
from marketplace.model.lockfile import Lock
from marketplace.model.policy import ALIASES, DECLARATIONS
from marketplace.model.sources import Source
from marketplace.model.text import plural
from marketplace.ops.editing import moving, pins
from marketplace.ops.lookup.dependents import warn_of_dependents
from marketplace.ops.lookup.mentions import ids_in, settings_about
from marketplace.ops.resolving.market import Market, fetch_market, read_market, require_same_owner
from marketplace.ops.resolving.markets import Markets
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.registry import Registration, head_commit
from marketplace.state.settings import OPTIONS, Settings
from marketplace.system import files


def renamed_market(
    config: Configuration,
    session: Session,
    old: str,
    new: str,
    source: Source,
    projects: Sequence[Path] = (),
) -> Market:
    """The marketplace as it will be, once it is sure that the new name may be had."""
    source = source.replace(name=new) if source.is_inline else source
    require_name(config, old, new, source, projects)
    known = config.registry.find(old)
    if known and not source.is_inline:
        with suppress(MktError):
            if (stored := read_market(new, source, known.location)).catalog.name == new:
                return stored
    if source.is_fetched:
        config.policy.check(source)
    market = fetch_market(config, session, source)
    if market.name != new:
        raise MktError(
            "name_mismatch",
            f'The catalog of {source} is named "{market.name}", and teammates would get that name. '
            f'Ask its publisher to set "name": "{new}" in marketplace.json, '
            "then run `mkt migrate`.",
        )
    if known and source.is_git and head_commit(known.location) != market.commit:
        require_same_owner(session, source, known.location)
    return market


def require_name(
    config: Configuration, old: str, new: str, source: Source, projects: Sequence[Path] = ()
) -> None:
    if refused := names.refusal(new, source):
        error = refused.error(source)
        raise MktError(error.code, f"{refused} Choose another.", **error.fields)
    others = {name: other for name, other in config.registry.sources().items() if name != old}
    names.check_clashes(new, source, others)
    # The new name may be there already, from a teammate's or administrator's half of the rename.
    declared = [
        *config.declarations(new),
        *(s.declaration(new) for s in config.every_settings(*projects)),
    ]
    for other in filter(None, [others.get(new), *(d.source for d in declared if d)]):
        if not other.resembles(source):
            message = f'"{old}" cannot become "{new}": another marketplace has that name ({other}).'
            raise MktError("name_taken", message, sources=[other.redacted(), source.redacted()])
    if caution := names.caution(new):
        config.warn(caution)


def carry(
    config: Configuration, session: Session, old: str, market: Market, projects: Sequence[Path] = ()
) -> str:
    new, known = market.name, config.registry.find(old)
    config.policy.check(market.source)
    everywhere = settings_about(config, old, projects)
    plugins = _plugins_with_state(config, old, market, everywhere)
    installed = sum(len(config.records.of(plugin)) for plugin in plugins)
    for plugin in plugins:
        name = market.catalog.successor(plugin.name) or plugin.name
        moving.move_plugin(config, session, plugin, PluginId(name, new), everywhere)
    for settings in everywhere:
        rename_declarations(settings, old, new)
        if (lock := config.lock(settings)) and old in lock.marketplaces:
            kept = {new if name == old else name: pin for name, pin in lock.marketplaces.items()}
            config.set_lock(settings, Lock(kept, lock.plugins))
    markets = Markets(config, session, register=bool(known))
    markets.heeds_project = False
    if known:
        config.registry.rename(old, to=new)
        if market.source.is_fetched:  # the new name may be declared in another spelling
            config.registry.register(new, market.source)
            market = market._replace(source=markets.source_of(new))
        if not market.source.is_local:
            market = _moved_copy(config, session, market, known)
    markets.adopt(market)
    _rename_dependencies(markets, old, new)
    warn_of_dependents(config, old, f"until its publisher writes @{new} in its plugin.json")
    pins.repin(markets, markets[new], projects)
    return f"Renamed {old} to {new}, with {plural(installed, 'install')}."


def rename_declarations(settings: Settings, old: str, new: str) -> None:
    for key in (DECLARATIONS, ALIASES[DECLARATIONS]):
        for entry in settings.section(key).values():
            moving.rename_inline(as_object(entry).get("source"), old, new)
        moving.rename_key(settings, key, old, to=new, may_differ=True)


def _rename_dependencies(markets: Markets, old: str, new: str) -> None:
    """In the records' snapshots, and in the registered inline catalogs."""
    config = markets.config
    for record in config.records.all():
        moving.rename_dependencies(record.fields.get("entryDeclarations"), old, new)
    for source in config.registry.sources().values():
        if source.is_inline:
            edited = Source(json.loads(json.dumps(source.fields)))
            moving.rename_inline(edited.fields, old, new)
            if edited.fields != source.fields:
                markets.adopt(fetch_market(config, markets.session, edited))


def _moved_copy(
    config: Configuration, session: Session, market: Market, known: Registration
) -> Market:
    if not moving.is_same_place(known.location, config.places.marketplace(market.name)):
        config.set_copy_aside(known)
    if market.is_staged:
        return market
    return market._replace(root=session.staged_copy(known.location), is_staged=True)


def _plugins_with_state(
    config: Configuration, name: str, market: Market, everywhere: list[Settings]
) -> list[PluginId]:
    """Those with a record, a key or a secret, and those whose data outlived an uninstall."""
    keys = [*config.records.section("plugins"), *config.credentials.section("pluginSecrets")]
    keys += (
        key for settings in everywhere for key in (*settings.enabled, *settings.section(OPTIONS))
    )
    owned = {config.places.data(PluginId.parse(key)) for key in config.records.section("plugins")}
    unowned = set(files.children(config.places.root / "data")) - owned
    listed = (PluginId(entry, name) for entry in market.catalog.entries) if unowned else ()
    return list(
        dict.fromkeys(
            [*ids_in(keys, name), *(p for p in listed if config.places.data(p) in unowned)]
        )
    )
