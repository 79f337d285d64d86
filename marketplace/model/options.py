"""A plugin's `userConfig`: turning typed text into the values that Claude Code stores."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.jsontext import JsonObject, as_list, as_object

Value = str | float | bool
_TRUE, _FALSE = ("true", "1", "yes", "on"), ("false", "0", "no", "off")


class Option(NamedTuple):
    type: str
    description: str
    is_required: bool
    is_secret: bool
    choices: list[str]
    default: object
    minimum: float
    maximum: float
    schema: JsonObject  # as its author wrote it, for JSON output


def parse_option(value: Any) -> Option:
    fields = as_object(value)

    def bound(name: str, otherwise: float) -> float:
        number: float = fields[name] if type(fields.get(name)) in (int, float) else otherwise
        return number

    return Option(
        type=str(fields.get("type")),
        description=str(fields.get("description")),
        is_required=bool(fields.get("required")),
        is_secret=bool(fields.get("sensitive")),
        choices=[str(choice) for choice in as_list(fields.get("options"))],
        default=fields.get("default"),
        minimum=bound("min", -math.inf),
        maximum=bound("max", math.inf),
        schema=fields,
    )


def parse_value(options: Mapping[str, Option], key: str, text: str) -> Value:
    """The messages never repeat the text, which may be a secret."""
    if key not in options:
        known = f" It has: {', '.join(options)}." if options else " It has none."
        raise refused(key, f"is not an option of this plugin.{did_you_mean(key, options) or known}")
    option = options[key]
    if "\n" in text or "\r" in text:
        raise refused(key, "must be a single line.")
    if not text.strip():
        raise refused(key, "needs a value.")
    if option.type == "boolean":
        if text.strip().lower() not in (*_TRUE, *_FALSE):
            raise refused(key, "must be true or false.")
        return text.strip().lower() in _TRUE
    if option.type == "number":
        return _number(key, option, text.strip())
    if option.choices and text not in option.choices:
        raise refused(key, f"must be one of: {', '.join(option.choices)}.")
    return text


def refused(key: str, reason: str) -> MktError:
    message = f'"{key}" {reason}'
    return MktError("invalid_option", message, refused={"option": key, "message": message})


def _number(key: str, option: Option, text: str) -> float:
    decimal = re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", text)
    if not decimal or not math.isfinite(number := float(text)):
        raise refused(key, "must be a number, such as 12 or 0.5.")
    if abs(number) >= 2**53:
        raise refused(key, "is too large for Claude Code to keep exactly.")
    if number < option.minimum:
        raise refused(key, f"must be at least {option.minimum}.")
    if number > option.maximum:
        raise refused(key, f"must be at most {option.maximum}.")
    return int(number) if number.is_integer() else number
