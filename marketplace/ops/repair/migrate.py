"""`migrate`: finding all that needs moving, and moving it in one plan."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object, present
from marketplace.model.sources import Source
from marketplace.ops.change import Result
from marketplace.ops.editing import moving, pins, renaming
from marketplace.ops.editing.removing import remove_key, remove_record
from marketplace.ops.lookup.mentions import ids_in, known_source, settings_about
from marketplace.ops.marketplaces.managed_rename import require_unmanaged
from marketplace.ops.resolving.market import Market
from marketplace.ops.resolving.markets import Markets, Refresh, not_configured
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration


def migrate(
    config: Configuration, session: Session, chosen: Mapping[str, str], projects: Sequence[Path]
) -> Result:
    done: list[JsonObject] = []
    stuck: list[MktError] = []
    if config.records.is_version_1:
        config.records.upgrade()
        done.append({"kind": "records", "message": "Upgraded the install records to version 2."})
    declared = (name for s in config.every_settings(*projects) for name in s.declared_names)
    everything = [*config.registry.view, *config.declared_names(), *declared]
    sources = {name: known_source(config, name, projects) for name in dict.fromkeys(everything)}
    for old in chosen:
        if old not in sources and chosen[old] not in sources:
            raise not_configured(config, old)
    current, is_fresh = _current_catalogs(config, session)
    for old, source in sources.items():
        market = current.get(old)
        new = source and (chosen.get(old) or _better_name(config, old, source, market, sources))
        if source and new and new != old:
            try:
                market = _under_new_name(config, session, old, new, source, market, projects)
            except MktError as error:
                if old in chosen and error.code != "managed_settings_override":
                    raise
                stuck.append(error)  # which is no reason to hold up the others
                continue
            message = renaming.carry(config, session, old, market, projects)
            done.append({"kind": "marketplace", "from": old, "to": new, "message": message})
        if market and "renames" in market.catalog.data:
            done += _follow_renames(config, session, market, projects)
    lines = [item["message"] for item in done]
    lines += [line for error in stuck for line in error.message.split("\n")]
    fields = present(migrations=done, refreshFailed=None if is_fresh else True)
    idle = "Nothing to migrate." if is_fresh else "Nothing to migrate in what could be checked."
    failure = stuck[0].code if stuck else None
    return Result(lines or [idle], fields, "Apply this migration?", failure)


def _under_new_name(
    config: Configuration,
    session: Session,
    old: str,
    new: str,
    source: Source,
    market: Market | None,
    projects: Sequence[Path],
) -> Market:
    if market and market.catalog.name == new:
        renaming.require_name(config, old, new, source, projects)
        market = market._replace(name=new)
    else:
        market = renaming.renamed_market(config, session, old, new, source, projects)
    require_unmanaged(config, old, new)
    return market


def _current_catalogs(config: Configuration, session: Session) -> tuple[dict[str, Market], bool]:
    """As their publishers have them now, and whether all of those could be asked."""
    markets = Markets(config, session, register=False)
    markets.heeds_project = False
    markets.judges_names = False
    published = [n for n, source in config.registry.sources().items() if not source.is_inline]
    markets.open(dict.fromkeys(published, Refresh.YES))
    markets.warn_of_refresh_failures()
    found = {}
    for name in published:
        market = markets.get(name)
        if isinstance(market, MktError):
            config.warn(f'"{name}" was not checked. {market.message}')
        else:
            found[name] = market
    return found, not markets.refresh_failures


def _better_name(
    config: Configuration,
    old: str,
    source: Source,
    market: Market | None,
    sources: Mapping[str, Source | None],
) -> str | None:
    if not source.is_inline:
        published = market.catalog.name if market else old
        if refused := names.refusal(published, source):
            config.warn(refused.error(source).message)
        return None if refused else published
    # A teammate or administrator may have renamed the declaration already.
    twins = [
        name
        for name, other in sources.items()
        if name != old and other and other.is_inline and not names.refusal(name, other)
        if source.inline_plugins & other.inline_plugins and config.declarations(name)
    ]
    is_refused = names.refusal(old, source)
    if len(twins) == 1 and (twin := sources[twins[0]]):
        is_copy = twin.inline_plugins == source.inline_plugins
        if (is_refused and is_copy) or ((is_refused or is_copy) and not _is_declared(config, old)):
            return twins[0]
    if not is_refused:
        return None
    proposal = names.propose(old)
    taken = {name.lower() for name in (*sources, *config.registry.view, *config.declared_names())}
    candidates = [proposal, *(f"{proposal}-{n}" for n in range(2, len(taken) + 3))]
    return next(candidate for candidate in candidates if candidate not in taken)


def _is_declared(config: Configuration, name: str) -> bool:
    return bool(config.declarations(name)) or any(
        name in s.declared_names for s in config.every_settings()
    )


def _follow_renames(
    config: Configuration, session: Session, market: Market, projects: Sequence[Path]
) -> Iterator[JsonObject]:
    everywhere = settings_about(config, market.name, projects)
    keys = [*config.records.section("plugins"), *(key for s in everywhere for key in s.enabled)]
    keys += config.credentials.section("pluginSecrets")  # Claude Code's own rename strands these
    former = (PluginId(name, market.name) for name in as_object(market.catalog.data["renames"]))
    keys += (str(plugin) for plugin in former if config.places.data(plugin).exists())
    moves = {p: market.catalog.successor(p.name) for p in ids_in(keys, market.name)}
    any_moved = False
    for old, successor in moves.items():
        is_used = config.records.of(old) or any(str(old) in s.enabled for s in everywhere)
        if successor == old.name or (successor is None and not is_used):
            continue
        if str(old) in config.policy.enabled_plugins:
            config.warn(
                f"Managed settings name {old}; "
                f"an administrator must change it to {successor or 'nothing'}."
            )
            continue
        any_moved = True
        if successor:
            new = PluginId(successor, market.name)
            moving.move_plugin(config, session, old, new, everywhere)
            yield {
                "kind": "plugin",
                "from": str(old),
                "to": str(new),
                "message": f"Renamed {old} to {new}.",
            }
            continue
        for record in config.records.of(old):
            remove_record(config, record, keep_data=True)
        for settings in everywhere:
            remove_key(config, settings, old)
        message = f"Uninstalled {old}, which its publisher withdrew. Its data is kept."
        yield {"kind": "plugin", "from": str(old), "to": None, "message": message}
    if any_moved:
        markets = Markets(config, session)
        pins.repin(markets, markets.adopt(market), projects)
