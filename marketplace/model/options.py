"""A plugin's `userConfig`: turning typed text into the values that Claude Code stores."""

import math
import re
from typing import Any

from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.jsontext import JsonObject

_BOOLEANS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(
    ("false", "0", "no", "off"), False
)


def parse_value(schema: JsonObject, key: str, text: str) -> Any:
    """The messages never repeat the text, which may be a secret."""
    if key not in schema:
        known = f" It has: {', '.join(schema)}." if schema else " It has none."
        raise _refused(key, f"is not an option of this plugin.{did_you_mean(key, schema) or known}")
    option = schema[key]
    if "\n" in text or "\r" in text:
        raise _refused(key, "must be a single line.")
    if not text.strip():
        raise _refused(key, "needs a value.")
    if option.get("type") == "boolean":
        if text.strip().lower() not in _BOOLEANS:
            raise _refused(key, "must be true or false.")
        return _BOOLEANS[text.strip().lower()]
    if option.get("type") == "number":
        return _number(key, option, text.strip())
    if text not in option.get("options", [text]):
        raise _refused(key, f"must be one of: {', '.join(option['options'])}.")
    return text


def _number(key: str, option: JsonObject, text: str) -> float:
    decimal = re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", text)
    if not decimal or not math.isfinite(number := float(text)):
        raise _refused(key, "must be a number, such as 12 or 0.5.")
    if abs(number) >= 2**53:
        raise _refused(key, "is too large for Claude Code to keep exactly.")
    if number < option.get("min", number):
        raise _refused(key, f"must be at least {option['min']}.")
    if number > option.get("max", number):
        raise _refused(key, f"must be at most {option['max']}.")
    return int(number) if number.is_integer() else number


def _refused(key: str, reason: str) -> MktError:
    message = f'"{key}" {reason}'
    return MktError("invalid_option", message, refused={"option": key, "message": message})
