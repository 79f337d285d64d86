"""Other people's text on its way into a report: short, printable and without secrets."""

import re
from typing import Any

from marketplace.model.text import MASK, is_secret_userinfo, printable, redact, redact_json

_LONGEST = 2000
_SECRET_NAME = r"(?:token|key|secret|passw|pwd|auth|credential|cookie)[\w-]{0,40}"
_VALUE = r"""(?:(?:Bearer|Basic|token) +)?(?!["']?\$)(?:"[^"]*"|'[^']*'|[^\s"']+)"""
_NAMED_SECRET = re.compile(
    rf"""(?i)({_SECRET_NAME}["']?(?:=|: *)|(?<!\S)-[\w-]{{0,40}}{_SECRET_NAME} +|"""
    rf"(?<!\S)(?:-u|--user) +(?=\S+:)|Bearer +){_VALUE}"
)


def inert(text: str) -> str:
    """Control characters, invisible ones and lone surrogates are spelled out."""
    text = redact(text)
    return printable(f"{text[:_LONGEST]}…" if len(text) > _LONGEST else text, spared="")


def masked_command(command: str) -> str:
    """Also masks values that are named like secrets, and words that look like tokens."""
    command = _NAMED_SECRET.sub(rf"\1{MASK}", redact(command)[: _LONGEST + 1])
    return inert(
        re.sub(r"[\w-]{20,}", lambda m: MASK if is_secret_userinfo(m[0]) else m[0], command)
    )


def masked_json(value: Any) -> Any:
    """For a source object. An inline marketplace holds whole plugin entries."""
    return _masked(redact_json(value), "")


def _masked(value: Any, key: str) -> Any:
    if key == "headersHelper":  # its job is to print a secret
        return MASK
    if isinstance(value, dict):
        if key in ("env", "userConfig"):
            return dict.fromkeys(map(inert, value), MASK)
        return {inert(name): _masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [MASK] * len(value) if key == "args" else [_masked(item, key) for item in value]
    if isinstance(value, str):
        return masked_command(value) if key == "command" else inert(value)
    return value
