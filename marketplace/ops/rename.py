"""`marketplace rename`: the new name is complete everywhere before anything of the old one goes."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import as_list, as_object, canonical
from marketplace.model.lockfile import Lock
from marketplace.model.policy import ALLOWLIST, key_in_effect
from marketplace.model.sources import Source
from marketplace.model.text import plural
from marketplace.ops import moving, pins
from marketplace.ops.change import Result
from marketplace.ops.market import Market, fetch_market, read_market, require_same_owner
from marketplace.ops.markets import Markets, conflict, not_configured
from marketplace.ops.mentions import ids_in, known_source, settings_about
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.registry import head_commit
from marketplace.state.settings import OPTIONS, Settings


def rename(
    config: Configuration,
    session: Session,
    old: str,
    new: str,
    projects: Sequence[Path],
    copies: Sequence[Path],
) -> Result:
    """`copies` are an administrator's own copies of managed settings."""
    fields, source = {"marketplace": new, "oldName": old}, known_source(config, old, projects)
    lines = [_rename_copy(config, path, old, new) for path in copies]
    if edits := managed_edits(config, old, new):
        if not copies:
            raise administrators_turn(old, new, edits)
        config.warn(f"Once that is deployed, `mkt migrate` moves each user's plugins to {new}.")
    elif source and old != new:
        lines.append(
            carry(
                config,
                session,
                old,
                renamed_market(config, session, old, new, source, projects),
                projects,
            )
        )
    elif not copies:
        if not known_source(config, new, projects):
            raise not_configured(config, old)
        lines.append(f'The marketplace is already called "{new}".')
    return Result(lines, fields)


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
    config.policy.check(source)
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
        if other.place != source.place or plugin_sources(other) != plugin_sources(source):
            raise conflict(new, other, source)
    if caution := names.caution(new):
        config.warn(caution)


def carry(
    config: Configuration, session: Session, old: str, market: Market, projects: Sequence[Path] = ()
) -> str:
    new, known = market.name, config.registry.find(old)
    everywhere = settings_about(config, old, projects)
    keys = [*config.records.section("plugins"), *config.credentials.section("pluginSecrets")]
    keys += (key for s in everywhere for key in (*s.enabled, *s.section(OPTIONS)))
    kept_data = (PluginId(name, old) for name in market.catalog.entries)
    plugins = [
        *ids_in(keys, old),
        *(
            p
            for p in kept_data
            if config.places.data(p).exists() and not _data_is_anothers(config, p)
        ),
    ]
    installed = sum(len(config.records.of(plugin)) for plugin in set(plugins))
    for plugin in dict.fromkeys(plugins):
        name = market.catalog.successor(plugin.name) or plugin.name
        moving.move_plugin(config, session, plugin, PluginId(name, new), everywhere)
    for settings in everywhere:
        _rename_declaration(settings, old, new)
        if (lock := config.lock(settings)) and old in lock.marketplaces:
            kept = {new if name == old else name: pin for name, pin in lock.marketplaces.items()}
            config.set_lock(settings, Lock(kept, lock.plugins))
    markets = Markets(config, session, register=bool(known))
    markets.heeds_project = False
    if known:
        config.registry.rename(old, to=new)
        if not market.source.is_local:
            market = _moved_copy(config, session, market, known.location)
    markets.adopt(market)
    _rename_dependencies(markets, old, new)
    pins.repin(markets, markets[new], projects)
    return f"Renamed {old} to {new}, with {plural(installed, 'install')}."


def managed_edits(config: Configuration, old: str, new: str) -> list[str]:
    edits = []
    for path, document in config.managed_documents.items():
        key = key_in_effect(document, "extraKnownMarketplaces")
        if entry := as_object(document.get(key)).get(old):
            inline = as_object(as_object(entry).get("source")).get("source") == "settings"
            also = f', and set its "source"."name" to "{new}"' * inline
            edits.append(f'{path}: in "{key}", rename the key "{old}" to "{new}"{also}')
        for section in ("enabledPlugins", OPTIONS):
            for plugin in ids_in(as_object(document.get(section)), old):
                edits.append(f'{path}: in "{section}", rename "{plugin}" to "{plugin.name}@{new}"')
    return edits


def plugin_sources(source: Source) -> str:
    """What makes an inline marketplace itself, whatever it is called."""
    entries = map(as_object, source.fields.get("plugins", ()))
    return canonical(sorted(canonical([e.get("name"), e.get("source")]) for e in entries))


def administrators_turn(old: str, new: str, edits: list[str]) -> MktError:
    lines = [
        f'Managed settings use "{old}", so nothing was changed. An administrator must edit:',
        *(f"- {edit}" for edit in edits),
        f"`mkt marketplace rename {old} {new} --file PATH` makes that edit in their own copy.",
    ]
    return MktError("managed_settings_override", "\n".join(lines), edits=edits)


def _rename_copy(config: Configuration, path: Path, old: str, new: str) -> str:
    settings = config.settings_file(path, "managed")
    settings.require_readable()
    declared, before = settings.declaration(old), canonical(settings.view)
    if declared and declared.source:
        source = declared.source.replace(name=new) if declared.source.is_inline else declared.source
        names.check(new, source)
    for plugin in ids_in([*settings.enabled, *settings.section(OPTIONS)], old):
        moving.rename_keys(settings, plugin, PluginId(plugin.name, new))
    _rename_declaration(settings, old, new)
    for entry in as_list(settings.get(key_in_effect(settings.view, ALLOWLIST))):
        if as_object(entry).get("source") == "settings":
            entry["name"] = new if entry.get("name") == old else entry.get("name")
            for plugin_entry in as_list(entry.get("plugins")):
                moving.rename_dependencies(plugin_entry, old, new)
    return (
        f"Renamed {old} to {new} in {path}."
        if canonical(settings.view) != before
        else f"{path} does not use {old}."
    )


def _rename_declaration(settings: Settings, old: str, new: str) -> None:
    for key in ("extraKnownMarketplaces", "additionalMarketplaces"):
        for entry in settings.section(key).values():
            source = as_object(as_object(entry).get("source"))
            if source.get("source") == "settings" and source.get("name") == old:
                source["name"] = new
            for plugin_entry in as_list(source.get("plugins")):
                moving.rename_dependencies(plugin_entry, old, new)
        moving.rename_key(settings, key, old, to=new)


def _rename_dependencies(markets: Markets, old: str, new: str) -> None:
    """In the records' snapshots, and in the registered inline catalogs."""
    config = markets.config
    for record in config.records.all():
        moving.rename_dependencies(record.fields.get("entryDeclarations"), old, new)
    for source in config.registry.sources().values():
        if source.is_inline:
            edited = Source(json.loads(json.dumps(source.fields)))
            for entry in edited.fields["plugins"]:
                moving.rename_dependencies(entry, old, new)
            if edited.fields != source.fields:
                markets.adopt(fetch_market(config, markets.session, edited))


def _moved_copy(config: Configuration, session: Session, market: Market, location: Path) -> Market:
    target = config.places.marketplace(market.name)
    if location.parent == target.parent and not moving.is_same_place(location, target):
        config.set_aside(location)
    return (
        market
        if market.is_staged
        else market._replace(root=session.staged_copy(location), is_staged=True)
    )


def _data_is_anothers(config: Configuration, plugin: PluginId) -> bool:
    data = config.places.data(plugin)
    return any(
        r.plugin != plugin and config.places.data(r.plugin) == data for r in config.records.all()
    )
