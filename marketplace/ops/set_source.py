"""`marketplace set-source`: another host, repository or ref, with the plugins kept."""

from collections.abc import Sequence
from pathlib import Path

from marketplace.fetch.git import remember_login
from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.sources import Source
from marketplace.ops import pins, rename
from marketplace.ops.add import check_policy, fetch_typed
from marketplace.ops.change import Result
from marketplace.ops.markets import Markets, not_configured
from marketplace.ops.mentions import known_source, settings_about
from marketplace.ops.selection import records_of
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.registry import head_commit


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
    check_policy(config.policy, typed)
    for declared in config.declarations(name):
        if declared.scope == "managed" and declared.source and not typed.matches(declared.source):
            message = (
                f'Managed settings declare "{name}" as {declared.source}. Ask your administrator.'
            )
            raise MktError("declared", message)
    remember_login(session.workspace, typed.url)
    markets = Markets(config, session)
    markets.heeds_project = False
    market = fetch_typed(markets, typed)
    source = market.source
    if market.name != name and not follow_name:
        message = f'The catalog of {source} is named "{market.name}", not "{name}".'
        raise MktError("name_mismatch", f"{message} Add --rename to take that name too.")
    names.check(market.name, source)
    names.check_clashes(
        market.name, source, {n: s for n, s in config.registry.sources().items() if n != name}
    )
    declaring = [s for s in settings_about(config, name, projects) if name in s.declared_names]
    for settings in declaring or ([] if config.declarations(name) else [config.user]):
        settings.declare(name, source)
    is_current = (
        known
        and old
        and old.fields == source.fields
        and source.is_git
        and head_commit(known.location) == market.commit
    )
    if (
        known
        and source.is_local
        and known.location.parent == config.places.marketplaces
        and known.location != market.root
    ):
        config.set_aside(known.location)
    lacking = sorted(
        {
            str(r.plugin)
            for r in records_of(config, name)
            if r.plugin.name not in market.catalog.entries
        }
    )
    if lacking:
        config.warn(
            f"{source} does not list {', '.join(lacking)}: still installed, but will not load."
        )
    lines = [f"{name} now comes from {source}. `mkt update --all` brings its plugins up to that."]
    if market.name != name:
        if edits := rename.managed_edits(config, name, market.name):
            raise rename.administrators_turn(name, market.name, edits)
        rename.require_name(config, name, market.name, source, projects)
        config.registry.register(name, source)
        lines.append(rename.carry(config, session, name, market, projects))
    else:
        pins.repin(
            markets,
            markets.adopt(market._replace(is_staged=market.is_staged and not is_current)),
            projects,
        )
    fields = {"marketplace": market.name, "source": source.redacted(), "missingPlugins": lacking}
    return Result(lines, fields | ({"oldSource": old.redacted()} if old else {}))
