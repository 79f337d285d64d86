"""`seed`: one relocatable folder from which Claude Code or `sync --offline` can install."""

import json
from pathlib import Path

from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.model.lockfile import Lock, MarketplacePin, parse_lock, render_lock
from marketplace.model.sources import Source
from marketplace.model.text import plural
from marketplace.ops import pins
from marketplace.ops.change import Result
from marketplace.ops.manifests import manifests
from marketplace.ops.market import Market, fetch_market
from marketplace.ops.markets import Markets
from marketplace.ops.package import Package
from marketplace.ops.session import Seed, Session
from marketplace.ops.sync import resolve_all
from marketplace.state import files
from marketplace.state.configuration import Configuration
from marketplace.state.places import Places

_INDEX = "mkt-seed.lock"


def open_seed(folder: Path) -> Seed:
    text = files.read_text(folder / _INDEX)
    if text is None:
        raise MktError("not_found", f"{folder} is not a seed. Build one with `mkt seed`.")
    return Seed(Places(folder, folder, folder), parse_lock(text, folder / _INDEX))


def seed(
    config: Configuration, session: Session, target: Path, scope: str, baseline: Path | None
) -> Result:
    if (
        target.exists()
        and not (target / _INDEX).exists()
        and (target.is_file() or files.children(target))
    ):
        raise MktError("conflict", f"{target} is neither empty nor an earlier seed.")
    [manifest] = manifests(config, scope, baseline)
    markets = Markets(config, session, register=False)
    locked = bool(manifest.settings and config.lock(manifest.settings))
    [(_, packages)] = resolve_all(markets, [manifest], locked=locked, installed=False)
    names = dict.fromkeys([*manifest.marketplaces, *(plugin.marketplace for plugin in packages)])
    used = [markets[name] for name in names]
    index = render_lock(
        Lock(
            {m.name: MarketplacePin(str(_public(m.source)), m.commit, m.download) for m in used},
            {str(plugin): pins.pin_of(config, package) for plugin, package in packages.items()},
        )
    )
    if config.text(target / _INDEX) != index:
        staged = session.workspace.new_folder()
        _build(
            config, session, Places(staged, staged, staged), target, used, list(packages.values())
        )
        (staged / _INDEX).write_text(index, encoding="utf-8")
        config.place(staged, target)
    line = (
        f"{target} holds {plural(len(packages), 'plugin')} and {plural(len(used), 'marketplace')}."
    )
    return Result(
        [line],
        {"seed": str(target), "plugins": sorted(map(str, packages)), "marketplaces": sorted(names)},
    )


def _build(
    config: Configuration,
    session: Session,
    seed: Places,
    target: Path,
    used: list[Market],
    packages: list[Package],
) -> None:
    from marketplace.fetch import npm

    registry = {}
    for market in used:
        if market.source.is_local:
            config.warn(
                f'"{market.name}" is a local folder, which the other machine needs as well.'
            )
            continue
        if not market.is_staged:  # the stored copy may have been edited, or be a clone with a login
            pin = MarketplacePin("", market.commit, market.download)
            market = fetch_market(config, session, market.source, pin)._replace(name=market.name)
        files.move(session.staged_copy(market.root), seed.marketplace(market.name))
        registry[market.name] = {
            "source": _public(market.source).fields,
            "installLocation": str(target / "marketplaces" / market.name),
            "lastUpdated": clock.timestamp(),
        }
    seed.registry.write_text(json.dumps(registry, indent=2), encoding="utf-8")
    for package in packages:
        if package.listed.source.fields.get("mode") == "link":
            raise MktError(
                "error_validation", f"{package.listed.id} links to a folder of this machine."
            )
        folder = seed.plugin(package.listed.id, package.version)
        files.move(session.staged_copy(package.plugin.folder), folder)
        lacking = (folder / "package.json").is_file() and not (folder / "node_modules").exists()
        try:
            if (
                lacking
                and not session.previewing
                and (modules := npm.install_packages(session.workspace, folder))
            ):
                modules.rename(folder / "node_modules")
        except MktError as error:
            config.warn(
                f"The Node packages of {package.listed.id} are not in the seed. {error.message}"
            )


def _public(source: Source) -> Source:
    """Seeds are baked into images, so they carry no secret."""
    source = source.storable()
    if source.has_secret:
        fields = {k: v for k, v in source.redacted().items() if k != "headers"}
        return Source(fields)
    return source
