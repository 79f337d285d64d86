"""schemas/ agrees with the code and with 0.1.0. World.run holds every output to it."""

import json
import re
import tomllib
from typing import get_args

import click
import msgspec
import pytest
from jsonschema import Draft202012Validator, ValidationError

from marketplace.audit.findings import RULES
from marketplace.audit.inventory import Impact
from marketplace.audit.snapshots import Snapshot
from marketplace.cli.group import mkt
from marketplace.model import lockfile, rulebook
from marketplace.model.errors import MktError
from marketplace.model.ids import RECORD_SCOPES
from marketplace.model.risks import RISKS, SEVERITIES
from marketplace.model.sources import SOURCE_TYPES
from marketplace.ops import clean, verify
from tests.support import samples
from tests.support.contract import (
    COMMANDS,
    PUBLISHED,
    SCHEMAS,
    at,
    check,
    closed,
    parts,
    registry_of,
    schema_for,
)
from tests.support.stories import install_lint, stop_hook, team_project
from tests.support.terminal import at_a_terminal
from tests.support.world import CHECKOUT, MKT, read, write

PRINTED_BY_0_1_0 = read(samples.SAMPLES / "0.1.0.json")


def commands(group):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from (f"{name}-{inner}" for inner in commands(command))
        else:
            yield name


def test_every_command_has_a_schema():
    assert set(commands(mkt)) == COMMANDS


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_is_valid_and_describes_each_field(name):
    Draft202012Validator.check_schema(schema := SCHEMAS[name])
    resolver = PUBLISHED.resolver(f"{name}.json")
    every = [("", schema), *parts(schema)]
    targets = {p["$ref"]: resolver.lookup(p["$ref"]).contents for _, p in every if "$ref" in p}
    conditions = [p for keyword, p in every if keyword in ("if", "then")]
    conditions += [p for condition in conditions for _, p in parts(condition)]

    undescribed = [
        field
        for _, part in every
        if part not in conditions
        for field, value in part.get("properties", {}).items()
        if not {"description", "const"} & {*value, *targets.get(value.get("$ref"), ())}
    ]

    assert undescribed == []


INSTALLED = PRINTED_BY_0_1_0["install lint@tools"] | {"newCode": [], "risks": []}
ADDITIONS = {
    "at the top": INSTALLED | {"novel": 1},
    "in a shared part": INSTALLED | {"actions": [{"action": "place", "path": "p", "novel": 1}]},
    "in a listing": [PRINTED_BY_0_1_0["marketplace list"][0] | {"novel": 1}],
    "in a failure": PRINTED_BY_0_1_0["install nothing"] | {"novel": 1},
}
FAULTS = {
    "'yes' is not of type 'boolean'": INSTALLED | {"changed": "yes"},
    "'team' is not one of": INSTALLED | {"scope": "team"},
    "'failureCode' is a required": INSTALLED | {"outcome": "failed"},
    "'pluginId' is a required": {key: INSTALLED[key] for key in INSTALLED if key != "pluginId"},
    "belies": PRINTED_BY_0_1_0["install nothing"],
}


def print_as_mkt(world, document):
    """The harness sees mkt's own path among the words, as it does under a wrapper."""
    write(world.root, {"printed": document})
    world.run("sh", "-c", "cat ../printed", MKT, "marketplace", "--json")


@pytest.mark.parametrize("where", ADDITIONS)
def test_an_added_field_fails_the_tests_but_no_script(world, where):
    document = ADDITIONS[where]
    published = {"$ref": f"{schema_for(['marketplace'], document)}.json"}
    Draft202012Validator(published, registry=PUBLISHED).validate(document)
    with pytest.raises(AssertionError, match="'novel' was unexpected"):
        print_as_mkt(world, document)


@pytest.mark.parametrize("complaint", FAULTS)
def test_a_wrong_output_fails_the_test_that_printed_it(world, complaint):
    print_as_mkt(world, INSTALLED)
    with pytest.raises(AssertionError, match=complaint):
        print_as_mkt(world, FAULTS[complaint])


@pytest.mark.parametrize("line", ["", "nothing", "marketplace", "policy nothing", "list extra"])
def test_wrong_usage_of_no_command_or_of_a_listing_is_a_result(world, line):
    assert world.json(*line.split(), status=2)["failureCode"] == "usage"


