"""Claude Code's observed verdicts on sources, names, policy and real files."""

import json

import pytest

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


def cases(name):
    lines = (CHECKOUT / f"fixtures/cases/{name}.jsonl").read_text().splitlines()
    return pytest.mark.parametrize(
        "case", [json.loads(line) for line in lines], ids=range(1, len(lines) + 1)
    )


def placed(world, value):
    places = {"project": world.project, "parent": world.root, "home": world.home}
    text = json.dumps(value)
    for name, place in (places | {"repo": world.root / "r.git", "port": 8080}).items():
        text = text.replace(f"{{{name}}}", str(place))
    return json.loads(text)


@pytest.fixture
def folders(world):
    inside = (".", "..", "../sib", "../home", "../home/m", "m", "m2", "m/sub", "acme/local")
    for folder in (*inside, "with space", "d.json", "r.git", "m#v1"):
        write(world.project / folder, catalog("m"))
    [text] = catalog("m").values()
    write(world.project, {"link": Link("m"), "empty/.keep": "", "cat.json": text, "cat.txt": text})


@cases("sources")
def test_typed_source(world, folders, case):
    expected = BETTER.get(case["typed"], case.get("source"))
    if case["typed"].startswith(("ssh://", "git+ssh://", "file://")):
        url, _, ref = case["typed"].partition("#")
        expected = {"source": "git", "url": url} | ({"ref": ref} if ref else {})

    result = world.json(
        "policy", "check", placed(world, case["typed"]), status=0 if expected else 1
    )

    assert result.get("source") == placed(world, expected)
    assert expected or MESSAGES[case["error"]] in result["message"]


@cases("names")
def test_marketplace_name(world, case):
    reason = "lookalike" if case["name"] in LOOKALIKES else case["reason"]
    status = 1 if reason else 0
    if case["source"]["source"] == "directory":
        write(world.project / "m", catalog(case["name"]))
        result = world.json("marketplace", "add", "./m", status=status)
        assert world.registry.exists() == world.settings.exists() == (not reason)
    else:
        source = json.dumps(case["source"])
        result = world.json("policy", "check", source, f"--name={case['name']}", status=status)
    assert result.get("reason") == reason


@cases("policy")
def test_policy(world, folders, case):
    case = placed(world, case)
    # Claude Code mangles this browser link past its own blocklist. mkt sees the repository.
    allowed = case["allowed"] and case.get("typed") != "https://github.com/acme/tools/tree/dev"
    write(world.root, {"policy.json": json.dumps(case["managed"])})
    source = case.get("typed") or json.dumps(case["source"])

    result = world.json(
        "policy", "check", source, "--policy", world.root / "policy.json", status=None
    )

    assert result["allowed"] == allowed
    assert allowed or result["failureCode"] == "source_blocked_by_policy"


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
