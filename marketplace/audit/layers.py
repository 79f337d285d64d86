"""One settings file and its lock, as rows of the inventory."""

from functools import lru_cache
from typing import NamedTuple

from marketplace.audit.findings import UNREADABLE, Fault, Findings
from marketplace.audit.hygiene import marketplace_faults
from marketplace.audit.lines import key_lines, lines_of
from marketplace.audit.masking import inert
from marketplace.audit.sites import MarketplaceUse, PluginUse, interned
from marketplace.model.errors import MktError
from marketplace.model.lockfile import Lock, PluginPin, parse_lock
from marketplace.model.policy import ALIASES, ALLOWLIST, BLOCKLIST
from marketplace.model.sources import Source
from marketplace.state import files
from marketplace.state.settings import ENABLED, Declaration, Settings, is_on

_MANAGED_ONLY = (ALLOWLIST, ALIASES[ALLOWLIST], BLOCKLIST)


class Layer(NamedTuple):
    declared: list[tuple[str, MarketplaceUse]]  # with each name as it is spelled in the file
    plugins: dict[str, PluginUse]
    pins: dict[str, PluginPin]


def read_layer(settings: Settings, findings: Findings, *, has_lock: bool) -> Layer:
    file = inert(str(settings.path))
    if problem := settings.problem or _wrong_type(settings):
        findings.unreadable(file, problem)
        return Layer([], {}, {})
    text, key = settings.text, settings.declarations_key
    declared = []
    for name, line in key_lines(text, key, settings.section(key)).items():
        declaration = settings.declaration(name)
        if declaration and (row := declared_row(declaration, file, line, findings)):
            declared.append((name, row))
    enabled = settings.enabled
    plugins = {
        plugin: PluginUse(inert(plugin), settings.scope, file, line, is_on(enabled[plugin]), False)
        for plugin, line in key_lines(text, ENABLED, enabled).items()
    }
    for key in _MANAGED_ONLY:
        if key in settings.view:
            message = f"{key} counts only in managed settings. Here it restricts nothing."
            fault = Fault.of("policy-gap", key, message, "Move it to managed-settings.json.")
            findings.add(fault, file, lines_of(text, None, [key])[0])
    pins = _pins(settings, findings) if has_lock else {}
    for plugin in pins.keys() & plugins.keys():
        use, pin = plugins[plugin], pins[plugin]
        use.locked, use.commit = True, pin.commit
        use.version, use.source = inert(pin.version), inert(pin.source)
    return Layer(declared, plugins, pins)


def declared_row(
    declaration: Declaration, file: str, line: int | None, findings: Findings
) -> MarketplaceUse | None:
    name, scope, _, source, problem = declaration
    if problem:
        message = f'Claude Code ignores the declaration of "{name}". {problem}'
        fault = Fault.of("settings-unreadable", name, message, "Correct the entry, or delete it.")
        findings.add(fault, file, line)
    if not source:
        return None
    fault_name = "invalid" if problem else None
    return MarketplaceUse(inert(name), interned(source), scope, file, line, fault=fault_name)


def check_row(
    name: str, row: MarketplaceUse, findings: Findings, catalog_name: str | None = None
) -> None:
    for fault in marketplace_faults(name, row.source, catalog_name):
        findings.add(fault, row.file, row.line)
        if fault.rule == "name-refused":
            row.fault = "refused"


def _wrong_type(settings: Settings) -> MktError | None:
    for key in (ENABLED, settings.declarations_key):
        table = settings.view.get(key, {})
        if not isinstance(table, dict):
            cause = "must be an object"
        elif key == ENABLED and not all(isinstance(v, bool | list) for v in table.values()):
            cause = "must map each plugin to true or false"
        else:
            continue
        [line] = lines_of(settings.text, None, [key])
        return MktError("error_validation", f'"{key}" in {settings.path} {cause}.', line=line)
    return None


def _pins(settings: Settings, findings: Findings) -> dict[str, PluginPin]:
    """Less those of a marketplace that has been pointed elsewhere since it was locked."""
    try:
        text = files.read_text(settings.lock_path)
        lock = Lock({}, {}) if text is None else _parse_lock(text)
    except UNREADABLE as error:
        findings.unreadable(settings.lock_path, error)
        return {}
    held = {
        n for n, pin in lock.marketplaces.items() if _spelling(settings, n) in (None, pin.source)
    }
    return {key: pin for key, pin in lock.plugins.items() if key.partition("@")[2] in held}


@lru_cache(256)  # many checkouts share a lock, and TOML is slow to parse
def _parse_lock(text: str) -> Lock:
    return parse_lock(text, "mkt.lock")


def _spelling(settings: Settings, name: str) -> str | None:
    try:
        fields = settings.get(settings.declarations_key, name, "source")
        return str(Source.from_json(fields).storable())
    except MktError:
        return None
