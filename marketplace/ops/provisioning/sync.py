"""`sync`: install's planner over all that the settings declare."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object, present
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.editing import pins, placing
from marketplace.ops.editing.removing import remove_record
from marketplace.ops.provisioning.manifests import Manifest, disagreements, manifests
from marketplace.ops.resolving.markets import Markets, Refresh
from marketplace.ops.resolving.package import Package
from marketplace.ops.resolving.resolver import Resolver
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.registry import head_commit
from marketplace.state.settings import ENABLED, OPTIONS, Settings


class Request(NamedTuple):
    scope: str | None
    baseline: Path | None
    locked: bool
    prune: bool


def sync(config: Configuration, session: Session, request: Request) -> Result:
    scope = request.scope or ("project" if request.locked else None)
    chosen = manifests(config, scope, request.baseline)
    markets = Markets(config, session)
    resolved = resolve_all(markets, chosen, locked=request.locked)
    results, lines = [], _moved_marketplaces(markets, chosen)
    for manifest, packages in resolved:
        results += _install(config, session, manifest, packages)
    if request.baseline and chosen[0].settings:
        _merge_into_user(config, markets, chosen[0].settings)
    if request.prune:
        results += [
            row for manifest, packages in resolved for row in _prune(config, manifest, packages)
        ]
    fetched = (package for _, packages in resolved for package in packages.values())
    placing.install_node_packages(config, session, fetched)
    markets.warn_of_refresh_failures()
    changed = [row for row in results if row["changed"]]
    lines += [
        f"{row['status']} {row['pluginId']} {row['version']} ({row['scope']})" for row in changed
    ]
    lines.append(
        f"{plural(len(changed), 'plugin')} changed, {len(results) - len(changed)} unchanged."
    )
    fields: JsonObject = {"results": results}
    return Result(lines, fields | ({"refreshFailed": True} if markets.refresh_failures else {}))


def resolve_all(
    markets: Markets, chosen: list[Manifest], *, locked: bool, installed: bool = True
) -> list[tuple[Manifest, dict[PluginId, Package]]]:
    """Every manifest's packages, or every cause of failure. `installed` keeps what is there."""
    config, seed = markets.config, markets.session.seed
    resolvers, refresh = [], dict[str, Refresh]()
    for manifest in chosen:
        _check_lock(config, manifest.settings, locked, [])
        held = pins.follow(markets, manifest.settings) if manifest.settings else {}
        held = (seed.lock.plugins if seed else {}) | held
        resolvers.append(resolver := Resolver(markets, manifest.scope if installed else None, held))
        for name in manifest.marketplaces:
            refresh.setdefault(name, Refresh.NO)
        refresh |= {
            p.marketplace: Refresh.IF_STALE for p in manifest.plugins if not resolver.record(p)
        }
    markets.open(refresh)
    broken = {name: got for name in refresh if isinstance(got := markets.get(name), MktError)}
    errors = [error.about(name) for name, error in broken.items()]
    resolved = []
    for manifest, resolver in zip(chosen, resolvers, strict=True):
        packages = resolver.resolve_each(
            [p for p in manifest.plugins if p.marketplace not in broken]
        )
        errors += [error for causes in resolver.failures.values() for error in causes]
        resolved.append((manifest, packages))
    raise_all(errors)
    for manifest, packages in resolved:
        _check_lock(config, manifest.settings, locked, _unpinned(markets, manifest, packages))
    return resolved


def _check_lock(
    config: Configuration, settings: Settings | None, locked: bool, more: list[str]
) -> None:
    lock = config.lock(settings) if settings else None
    if not settings or not lock:
        if locked:
            lockable = settings and settings.scope != "local"
            where = (
                f"at {settings.lock_path}. Run `mkt lock`"
                if settings and lockable
                else "for that scope"
            )
            raise MktError("lock_missing", f"There is no lock {where}.")
        return
    if found := disagreements(settings, lock) or more:
        message = f"{settings.lock_path} is out of step: {'; '.join(found)}. Run `mkt lock`."
        if locked:
            raise MktError("lock_outdated", message)
        config.warn(message)


