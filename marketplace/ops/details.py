"""`details`: all that a plugin is and does, installed or not."""

from typing import NamedTuple

from marketplace.content.plugin import Plugin
from marketplace.diagnose.loading import chosen_plugins
from marketplace.diagnose.marketplaces import offered
from marketplace.diagnose.plugins import PluginState
from marketplace.model.content import Revision
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.ids import PluginId
from marketplace.model.sources import Source
from marketplace.origins.base import Origin
from marketplace.resolve import staging, versions
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.offers import find_offer
from marketplace.resolve.selection import parse_plugin, pick
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation


class Details(NamedTuple):
    id: PluginId
    state: PluginState | None  # None unless it is installed or enabled here
    plugin: Plugin | None  # None if its files cannot be had
    version: str | None
    commit: str | None
    source: Source | None  # of its marketplace
    origin: Origin | None
    versions: dict[str, Revision] | None = None


def details(
    installation: Installation, session: Session, text: str, at: str | None, *, lists_versions: bool
) -> Details:
    """What a start here would load, or else what the catalog offers. No command is run."""
    installation.records.require_readable()
    installation.registry.require_readable()
    states = chosen_plugins(installation)
    plugin = pick(text, states) or _find(installation, text)
    marketplaces = Marketplaces(installation, session)
    if at:
        package = versions.package_for(marketplaces, plugin, at)
        source, origin = package.offer.marketplace.source, package.offer.origin
        found = Details(
            plugin, None, package.plugin, package.version, package.revision.commit, source, origin
        )
    else:
        found = _as_it_stands(installation, session, plugin, states.get(plugin))
    if not lists_versions:
        return found
    known = versions.known_versions(marketplaces, find_offer(marketplaces, plugin))
    return found._replace(versions=known.versions)


def _as_it_stands(
    installation: Installation, session: Session, plugin: PluginId, state: PluginState | None
) -> Details:
    if not state or not (state.record or state.folder):
        return _as_offered(installation, session, plugin)._replace(state=state)
    source = state.marketplace.source if state.marketplace else None
    origin = state.entry.origin if state.entry and isinstance(state.entry.origin, Origin) else None
    commit = state.record.commit if state.record and not state.is_in_place else None
    return Details(plugin, state, state.plugin, state.version, commit, source, origin)


def _find(installation: Installation, text: str) -> PluginId:
    if (plugin := parse_plugin(text)).marketplace:
        return plugin
    entries = offered(installation)
    if found := pick(text, entries):
        return found
    advice = did_you_mean(text, (known.name for known in entries))
    raise MktError("not_found", f'Plugin "{text}" not found in any added marketplace.{advice}')


def _as_offered(installation: Installation, session: Session, name: PluginId) -> Details:
    if name.marketplace in set(installation.declared_names()) - set(installation.registry.names):
        message = f'"{name.marketplace}" is declared but not fetched. Run `mkt sync`.'
        raise MktError("not_found", message)
    offer = find_offer(Marketplaces(installation, session), name)
    version, commit = None, None
    if folder := offer.marketplace.in_place(name.name):
        plugin = Plugin.for_install(folder, offer.entry)
    elif offer.origin.program:
        installation.warn(
            f"{name} is installed by running a command, so only its entry is described."
        )
        plugin = Plugin(session.workspace.new_folder(), offer.entry)
    else:
        staging.require_permission(installation, session, offer)
        package = staging.fetch_package(installation, session, offer, Revision())
        plugin, version, commit = package.plugin, package.version, package.revision.commit
    version = version or plugin.manifest.version
    return Details(name, None, plugin, version, commit, offer.marketplace.source, offer.origin)
