"""Reading the organization's managed settings. No flag or variable moves them."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.policy import ALIASES, ALLOWLIST, Policy
from marketplace.state import devices
from marketplace.state.devices import UNREADABLE, Documents
from marketplace.system import files, native

if TYPE_CHECKING:
    from marketplace.model.rulebook import Rulebook

MANAGED_FILE = native.POLICY_FOLDER / "managed-settings.json"
RULES_FILE = native.POLICY_FOLDER / "mkt.toml"
_MERGE = "managedSourcesBehavior"
_WSL = "wslInheritsWindowsSettings"


def machine_documents() -> Documents:
    """The best-ranked source is the whole policy, unless it asks to be merged with the others."""
    best, *others = _sources() or [{}]
    if _value(best, _MERGE) != "merge":
        return best
    merged = best
    for source in others:
        if Policy(merged.values()).allowlist is not None:
            unset = dict.fromkeys((ALLOWLIST, ALIASES[ALLOWLIST]))
            source = {path: document | unset for path, document in source.items()}
        merged = source | merged
    return merged


def documents_with_variables() -> list[JsonObject]:
    """Lowest rank first. For `env` every source counts, variable by variable."""
    return [document for source in reversed(_sources()) for document in source.values()]


def documents_at(path: Path) -> Documents:
    """A policy that the user names: a file, a macOS profile, or a folder like the system's."""
    if path.is_dir():
        documents = _read_all(path / MANAGED_FILE.name)
    else:
        documents = devices.read_profile(path) if path.suffix == ".plist" else _read([path])
    if not documents:
        raise MktError(UNREADABLE, f"There is no policy at {path}.")
    return documents


def machine_rules() -> "Rulebook | None":
    """Under WSL too it is the one in /etc, whichever source the settings come from."""
    return rules_at(RULES_FILE) if os.path.lexists(RULES_FILE) else None


def rules_at(path: Path) -> "Rulebook":
    from marketplace.model.rulebook import INVALID, parse_rulebook  # few machines have one

    if (data := files.read_bytes(path)) is None:
        raise MktError(INVALID, f"There are no rules at {path}.")
    return parse_rulebook(jsontext.decode(data, path, INVALID), str(path))


def unreadable_policy(policy: Policy, config: Path) -> list[str]:
    """Signs of policy that reaches Claude Code and not mkt."""
    signs = []
    remote = config / "remote-settings.json"
    if (files.read_bytes(remote) or b"").strip() not in (b"", b"{}"):
        signs.append(f"server-managed settings ({remote})")
    if policy.has_helper:
        signs.append("the program that policyHelper names")
    if devices.is_registry_out_of_reach():
        signs.append("the Windows registry, as this WSL cannot run reg.exe")
    return [f"mkt cannot read policy from {sign}; Claude Code may be stricter." for sign in signs]


def _sources() -> list[Documents]:
    """Those that set anything, best first. A user's own counts only where no other does."""
    device, on_disk = devices.machine_wide(), _read_all(MANAGED_FILE)
    sources, drive = [device, on_disk], native.wsl_drive()
    if drive:
        on_windows = _read_all(drive / "Program Files/ClaudeCode" / MANAGED_FILE.name)
        if True not in (_value(device, _WSL), _value(on_windows, _WSL)):
            return [on_disk]
        sources = [device, on_windows if _sets_policy(on_windows) else on_disk]
    if administered := list(filter(_sets_policy, sources)):
        return administered
    own = devices.users_own()
    return [own] if own and (not drive or _value(own, _WSL) is True) else [on_disk]


def _sets_policy(source: Documents) -> bool:
    keys = {key for document in source.values() for key in document} - {_MERGE, _WSL}
    return any(_value(source, key) is not None for key in keys)


def _value(source: Documents, key: str) -> object:
    values = (document.get(key) for document in reversed(source.values()))
    return next((value for value in values if value is not None), None)


def _read_all(main: Path) -> Documents:
    drop_ins = [
        path
        for path in files.children(main.with_name("managed-settings.d"))
        if path.name.endswith(".json") and not path.name.startswith(".") and not path.is_dir()
    ]
    return _read([main, *drop_ins])


def _read(paths: list[Path]) -> Documents:
    documents = {}
    for path in paths:
        if (data := files.read_bytes(path)) is not None:
            origin = f"The managed settings file {path}"
            text = jsontext.decode(data, origin, UNREADABLE)
            blank = jsontext.is_blank(text)
            documents[path] = {} if blank else jsontext.parse_object(text, origin, UNREADABLE)
    return documents