def test_a_number_too_large_to_hold_is_null_as_in_javascript(world):
    world.publish_tools()
    server = '{"s": {"command": "Infinity", "timeout": 1e999}}'
    world.publish("acme/tools", {"plugins/lint/.mcp.json": server})
    world.mkt("install", "lint", "--marketplace", "acme/tools")

    [row] = world.json("list")

    assert row["mcpServers"]["s"] == {"command": "Infinity", "args": [], "timeout": None}


def test_a_question_offers_no_diff_that_would_spoil_the_json(world):
    install_lint(world)
    world.publish("acme/tools", {"plugins/lint/hooks/hooks.json": stop_hook("lint")})

    assert "for the diff" in at_a_terminal(world, "update", "lint")[1]
    _, shown = at_a_terminal(world, "update", "lint", "--json")

    assert "Apply it? [y/N]" in shown
    assert "for the diff" not in shown


def test_what_0_1_0_printed_fits_but_for_fields_added_since():
    schemas = closed()
    for schema in schemas.values():
        for part in [schema, *(part for _, part in parts(schema))]:
            part.pop("required", None)
    lenient = registry_of(schemas)

    for line, document in PRINTED_BY_0_1_0.items():
        name = "completion" if "script" in document else schema_for(line.split(), document)
        check(name, document, lenient)


# Prose, times, sizes and the plan's steps. A lock no longer moves its marketplace's shared copy,
# and adds a line to the settings, so an audit finds other commits and lines.
MAY_DIFFER = {"message", "warnings", "actions", "script", "bytes", "commit", "line", "history"}
MAY_DIFFER |= {"createdAt", "installedAt", "lastUpdated"}


def losses(old, new, path):
    if type(old) is not type(new):
        yield f"{path}: {old!r} is now {new!r}"
    elif path[-1] in ("warnings", "actions"):
        return
    elif isinstance(old, dict):
        for key in old:
            yield from losses(old[key], new.get(key, ...), (*path, key))
    elif isinstance(old, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, (*path, index))
    elif old != new and (isinstance(old, list) or MAY_DIFFER.isdisjoint(path)):
        yield f"{path}: {old!r} is now {new!r}"


def test_the_same_commands_still_print_every_field_and_value_of_0_1_0(world):
    printed = samples.outputs(world, MKT)
    for report in (printed[line] for line in printed if line.startswith("audit")):
        # 0.1.0 knew fewer gaps.
        report["findings"] = [each for each in report["findings"] if each["rule"] != "policy-gap"]

    assert list(losses(PRINTED_BY_0_1_0, printed, ("mkt",))) == []


def test_the_lock_and_the_snapshot_of_0_1_0_fit(world):
    samples.unpack(world, "0.1.0")

    check("mkt.lock", tomllib.loads(world.lock.read_text()))
    check("audit", read(world.project / "audit.json"))


def test_a_lock_fits(world):
    team_project(world)
    world.mkt("lock")
    world.mkt("sync")
    world.mkt("pin", "far")

    check("mkt.lock", tomllib.loads(world.lock.read_text()))


def test_a_snapshot_in_a_file_fits(world):
    install_lint(world)
    world.mkt("audit", "-o", "audit.json")

    check("audit", read(world.project / "audit.json"))


@pytest.mark.parametrize("pin", [lockfile.MarketplacePin, lockfile.PluginPin])
def test_the_locks_schema_has_the_fields_of_its_types(pin):
    schema = at(f"mkt.lock.json#/$defs/{pin.__name__}")

    assert set(schema["properties"]) == set(pin._fields)
    assert set(schema["required"]) == set(pin._fields) - pin._field_defaults.keys()


RULES_FILE = f"""
[[deny]]
plugin = "lint@tools"
version = "<2"
hash = "sha256:{"0" * 64}"
reason = "Sends the shell history away"
[[waive]]
rule = "insecure-transport"
subject = "legacy"
path = "repos/*"
until = 2027-06-01
reason = "Moving to https"
[severity]
unpinned = "warning"
"""
MISTAKES = [
    ("[severity]", "[severities]"),
    ("version =", "range ="),
    ("subject =", "name ="),
    ("lint@tools", "*@tools"),
    ("sha256:", ""),
    ('"<2"', "2"),
    ("[[deny]]", '[[deny]]\nversion = "1"\n[[deny]]'),
    ('rule = "insecure-transport"', ""),
    ("insecure-transport", "insecure"),
    ("2027-06-01", '"in June"'),
    ("unpinned", "loose"),
    ('"warning"', '"fatal"'),
]


