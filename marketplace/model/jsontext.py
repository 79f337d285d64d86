"""Strict JSON, as Claude Code reads it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from marketplace.model.errors import MktError

JsonObject = dict[str, Any]
KeyPath = Sequence[str | int]

MAX_BYTES = 16 << 20
MAX_DEPTH = 100
BOM = "\ufeff"


def decode(data: bytes, origin: object, code: str) -> str:
    if len(data) > MAX_BYTES:
        raise MktError(code, f"{origin} is larger than the limit of {MAX_BYTES >> 20} MiB.")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"{origin} is not UTF-8 text (line {line}). Save it as UTF-8."
        raise MktError(code, message, line=line) from None


def parse(text: str, origin: object, code: str) -> Any:
    too_deep = f"{origin} is nested more than {MAX_DEPTH} levels deep."
    try:
        value = _DECODER.decode(text.removeprefix(BOM))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        message = f"{origin} is not valid JSON: {_cause(error)} ({where})."
        raise MktError(code, message, line=error.lineno) from None
    except ValueError as error:
        raise MktError(code, f"{origin} is not valid JSON: {error}.") from None
    except RecursionError:
        raise MktError(code, too_deep) from None
    if text.count("{") + text.count("[") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
        raise MktError(code, too_deep)
    return value


def parse_object(text: str, origin: object, code: str) -> JsonObject:
    value = parse(text, origin, code)
    if not isinstance(value, dict):
        raise MktError(code, f"{origin} must hold a JSON object.")
    return value


def salvage(text: str) -> JsonObject:
    """The complete part of a JSON object that was cut short."""
    end = len(text)
    for _ in range(100):
        end = max(text.rfind("}", 0, end), text.rfind("]", 0, end), 0)
        for closing in ("", "}", "}}", "]}}"):
            with suppress(MktError):
                return parse_object(text[: end + 1] + closing, "", "")
    return {}


def is_blank(text: str) -> bool:
    return not text.removeprefix(BOM).strip()


def canonical(value: Any) -> str:
    """Equal exactly when the values are: `==` would take 1 for true."""
    return json.dumps(value, sort_keys=True)


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """For the fields that take one item or an array of them."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def as_version(value: Any) -> str | None:
    """JSON can spell half a surrogate pair, which a lock's TOML cannot."""
    text = as_text(value)
    return text and text.encode(errors="replace").decode()


def present(**fields: Any) -> JsonObject:
    """Claude Code's formats leave a field out where others would write null."""
    return {name: value for name, value in fields.items() if value is not None}


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*")):
        return "comments are not allowed"
    if after.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "it has merge conflict markers"
    if before.endswith(",") and after.startswith(("}", "]")):
        return "a trailing comma is not allowed"
    if after.startswith("\0") or error.doc.startswith("{\0"):
        return "it holds NUL bytes, as UTF-16 text does; save it as UTF-8"
    return error.msg.lower() if after else "it ends too early"


def _depth(value: Any) -> int:
    depth, level = 0, [value] if type(value) in (dict, list) else []
    while level:
        depth += 1
        level = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) in (dict, list)
        ]
    return depth
