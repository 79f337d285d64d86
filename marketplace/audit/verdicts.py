"""What a policy makes of each site: the verdicts that Claude Code would reach there."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from shlex import quote

from msgspec.structs import replace

from marketplace.audit.findings import Fault, Findings
from marketplace.audit.gaps import policy_site
from marketplace.audit.hygiene import is_commit
from marketplace.audit.masking import inert
from marketplace.audit.sites import Change, MarketplaceUse, PluginUse, Site, interned, label
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.names import OFFICIAL, OFFICIAL_SOURCE
from marketplace.model.policy import ALLOWLIST, BLOCKLIST, Policy
from marketplace.model.sources import Source
from marketplace.state.settings import enabled_plugins, is_on

_OFFICIAL_SOURCE = interned(OFFICIAL_SOURCE)
# Only a judge reports these. It shares `unpinned` and `policy-gap` with the scan.
JUDGED_RULES = (
    "marketplace-blocked", "plugin-blocked", "marketplace-undeclared", "required-missing",
)  # fmt: skip


class Judge:
    def __init__(self, documents: dict[Path, JsonObject], findings: Findings) -> None:
        self.policy = Policy(documents.values())
        self.site = policy_site(documents, findings)
        self._findings = findings
        self._managed = self.site.in_effect()
        self._required = [inert(str(p)) for p in enabled_plugins(self.policy.enabled_plugins)]
        self._refusal = cache(self.policy.refusal)
        self._blocks = cache(self.policy.blocks)
        self.judge(self.site)

    def judge(self, site: Site) -> None:
        """Set each row's status. Rows that another policy added give way to this one's."""
        if site.kind == "catalog":
            for plugin in site.plugins:
                self._check_repository(site, plugin)
            return
        if site.kind != "policy":
            site.marketplaces = [
                m for m in site.marketplaces if m.scope not in ("managed", "implied")
            ]
            site.plugins = [p for p in site.plugins if p.installed or p.scope != "managed"]
        if site.kind == "configuration":
            self._add_required(site)
        markets = self._add_marketplaces(site)
        for market in site.marketplaces:
            self._judge_marketplace(site, market)
        shared = {m.name for m in site.marketplaces if m.scope == "project"}
        mentioned = set()
        for plugin in site.plugins:
            name = plugin.marketplace
            self._judge_plugin(site, plugin, markets.get(name))
            if plugin.enabled and name not in mentioned:
                fault = self._sharing_fault(plugin, markets.get(name), name in shared)
                if fault:
                    mentioned.add(name)
                    self._findings.add(fault, plugin.file, plugin.line, site.host)

    def _add_required(self, site: Site) -> None:
        rows = {p.id: p for p in site.plugins if not p.project}
        for plugin in self._required:
            if plugin not in rows:
                rows[plugin] = PluginUse(plugin, "managed", site.path, None, False, False)
                site.plugins.append(rows[plugin])
            if not (row := rows[plugin]).installed:
                message = "Managed settings enable it, but it is not installed."
                fault = Fault.of("required-missing", plugin, message, "Run `mkt sync` there.")
                self._findings.add(fault, row.file, row.line, site.host)

    def _add_marketplaces(self, site: Site) -> dict[str, MarketplaceUse]:
        """Add those that plugins need and the site does not declare. Returns all in effect."""
        markets = site.in_effect()
        for plugin in site.plugins:
            name = plugin.marketplace
            own, managed = markets.get(name), self._managed.get(name)
            if managed and not (own and (own.registered or own.source.matches(managed.source))):
                markets[name] = replace(managed)
                site.marketplaces.insert(0, markets[name])
            elif name == OFFICIAL and not own and (plugin.setting or plugin.id in self._required):
                where = (plugin.file, plugin.line)
                markets[name] = MarketplaceUse(name, _OFFICIAL_SOURCE, "implied", *where)
                site.marketplaces.append(markets[name])
        return markets

    def _judge_marketplace(self, site: Site, market: MarketplaceUse) -> None:
        managed = self._managed.get(market.name)
        can_hide = market.source.is_fetched or not market.registered
        is_hidden = managed and can_hide and not market.source.matches(managed.source)
        market.status = market.fault or ("hidden" if is_hidden else "ok")
        if market.fault != "invalid" and (refusal := self._refusal(market.source)):
            market.status = "blocked"
            if market.scope != "managed" or site.kind == "policy":
                fault = _blocked(market.name, market.source, refusal)
                self._findings.add(fault, market.file, market.line, site.host)

    def _judge_plugin(self, site: Site, plugin: PluginUse, market: MarketplaceUse | None) -> None:
        managed = self.policy.enabled_plugins.get(plugin.id)
        plugin.enabled = plugin.setting if managed is None else is_on(managed)
        plugin.status = market.status if market else _without_marketplace(plugin.id)
        if cause := self._block(plugin, managed):
            plugin.status = "blocked"
            if plugin.setting or plugin.installed:
                fix = f"Run `mkt uninstall {quote(plugin.id)}` there, or change the policy."
                fault = Fault.of("plugin-blocked", plugin.id, cause, fix)
                self._findings.add(fault, plugin.file, plugin.line, site.host)
        elif plugin.status == "ok":
            self._check_repository(site, plugin)

    def _block(self, plugin: PluginUse, managed: object) -> str | None:
        if managed is False:
            return "Managed settings turn it off."
        if plugin.source == "command" and self.policy.forbids_commands:
            return "It is installed by running a command, which managed settings forbid."
        if plugin.id.endswith("@skills-dir"):
            allowed, blocked = self.policy.allowlist, self.policy.blocklist
            is_allowed = allowed is None or any(entry.kind == "skills-dir" for entry in allowed)
            if not is_allowed or any(entry.kind == "skills-dir" for entry in blocked):
                return "Managed settings do not admit plugins from a skills folder."
        return None

    def _check_repository(self, site: Site, plugin: PluginUse) -> None:
        if plugin.repository and self._blocks(plugin.repository):
            message = (
                f"It comes from {plugin.repository}, which {BLOCKLIST} names. Claude Code installs "
                "it all the same, as it judges only marketplaces."
            )
            fix = f'Set "{plugin.id}": false in the managed enabledPlugins.'
            fault = Fault.of("policy-gap", plugin.id, message, fix)
            self._findings.add(fault, plugin.file, plugin.line, site.host)

    def _sharing_fault(
        self, plugin: PluginUse, market: MarketplaceUse | None, is_shared: bool
    ) -> Fault | None:
        """Why the next person to use these settings may not get the same plugin."""
        if not market:
            is_lost = plugin.status == "undeclared"
            return _undeclared(plugin.marketplace or plugin.id) if is_lost else None
        is_known = is_shared or market.name == OFFICIAL or market.name in self._managed
        if plugin.scope == "project" and not plugin.project and not is_known:
            return _undeclared(market.name)
        if plugin.status == "ok" and not plugin.locked and plugin.scope in ("project", "user"):
            return _unpinned(market.name, market.source, plugin.scope)
        return None


def changes(site: Site, current: Judge, proposed: Judge) -> Iterator[Change]:
    """Leaves the site as `proposed` judges it."""
    current.judge(site)
    before = {(p.id, p.project): p.status for p in site.plugins if p.loads}
    proposed.judge(site)
    after = {(p.id, p.project): p for p in site.plugins}
    for key, status in before.items():
        now = after.get(key)
        is_orphaned = now and now.status == "undeclared" and status == "ok"
        if not now or not now.loads or is_orphaned:
            reason = _loss(now, proposed.policy)
            yield Change("loses", key[0], site.host, key[1] or site.path, reason)
    for key, plugin in after.items():
        if plugin.loads and key not in before:
            reason = "required" if plugin.id in proposed.policy.enabled_plugins else "allowed"
            yield Change("gains", key[0], site.host, key[1] or site.path, f"it is now {reason}")


def _loss(plugin: PluginUse | None, policy: Policy) -> str:
    if plugin and policy.enabled_plugins.get(plugin.id) is False:
        return "it is turned off"
    return {
        "blocked": "its source is not allowed",
        "hidden": "policy gives its marketplace's name to another source",
        "undeclared": "its marketplace is no longer declared",
    }.get(plugin.status if plugin else "", "it is no longer required")


@cache
def _without_marketplace(plugin: str) -> str:
    return "ok" if PluginId.parse(plugin).is_internal else "undeclared"


@cache
def _blocked(name: str, source: Source, refusal: str) -> Fault:
    cause, edit = f"matches an entry of {BLOCKLIST}", "take that entry out"
    if refusal == "allowlist":
        cause, edit = f"is not in {ALLOWLIST}", "add it to the list"
    message = f"{label(source)} {cause}, so none of its plugins load."
    fix = f"Run `mkt marketplace remove {quote(name)}` there, or {edit}."
    return Fault.of("marketplace-blocked", name, message, fix)


@cache
def _undeclared(name: str) -> Fault:
    message = (
        f'Plugins of "{name}" are enabled, but these settings do not say where that is. '
        "Each person gets whichever marketplace has the name on their machine, or none."
    )
    fix = "Declare it in the same file: `mkt marketplace add SOURCE --scope project`."
    return Fault.of("marketplace-undeclared", name, message, fix)


@cache
def _unpinned(name: str, source: Source, scope: str) -> Fault | None:
    if not source.is_fetched or is_commit(source.ref):
        return None
    message = f"No lock or commit pins the plugins of {label(source)}."
    return Fault.of("unpinned", name, message, f"Run `mkt lock --scope {scope}` there.")
