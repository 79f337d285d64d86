"""`marketplace set-source`: another host, repository or ref, with the plugins kept."""

from collections.abc import Sequence
from pathlib import Path

from marketplace.fetch.git import remember_login
from marketplace.fetch.workspace import attempt
from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.jsontext import present
from marketplace.model.sources import Source
from marketplace.ops.change import Result
from marketplace.ops.editing import pins, renaming
from marketplace.ops.lookup.mentions import known_source, settings_about
from marketplace.ops.lookup.selection import records_of
from marketplace.ops.marketplaces.add import check_policy, fetch_typed
from marketplace.ops.marketplaces.managed_rename import require_unmanaged
from marketplace.ops.resolving.market import Market, read_market
from marketplace.ops.resolving.markets import Markets, not_configured
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.registry import Registration


def set_source(
    config: Configuration,
    session: Session,
    name: str,
    typed: Source,
    projects: Sequence[Path],
    *,
    follow_name: bool,
) -> Result:
    known, old = config.registry.find(name), known_source(config, name, projects)
    if not known and not old:
        raise not_configured(config, name)
    markets = Markets(config, session)
    markets.heeds_project = False
    market = _fetch(markets, name, typed, follow_name)
    source = market.source
    lines = [f"{name} now comes from {source}. `mkt update --all` brings its plugins up to that."]
    lines += _redeclare(config, name, source, projects)
    question = None
    if old and old.is_inline and not source.is_inline:
        config.warn("This replaces an inline catalog, which only the settings hold.")
        question = "Replace it?"
    lacking = sorted(
        {str(r.plugin) for r in records_of(config, name) if market.lacks(r.plugin.name)}
    )
    if lacking:
        config.warn(f"{source} lacks {', '.join(lacking)}: still installed, but will not load.")
    if known and source.is_local and not market.root.is_relative_to(known.location):
        config.set_copy_aside(known)
    if market.name != name:
        renaming.require_name(config, name, market.name, source, projects)
        require_unmanaged(config, name, market.name)
        config.registry.register(name, source)
        lines.append(renaming.carry(config, session, name, market, projects))
    else:
        if known and old and old.fields == source.fields and _is_current(known, market):
            market = market._replace(is_staged=False)
        pins.repin(markets, markets.adopt(market), projects)
    fields = present(marketplace=market.name, oldSource=old and old.redacted())
    return Result(
        lines, fields | {"source": source.redacted(), "missingPlugins": lacking}, question
    )


def _fetch(markets: Markets, name: str, typed: Source, follow_name: bool) -> Market:
    config = markets.config
    check_policy(config.policy, typed)
    for declared in config.declarations(name):
        if declared.scope == "managed" and declared.source and not typed.matches(declared.source):
            message = f'Managed settings declare "{name}" as {declared.source}.'
            raise MktError("declared", f"{message} Ask your administrator.")
    remember_login(markets.session.workspace, typed.url)
    market = fetch_typed(markets, typed)
    if market.name != name and not follow_name:
        message = f'The catalog of {market.source} is named "{market.name}", not "{name}".'
        raise MktError("name_mismatch", f"{message} Add --rename to take that name too.")
    others = {n: source for n, source in config.registry.sources().items() if n != name}
    names.check(market.name, market.source)
    names.check_clashes(market.name, market.source, others)
    return market


def _redeclare(
    config: Configuration, name: str, source: Source, projects: Sequence[Path]
) -> list[str]:
    declaring = [s for s in settings_about(config, name, projects) if name in s.declared_names]
    if not declaring and not config.declarations(name):
        declaring = [config.user]
    for settings in declaring:
        if not settings.is_portable(source) and settings.project != config.places.project:
            message = f"Teammates lack {source}, and {settings.path} is theirs too."
            raise MktError(
                "invalid_source", f"{message} To put it there, run this in that project."
            )
        if not settings.is_portable(source):
            config.warn(f"{source} lies outside the project, so teammates may not have it.")
        settings.declare(name, source)
    return [f"  declared in {settings.path}" for settings in declaring]


def _is_current(known: Registration, market: Market) -> bool:
    stored = attempt(lambda: read_market(known.name, market.source, known.location))
    same = isinstance(stored, Market) and stored.pin("") == market.pin("")
    return same and known.location.exists()
