"""Making text safe to show: no secrets, and nothing that a terminal would obey."""

import re
from collections.abc import Sequence
from typing import Any

MASK = "***"
CREDENTIAL_NAME = "(?i)token|secret|password|passwd|credential|key|auth|cookie"
CONTROL = "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
JOINERS = "\xa0\u200c\u200d\u3000"  # invisible, but real scripts need them
# A password may hold a slash or a space: that makes an odd URL, but no less a secret.
_USERINFO = r"(?<=://)(?:[^/\s@:\[]+:(?!\d+\b[^@])[^@\n]*(?:@[^/\s@]*(?=@))*|[^/\s\"]+)(?=@)"
_SECRET_PARAMETER = (
    r"(?i)([?&][\w.-]{0,40}(?:token|key|sig|signature|secret|password|auth|credential|jwt|code)=)"
    r"[^&#\s\"']+"
)
# Azure DevOps and Bitbucket put a team's name there, which is words with perhaps a number.
_WORDS = r"(?:[A-Z]?[a-z]{2,}+[-_]?)++\d{0,4}(?:[-_][a-z]+)*$"
_TOKEN = rf"gh[pousr]_.+|github_pat_.+|gl[a-z]+-.{{16,}}|(?!{_WORDS})(?=.*\d)[A-Za-z0-9_=-]{{24,}}"


def is_secret_userinfo(userinfo: str) -> bool:
    """A password, or a token in the place of the user name."""
    return ":" in userinfo or bool(re.fullmatch(_TOKEN, userinfo))


def redact(text: str) -> str:
    """Mask the credentials of every URL in `text`."""
    if "://" not in text:
        return text
    if "@" in text:
        text = re.sub(_USERINFO, lambda m: MASK if is_secret_userinfo(m[0]) else m[0], text)
    return re.sub(_SECRET_PARAMETER, rf"\1{MASK}", text) if "=" in text else text


def redact_json(value: Any) -> Any:
    """Mask URL credentials and header values at any depth."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list | tuple):
        return [redact_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    masked = {key: redact_json(item) for key, item in value.items()}
    if isinstance(masked.get("headers"), dict):
        masked["headers"] = dict.fromkeys(masked["headers"], MASK)
    return masked | ({"headersHelper": MASK} if "headersHelper" in masked else {})


def without_secrets(value: Any) -> Any:
    """For what others will read: URLs masked, and no header that carries a credential."""
    if isinstance(value, list):
        return list(map(without_secrets, value))
    if not isinstance(value, dict):
        return redact(value) if isinstance(value, str) else value
    cleaned = {key: without_secrets(item) for key, item in value.items()}
    if isinstance(headers := cleaned.get("headers"), dict):
        cleaned["headers"] = {
            name: item
            for name, item in headers.items()
            if not re.search(CREDENTIAL_NAME, name) or "${" in str(item)
        }
    return cleaned


def printable(text: str, spared: str = JOINERS) -> str:
    """One line, with control and invisible characters spelled out."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in spared else c.encode("unicode_escape").decode() for c in text
    )


def command_problem(command: str) -> str | None:
    """A command must be short and plain enough for a person to review."""
    if (
        command.isascii()
        and command.isprintable()
        and len(command) <= 500
        and "    " not in command
    ):
        return None
    return "a command is at most 500 printable ASCII characters, with no run of four spaces"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {nouns or noun + 's'}"


def abridged(items: Sequence[str], shown: int) -> str:
    listed = ", ".join(items[:shown])
    return f"{listed} and {len(items) - shown:,} more" if len(items) > shown else listed


def human_size(size: float) -> str:
    if size < 1024:
        return plural(int(size), "byte")
    units = ["KB", "MB", "GB"]
    while (size := size / 1024) >= 1024 and len(units) > 1:
        units.pop(0)
    return f"{size:.1f} {units[0]}"
