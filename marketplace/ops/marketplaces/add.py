"""`marketplace add`: a typed source becomes a registered, declared marketplace."""

from collections.abc import Sequence

from marketplace.fetch.git import remember_login
from marketplace.model import names
from marketplace.model.entries import inside_path
from marketplace.model.errors import MktError
from marketplace.model.policy import Policy
from marketplace.model.sources import Source
from marketplace.model.typed import as_git, parse_typed
from marketplace.ops.change import Result
from marketplace.ops.resolving.market import Market, fetch_market, local_source
from marketplace.ops.resolving.markets import Markets, conflict
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.places import absolute
from marketplace.state.settings import Settings

_NO_CATALOG = ("download_not_found", "manifest_invalid", "error_auth", "error_network")


def typed_source(text: str, sparse: Sequence[str] = ()) -> Source:
    source = parse_typed(text, local_source).anchored(absolute("."))
    if not sparse:
        return source
    if not source.is_git:
        raise MktError("invalid_source", f"--sparse needs a git source, and {source} is none.")
    for folder in sparse:
        inside_path(folder)
    return source.replace(sparsePaths=list(sparse))


def add(config: Configuration, session: Session, source: Source, scope: str) -> Result:
    known = set(config.registry.sources())
    market = find_or_add(Markets(config, session), source)
    name = market.name
    declare(config, market, config.settings(scope))
    line = f"Successfully added marketplace: {name} (declared in {scope} settings)"
    if name in known:
        line = f"Marketplace '{name}' already on disk — declared in {scope} settings"
    return Result([line], {"marketplace": name, "scope": scope, "source": market.source.redacted()})


def find_or_add(markets: Markets, typed: Source) -> Market:
    """The marketplace that is registered from this source, or else a new one."""
    config = markets.config
    check_policy(config.policy, typed)
    remember_login(markets.session.workspace, typed.url)
    for name, source in config.registry.sources().items():
        if source.place == typed.place and (not typed.is_inline or source.fields == typed.fields):
            if typed.sparse_paths not in ((), source.sparse_paths):
                message = f'"{name}" is already added from {source}, with other sparse folders.'
                raise MktError(
                    "name_taken", f"{message} `mkt marketplace set-source` changes them."
                )
            return markets[name]
    for name in config.declared_names():  # where a lock pins it, that is what to fetch
        if name in markets.pins and markets.source_of(name).place == typed.place:
            return markets[name]
    market = fetch_typed(markets, _as_declared(config, typed))
    name, source = market.name, market.source
    names.check(name, source)
    require_free(config, name, source)
    markets.check_new(name, source)
    if source.kind == "url" and any(
        isinstance(entry.get("source"), str) for entry in market.catalog.entries.values()
    ):
        config.warn(
            f"Only {name}'s catalog is fetched: plugins with a relative source cannot install."
        )
    return markets.adopt(market)


def fetch_typed(markets: Markets, typed: Source) -> Market:
    """A URL that serves no catalog may be a git repository. A typed password is not kept."""
    config, session = markets.config, markets.session
    try:
        market = fetch_market(config, session, typed)
    except MktError as error:
        plain_url = typed.fields.keys() == {"source", "url"} and typed.kind == "url"
        if (
            not plain_url
            or error.code not in _NO_CATALOG
            or typed.url.split("?")[0].endswith(".json")
        ):
            raise
        repository = as_git(typed)
        check_policy(config.policy, repository)
        try:
            market = fetch_market(config, session, repository)
        except MktError as second:
            if second.code.startswith("manifest_"):
                raise
            message = f"{error.message} Nor is it a git repository: {second.message}"
            raise MktError(error.code, message) from None
    stored = market.source.storable()
    if stored.url != market.source.url:
        if _is_declared(config, market.name, market.source):
            return market
        config.warn(
            f"The password in {market.source} served this run and is not stored. "
            "Later runs need a git credential helper or a .netrc entry."
        )
    return market._replace(source=stored)


def declare(config: Configuration, market: Market, settings: Settings) -> None:
    source, current = market.source, settings.declaration(market.name)
    if settings is not config.user and settings.scope != "local":
        if current and current.source and current.source.place == source.place:
            return  # any spelling will do here, and the team has chosen one
        source = source.storable()
    if not settings.is_portable(source):
        config.warn(f"{source} lies outside the project, so teammates may not have it.")
    settings.declare(market.name, source)


def check_policy(policy: Policy, source: Source) -> None:
    policy.check(source)
    policy.check(source.storable())


def _as_declared(config: Configuration, typed: Source) -> Source:
    """Claude Code hides a registration that is spelled otherwise than the user declared it."""
    for name in config.declared_names():
        for declared in config.declarations(name):
            source = declared.source
            if declared.scope in ("user", "managed") and source and source.place == typed.place:
                has_more = (
                    typed.storable().url != typed.url or typed.sparse_paths or typed.is_inline
                )
                if not has_more:
                    check_policy(config.policy, source)
                    return source
    return typed


def _is_declared(config: Configuration, name: str, source: Source) -> bool:
    return any(d.source and d.source.fields == source.fields for d in config.declarations(name))


def require_free(config: Configuration, name: str, source: Source) -> None:
    for declared in reversed(config.declarations(name)):
        other = declared.source
        personal = declared.scope in ("user", "managed")
        exact = personal or source.is_inline
        if other and not (source.matches(other) if exact else other.place == source.place):
            raise MktError(
                "declared" if personal else "name_taken",
                f'Marketplace "{name}" is declared in {declared.file} with a different source '
                f"({other}), not {source}. To move it and keep its plugins, run "
                f"`mkt marketplace set-source {name} SOURCE`.",
                sources=[other.redacted(), source.redacted()],
            )
    if known := config.registry.find(name):
        if not known.source:
            raise MktError("name_taken", f'"{name}" is registered, but damaged. Run `mkt doctor`.')
        raise conflict(name, known.source, source)
