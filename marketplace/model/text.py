"""Making text safe to show: no secrets, and nothing that a terminal would obey."""

import re
from typing import Any

MASK = "***"
CONTROL = "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
_USERINFO = r"(?<=://)[^/\s\"]+(?=@)"
_SECRET_PARAMETER = (
    r"(?i)([?&][\w.-]{0,40}(?:token|key|sig|signature|secret|password|auth|credential|jwt|code)=)"
    r"[^&#\s\"']+"
)
_TOKEN = r"gh[pousr]_.+|github_pat_.+|gl[a-z]+-.{16,}|(?=.*\d)[A-Za-z0-9_=-]{24,}"


def is_secret_userinfo(userinfo: str) -> bool:
    """A password, or a token in the place of the user name."""
    return ":" in userinfo or bool(re.fullmatch(_TOKEN, userinfo))


def redact(text: str) -> str:
    """Mask the credentials of every URL in `text`."""
    if "://" not in text:
        return text
    text = re.sub(_USERINFO, lambda m: MASK if is_secret_userinfo(m[0]) else m[0], text)
    return re.sub(_SECRET_PARAMETER, rf"\1{MASK}", text)


def redact_json(value: Any) -> Any:
    """Mask URL credentials and header values at any depth."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list | tuple):
        return [redact_json(item) for item in value]
    if isinstance(value, dict):
        return {
            key: dict.fromkeys(item, MASK)
            if key == "headers" and isinstance(item, dict)
            else redact_json(item)
            for key, item in value.items()
        }
    return value


def printable(text: str) -> str:
    """One line, with control characters spelled out."""
    if text.isprintable():
        return text
    return re.sub(CONTROL, lambda m: m[0].encode("unicode_escape").decode(), text)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def human_size(size: float) -> str:
    if size < 1024:
        return plural(int(size), "byte")
    units = ["KB", "MB", "GB"]
    while (size := size / 1024) >= 1024 and len(units) > 1:
        units.pop(0)
    return f"{size:.1f} {units[0]}"
