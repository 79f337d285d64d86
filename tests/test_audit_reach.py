"""The audit reads mirrors, seeds and what is only pointed to, and says what it did not read."""

import json
import shutil

import pytest

from tests.support.fleet import FAULTS, audit, declaring, found, plugin_rows, policy_file
from tests.support.stories import commit_all, entry, locked_project, release, stop_hook
from tests.support.world import Link, Script, catalog, github, plugin, tree, write

HIDDEN = "Be helpful.\U000e0049\U000e0067\n"


def mirror(world, name, files, *options):
    """A checkout under trees/, and its bare mirror under mirrors/."""
    folder = write(world.root / "trees" / name, files)
    world.git("init", "--quiet", *options, cwd=folder)
    world.git("add", "--all", "--force", cwd=folder)
    commit_all(world, folder)
    world.git("clone", "--quiet", "--mirror", "--no-local", folder, world.root / "mirrors" / name)
    return world.root / "mirrors" / name


def test_a_mirror_gives_the_report_of_its_checkout_and_is_left_untouched(world):
    for number, (_, _, settings) in enumerate(FAULTS):
        mirror(world, f"fault-{number}", {"deep/er/.claude/settings.json": settings or "{"})
    local = declaring("here", {"source": "directory", "path": "./tools"}, "a")
    files = {
        ".claude": Link("agents"),
        "agents/settings.json": local,
        "agents/commands/c.md": HIDDEN,
    }
    mirror(world, "linked", files, "--object-format=sha256")
    hooked = {"plugins/lint/hooks/hooks.json": stop_hook("x"), "plugins/lint/run": Script("run")}
    shared = {"plugins/lint/lib": Link("../../lib"), "lib/a.md": HIDDEN, "lib/loop": Link("loop/x")}
    mirror(world, "tools", catalog("tools", "lint") | plugin("lint") | hooked | shared)
    mirror(world, "skills", plugin("own", at=".claude/skills/own/"))
    mirror(world, "nothing", {"node_modules/a/.claude/settings.json": "{"})
    before = tree(world.root / "mirrors")

    def told(kind):
        report = audit(world, world.root / kind, env={"TMPDIR": world.new_project(f"tmp-{kind}")})
        commits = [site.pop("commit", None) for site in report["sites"]]
        assert all(commits) if kind == "mirrors" else not any(commits)
        assert not list((world.root / f"tmp-{kind}").iterdir())
        for use in (
            m for s in report["sites"] for m in s["marketplaces"] if s["kind"] == "catalog"
        ):
            del use["source"]  # a mirror has a remote
        text = json.dumps([report["findings"], report["sites"]])
        return json.loads(text.replace(str(world.root / kind), ""))

    assert told("mirrors") == told("trees")
    assert tree(world.root / "mirrors") == before


def test_a_mirror_that_cannot_be_read_is_a_finding_and_an_empty_one_is_not(world):
    files = {".claude/settings.json": {}}
    write(mirror(world, "headless", files), {"HEAD": "ref: refs/heads/gone\n"})
    [pack] = mirror(world, "cut", files).glob("objects/pack/*.pack")
    pack.chmod(0o644)
    pack.write_bytes(pack.read_bytes()[:60])
    shutil.rmtree(mirror(world, "hollow", files) / "objects/pack")
    world.git("init", "--quiet", "--bare", world.root / "mirrors/empty")

    report = audit(world, world.root / "mirrors", status=1)

    unread = [str(world.root / "mirrors" / name) for name in ("cut", "headless", "hollow")]
    assert found(report) == [("settings-unreadable", path) for path in unread]


def test_a_file_that_a_partial_mirror_lacks_is_named_and_the_rest_is_read(world):
    files = catalog("tools", "lint") | plugin("lint") | {"plugins/lint/big.md": "x" * 9000}
    world.git("config", "uploadpack.allowFilter", "true", cwd=(whole := mirror(world, "m", files)))
    world.git("clone", "--quiet", "--mirror", "--filter=blob:limit=1k", whole.as_uri(), "part.git")

    report = audit(world, ".", status=1)

    assert found(report) == [
        ("settings-unreadable", f"{world.project}/part.git/plugins/lint/big.md")
    ]
    assert plugin_rows(report)["lint@tools"]["version"] == "1.0.0"


def test_a_mirrors_link_does_not_lead_to_this_machines_files(world):
    write(world.root, {"private.json": declaring("private", github("acme/private"), "a")})
    mirror(world, "app", {".claude/settings.json": Link(str(world.root / "private.json"))})

    report = audit(world, world.root / "mirrors")

    assert [rule for rule, _ in found(report)] == ["settings-unreadable"]
    assert not plugin_rows(report)


def test_hidden_text_in_a_repositorys_own_folder(world):
    files = ("commands/go.md", "agents/a.md", "skills/s/SKILL.md", "hooks/run.sh")
    write(world.project / ".claude", dict.fromkeys([*files, "worktrees/w/a.md"], f"\n{HIDDEN}"))
    write(world.project / ".claude", {"settings.json": f'{{"model": "{HIDDEN.strip()}"}}'})

    report = audit(world, ".", status=1)

    expected = sorted(f".claude/{name}" for name in (*files, "settings.json"))
    assert found(report) == [("hidden-text", name) for name in expected]
    assert {finding["line"] for finding in report["findings"]} == {1, 2}


