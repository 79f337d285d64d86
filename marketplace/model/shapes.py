"""Small parts from which a schema is built. A shape reports every fault, each with its path."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_object, dotted


class Fault(NamedTuple):
    path: tuple[str | int, ...]
    message: str
    wrong_type: bool = False

    def __str__(self) -> str:
        return f"{dotted(self.path)} {self.message}".lstrip()


Shape = Callable[[Any], Sequence[Fault]]


def typed(described: str, *types: type) -> Shape:
    wrong = [Fault((), f"must be {described}", True)]
    return lambda value: () if type(value) in types else wrong


NUMBER = typed("a number", int, float)
STRING, BOOLEAN = typed("a string", str), typed("true or false", bool)
ARRAY, OBJECT = typed("an array", list), typed("an object", dict)


def one_of(*choices: str) -> Shape:
    wrong = [Fault((), f"must be one of {', '.join(choices)}", True)]
    return lambda value: () if value in choices else wrong


def where(shape: Shape, holds: Callable[[Any], object], message: str, *path: str) -> Shape:
    def check(value: Any) -> Sequence[Fault]:
        faults = shape(value)
        return faults if has_wrong_type(faults) or holds(value) else [*faults, Fault(path, message)]

    return check


def matching(pattern: str, message: str) -> Shape:
    return where(STRING, lambda text: re.fullmatch(pattern, text, re.DOTALL), message)


def array(item: Shape) -> Shape:
    return lambda value: (
        ARRAY(value)
        or [under(index, fault) for index, each in enumerate(value) for fault in item(each)]
    )


STRINGS, TEXT = array(STRING), where(STRING, len, "cannot be empty")


def table(item: Shape, key: Shape | None = None) -> Shape:
    return lambda value: (
        OBJECT(value)
        or [
            under(name, f)
            for name, each in value.items()
            for f in (key and key(name)) or item(each)
        ]
    )


def record(fields: Mapping[str, Shape], *required: str, closed: bool = False) -> Shape:
    def check(value: Any) -> Sequence[Fault]:
        if not isinstance(value, dict):
            return OBJECT(value)
        faults = [Fault((name,), "is required", True) for name in required if name not in value]
        for name, each in value.items():
            if name in fields:
                faults += (under(name, fault) for fault in fields[name](each))
            elif closed:
                faults.append(Fault((), f'has the unknown key "{name}"'))
        return faults

    return check


def tagged(key: str, shapes: Mapping[str, Shape], default: str | None = None) -> Shape:
    """An object whose `key` says which shape it has."""
    known = one_of(*shapes)

    def check(value: Any) -> Sequence[Fault]:
        tag: Any = as_object(value).get(key, default)
        return OBJECT(value) or [under(key, f) for f in known(tag)] or shapes[tag](value)

    return check


def either(*shapes: Shape) -> Shape:
    def check(value: Any) -> Sequence[Fault]:
        attempts = []
        for shape in shapes:
            if not (faults := shape(value)):
                return ()
            attempts.append(faults)
        if near := [faults for faults in attempts if not has_wrong_type(faults)]:
            return near[0]
        inner = [fault for faults in attempts for fault in faults if fault.path]
        forms = dict.fromkeys(faults[0].message.removeprefix("must be ") for faults in attempts)
        message = f"is malformed: {inner[0]}" if inner else f"must be {' or '.join(forms)}"
        return [Fault((), message, True)]

    return check


def without_problem(shape: Shape, problem_of: Callable[[Any], str | None]) -> Shape:
    def check(value: Any) -> Sequence[Fault]:
        if faults := shape(value):
            return faults
        return [Fault((), problem)] if (problem := problem_of(value)) else ()

    return check


def require(faults: Sequence[Fault], code: str, subject: str) -> None:
    if faults:
        causes = "; ".join(f'"{dotted(f.path)}" {f.message}'.removeprefix('"" ') for f in faults)
        raise MktError(code, f"{subject}: {causes.rstrip('.')}.")


def has_wrong_type(faults: Sequence[Fault]) -> bool:
    return bool(faults) and any(fault.wrong_type for fault in faults)


def under(key: str | int, fault: Fault) -> Fault:
    return Fault((key, *fault.path), fault.message, fault.wrong_type)