def _unpinned(
    markets: Markets, manifest: Manifest, packages: Mapping[PluginId, Package]
) -> list[str]:
    lock = markets.config.lock(manifest.settings) if manifest.settings else None
    if not lock:
        return []
    found = [
        f'the catalog of "{n}" has changed'
        for n, pin in lock.marketplaces.items()
        if n in manifest.marketplaces and markets[n].source.is_inline and not markets[n].is_at(pin)
    ]
    for plugin, package in packages.items():
        pin = lock.plugins.get(str(plugin))
        moved = (
            pin
            and not package.listed.is_in_place
            and (pin.commit, pin.version) != (package.revision.commit, package.version)
        )
        if not pin or moved or pin.source != package.listed.source.label:
            found.append(f"{plugin} is not locked as its catalog and dependents ask")
    return found


def _moved_marketplaces(markets: Markets, chosen: list[Manifest]) -> list[str]:
    config, lines = markets.config, []
    wanted = (n for m in chosen for n in (*m.marketplaces, *(p.marketplace for p in m.plugins)))
    for name in dict.fromkeys(wanted):
        market, copy = markets[name], config.places.marketplace(name)
        if not market.is_staged:
            continue
        before = head_commit(copy)
        lines.append(
            f"{'moved' if before else 'fetched'} marketplace {name}"
            + f" at {(market.commit or '')[:12]}" * bool(market.commit)
        )
        if before and name in markets.pins and before != market.commit:
            config.warn(
                f'The copy of "{name}" was at {before[:12]}, not at the locked commit: '
                "another lock or an update had moved it."
            )
        pins.warn_of_other_pins(config, market)
    return lines


def _install(
    config: Configuration,
    session: Session,
    manifest: Manifest,
    packages: Mapping[PluginId, Package],
) -> list[JsonObject]:
    scope, project = manifest.scope, config.project_for(manifest.scope)
    before = {plugin: config.records.find(plugin, scope, project) for plugin in packages}
    switches = manifest.settings.enabled if manifest.settings else {}
    if off := [str(plugin) for plugin in packages if switches.get(str(plugin)) is False]:
        message = f"The {scope} settings turn off {', '.join(off)}, which another plugin needs."
        raise MktError("dependency_disabled", message, dependencies=off)
    placing.put_all(config, session, scope, packages, manifest.plugins)
    rows = []
    for plugin, package in packages.items():
        old, new = before[plugin], config.records.find(plugin, scope, project)
        changed = old != new or config.places.plugin(plugin, package.version) in config.first
        status = "installed" if not old else "updated" if changed else "unchanged"
        row = present(
            pluginId=str(plugin),
            scope=scope,
            version=package.version,
            commit=package.revision.commit,
        )
        rows.append(row | {"status": status, "changed": changed})
    return rows


def _merge_into_user(config: Configuration, markets: Markets, baseline: Settings) -> None:
    user = config.user
    for name in baseline.declared_names:
        user.declare(name, markets[name].source)
        if (auto := baseline.get(baseline.declarations_key, name, "autoUpdate")) is not None:
            user.set(user.declarations_key, name, "autoUpdate", value=auto)
    for key, value in baseline.enabled.items():
        user.set(ENABLED, key, value=value)
    for key, entry in baseline.section(OPTIONS).items():
        for option, value in as_object(as_object(entry).get("options")).items():
            user.set(OPTIONS, key, "options", option, value=value)


def _prune(
    config: Configuration, manifest: Manifest, packages: Mapping[PluginId, Package]
) -> list[JsonObject]:
    scope, rows = manifest.scope, []
    named = config.policy.enabled_plugins if scope == "managed" else config.settings(scope).enabled
    for record in config.records.all():
        plugin, here = (
            record.plugin,
            (record.scope, record.project) == (scope, config.project_for(scope)),
        )
        if not here or str(plugin) in named or plugin in packages or config.policy.requires(plugin):
            continue
        remove_record(config, record, keep_data=False)
        rows.append(
            {
                "pluginId": str(plugin),
                "scope": scope,
                "version": record.version,
                "status": "removed",
                "changed": True,
            }
        )
        _prune_marketplace(config, plugin.marketplace)
    return rows


def _prune_marketplace(config: Configuration, name: str) -> None:
    everywhere = config.every_settings()
    keys = [*config.records.section("plugins"), *config.policy.enabled_plugins]
    keys += (key for settings in everywhere for key in settings.enabled)
    declared = config.declarations(name) or any(name in s.declared_names for s in everywhere)
    known = config.registry.find(name)
    if known and not declared and not any(PluginId.parse(key).marketplace == name for key in keys):
        config.registry.delete(name)
        config.set_copy_aside(known)
