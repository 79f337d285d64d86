"""`lock`: pinning what a settings file declares. It installs nothing."""

from collections.abc import Sequence
from pathlib import Path

from marketplace.model.errors import MktError, did_you_mean, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import present
from marketplace.model.lockfile import Lock
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.editing import pins
from marketplace.ops.lookup.selection import pick
from marketplace.ops.provisioning.manifests import manifests
from marketplace.ops.resolving.markets import Markets, Refresh
from marketplace.ops.resolving.resolver import Resolver
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration


def lock(
    config: Configuration,
    session: Session,
    scope: str,
    baseline: Path | None,
    upgrade: Sequence[str] | None,
) -> Result:
    """`upgrade` is None to keep every pin, empty to renew all, or the names to renew."""
    [manifest] = manifests(config, scope, baseline)
    settings = manifest.settings
    assert settings
    old = config.lock(settings) or Lock({}, {})
    markets = Markets(config, session, register=False)
    held = pins.follow(markets, settings)
    # One that is switched off keeps its pin, so that switching it on needs no new lock.
    wanted = [p for p in settings.plugins if p in manifest.plugins or str(p) in old.plugins]
    names = list(dict.fromkeys([*manifest.marketplaces, *(p.marketplace for p in wanted)]))
    whole = (
        names
        if upgrade is not None and not upgrade
        else [name for name in upgrade or () if name in names]
    )
    named = [_pick(text, wanted, names) for text in upgrade or () if text not in names]
    renew = pins.release(
        markets, held, named + [p for p in wanted if p.marketplace in whole], whole
    )
    moving = {*whole, *(plugin.marketplace for plugin in renew)}
    # A URL serves only its present catalog, so an older one is no use to teammates.
    moving |= {n for n, source in config.registry.sources().items() if source.kind == "url"}
    markets.held.update(r.plugin.marketplace for r in config.records.all())  # pin what is installed
    markets.open({name: Refresh.YES if name in moving else Refresh.IF_STALE for name in names})
    raise_all([got.about(n) for n in names if isinstance(got := markets.get(n), MktError)])
    raise_all(list(markets.refresh_failures.values()) if upgrade is not None else [])
    for key in [k for k, pin in held.items() if pin.is_relative]:
        marketplace = PluginId.parse(key).marketplace
        if marketplace in names and markets[marketplace].source.is_local:
            del held[key]  # the folder is the user's own, and what is in it now is the truth
    resolver = Resolver(markets, manifest.scope, held, renew)
    resolver.for_lock = True
    packages = resolver.resolve(wanted)
    markets.warn_of_refresh_failures()
    for plugin in (plugin for plugin in packages if plugin not in wanted):
        settings.set_enabled(plugin, True)
    config.set_lock(settings, Lock({}, {}))
    pins.record_pins(markets, settings, packages, (markets[name] for name in names))
    new = config.lock(settings) or old
    rows = [
        present(
            pluginId=key,
            version=pin.version,
            commit=pin.commit,
            hash=pin.hash,
            changed=old.plugins.get(key) != pin,
        )
        for key, pin in sorted(new.plugins.items())
    ]
    lines = [f"pinned {row['pluginId']} {row['version']}" for row in rows if row["changed"]]
    lines += [f"unpinned {key}" for key in sorted(old.plugins.keys() - new.plugins.keys())]
    counts = (
        f"{plural(len(new.plugins), 'plugin')} and {plural(len(new.marketplaces), 'marketplace')}"
    )
    lines.append(
        f"{settings.lock_path} pins {counts}." + " `mkt sync` installs them." * bool(lines)
    )
    return Result(lines, {"lock": str(settings.lock_path), "results": rows})


def _pick(text: str, wanted: list[PluginId], names: list[str]) -> PluginId:
    if plugin := pick(text, wanted):
        return plugin
    advice = did_you_mean(text, [*names, *(plugin.name for plugin in wanted)])
    raise MktError("not_found", f'"{text}" is no plugin or marketplace of these settings.{advice}')
