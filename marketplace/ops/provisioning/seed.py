"""`seed`: one relocatable folder from which Claude Code or `sync --offline` can install."""

import json
from pathlib import Path

from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock, parse_lock, render_lock
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.editing import pins
from marketplace.ops.provisioning.manifests import manifests
from marketplace.ops.provisioning.sync import resolve_all
from marketplace.ops.resolving.market import Market, fetch_market
from marketplace.ops.resolving.markets import Markets
from marketplace.ops.resolving.package import Package
from marketplace.ops.session import Seed, Session
from marketplace.state.configuration import Configuration
from marketplace.state.places import Places
from marketplace.state.receipts import fingerprint_folder, render_receipt
from marketplace.system import files

_INDEX = "mkt-seed.lock"


def is_seed(folder: Path) -> bool:
    return (folder / _INDEX).is_file()


def open_seed(folder: Path) -> Seed:
    text = files.read_text(folder / _INDEX)
    if text is None:
        raise MktError("not_found", f"{folder} is not a seed. Build one with `mkt seed`.")
    return Seed(Places(folder, folder, folder), parse_lock(text, folder / _INDEX))


def seed(
    config: Configuration, session: Session, target: Path, scope: str, baseline: Path | None
) -> Result:
    if target.exists() and not is_seed(target) and (target.is_file() or files.children(target)):
        raise MktError("conflict", f"{target} is neither empty nor an earlier seed.")
    [manifest] = manifests(config, scope, baseline)
    markets = Markets(config, session, register=False)
    locked = bool(manifest.settings and config.lock(manifest.settings))
    [(_, packages)] = resolve_all(markets, [manifest], locked=locked, installed=False)
    names = dict.fromkeys([*manifest.marketplaces, *(plugin.marketplace for plugin in packages)])
    used = [markets[name] for name in names]
    index = render_lock(
        Lock(
            {m.name: m.pin(str(m.source.public())) for m in used},
            {str(plugin): pins.pin_of(config, package) for plugin, package in packages.items()},
        )
    )
    if config.text(target / _INDEX) != index or not _is_whole(open_seed(target), used, packages):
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
        # Seeds are baked into images, so nothing secret goes in, nor a stored copy, which may
        # have been edited or be a clone with a login.
        public = market.source.public()
        source = public if public.is_inline else market.source
        if not market.is_staged or public.is_inline:
            market = fetch_market(config, session, source, market.pin(""))._replace(
                name=market.name
            )
        files.move(session.staged_copy(market.root), seed.marketplace(market.name))
        registry[market.name] = {
            "source": public.fields,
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
        shipped = render_receipt(package.copy.files if package.copy else {}, "", {})
        files.move(session.workspace.new_file(shipped), seed.receipt(folder))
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


def _is_whole(seed: Seed, used: list[Market], packages: dict[PluginId, Package]) -> bool:
    copies = (seed.places.marketplace(m.name) for m in used if not m.source.is_local)
    return (
        seed.places.registry.exists()
        and all(copy.exists() for copy in copies)
        and all(
            package.copy
            and fingerprint_folder(seed.places.plugin(plugin, package.version), package.copy.files)
            == package.copy.files
            for plugin, package in packages.items()
        )
    )
