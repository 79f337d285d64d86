"""Policy that device management delivers: a macOS profile, or a value in the Windows registry."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.system import files, native, process

UNREADABLE = "managed_settings_unreadable"
Documents = dict[Path, JsonObject]


def machine_wide() -> Documents:
    for path in native.policy_profiles():
        if profile := read_profile(path):
            return profile
    return _registry("HKLM")


def users_own() -> Documents:
    """Any user can write it, so a malformed one stops nothing."""
    with suppress(MktError):
        return _registry("HKCU")
    return {}


def read_profile(path: Path) -> Documents:
    import plistlib
    from xml.parsers.expat import ExpatError

    if (data := files.read_bytes(path)) is None:
        return {}
    with suppress(ValueError, ExpatError):
        if isinstance(document := plistlib.loads(data), dict):
            return {path: document}
    raise MktError(UNREADABLE, f"The managed settings profile {path} is not a plist dictionary.")


def is_registry_out_of_reach() -> bool:
    drive = native.wsl_drive()
    return drive is not None and _query(drive, "HKLM") is None


def _registry(hive: str) -> Documents:
    if drive := native.wsl_drive():
        value = re.search(r"(?ms)^\s*Settings\s+REG_\w+(.*)", _query(drive, hive) or "")
        text = value[1] if value else None
    else:
        text = native.registry_policy(hive)
    if text is None:
        return {}
    key = rf"{hive}\{native.POLICY_KEY}"
    return {Path(key): jsontext.parse_object(text, f"The policy in {key}", UNREADABLE)}


@cache
def _query(drive: Path, hive: str) -> str | None:
    """None where WSL cannot run the programs of Windows."""
    program = drive / "Windows/System32/reg.exe"
    words = ["query", rf"{hive}\{native.POLICY_KEY}", "/v", "Settings"]
    try:
        return process.run([program, *words], cwd=drive, timeout=10).output
    except (OSError, MktError):
        return None
