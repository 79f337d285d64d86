"""`install`: one or several plugins, with their marketplace if it is new, or nothing at all."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from marketplace.content.inventory import Component, components
from marketplace.content.marketplace import Marketplace
from marketplace.content.plugin import Plugin
from marketplace.content.risks import risks_of
from marketplace.diagnose.dependents import closure, dependents
from marketplace.diagnose.loading import warn_of_namesakes
from marketplace.diagnose.marketplaces import offered
from marketplace.edit import options, pinning, placing, registering
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.ids import PluginId
from marketplace.model.names import OFFICIAL
from marketplace.model.risks import Risk
from marketplace.model.sources import Source
from marketplace.model.text import plural
from marketplace.model.typed import as_typed
from marketplace.resolve import official
from marketplace.resolve.copies import copies_for
from marketplace.resolve.freshness import warn_of_reloads
from marketplace.resolve.marketplaces import Marketplaces, Refresh, Terms
from marketplace.resolve.package import Package
from marketplace.resolve.pins import hold_at
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.selection import only_plugin, parse_plugin, pick
from marketplace.resolve.session import Session
from marketplace.resolve.wrappers import load_or_wrap
from marketplace.state.settings import Settings
from marketplace.system.checkouts import checkout_root
from marketplace.transaction.draft import Draft


class Arguments(NamedTuple):
    plugins: Sequence[str | Source]  # a source stands for its only plugin
    scope: str
    source: Source | None
    marketplace_scope: str | None
    options: Mapping[str, str]
    at: str | None


class Arrival(NamedTuple):
    """A plugin whose files are new here."""

    plugin: PluginId
    code: list[Component]
    risks: list[Risk]


class Installed(NamedTuple):
    package: Package
    was_there: bool
    dependencies: list[PluginId]  # that it brought
    available: str | None  # a newer version, where that is known without a fetch
    unset_options: list[str]
    arrivals: list[Arrival]


class Result(NamedTuple):
    plugins: list[Installed]
    is_fresh: bool  # false if a source could not be asked


def install(draft: Draft, session: Session, arguments: Arguments) -> Result:
    slot, settings = draft.slot(arguments.scope), draft.settings(arguments.scope)
    settings.require_readable()
    installed, pins, is_locked = draft.records.at(slot), draft.pins(slot), draft.is_locked(slot)
    marketplaces = Marketplaces(draft, session, Terms(pins.marketplaces, heeds_project=True))
    wanted = _identify(draft, marketplaces, arguments)
    held = {p: hold_at(marketplaces, p, arguments.at) for p in wanted} if arguments.at else {}
    request = Request(wanted, installed, {**pins.plugins, **held}, for_lock=is_locked)
    packages = resolve(marketplaces, request).require_whole()
    copies = copies_for(marketplaces, packages.values())
    warn_of_reloads(marketplaces, copies, packages.values())
    registering.register_all(draft, copies)
    if arguments.marketplace_scope:
        declaring = draft.settings(arguments.marketplace_scope)
        for marketplace in (package.offer.marketplace for package in packages.values()):
            registering.ensure_declared(draft, declaring, marketplace.name, marketplace.source)
    pinning.record_pins(draft, slot, packages.values(), copies)
    placing.put_all(draft, session, slot, packages, wanted)
    graph, results = {plugin: package.needs for plugin, package in packages.items()}, []
    for plugin in wanted:
        package, record = packages[plugin], draft.records.find(plugin, slot)
        if record and record.is_auto:
            draft.put_record(record._replace(is_auto=False))
        is_on = package.plugin.manifest.default_enabled is not False or settings.switch(plugin)
        draft.set_enabled(settings, plugin, bool(is_on or dependents(graph, plugin)))
        brought = [p for p in closure(graph, [plugin]) if p not in wanted and p not in installed]
        unset = _configure(draft, package, arguments.options)
        arrivals = [_arrival(packages[p]) for p in (plugin, *brought) if packages[p].staged]
        was_there, available = not package.staged, _available(package)
        results.append(Installed(package, was_there, brought, available, unset, arrivals))
    marketplaces.warn_of_refresh_failures()
    warn_of_namesakes(draft, packages)
    _advise(draft, settings, list(packages.values()))
    return Result(results, not marketplaces.refresh_failures)


def _identify(draft: Draft, marketplaces: Marketplaces, arguments: Arguments) -> list[PluginId]:
    named = marketplaces.load_typed(arguments.source) if arguments.source else None
    wanted = []
    for typed in arguments.plugins:
        if not isinstance(typed, str):
            marketplace = load_or_wrap(marketplaces, typed, partial(_only_plugin, typed=typed))
            _declare(draft, marketplace, arguments.marketplace_scope)
            wanted.append(_only_plugin(marketplace, typed))
        elif named:
            _declare(draft, named, arguments.marketplace_scope)
            wanted.append(PluginId(typed, named.name))
        else:
            plugin = parse_plugin(typed)
            wanted.append(plugin if plugin.marketplace else _search(marketplaces, plugin.name))
    return list(dict.fromkeys(wanted))


def _declare(draft: Draft, marketplace: Marketplace, scope: str | None) -> None:
    """In user settings, unless a scope was asked for."""
    name, source = marketplace.name, marketplace.source
    if scope == "project" and draft.places.is_wrapper(source):
        message = f"{name} has no catalog, so teammates cannot be pointed to its folder."
        raise MktError("invalid_source", f"{message} Give it one, or install its repository.")
    if not scope and not (draft.registry.find(name) and draft.declarations(name)):
        registering.ensure_declared(draft, draft.user, name, source)


def _only_plugin(marketplace: Marketplace, typed: Source) -> PluginId:
    advice = (
        f"To see what they do: mkt search --marketplace {as_typed(typed)}\n"
        f"To install one: mkt install PLUGIN --marketplace {as_typed(typed)}"
    )
    return only_plugin(marketplace, typed, advice)


def _search(marketplaces: Marketplaces, name: str) -> PluginId:
    """Stored catalogs first; if none has the name, fresh ones and those only declared."""
    installation = marketplaces.installation
    if plugin := pick(name, offered(installation)):
        return plugin
    fresh = Marketplaces(installation, marketplaces.session, marketplaces.terms)
    falls_back = official.falls_back(installation)
    if falls_back and isinstance(loaded := official.try_load(fresh), MktError):
        raise MktError("not_found", f'Plugin "{name}" not found. {loaded.message}')
    fresh.load_all(dict.fromkeys(installation.marketplace_names(), Refresh.YES))
    known = [PluginId(entry, each.name) for each in fresh.loaded for entry in each.catalog.entries]
    if plugin := pick(name, known):
        return plugin
    advice = did_you_mean(name, (plugin.name for plugin in known))
    advice = advice or f" Name its source: `mkt install {name} --marketplace OWNER/REPO`."
    where = OFFICIAL if falls_back else "any added marketplace"
    raise MktError("not_found", f'Plugin "{name}" not found in {where}.{advice}')


def _configure(draft: Draft, package: Package, values: Mapping[str, str]) -> list[str]:
    plugin, known = package.id, package.plugin.manifest.options
    for key, text in values.items():
        options.save(draft, plugin, known, key, text)
    unset = options.unset(draft, plugin, known)
    if required := [key for key in unset if known[key].is_required]:
        count = plural(len(required), "required option")
        draft.warn(f"{plugin} lacks {count}: `mkt configure {plugin} {required[0]}=VALUE`.")
    return unset


def _arrival(package: Package) -> Arrival:
    code = [part for part in components(package.plugin) if part.command is not None]
    return Arrival(package.id, code, risks_of(package.plugin))


def _available(package: Package) -> str | None:
    folder = package.offer.marketplace.folder_of(package.id.name)
    if folder and not package.staged and not package.revision.release and not package.pin:
        with suppress(MktError):
            version = Plugin.for_install(folder, package.offer.entry).manifest.version
            return None if version == package.version else version
    return None


def _advise(draft: Draft, settings: Settings, packages: list[Package]) -> None:
    for plugin in (package.id for package in packages):
        if not draft.is_enabled(plugin) and (scope := draft.deciding_scope(plugin)):
            draft.warn(
                f"{plugin} is disabled in {scope} settings. `mkt enable {plugin}` turns it on."
            )
    if settings.scope != "project":
        return
    for name, source, *_ in (package.offer.marketplace for package in packages):
        if draft.places.is_wrapper(source):
            draft.warn(f"{name} loads from a folder that teammates lack. Try --scope local.")
        elif name != OFFICIAL and name not in settings.declared_names:
            draft.warn(
                f'The project does not declare the marketplace "{name}", so teammates lack it. '
                "Run this again with --marketplace-scope project."
            )
    root = checkout_root(draft.project)
    if root and root != draft.project and not settings.exists and (root / ".claude").is_dir():
        draft.warn(f"This starts a second .claude folder; the repository has one in {root}.")
