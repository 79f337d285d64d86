"""Auditing checkouts and marketplace repositories."""

import json
import os
import shutil

import pytest

from tests.support import fleet
from tests.support.fleet import SECRET, audit, checkout, declaring, found, git, plugin_rows
from tests.support.world import (
    MKT,
    Link,
    catalog,
    github,
    plugin,
    skip_without,
    tree,
    write,
)

TOOLS = declaring("tools", github("acme/tools"), "lint")
SETTINGS = ".claude/settings.json"


def test_every_planted_fault_is_found_none_is_invented_and_nothing_is_touched(world):
    planted = fleet.generate(world.project, 400, fault_every=10)
    policy = fleet.policy_file(world, fleet.POLICY)
    before = tree(world.root)

    report = audit(world, ".", "--policy", policy, status=1)

    serious = [f for f in report["findings"] if f["severity"] != "note"]
    assert sorted((f["rule"], f["file"], f["subject"]) for f in serious) == sorted(planted)
    assert all(finding["line"] and finding["message"] and finding["fix"] for finding in serious)
    assert report["summary"]["checkouts"] == 400
    assert (tree(world.root), world.host.requests) == (before, [])


def test_the_text_is_a_short_summary_whatever_the_size_of_the_fleet(world):
    fleet.generate(world.project, 600, fault_every=3)
    policy = fleet.policy_file(world, fleet.POLICY)

    lines = world.mkt("audit", ".", "--policy", policy, status=1).out.splitlines()

    assert lines[0].startswith("Audited 600 checkouts: ")
    assert "error: marketplace-blocked (23)" in lines
    assert len(lines) < 70


def test_the_inventory_says_where_each_thing_is_declared_and_which_file_decides(world):
    folder = checkout(world, "a", declaring("tools", github("acme/tools"), "lint", "format"))
    write(folder, {".claude/settings.local.json": {"enabledPlugins": {"lint@tools": False}}})

    report = audit(world, ".", status=0)

    common = [report[key] for key in ("command", "outcome", "changed", "actions", "warnings")]
    assert common == ["audit", "ok", False, [], []]
    [market] = report["sites"][0]["marketplaces"]
    assert (market["source"], market["line"]) == (github("acme/tools"), 3)
    rows = {key: (r["scope"], r["enabled"], r["line"]) for key, r in plugin_rows(report).items()}
    assert rows == {"lint@tools": ("local", False, 3), "format@tools": ("project", True, 12)}


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ([], 0),
        (["--fail-on", "warning"], 1),
        (["--fail-on", "note"], 1),
        (["--fail-on", "warning", "--ignore", "marketplace-undeclared"], 0),
        (["--ignore", "no-such-rule"], 2),
        (["--against", "."], 2),
        (["--policy", "."], 2),
        (["--format", "csv"], 2),
        (["-o", "a/.claude/settings.json/report.json"], 2),
        (["no-such-folder"], 2),
    ],
)
def test_the_exit_status(world, words, status):
    checkout(world, "a", {"enabledPlugins": {"a@lost": True}})

    result = audit(world, ".", *words, status=status)

    assert result["outcome"] == ("failed" if status else "ok")


@pytest.mark.parametrize(
    "content",
    [
        '{"a": 1} // comment',
        "[]",
        b"\xff\xfe{\0}\0",
        pytest.param("[" * 100_000, id="deep"),
        pytest.param('{"a": "' + "x" * (17 << 20) + '"}', id="huge"),
        {"enabledPlugins": ["a@b"]},
        {"enabledPlugins": {"a@b": "yes"}},
        {"extraKnownMarketplaces": []},
        {"extraKnownMarketplaces": {"m": 5}},
        {"extraKnownMarketplaces": {"m": {"source": {"source": "github", "repo": []}}}},
        Link("nowhere"),
        Link("settings.json"),
    ],
)
def test_a_bad_settings_file_is_a_finding_and_the_audit_goes_on(world, content):
    bad = checkout(world, "bad", content)
    checkout(world, "good", TOOLS)

    report = audit(world, ".", status=1)

    [error] = [finding for finding in report["findings"] if finding["severity"] == "error"]
    assert (error["rule"], error["file"]) == ("settings-unreadable", str(bad / SETTINGS))
    assert "lint@tools" in plugin_rows(report)


def test_pipes_are_never_waited_on(world):
    pipes = [f"a/{SETTINGS}", "b/.claude/mkt.lock", "c/.claude-plugin/marketplace.json", "d.json"]
    checkout(world, "b", TOOLS)
    for path in (world.project / name for name in pipes):
        path.parent.mkdir(parents=True, exist_ok=True)
        os.mkfifo(path)

    report = audit(world, ".", "d.json", status=1)

    assert found(report) == [("settings-unreadable", str(world.project / name)) for name in pipes]


