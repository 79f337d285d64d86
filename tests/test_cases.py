"""Claude Code's observed verdicts on sources, names, policy and real files."""

import json

import pytest

from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.policy import Policy
from marketplace.model.sources import parse_source
from marketplace.model.text import redact_json
from marketplace.resolve.admission import typed_source
from tests.support.world import CHECKOUT, Link, catalog, plugin, read, write

MESSAGES = {
    "bad-format": "Invalid marketplace source format",
    "bad-shorthand": "is not a valid GitHub owner/repo shorthand",
    "bad-url": "its URL can't be read",
    "path-missing": "Path does not exist",
    "not-json": "File path must point to a .json file",
    "no-catalog": "Marketplace file not found at",
}
# Where Claude Code refuses or mangles a sensible form, this is what mkt makes of it.
REPOSITORY = {"source": "git", "url": "https://github.com/acme/tools.git"}
RELEASE = "https://github.com/acme/tools/releases/download/v1/marketplace.json"
BETTER = {
    "https://github.com/acme/tools.git@v1": REPOSITORY | {"ref": "v1"},
    "https://github.com/acme/tools?tab=readme": REPOSITORY,
    "https://github.com/acme/tools.git?x=1": REPOSITORY,
    "https://github.com/acme/tools/tree/dev": REPOSITORY | {"ref": "dev"},
    "https://github.com/acme/tools/blob/main/.claude-plugin/marketplace.json": REPOSITORY
    | {"ref": "main"},
    RELEASE: {"source": "url", "url": RELEASE},
    "HTTPS://github.com/acme/tools": REPOSITORY,
    "https://user:secret@example.com/marketplace.json": {
        "source": "url",
        "url": "https://***@example.com/marketplace.json",
    },
    ".": {"source": "directory", "path": "{project}"},
    "..": {"source": "directory", "path": "{parent}"},
}
LOOKALIKES = ("c1aude-plugins", "cl4ude-official")
SAMPLE_STEP = 25  # every row is put to the model, and one in this many to the command as well


def cases(name, step=1):
    lines = (CHECKOUT / f"fixtures/cases/{name}.jsonl").read_text().splitlines()
    rows = [pytest.param(json.loads(line), id=str(n)) for n, line in enumerate(lines, start=1)]
    return pytest.mark.parametrize("case", rows[::step])


def placed(world, value):
    places = {"project": world.project, "parent": world.root, "home": world.home}
    text = json.dumps(value)
    for name, place in (places | {"repo": world.root / "r.git", "port": 8080}).items():
        text = text.replace(f"{{{name}}}", str(place))
    return json.loads(text)


@pytest.fixture
def folders(world, monkeypatch):
    monkeypatch.chdir(world.project)
    inside = (".", "..", "../sib", "../home", "../home/m", "m", "m2", "m/sub", "acme/local")
    for folder in (*inside, "with space", "d.json", "r.git", "m#v1"):
        write(world.project / folder, catalog("m"))
    [text] = catalog("m").values()
    write(world.project, {"link": Link("m"), "empty/.keep": "", "cat.json": text, "cat.txt": text})


def expected_source(world, case):
    if case["typed"].startswith(("ssh://", "git+ssh://", "file://")):
        url, _, ref = case["typed"].partition("#")
        return placed(world, {"source": "git", "url": url} | ({"ref": ref} if ref else {}))
    return placed(world, BETTER.get(case["typed"], case.get("source")))


def expected_reason(case):
    return "lookalike" if case["name"] in LOOKALIKES else case["reason"]


def is_allowed(case):
    """Claude Code mangles this browser link past its own blocklist. mkt sees the repository."""
    return case["allowed"] and case.get("typed") != "https://github.com/acme/tools/tree/dev"


@cases("sources")
def test_typed_source(world, folders, case):
    typed = placed(world, case["typed"])
    if expected := expected_source(world, case):
        assert redact_json(typed_source(typed).to_json()) == expected
    else:
        with pytest.raises(MktError, match=MESSAGES[case["error"]]):
            typed_source(typed)


@cases("names")
def test_marketplace_name(case):
    refusal = names.refusal(case["name"], parse_source({"path": "m"} | case["source"]))

    assert (refusal.reason if refusal else None) == expected_reason(case)


@cases("policy")
def test_policy(world, folders, case):
    case = placed(world, case)
    source = typed_source(case["typed"]) if "typed" in case else parse_source(case["source"])

    assert (Policy([case["managed"]]).refusal(source) is None) == is_allowed(case)


@cases("sources", SAMPLE_STEP)
def test_typed_source_through_the_command(world, folders, case):
    expected = expected_source(world, case)

    result = world.json(
        "policy", "check", placed(world, case["typed"]), status=0 if expected else 1
    )

    assert result.get("source") == expected
    assert expected or MESSAGES[case["error"]] in result["message"]


@cases("names", SAMPLE_STEP)
def test_marketplace_name_through_the_command(world, case):
    reason = expected_reason(case)
    status = 1 if reason else 0
    if case["source"]["source"] == "directory":
        write(world.project / "m", catalog(case["name"]))
        result = world.json("marketplace", "add", "./m", status=status)
        assert world.registry.exists() == world.settings.exists() == (not reason)
    else:
        source = json.dumps(case["source"])
        result = world.json("policy", "check", source, f"--name={case['name']}", status=status)
    assert result.get("reason") == reason


@cases("policy", SAMPLE_STEP)
def test_policy_through_the_command(world, folders, case):
    case = placed(world, case)
    write(world.root, {"policy.json": json.dumps(case["managed"])})
    source = case.get("typed") or json.dumps(case["source"])

    result = world.json(
        "policy", "check", source, "--policy", world.root / "policy.json", status=None
    )

    assert result["allowed"] == is_allowed(case)
    assert result["allowed"] or result["failureCode"] == "source_blocked_by_policy"


def test_real_catalogs_get_claude_codes_verdict(world, corpus):
    for line in (corpus / "verdicts.jsonl").read_text().splitlines():
        verdict = json.loads(line)
        text = (corpus / verdict["repo"].replace("/", "__") / "marketplace.json").read_bytes()
        world.publish(verdict["repo"], {".claude-plugin/marketplace.json": text})
        machine = world.another(verdict["repo"])

        result = machine.json("marketplace", "add", verdict["repo"], status=None)

        assert result.get("failureCode") == verdict["failure_code"]
        assert not verdict["add_accepted"] or result["marketplace"] == verdict["marketplace"]


def test_real_settings_files_keep_their_bytes(world, corpus):
    world.publish("acme/m", catalog("m", "p") | plugin("p"))
    for original in sorted((corpus / "settings").iterdir()):
        write(world.project, {".claude/settings.json": original.read_bytes()})

        world.mkt("install", "p", "--marketplace", "acme/m", "-s", "project")
        enabled = read(original).get("enabledPlugins", {}) | {"p@m": True}
        assert read(world.project_settings) == read(original) | {"enabledPlugins": enabled}
        assert world.claude_loads() == {"p@m": "1.0.0"}
        world.mkt("undo", "--yes")

        assert world.project_settings.read_bytes() == original.read_bytes()