def check_rules(text):
    """By the published schema, which is what an editor would use."""
    data = json.loads(json.dumps(tomllib.loads(text), default=str))
    Draft202012Validator({"$ref": "mkt.toml.json"}, registry=PUBLISHED).validate(data)


def test_the_schema_of_mkt_toml_has_the_keys_that_mkt_reads():
    check_rules(RULES_FILE)
    rulebook.parse_rulebook(RULES_FILE, "mkt.toml").require_known(RULES)

    for kind in (rulebook.Denial, rulebook.Waiver):
        keys = at(f"mkt.toml.json#/$defs/{kind.__name__}")["properties"]
        assert set(keys) == set(kind._fields) - {"file", "line"}


@pytest.mark.parametrize(("right", "wrong"), MISTAKES)
def test_mkt_and_the_schema_refuse_the_same_rules(right, wrong):
    text = RULES_FILE.replace(right, wrong)

    with pytest.raises(MktError):
        rulebook.parse_rulebook(text, "mkt.toml").require_known(RULES)
    with pytest.raises(ValidationError):
        check_rules(text)


def kinds(schema, resolver):
    """The JSON types that a schema admits. Null is left out, as msgspec can omit it."""
    if "$ref" in schema:
        found = resolver.lookup(schema["$ref"])
        return kinds(found.contents, found.resolver)
    if "anyOf" in schema:
        return {kind for part in schema["anyOf"] for kind in kinds(part, resolver)}
    kind = schema.get("type", "string")  # an enum has none
    return ({kind} if isinstance(kind, str) else set(kind)) - {"null"}


def test_the_audits_schema_has_the_fields_and_types_of_its_structs():
    derived = msgspec.json.schema(Snapshot | list[Impact], schema_hook=lambda _: {"type": "object"})
    theirs = registry_of({"derived": derived}).resolver("derived.json")
    ours, structs = PUBLISHED.resolver("audit.json"), dict(derived["$defs"])
    merged = structs.pop("Snapshot")["properties"]

    assert merged.keys() - {"warnings"} <= SCHEMAS["audit"]["properties"].keys()
    for name, struct in structs.items():
        schema = at(f"audit.json#/$defs/{name}")
        assert set(schema["required"]) == set(struct["required"]), name
        assert {field: kinds(value, ours) for field, value in schema["properties"].items()} == {
            field: kinds(value, theirs) for field, value in struct["properties"].items()
        }, name


ENUMS = {
    "common.json#/$defs/scope": RECORD_SCOPES,
    "common.json#/$defs/severity": SEVERITIES,
    "common.json#/$defs/riskRule": RISKS,
    "common.json#/$defs/source/properties/source": SOURCE_TYPES,
    "common.json#/$defs/action/properties/kind": get_args(clean.Kind),
    "audit.json#/$defs/rule/anyOf/0": RULES.keys() - RISKS.keys(),
    "verify.json#/$defs/folder/properties/status": get_args(verify.Status),
    "mkt.lock.json#/properties/version": range(1, lockfile.VERSION + 1),
}


@pytest.mark.parametrize("reference", ENUMS)
def test_an_enum_has_the_values_of_the_code(reference):
    assert set(at(reference)["enum"]) == set(ENUMS[reference])


def test_the_failure_codes_are_those_of_the_code():
    """A code that reaches MktError in a variable is caught only by a test that prints it."""
    source = "".join(path.read_text() for path in CHECKOUT.glob("marketplace/**/*.py"))
    codes = set(at("failure.json#/$defs/code")["enum"])
    raised = re.findall(r'(?:MktError\(\s*|\bfailure(?:_code)? ?= ?)"(\w+)"', source)

    assert set(raised) - codes == set()
    assert {code for code in codes if f'"{code}"' not in source} == set()