def test_links_are_not_followed_and_one_that_leads_out_is_named(world):
    checkout(world, "a", TOOLS)
    write(world.root, {f"outside/{SETTINGS}": TOOLS})
    write(world.project, {"loop": Link("."), "a/up": Link(".."), "out": Link("../outside")})

    report = audit(world, ".", "a", "a/.claude", status=0)

    assert report["summary"]["checkouts"] == 1
    [warning] = report["warnings"]
    assert str(world.root / "outside") in warning


def test_names_that_are_not_text_are_spelled_out(world):
    name = "x\x1b[2J\ud800\u202e"
    checkout(world, "a\udcff\n", json.dumps(declaring(name, github(f"acme/{name}"), name)))

    for form in ("text", "json", "sarif", "cyclonedx", "csv", "html"):
        out = world.mkt("audit", ".", "--format", form, status=1).out
        assert "x1b" in out
        assert not {"\x1b", "\u202e"} & set(out)


def test_one_repository_in_other_spellings_is_no_conflict_but_a_tie_names_both(world):
    checkout(world, "a", TOOLS)
    checkout(world, "b", declaring("tools", git("git@github.com:Acme/tools.git") | {"ref": "v1"}))
    assert found(audit(world, ".")) == []

    checkout(world, "b", declaring("tools", github("stranger/tools")))

    assert found(audit(world, ".")) == [("name-conflict", "tools")] * 2


@pytest.mark.parametrize(
    ("name", "is_lookalike"),
    [
        ("c1aude-plugins", True),
        ("claude_code_plugins", True),
        ("acrne-tools", True),
        ("Acme.Tools", True),
        ("acme-tools-2", False),
        ("claude-tools", False),
    ],
)
def test_lookalikes_of_official_names_and_of_the_organizations_own(world, name, is_lookalike):
    policy = fleet.policy_file(world, declaring("acme-tools", github("acme/tools")))
    for folder in "ab":
        checkout(world, folder, declaring(name, github("stranger/x")))

    report = audit(world, ".", "--policy", policy, status=0)

    assert set(found(report)) == ({("name-lookalike", name)} if is_lookalike else set())


def test_a_lock_or_a_commit_pins_and_a_lock_for_another_source_does_not(world):
    commit = world.publish_tools()
    write(world.project, {SETTINGS: TOOLS})
    assert found(audit(world, "."), "unpinned") == [("unpinned", "tools")]

    world.mkt("lock")
    locked = audit(world, ".", "--fail-on", "note", status=0)
    assert plugin_rows(locked)["lint@tools"]["commit"] == commit

    write(world.project, {SETTINGS: declaring("tools", github("acme/other"), "lint")})
    assert found(audit(world, "."), "unpinned") == [("unpinned", "tools")]
    write(world.project, {SETTINGS: declaring("tools", github("acme/other", ref=commit), "lint")})
    assert audit(world, ".")["findings"] == []


def test_a_marketplace_repository_is_checked_entry_by_entry(world):
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "./notify.sh"}]}]}}
    remote = {
        "name": "remote",
        "source": {"source": "url", "url": f"http://u:{SECRET}@h.example/r"},
    }
    pinned = {"name": "pinned", "source": github("acme/pinned", sha="1" * 40)}
    files = catalog("tools", "hooked", "broken", "absent", remote, pinned, {"name": "bad"})
    files |= plugin("hooked") | {"plugins/hooked/hooks/hooks.json": hooks}
    write(world.project, files | plugin("broken") | {"plugins/broken/.mcp.json": "{"})

    report = audit(world, ".", status=1)

    assert sorted((f["rule"], f["subject"]) for f in report["findings"]) == [
        ("insecure-transport", "remote@tools"),
        ("not-searched", str(world.project)),
        ("runs-code", "hooked@tools"),
        ("secret-in-source", "remote@tools"),
        ("settings-unreadable", "broken@tools"),
        ("unpinned", "remote@tools"),
    ]
    code = plugin_rows(report)["hooked@tools"]["code"]
    assert code == [{"kind": "hook", "name": "Stop", "command": "./notify.sh"}]


@pytest.mark.parametrize(("owner", "status"), [("anthropics", 0), ("stranger", 1)])
def test_a_reserved_name_is_judged_by_the_repositorys_origin(world, owner, status):
    write(world.project, catalog("healthcare"))
    world.git("init", "--quiet")
    world.git("remote", "add", "origin", f"https://x:{SECRET}@github.com/{owner}/h.git")

    report = audit(world, ".", status=status)

    assert found(report) == [("name-refused", "healthcare")] * status


