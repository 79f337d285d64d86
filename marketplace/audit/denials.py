"""Who has content that mkt.toml denies: in homes, locks, seeds and catalogs."""

from collections.abc import Callable, Iterable
from functools import cache
from shlex import quote

from marketplace.audit.findings import Breach, Findings
from marketplace.audit.inventory import Impact, PluginUse, Site
from marketplace.model.ids import PluginId
from marketplace.model.policy import stopping_setting
from marketplace.model.rulebook import Denial, Rulebook
from marketplace.model.text import abridged

_SHOWN = 3


def find_denied(sites: Iterable[Site], rules: Rulebook, findings: Findings) -> None:
    denial = _lookup(rules)

    @cache
    def is_unknown(plugin: str, version: str | None, has_hash: bool) -> bool:
        near = (each for each in rules.denials if each.names(PluginId.parse(plugin)))
        return any(
            (each.version and not version) or (each.hash and not has_hash and each.covers(version))
            for each in near
        )

    for site in sites if rules.denials else ():
        unknown = []
        for row in site.plugins:
            has_content = row.installed or row.locked or site.kind == "catalog"
            if not has_content and not row.setting:
                continue
            if found := denial(row.id, row.version, (row.hash, *row.other_hashes)):
                findings.add(
                    _denied(site, row, found, row.installed), row.file, row.line, site.host
                )
            elif row.pin and (found := denial(row.id, row.pin.version, (row.pin.hash,))):
                findings.add(_denied(site, row, found, False), row.file, row.line, site.host)
            elif has_content and not row.is_absent:
                version = row.version or (row.hash and "unknown")
                if is_unknown(row.id, version, bool(row.hash)):
                    unknown.append(row.id)
        if unknown:
            findings.add(_unknown(site, unknown), site.path, None, site.host)


def with_denied(
    changes: list[Impact], sites: Iterable[Site], current: Rulebook, proposed: Rulebook
) -> list[Impact]:
    """The `changes` of a proposed policy, with what its new denials take away."""
    before, after = _lookup(current), _lookup(proposed)
    merged = {(each.host, each.site, each.plugin): each for each in changes}
    for site in sites if proposed.denials else ():
        for row in site.plugins if site.kind not in ("catalog", "policy") else ():
            content = row.id, row.version, (row.hash, *row.other_hashes)
            if not row.may_load or not after(*content):
                continue
            key = host, place, _ = site.host, row.project or site.path, row.id
            if key in merged and merged[key].change == "gains":
                del merged[key]
            elif not before(*content):
                merged[key] = Impact("loses", row.id, host, place, "it is denied", site.team)
    return list(merged.values())


def _lookup(rules: Rulebook) -> Callable[[str, str | None, tuple[str | None, ...]], Denial | None]:
    @cache
    def denial(plugin: str, version: str | None, hashes: tuple[str | None, ...]) -> Denial | None:
        return rules.denial(PluginId.parse(plugin), version, lambda: list(filter(None, hashes)))

    return denial


def _denied(site: Site, row: PluginUse, denial: Denial, is_installed: bool) -> Breach:
    if site.kind == "catalog":
        remedy = "Move its entry to other content, or take it out."
    elif site.kind == "seed":
        remedy = "Build the seed again without it."
    elif PluginId.parse(row.id).is_in_skills_folder:
        remedy = "Delete its folder."
    elif is_installed:
        remedy = "Run `mkt sync` there, with this denial in its mkt.toml."
    elif row.locked:
        remedy = f"Run `mkt lock --upgrade {quote(row.id)}` there, or uninstall it."
    else:
        remedy = f"Run `mkt uninstall {quote(row.id)}` there."
    fix = f"{remedy} Claude Code does not read mkt.toml. {stopping_setting(row.id)}"
    return Breach.of("plugin-denied", row.id, denial.cause, fix)


def _unknown(site: Site, plugins: list[str]) -> Breach:
    named = abridged(list(dict.fromkeys(plugins)), _SHOWN)
    message = f"The content of {named} is unknown, and may be denied."
    fix = {"catalog": "Add --fetch.", "seed": "Build the seed again with `mkt seed`."}.get(
        site.kind,
        "Audit it where its files are, with this mkt. If Claude Code installed it, "
        "first run `mkt verify --repair` there. Should that be denied, deny its name and version.",
    )
    return Breach.of("not-checked", site.path, message, fix)
