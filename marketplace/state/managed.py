"""Reading the organization's managed settings. No flag or variable moves them."""

import sys
from pathlib import Path

from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.policy import Policy
from marketplace.system import files

_CODE = "managed_settings_unreadable"
_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}
MANAGED_FILE = Path(_FOLDERS.get(sys.platform, "/etc/claude-code"), "managed-settings.json")


def machine_documents() -> dict[Path, JsonObject]:
    """Device management outranks the files, unless it asks to be merged with them."""
    device = _device_policy()
    if not device:
        return _read_all(MANAGED_FILE)
    merged = _read_all(MANAGED_FILE) if device.get("managedSourcesBehavior") == "merge" else {}
    if Policy([device]).allowlist is not None:
        lists = {"strictKnownMarketplaces": None, "allowedMarketplaces": None}
        merged = {path: document | lists for path, document in merged.items()}
    return merged | {Path("device management"): device}


def documents_at(path: Path) -> dict[Path, JsonObject]:
    """A policy that the user names: one file, or a folder laid out like the system's."""
    documents = _read_all(path / MANAGED_FILE.name) if path.is_dir() else _read([path])
    if not documents:
        raise MktError(_CODE, f"There is no policy at {path}.")
    return documents


def unreadable_policy(policy: Policy, config: Path) -> list[str]:
    """Signs of policy that reaches Claude Code and not mkt."""
    signs = []
    remote = config / "remote-settings.json"
    if (files.read_bytes(remote) or b"").strip() not in (b"", b"{}"):
        signs.append(f"server-managed settings ({remote})")
    if policy.has_helper:
        signs.append("the program that policyHelper names")
    return [f"mkt cannot read policy from {sign}; Claude Code may be stricter." for sign in signs]


def _read_all(main: Path) -> dict[Path, JsonObject]:
    drop_ins = [
        path
        for path in files.children(main.with_name("managed-settings.d"))
        if path.name.endswith(".json") and not path.name.startswith(".") and not path.is_dir()
    ]
    return _read([main, *drop_ins])


def _read(paths: list[Path]) -> dict[Path, JsonObject]:
    documents = {}
    for path in paths:
        if (data := files.read_bytes(path)) is not None:
            origin = f"The managed settings file {path}"
            text = jsontext.decode(data, origin, _CODE)
            blank = jsontext.is_blank(text)
            documents[path] = {} if blank else jsontext.parse_object(text, origin, _CODE)
    return documents


def _device_policy() -> JsonObject:
    if sys.platform == "darwin":
        import plistlib

        data = files.read_bytes(Path("/Library/Managed Preferences/com.anthropic.claudecode.plist"))
        return jsontext.as_object(plistlib.loads(data)) if data else {}
    if sys.platform == "win32":
        import winreg

        hives = [winreg.HKEY_LOCAL_MACHINE]
        if not _read_all(MANAGED_FILE):
            hives.append(winreg.HKEY_CURRENT_USER)
        for hive in hives:
            try:
                with winreg.OpenKey(hive, r"SOFTWARE\Policies\ClaudeCode") as key:
                    text = winreg.QueryValueEx(key, "Settings")[0]
            except FileNotFoundError:
                continue
            return jsontext.parse_object(text, "The policy in the Windows registry", _CODE)
    return {}
