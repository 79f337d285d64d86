"""Severities, waivers and a baseline: what an organization makes of its findings."""

import shutil

import pytest

from tests.support.fleet import audit, checkout, declaring, found, git, policy_file
from tests.support.world import github, write

LEGACY = declaring("legacy", git("http://git.acme.example/l"), "a")
INSECURE = [("insecure-transport", "legacy")]


def with_rules(world, text, *words, **options):
    rules = write(world.root, {"rules.toml": text}) / "rules.toml"
    return audit(world, ".", "--rules", rules, *words, **options)


@pytest.mark.parametrize(
    ("more", "waived"),
    [
        ("", 2),
        ('subject = "legacy"', 2),
        ('subject = "leg*"', 2),
        ('subject = "other"', 0),
        ('path = "web/**"', 1),
        ('path = "./web"', 1),
        ('path = "**/web/app/.claude/*.json"', 1),
        ('path = "we"', 0),
        ("until = 2999-01-01", 2),
        ('until = "2999-01-01"', 2),
    ],
)
def test_a_waiver_covers_what_it_names_and_an_unused_one_is_reported(world, more, waived):
    for name in ("web/app", "data/app"):
        checkout(world, name, LEGACY)

    report = with_rules(world, f'[[waive]]\nrule = "insecure-transport"\n{more}')

    assert (report["summary"]["waived"], len(report["waived"])) == (waived, waived)
    assert found(report) == INSECURE * (2 - waived)
    assert bool(found(report, "waiver-unused")) == (not waived)


def test_an_expired_waiver_stops_working_and_a_baseline_does_not_revive_it(world):
    checkout(world, "app", LEGACY)
    waiver = '\n[[waive]]\nrule = "insecure-transport"\nreason = "Moving in May"\nuntil = '
    base = world.root / "base.json"
    with_rules(world, f"{waiver}2999-06-01", "--fail-on", "warning", "-o", base, status=0)
    shown = world.mkt("audit", ".", "--rules", world.root / "rules.toml").out
    assert "insecure-transport legacy: Moving in May (until 2999-06-01)" in shown

    report = with_rules(world, f"{waiver}2020-06-01", "--baseline", base, "--fail-on", "warning")

    assert found(report) == [*INSECURE, ("waiver-expired", "insecure-transport")]
    assert (report["outcome"], report["findings"][-1]["line"]) == ("failed", 3)


def test_a_severity_decides_the_exit_status(world):
    checkout(world, "app", declaring("tools", github("acme/tools"), "a"))

    report = with_rules(world, '[severity]\nunpinned = "error"', status=1)

    assert found(report) == [("unpinned", "tools")]


@pytest.mark.parametrize(
    "text", ['\n[[waive]]\nrule = "unpined"', '\n[severity]\nunpined = "note"']
)
def test_an_unknown_rule_is_an_error_with_its_line(world, text):
    report = with_rules(world, text, status=2)

    assert (report["failureCode"], report["line"]) == ("rules_invalid", 3)
    assert "Did you mean unpinned" in report["message"]


def test_nothing_loosens_the_machines_rules(world):
    checkout(world, "app", LEGACY)
    world.mkt("audit", ".", "-o", base := world.root / "base.json")
    own = '[[deny]]\nplugin = "a"\n[severity]\ninsecure-transport = "error"'
    write(world.managed, {"mkt.toml": own})
    loose = '[[waive]]\nrule = "plugin-denied"\n[severity]\ninsecure-transport = "note"'

    report = with_rules(world, loose, "--ignore", "plugin-denied", "--baseline", base, status=1)

    assert found(report) == [*INSECURE, ("plugin-denied", "a@legacy")]
    assert (report["summary"]["errors"], len(report["warnings"])) == (2, 2)


def test_a_baseline_fails_only_new_findings_wherever_the_checkout_lies(world):
    checkout(world, "app", LEGACY)
    checkout(world, "broken", "{")
    world.mkt("audit", ".", "--host", "runner-1", "-o", "base.json", status=1)
    elsewhere = shutil.copytree(world.project, world.root / "elsewhere")
    write(elsewhere, {"app/.claude/settings.json": {"model": "moves the lines"} | LEGACY})
    gate = ".", "--baseline", "base.json", "--fail-on", "note"

    report = audit(world, *gate, cwd=elsewhere, status=0)

    assert (report["findings"], report["summary"]["known"]) == ([], 3)
    write(elsewhere, {"second/.claude/settings.json": LEGACY})
    assert found(audit(world, *gate, cwd=elsewhere, status=1)) == INSECURE
    not_one = "app/.claude/settings.json"
    assert audit(world, ".", "--baseline", not_one, status=2)["failureCode"] == "snapshot_invalid"


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"enabledPlugins": {"p@m": "false"}}, "neither true nor false"),
        ({"enabledPlugins": {"p@m": 0}}, "neither true nor false"),
        ({"enabledPlugins": {"p": False}}, "no marketplace"),
        ({"enabledPlugins": {"*@m": False}}, "no wildcard"),
        ({"enabledPlugins": {"p@m@1.0.0": False}}, "no version"),
        ({"enabledPlugins": {"p@m ": False}}, "no space"),
        ({"enabledPlugins": ["p@m"]}, "not an object"),
        ({"enabledPlugin": {"p@m": False}}, "no such key"),
        ({"blockedMarketplaces": [github("https://github.com/o/r")]}, '"owner/name"'),
        ({"blockedMarketplaces": [github("o")]}, '"owner/*"'),
        ({"blockedMarketplaces": [git("github.com/o/r")]}, "with its scheme"),
        ({"strictKnownMarketplaces": [], "disableSideloadFlags": None}, "--plugin-dir"),
    ],
)
def test_a_ban_that_does_nothing_is_a_gap_in_a_named_policy_file(world, policy, cause):
    file = policy_file(world, policy, "policy/managed-settings.json")

    report = audit(world, file)

    [gap] = report["findings"]
    assert (gap["rule"], report["warnings"]) == ("policy-gap", [])
    assert cause in gap["message"]
    assert audit(world, file.parent)["findings"] == [gap]


def test_a_named_managed_settings_file_judges_the_other_paths(world):
    checkout(world, "app", declaring("tools", github("acme/tools"), "a"))
    file = policy_file(world, {"strictKnownMarketplaces": []}, "policy/managed-settings.json")

    assert found(audit(world, ".", file)) == [("marketplace-blocked", "tools")]
