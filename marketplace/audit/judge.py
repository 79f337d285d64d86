"""What a policy makes of each site: the verdicts that Claude Code would reach there."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from shlex import quote

from msgspec.structs import replace

from marketplace.audit.findings import Breach, Findings
from marketplace.audit.gaps import policy_site
from marketplace.audit.inventory import (
    Impact,
    MarketplaceUse,
    PluginUse,
    SharedSource,
    Site,
    shared,
)
from marketplace.audit.masking import inert
from marketplace.diagnose.marketplaces import hides
from marketplace.model.content import is_commit
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.names import OFFICIAL, OFFICIAL_SOURCE
from marketplace.model.policy import ALLOWLIST, BLOCKLIST, Policy, stopping_setting
from marketplace.model.sources import Git, Remote, matches

_OFFICIAL_SOURCE = shared(OFFICIAL_SOURCE)
# Only a judge reports these. It shares `unpinned` and `policy-gap` with the scan.
JUDGED_RULES = (
    "marketplace-blocked", "plugin-blocked", "marketplace-undeclared", "required-missing",
)  # fmt: skip


class Judge:
    def __init__(self, documents: Mapping[Path, JsonObject], findings: Findings) -> None:
        self.policy = Policy(documents.values())
        self.site = policy_site(documents, findings)
        self._findings = findings
        self._managed = self.site.in_effect()
        self._required = [inert(str(p)) for p in self.policy.wanted]
        self._refusal = cache(lambda source: self.policy.refusal(source.value))
        self._origin_objection = cache(
            lambda source: inert(self.policy.origin_objection(source.value) or "")
        )
        self._verdict = cache(self._policy_on)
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
        in_effect = self._add_marketplaces(site)
        for use in site.marketplaces:
            self._judge_marketplace(site, use)
        self._judge_plugins(site, in_effect)

    def _judge_plugins(self, site: Site, in_effect: dict[str, MarketplaceUse]) -> None:
        committed = {m.name for m in site.marketplaces if m.scope == "project"}
        mentioned = set()
        for plugin in site.plugins:
            name = plugin.marketplace
            self._judge_plugin(site, plugin, in_effect.get(name))
            if plugin.enabled and name not in mentioned:
                breach = self._sharing_breach(plugin, in_effect.get(name), name in committed)
                if breach:
                    mentioned.add(name)
                    self._findings.add(breach, plugin.file, plugin.line, site.host)

    def _add_required(self, site: Site) -> None:
        rows = {p.id: p for p in site.plugins if not p.project}
        for plugin in self._required:
            if plugin not in rows:
                rows[plugin] = PluginUse(plugin, "managed", site.path, None, False, False)
                site.plugins.append(rows[plugin])
            if not (row := rows[plugin]).installed:
                message = "Managed settings enable it, but it is not installed."
                breach = Breach.of("required-missing", plugin, message, "Run `mkt sync` there.")
                self._findings.add(breach, row.file, row.line, site.host)

    def _add_marketplaces(self, site: Site) -> dict[str, MarketplaceUse]:
        """Add those that plugins need and the site does not declare. Returns all in effect."""
        in_effect = site.in_effect()
        for plugin in site.plugins:
            name = plugin.marketplace
            own, managed = in_effect.get(name), self._managed.get(name)
            if managed and not (
                own and (own.registered or matches(own.source.value, managed.source.value))
            ):
                in_effect[name] = replace(managed)
                site.marketplaces.insert(0, in_effect[name])
            elif name == OFFICIAL and not own and (plugin.setting or plugin.id in self._required):
                where = (plugin.file, plugin.line)
                in_effect[name] = MarketplaceUse(name, _OFFICIAL_SOURCE, "implied", *where)
                site.marketplaces.append(in_effect[name])
        return in_effect

    def _judge_marketplace(self, site: Site, use: MarketplaceUse) -> None:
        managed = self._managed.get(use.name)
        ours, is_hidden = use.source.value, False
        if managed and use.registered:
            is_hidden = hides(managed.source.value, ours)
        elif managed:
            is_hidden = not matches(ours, managed.source.value)
        use.status = use.fault or ("hidden" if is_hidden else "ok")
        if use.fault != "invalid" and (refusal := self._refusal(use.source)):
            use.status = "blocked"
            if use.scope != "managed" or site.kind == "policy":
                breach = _blocked(use.name, use.source, refusal)
                self._findings.add(breach, use.file, use.line, site.host)

    def _judge_plugin(self, site: Site, plugin: PluginUse, use: MarketplaceUse | None) -> None:
        managed, cause = self._verdict(plugin.id, plugin.source == "command")
        plugin.enabled = plugin.setting if managed is None else managed
        plugin.status = use.status if use else _without_marketplace(plugin.id)
        if not cause and plugin.status == "ok" and plugin.installed and plugin.repository:
            cause = self._origin_objection(plugin.repository)
        if cause:
            plugin.status = "blocked"
            if plugin.setting or plugin.installed:
                fix = _fix_for_blocked(site, plugin)
                breach = Breach.of("plugin-blocked", plugin.id, cause, fix)
                self._findings.add(breach, plugin.file, plugin.line, site.host)
        elif plugin.status == "ok":
            self._check_repository(site, plugin)

    def _policy_on(self, key: str, from_command: bool) -> tuple[bool | None, str | None]:
        plugin = PluginId.parse(key)
        return self.policy.switches.get(plugin), self.policy.objection(
            plugin, from_command=from_command
        )

    def _check_repository(self, site: Site, plugin: PluginUse) -> None:
        if plugin.repository and (cause := self._origin_objection(plugin.repository)):
            message = (
                f"{cause} Claude Code installs it all the same, as it judges only marketplaces."
            )
            breach = Breach.of("policy-gap", plugin.id, message, stopping_setting(plugin.id))
            self._findings.add(breach, plugin.file, plugin.line, site.host)

    def _sharing_breach(
        self, plugin: PluginUse, use: MarketplaceUse | None, is_shared: bool
    ) -> Breach | None:
        """Why the next person to use these settings may not get the same plugin."""
        if not use:
            is_lost = plugin.status == "undeclared"
            return _undeclared(plugin.marketplace or plugin.id) if is_lost else None
        is_known = is_shared or use.name == OFFICIAL or use.name in self._managed
        if plugin.scope == "project" and not plugin.project and not is_known:
            return _undeclared(use.name)
        if plugin.status == "ok" and not plugin.locked and plugin.scope in ("project", "user"):
            return _unpinned(use.name, use.source, plugin.scope)
        return None


def changes(site: Site, current: Judge, proposed: Judge) -> Iterator[Impact]:
    """Leaves the site as `proposed` judges it."""
    current.judge(site)
    before = {(p.id, p.project): p.status for p in site.plugins if p.may_load}
    proposed.judge(site)
    after = {(p.id, p.project): p for p in site.plugins}
    for key, status in before.items():
        now = after.get(key)
        is_orphaned = now and now.status == "undeclared" and status == "ok"
        if not now or not now.may_load or is_orphaned:
            reason = _loss(now, proposed.policy)
            yield Impact("loses", key[0], site.host, key[1] or site.path, reason, site.team)
    for key, plugin in after.items():
        if plugin.may_load and key not in before:
            reason = (
                "required" if proposed.policy.requires(PluginId.parse(plugin.id)) else "allowed"
            )
            where = key[1] or site.path
            yield Impact("gains", key[0], site.host, where, f"it is now {reason}", site.team)


def _fix_for_blocked(site: Site, plugin: PluginUse) -> str:
    if site.kind == "seed":
        return "Build the seed again without it, or change the policy."
    command = "mkt sync" if plugin.installed else f"mkt uninstall {quote(plugin.id)}"
    return f"Run `{command}` there, or change the policy."


def _loss(plugin: PluginUse | None, policy: Policy) -> str:
    if plugin and policy.switches.get(PluginId.parse(plugin.id)) is False:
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
def _blocked(name: str, source: SharedSource, refusal: str) -> Breach:
    cause, edit = f"matches an entry of {BLOCKLIST}", "take that entry out"
    if refusal == "allowlist":
        cause, edit = f"is not in {ALLOWLIST}", "add it to the list"
    message = f"{source.label} {cause}, so none of its plugins load."
    fix = f"Run `mkt marketplace remove {quote(name)}` there, or {edit}."
    return Breach.of("marketplace-blocked", name, message, fix)


@cache
def _undeclared(name: str) -> Breach:
    message = (
        f'Plugins of "{name}" are enabled, but these settings do not say where that is. '
        "Each person gets whichever marketplace has the name on their machine, or none."
    )
    fix = "Declare it in the same file: `mkt marketplace add SOURCE --scope project`."
    return Breach.of("marketplace-undeclared", name, message, fix)


@cache
def _unpinned(name: str, source: SharedSource, scope: str) -> Breach | None:
    value = source.value
    if not isinstance(value, Remote) or (isinstance(value, Git) and is_commit(value.ref)):
        return None
    message = f"No lock or commit pins the plugins of {source.label}."
    return Breach.of("unpinned", name, message, f"Run `mkt lock --scope {scope}` there.")
