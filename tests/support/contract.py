"""Checking JSON against schemas/, more strictly than they do: a field that they lack fails."""

import json
from copy import deepcopy
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry
from referencing.jsonschema import DRAFT202012

FOLDER = Path(__file__).parents[2] / "schemas"
SCHEMAS = {path.stem: json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"))}
COMMANDS = SCHEMAS.keys() - {"common", "failure", "result", "mkt.lock", "mkt.toml"}
# What wrong usage names, if it names no command.
_GROUPS = {"mkt", *(name.partition("-")[0] for name in COMMANDS if "-" in name)}


def registry_of(schemas):
    resources = ((f"{name}.json", DRAFT202012.create_resource(schemas[name])) for name in schemas)
    return Registry().with_resources(resources).crawl()


PUBLISHED = registry_of(SCHEMAS)


def at(reference):
    return PUBLISHED.resolver().lookup(reference).contents


def check_output(words, status, text):
    document = json.loads(text, parse_constant=_not_json)
    check(schema_for(words, document), document)
    has_failed = isinstance(document, dict) and document.get("outcome") == "failed"
    assert has_failed == bool(status), f"exit {status} belies the outcome"


def _not_json(word):
    raise AssertionError(f"Only Python reads {word} as JSON.")


def schema_for(words, document):
    if isinstance(document, dict) and "command" in document:
        return "result" if document["command"] in _GROUPS else document["command"]
    return "marketplace-list" if words[0] == "marketplace" else "list"


def check(name, document, registry=None):
    root = {"$ref": f"{name}.json", "unevaluatedProperties": False}
    errors = Draft202012Validator(root, registry=registry or _strict()).iter_errors(document)
    # One fault makes the fields around it count as unknown, so the deepest is the one to read.
    causes = sorted(_causes(errors), key=lambda error: -len(error.absolute_path))
    told = [f"{error.json_path}: {error.message[-300:]}" for error in causes[:8]]
    assert not told, "\n".join([f"This does not fit schemas/{name}.json:", *told])


def _causes(errors):
    for error in errors:
        yield from _causes(error.context) if error.context else [error]


def parts(schema):
    """Each schema inside this one, with the keyword that it stands under."""
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs"):
            inner = value.values()
        elif keyword in ("allOf", "anyOf"):
            inner = value
        elif keyword in ("items", "additionalProperties", "if", "then", "else"):
            inner = [value] if isinstance(value, dict) else []
        else:
            continue
        for part in inner:
            yield keyword, part
            yield from parts(part)


def closed():
    """An object is closed where it is used, not where it is defined, as a use may extend it."""
    schemas = deepcopy(SCHEMAS)
    for keyword, part in [each for schema in schemas.values() for each in parts(schema)]:
        is_value = keyword in ("properties", "items", "additionalProperties")
        if is_value and (part.get("type") == "object" or part.keys() & {"$ref", "allOf", "anyOf"}):
            part["unevaluatedProperties"] = False
    return schemas


@cache
def _strict():
    return registry_of(closed())
