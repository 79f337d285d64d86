"""`details`: all that a plugin is and does, installed or not."""

from collections.abc import Collection
from typing import NamedTuple

from marketplace.content.plugin import Plugin
from marketplace.diagnose.loading import chosen_plugins
from marketplace.diagnose.marketplaces import offered
from marketplace.diagnose.plugins import PluginState
from marketplace.model.content import Revision
from marketplace.model.errors import MktError, attempt
from marketplace.model.ids import PluginId
from marketplace.model.sources import Source
from marketplace.origins.base import Origin
from marketplace.resolve import official, staging, versions
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.offers import find_offer
from marketplace.resolve.package import Package
from marketplace.resolve.selection import pick, pick_offered
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation
from marketplace.state.receipts import installed_hash


class Arguments(NamedTuple):
    plugin: str
    source: Source | None  # of a marketplace that need not be added
    at: str | None
    lists_versions: bool


class Details(NamedTuple):
    id: PluginId
    state: PluginState | None  # None unless it is installed or enabled here
    plugin: Plugin | None  # None if its files cannot be had
    version: str | None
    source: Source | None  # of its marketplace
    origin: Origin | None
    commit: str | None = None
    hash: str | None = None
    versions: dict[str, Revision] | None = None


def details(installation: Installation, session: Session, arguments: Arguments) -> Details:
    """What a start here would load, or else what the catalog offers. No command is run."""
    installation.records.require_readable()
    installation.registry.require_readable()
    marketplaces, text, state = Marketplaces(installation, session), arguments.plugin, None
    if arguments.source:
        plugin = PluginId(text, marketplaces.load_typed(arguments.source).name)
    else:
        states = chosen_plugins(installation)
        plugin = pick(text, states) or pick_offered(text, _offered(marketplaces, text))
        state = states.get(plugin)
    if arguments.at:
        found = _of_package(installation, versions.package_for(marketplaces, plugin, arguments.at))
    elif state and (state.record or state.folder):
        found = _as_loaded(marketplaces, state)
    else:
        if not arguments.source:
            _require_fetched(installation, plugin.marketplace)
        try:
            found = _as_offered(marketplaces, plugin)._replace(state=state)
        except MktError as error:
            raise error.about(str(plugin)) if error.code == "error_validation" else error from None
    if not arguments.lists_versions:
        return found
    known = versions.known_versions(marketplaces, find_offer(marketplaces, plugin))
    return found._replace(versions=known.versions)


def _offered(marketplaces: Marketplaces, text: str) -> Collection[PluginId]:
    """What `search` has shown, also on a machine with no marketplace."""
    if "@" in text or not official.falls_back(marketplaces.installation):
        return offered(marketplaces.installation)
    if isinstance(loaded := official.try_load(marketplaces), MktError):
        raise MktError("not_found", f'Plugin "{text}" not found. {loaded.message}')
    return [PluginId(name, loaded.name) for name in loaded.catalog.entries]


def _of_package(installation: Installation, package: Package) -> Details:
    source, origin = package.offer.marketplace.source, package.offer.origin
    found = Details(package.id, None, package.plugin, package.version, source, origin)
    digest = staging.package_hash(installation, package)
    return found._replace(commit=package.revision.commit, hash=digest)


def _as_loaded(marketplaces: Marketplaces, state: PluginState) -> Details:
    source = state.marketplace.source if state.marketplace else None
    origin = state.entry.origin if state.entry and isinstance(state.entry.origin, Origin) else None
    found = Details(state.id, state, state.plugin, state.version, source, origin)
    if state.is_in_place:
        return found._replace(hash=_hash_in_place(marketplaces, state.id))
    if not state.record:
        return found
    places, record = marketplaces.installation.places, state.record
    digest = installed_hash(places, record) if record.folder.is_dir() else None
    return found._replace(commit=record.commit, hash=digest)


def _require_fetched(installation: Installation, name: str) -> None:
    if name in set(installation.declared_names()) - set(installation.registry.names):
        raise MktError("not_found", f'"{name}" is declared but not fetched. Run `mkt sync`.')


def _as_offered(marketplaces: Marketplaces, name: PluginId) -> Details:
    installation, offer = marketplaces.installation, find_offer(marketplaces, name)
    digest = None
    if folder := offer.marketplace.in_place(name.name):
        plugin, digest = Plugin.for_install(folder, offer.entry), _hash_in_place(marketplaces, name)
    elif offer.origin.program:
        cause = "is installed by running a command, so only its entry is described."
        installation.warn(f"{name} {cause}")
        plugin = Plugin(marketplaces.session.workspace.new_folder(), offer.entry)
    else:
        return _of_package(installation, versions.package_at(marketplaces, name, Revision()))
    source, version = offer.marketplace.source, plugin.manifest.version
    return Details(name, None, plugin, version, source, offer.origin, hash=digest)


def _hash_in_place(marketplaces: Marketplaces, plugin: PluginId) -> str | None:
    package = attempt(lambda: versions.package_at(marketplaces, plugin, Revision()))
    if isinstance(package, MktError):
        return None
    return staging.package_hash(marketplaces.installation, package)
