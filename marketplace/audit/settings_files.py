"""One settings file and its lock, as rows of the inventory."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from marketplace.audit.findings import UNREADABLE, Breach, Findings
from marketplace.audit.hygiene import marketplace_breaches
from marketplace.audit.inventory import MarketplaceUse, PluginUse, shared
from marketplace.audit.lines import key_lines, lines_of
from marketplace.audit.masking import inert
from marketplace.diagnose.files import declaration_problem, ignored_settings
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock, PluginPin
from marketplace.model.policy import ALIASES, ALLOWLIST, BLOCKLIST, ENABLED, is_on
from marketplace.state.settings import Declaration, Settings

_LockReader = Callable[[Path], Lock | None]
_MANAGED_ONLY = (ALLOWLIST, ALIASES[ALLOWLIST], BLOCKLIST)


class SettingsRows(NamedTuple):
    """By the names that the file spells, which a row has made inert."""

    marketplaces: dict[str, MarketplaceUse]
    plugins: dict[str, PluginUse]
    pins: Mapping[PluginId, PluginPin]


def read_settings(
    settings: Settings, findings: Findings, read_lock: _LockReader | None
) -> SettingsRows:
    file = inert(str(settings.path))
    if settings.fault:
        findings.unreadable(file, settings.fault)
    for flaw in settings.flaws[:1]:
        [line] = lines_of(settings.text, None, map(str, flaw.path[:1]))
        findings.add_problem(ignored_settings(settings), line)
    if not settings.is_heeded:
        return SettingsRows({}, {}, {})
    text, enabled = settings.text, settings.section(ENABLED)
    plugins = {
        key: PluginUse(inert(key), settings.scope, file, line, is_on(enabled[key]), False)
        for key, line in key_lines(text, ENABLED, enabled).items()
    }
    for key in filter(settings.view.__contains__, _MANAGED_ONLY):
        message = f"{key} counts only in managed settings. Here it restricts nothing."
        breach = Breach.of("policy-gap", key, message, "Move it to managed-settings.json.")
        findings.add(breach, file, lines_of(text, None, [key])[0])
    pins = _pins(settings, findings, read_lock) if read_lock else {}
    for plugin, pin in pins.items():
        if row := plugins.get(str(plugin)):
            row.locked, row.commit, row.hash = True, pin.commit, pin.hash
            row.version, row.source = inert(pin.version), inert(pin.source)
    return SettingsRows(_declared(settings, file, findings), plugins, pins)


def declared_row(
    declaration: Declaration, file: str, line: int | None, findings: Findings
) -> MarketplaceUse | None:
    name, scope, _, source, flaw = declaration
    if flaw:
        findings.add_problem(declaration_problem(declaration), line)
    if not source:
        return None
    return MarketplaceUse(
        inert(name), shared(source), scope, file, line, fault="invalid" if flaw else None
    )


def check_row(
    name: str, row: MarketplaceUse, findings: Findings, catalog_name: str | None = None
) -> None:
    for breach in marketplace_breaches(name, row.source, catalog_name):
        findings.add(breach, row.file, row.line)
        if breach.rule == "name-refused":
            row.fault = "refused"


def _declared(settings: Settings, file: str, findings: Findings) -> dict[str, MarketplaceUse]:
    key, text = settings.declarations_key, settings.text
    if not isinstance(settings.get(key), dict | None):
        [line] = lines_of(text, None, [key])
        message = f'"{key}" must be an object, and is ignored.'
        findings.unreadable(file, MktError("error_validation", message, line=line))
    lines = key_lines(text, key, settings.section(key))
    rows = {d.name: declared_row(d, file, lines[d.name], findings) for d in settings.declarations}
    return {name: row for name, row in rows.items() if row}


def _pins(
    settings: Settings, findings: Findings, read_lock: _LockReader
) -> Mapping[PluginId, PluginPin]:
    try:
        return settings.binding(read_lock(settings.lock_path) or Lock()).plugins
    except UNREADABLE as error:
        findings.unreadable(settings.lock_path, error)
        return {}