def test_real_settings_give_only_undeclared_marketplaces_and_notes(world, corpus):
    files = sorted((corpus / "settings").glob("*.json"))
    undeclared = 0
    for file in files:
        settings = json.loads(
            checkout(world, file.stem, file.read_bytes()).joinpath(SETTINGS).read_text()
        )
        used = {key.split("@")[1] for key, on in settings.get("enabledPlugins", {}).items() if on}
        known = {"claude-plugins-official", *settings.get("extraKnownMarketplaces", ())}
        undeclared += len(used - known)

    report = audit(world, ".", status=0)

    assert report["summary"]["checkouts"] == len(files)
    assert [rule for rule, _ in found(report)] == ["marketplace-undeclared"] * undeclared
    assert report["summary"]["notes"] <= len(files)


def test_real_catalogs_are_refused_exactly_where_claude_code_refuses_them(world, corpus):
    verdicts = [json.loads(line) for line in (corpus / "verdicts.jsonl").read_text().splitlines()]
    for verdict in verdicts:
        name = verdict["repo"].replace("/", "__")
        files = {
            ".claude-plugin/marketplace.json": (corpus / name / "marketplace.json").read_bytes(),
            ".git/config": f'[remote "origin"]\n\turl = https://github.com/{verdict["repo"]}.git\n',
        }
        write(world.project / name, files)

    report = audit(world, ".")

    refused = sorted(("name-refused", v["marketplace"]) for v in verdicts if not v["add_accepted"])
    assert found(report) == refused


@pytest.mark.parametrize("decoy", ["plugins", ".claude/plugins"])
def test_a_checkout_that_resembles_a_configuration_folder_is_still_read(world, decoy):
    files = {f"{decoy}/known_marketplaces.json": {}, ".claude/settings.local.json": TOOLS}
    write(world.project, files)

    assert "lint@tools" in plugin_rows(audit(world, "."))


def test_one_unknown_type_of_source_spoils_a_files_other_declarations(world):
    other = {"other": {"source": {"source": "ftp"}}}
    declared = TOOLS["extraKnownMarketplaces"] | other
    checkout(world, "a", TOOLS | {"extraKnownMarketplaces": declared})

    report = audit(world, ".", status=1)

    assert found(report) == [
        ("marketplace-undeclared", "tools"),
        ("settings-unreadable", "other"),
        ("settings-unreadable", "tools"),
    ]


def test_a_folder_or_file_that_may_not_be_read_is_a_finding(world):
    closed = [checkout(world, "a", TOOLS), checkout(world, "b", TOOLS) / SETTINGS]
    like_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    skip_without("setpriv, for root to heed modes", not like_a_user or shutil.which("setpriv"))
    for path in closed:
        path.chmod(0)

    report = world.run(*like_a_user, MKT, "audit", ".", "--json", status=1).json

    assert found(report) == [("settings-unreadable", str(path)) for path in closed]
    closed[0].chmod(0o700)


def test_the_fix_for_a_blocked_marketplace_that_is_only_declared_works(world):
    write(world.project, {SETTINGS: TOOLS})
    world.set_policy(strictKnownMarketplaces=[], disableSideloadFlags=True)
    [finding] = audit(world, ".", status=1)["findings"]

    world.run(*finding["fix"].split("`")[1].split())

    assert found(audit(world, ".", status=0)) == []


def test_what_git_ignores_is_left_out_only_on_request(world):
    refused = declaring("claude-plugins-v2", github("acme/v2"))
    for name in ("a", "b"):
        ignored = {".claude/settings.local.json": refused, f"build/{SETTINGS}": refused}
        write(
            world.project / name, ignored | {SETTINGS: TOOLS, ".gitignore": "*.local.json\nbuild\n"}
        )
        world.git("init", "--quiet", cwd=world.project / name)
    world.git("add", "--force", ".claude", cwd=world.project / "b")

    assert len(found(audit(world, "."))) == 4
    report = audit(world, ".", "--respect-gitignore")
    [error] = [finding for finding in report["findings"] if finding["severity"] == "error"]
    assert error["file"] == str(world.project / "b/.claude/settings.local.json")
    assert report["summary"]["checkouts"] == 2


def test_a_home_belongs_to_the_team_of_its_top_folder(world):
    write(world.project / "web/ann", {".claude.json": {}, ".claude/settings.json": {}})

    assert [(s["kind"], s["team"]) for s in audit(world, ".")["sites"]] == [
        ("configuration", "web")
    ]
