"""Judging by a policy, finding its gaps, comparing two, and suggesting one."""

import json
from collections import defaultdict

import pytest

from tests.support import fleet
from tests.support.fleet import SECRET, audit, checkout, declaring, found, git, policy_file
from tests.support.world import CHECKOUT, catalog, github, write

ALLOW, BLOCK = "strictKnownMarketplaces", "blockedMarketplaces"


def host(pattern):
    return {"source": "hostPattern", "hostPattern": pattern}


def test_recorded_verdicts_of_claude_code_on_names_are_reached(world):
    lines = (CHECKOUT / "fixtures/cases/names.jsonl").read_text().splitlines()
    cases = [json.loads(line.replace("{project}", "/srv")) for line in lines]
    for number, case in enumerate(cases):
        checkout(world, str(number), declaring(case["name"], case["source"]))

    by_rule = defaultdict(set)
    for finding in audit(world, ".")["findings"]:
        by_rule[finding["rule"]].add(int(finding["file"].split("/")[-3]))

    assert by_rule["name-refused"] == {n for n, case in enumerate(cases) if not case["accepted"]}


@pytest.mark.parametrize(
    ("policy", "gap"),
    [
        ({ALLOW: [host(r"github\.com")]}, "not anchored"),
        ({ALLOW: [host(r"^a\.example|b\.example$")]}, "not anchored"),
        ({ALLOW: [host("^git.acme.example$")]}, "A dot"),
        ({ALLOW: [{"source": "pathPattern", "pathPattern": "/opt/"}]}, "not anchored"),
        ({BLOCK: [host("*.example.com")]}, "not a JavaScript regular expression"),
        ({ALLOW: [{"source": "github"}]}, "drops this entry"),
        ({ALLOW: [{"source": []}]}, "drops this entry"),
        ({BLOCK: ["acme/tools"]}, "drops this entry"),
        ({BLOCK: github("acme/tools")}, "nothing is blocked"),
        ({ALLOW: "acme/tools"}, "allows nothing"),
        ({ALLOW: [], "allowedMarketplaces": []}, "is ignored"),
        ({BLOCK: [github("acme/t*")]}, "the only wildcard"),
        ({ALLOW: [{"source": "directory", "path": "/opt/m/"}]}, "trailing slash"),
        ({BLOCK: [git("https://git.example.com/t.git")]}, "another scheme"),
        ({BLOCK: [{"source": "url", "url": "https://example.com/m.json"}]}, "adding a query"),
        ({BLOCK: [{"source": "directory", "path": "/opt/m"}]}, "symbolic link"),
        ({ALLOW: [host(r"^(git|code)\.acme\.example$"), host(r"^.+\.acme\.example$")]}, None),
        ({BLOCK: [github("acme/*"), host("evil"), git("https://github.com/a/b.git")]}, None),
        ({BLOCK: [git("https://git.example.com/t.git"), host(r"^git\.example\.com$")]}, None),
    ],
)
def test_gaps_in_a_policy(world, policy, gap):
    findings = audit(world, "--policy", policy_file(world, policy), status=0)["findings"]

    assert [(f["rule"], gap in f["message"]) for f in findings] == [("policy-gap", True)] * bool(
        gap
    )


def test_a_drop_in_that_widens_the_allowlist_is_named_with_its_line(world):
    drop_in = "managed-settings.d/team.json"
    files = {
        "managed-settings.json": {ALLOW: [github("acme/*")], "disableSideloadFlags": True},
        drop_in: {ALLOW: [github("acme/*"), github("stranger/*")]},
    }
    folder = write(world.root / "policy", files)

    [gap] = audit(world, "--policy", folder)["findings"]

    assert (gap["file"], gap["line"], gap["subject"]) == (str(folder / drop_in), 8, f"{ALLOW}[1]")


def test_a_list_outside_managed_settings_and_a_plugin_from_a_blocked_repository_are_gaps(world):
    checkout(world, "a", {ALLOW: []})
    write(world.project / "m", catalog("tools", {"name": "x", "source": github("stranger/x")}))
    policy = policy_file(world, {BLOCK: [github("stranger/*")]})

    report = audit(world, ".", "--policy", policy)

    assert found(report) == [("policy-gap", ALLOW), ("policy-gap", "x@tools")]