def test_a_seed_is_judged_and_verified(world):
    release(world, "lint", "1.0.0", "one")
    locked_project(world, world.project, "lint")
    world.mkt("seed", seed := world.root / "seed")
    write(
        seed / "cache/tools", {"lint/1.0.0/added": "x", "stray/1/hooks/hooks.json": stop_hook("x")}
    )
    ban = policy_file(world, {"enabledPlugins": {"lint@tools": False}})

    report = audit(world, seed, "--verify", "--policy", ban)

    assert found(report) == [("content-modified", "lint@tools"), ("plugin-blocked", "lint@tools")]
    assert plugin_rows(report)["stray@tools"]["code"]
    own = audit(world.another(), env={"CLAUDE_CODE_PLUGIN_SEED_DIR": seed})
    assert own["summary"]["seeds"] == 1


def test_what_a_catalog_points_to_is_read_only_with_fetch(world):
    risky = plugin("far", at="") | {
        "commands/c.md": f"\n{HIDDEN}",
        "hooks/hooks.json": stop_hook("x"),
    }
    commit = world.publish("acme/far", risky)
    runner = {"name": "made", "source": {"source": "command", "command": "touch ran"}}
    write(world.project, catalog("approved", entry("far", sha=commit), entry("gone"), runner))
    before = world.snapshot()

    offline = audit(world, ".", status=0)

    assert world.host.requests == []
    assert (
        "3 entries"
        in next(f for f in offline["findings"] if f["rule"] == "not-searched")["message"]
    )
    assert "--fetch" in offline["warnings"][0]

    report = audit(world, ".", "--fetch", status=1)

    assert found(report) == [("hidden-text", "far@approved"), ("not-checked", "gone@approved")]
    assert found(report, "not-searched") == [("not-searched", "made@approved")]
    [hidden] = (f for f in report["findings"] if f["rule"] == "hidden-text")
    assert hidden["message"].startswith("In commands/c.md:2: ")
    assert hidden["file"].endswith("marketplace.json")
    row = plugin_rows(report)["far@approved"]
    assert row["hash"] == world.json("details", "far", "--marketplace", world.project)["hash"]
    assert (row["code"][0]["kind"], report["warnings"]) == ("hook", [])
    assert world.snapshot() == before


def test_what_many_locks_pin_is_fetched_once_at_the_pinned_commit(world):
    world.publish("acme/tools", {"plugins/lint/commands/c.md": HIDDEN})
    release(world, "lint", "1.0.0", "one")
    first = locked_project(world.another(), world.root / "first", "lint")
    world.publish("acme/tools", {"plugins/lint/commands/c.md": "Mended."})
    mirror(
        world, "one", {f".claude/{p.name}": p.read_bytes() for p in (first / ".claude").iterdir()}
    )
    assert "1 plugin that locks" in audit(world, world.root / "mirrors")["warnings"][0]
    world.host.requests.clear()
    audit(world, world.root / "mirrors", "--fetch")
    alone = len(world.host.requests)
    for number in range(5):
        shutil.copytree(first, world.root / f"mirrors/copy-{number}")

    report = audit(world, world.root / "mirrors", "--fetch", status=1)

    assert found(report) == [("hidden-text", "lint@tools")] * 6
    assert len(world.host.requests) == 2 * alone
    assert not world.config.exists()


COMMIT = "a1b2c3d4e5" * 4


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://mcp.example/s/MADEUPAbCdEfGhIjKlMnOp/mcp", "https://mcp.example/s/***/mcp"),
        ("https://mcp.example/1b4e28ba-2fa1-11d2-883f-0016d3cca427", "https://mcp.example/***"),
        (f"https://mcp.example/s/{COMMIT}/sse", "https://mcp.example/s/***/sse"),
        ("--pass short", "--pass ***"),
        ("--db-pass=short", "--db-pass=***"),
        ("--github-pat short", "--github-pat ***"),
        (f"--token {COMMIT}", "--token ***"),
        ("ghp_madeupmadeupmadeup", "***"),
        (f"https://code.example/archive/{COMMIT}.tar.gz", None),
        (f"github:acme/tool#{COMMIT}", None),
        (f"git+https://code.example/tool@{COMMIT}", None),
        ("hooks/check-all-the-edited-files-v2.sh", None),
        ("scripts/run_e2e_tests_on_k8s_cluster_2024.py", None),
        ("dist/SessionStartHookRunner.js", None),
        ("--path src --passive --no-auth --port 80", None),
    ],
)
def test_masking_hides_secrets_and_leaves_commits_and_names(world, text, shown):
    servers = {"mcpServers": {"a": {"command": "run", "args": text.split()}}}
    write(world.project, catalog("m", "p") | plugin("p") | {"plugins/p/.mcp.json": servers})

    [code] = plugin_rows(audit(world, "."))["p@m"]["code"]

    assert code["command"] == f"run {shown or text}"
