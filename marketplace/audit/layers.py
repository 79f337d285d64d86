"""One settings file and its lock, as rows of the inventory."""

from typing import NamedTuple

from marketplace.audit.findings import UNREADABLE, Fault, Findings
from marketplace.audit.hygiene import marketplace_faults
from marketplace.audit.lines import key_lines, lines_of
from marketplace.audit.masking import inert
from marketplace.audit.sites import MarketplaceUse, PluginUse, interned
from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_text
from marketplace.model.lockfile import Lock, PluginPin, parse_lock
from marketplace.model.policy import ALIASES, ALLOWLIST, BLOCKLIST
from marketplace.model.sources import FIELDS
from marketplace.state.settings import ENABLED, Declaration, Settings, is_on
from marketplace.system import files

_MANAGED_ONLY = (ALLOWLIST, ALIASES[ALLOWLIST], BLOCKLIST)
_Declared = list[tuple[str, MarketplaceUse]]  # with each name as it is spelled in the file


class Layer(NamedTuple):
    declared: _Declared
    plugins: dict[str, PluginUse]
    pins: dict[str, PluginPin]


def read_layer(settings: Settings, findings: Findings, *, has_lock: bool) -> Layer:
    file = inert(str(settings.path))
    if problem := settings.problem or _enabled_problem(settings):
        findings.unreadable(file, problem)
        return Layer([], {}, {})
    text, enabled = settings.text, settings.enabled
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
    return Layer(_declared(settings, file, findings), plugins, pins)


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


def _declared(settings: Settings, file: str, findings: Findings) -> _Declared:
    key = settings.declarations_key
    if not isinstance(settings.view.get(key), dict | None):
        findings.unreadable(file, _mistyped(settings, key, "must be an object, and is ignored"))
    entries, declared, is_spoiled = settings.section(key), [], False
    for name, line in key_lines(settings.text, key, entries).items():
        declaration = settings.declaration(name)
        if declaration and (row := declared_row(declaration, file, line, findings)):
            declared.append((name, row))
        elif kind := as_text(settings.get(key, name, "source", "source")):
            is_spoiled = is_spoiled or kind not in FIELDS
    if is_spoiled:  # one unknown type of source makes Claude Code ignore them all
        for _, row in declared:
            row.fault = "invalid"
    return declared


def _enabled_problem(settings: Settings) -> MktError | None:
    table = settings.view.get(ENABLED, {})
    if isinstance(table, dict) and {bool, list}.issuperset(map(type, table.values())):
        return None
    cause = "must map each plugin to true or false, so Claude Code ignores the whole file"
    return _mistyped(settings, ENABLED, cause)


def _mistyped(settings: Settings, key: str, cause: str) -> MktError:
    [line] = lines_of(settings.text, None, [key])
    return MktError("error_validation", f'"{key}" {cause}.', line=line)


def _pins(settings: Settings, findings: Findings) -> dict[str, PluginPin]:
    """Less those of a marketplace that has been pointed elsewhere since it was locked."""
    try:
        text = files.read_text(settings.lock_path)
        lock = Lock({}, {}) if text is None else parse_lock(text, "the lock")
    except UNREADABLE as error:
        findings.unreadable(settings.lock_path, error)
        return {}
    held = {n for n, pin in lock.marketplaces.items() if settings.label(n) in (None, pin.source)}
    return {key: pin for key, pin in lock.plugins.items() if key.partition("@")[2] in held}