def test_the_official_marketplace_needs_no_declaration_but_does_need_allowing(world):
    checkout(world, "a", {"enabledPlugins": {"review@claude-plugins-official": True}})
    assert found(audit(world, ".")) == []

    report = audit(world, ".", "--policy", policy_file(world, {ALLOW: [github("acme/*")]}))

    assert found(report) == [("marketplace-blocked", "claude-plugins-official")]


def test_a_named_policy_stands_in_for_the_machines(world):
    checkout(world, "a", declaring("tools", github("acme/tools"), "lint"))
    world.set_policy(strictKnownMarketplaces=[], disableSideloadFlags=True)

    assert found(audit(world, ".")) == [("marketplace-blocked", "tools")]
    assert found(audit(world, ".", "--policy", policy_file(world, {}))) == []


def test_against_says_who_loses_and_who_gains(world):
    checkout(world, "a", declaring("tools", github("acme/tools"), "lint", "format"))
    checkout(world, "b", declaring("free", github("stranger/free"), "toy"))
    checkout(world, "c", declaring("new", github("partner/new"), "chart"))
    checkout(world, "d", {"enabledPlugins": {"base@core": True}})
    now = {BLOCK: [github("partner/*")]} | declaring("core", github("acme/core"))
    then = {BLOCK: [github("stranger/*")], "enabledPlugins": {"format@tools": False}}
    current, proposed = policy_file(world, now, "now.json"), policy_file(world, then)
    words = (".", "--policy", proposed, "--against", current)

    report = audit(world, *words, status=1)

    assert [(c["site"][-1], c["change"], c["plugin"]) for c in report["changes"]] == [
        ("a", "loses", "format@tools"),
        ("b", "loses", "toy@free"),
        ("c", "gains", "chart@new"),
        ("d", "loses", "base@core"),
    ]
    assert "3 places would lose 3 plugins:" in world.mkt("audit", *words, status=1).out
    assert len(world.mkt("audit", *words, "--format", "csv", status=1).out.splitlines()) == 5
    assert audit(world, ".", "--policy", proposed, "--against", proposed, status=0)["changes"] == []


def test_against_counts_what_a_new_denial_takes_away(world):
    checkout(world, "a", declaring("tools", github("acme/tools"), "lint", "format", "old"))
    old = {"managed-settings.json": {}, "mkt.toml": '[[deny]]\nplugin = "old"\n'}
    new = old | {"mkt.toml": f'{old["mkt.toml"]}[[deny]]\nplugin = "lint"\n'}
    current, proposed = write(world.root / "now", old), write(world.root / "next", new)

    report = audit(world, ".", "--policy", proposed, "--against", current, status=1)

    assert [(c["change"], c["plugin"], c["reason"]) for c in report["changes"]] == [
        ("loses", "lint@tools", "it is denied")
    ]


def test_the_suggested_allowlist_admits_the_fleet_less_refused_names(world):
    fleet.generate(world.project, 100, fault_every=5)

    ran = world.mkt("policy", "suggest", ".")

    report = audit(world, ".", "--policy", policy_file(world, ran.json))
    blocked = set(found(report, "marketplace-blocked", "policy-gap"))
    assert blocked == {("marketplace-blocked", "claude-plugins-v2")}
    assert 'Left out "claude-plugins-v2"' in ran.err
    assert "*" not in ran.out
    assert "disableSideloadFlags" in ran.err
    assert SECRET not in ran.out + ran.err
    world.mkt("audit", ".", "-o", world.root / "fleet.json", status=1)
    assert world.mkt("policy", "suggest", world.root / "fleet.json").out == ran.out


def test_claude_code_takes_the_suggested_allowlist_as_meant(world):
    world.publish_tools()
    world.publish("acme/other", catalog("other"))
    checkout(world, "a", declaring("tools", github("acme/tools"), "lint"))

    world.set_policy(**world.json("policy", "suggest", ".")["policy"])

    world.claude("marketplace", "add", "acme/tools")
    assert "enterprise policy" in world.claude("marketplace", "add", "acme/other", status=1).err


def test_the_text_of_a_short_report_leaves_out_no_gap(world):
    keys = [f"ban-{number}" for number in range(6)]
    file = policy_file(
        world, {"enabledPlugins": dict.fromkeys(keys, False)}, "managed-settings.json"
    )

    said = world.mkt("audit", file).out

    assert all(f"{key}: " in said for key in keys)
