"""The commands on Windows, with claude.exe as judge: programs, policy, trust and output."""

import json
import sys
import time

import pytest

from tests.support.wine import HOME, PYTHON
from tests.support.world import CHECKOUT, catalog, plugin, read, write

DENY = json.dumps({"strictKnownMarketplaces": []})


def test_the_main_job_then_lock_verify_rename_undo_and_audit(world, windows):
    skill = "plugins/lint/skills/lint/SKILL.md"
    world.publish_tools()
    world.publish("acme/tools", {skill: "---\ndescription: MARK-first\n---\nLint.\n"})

    windows.mkt("install", "lint", "--marketplace", "acme/tools")
    assert windows.claude_loads() == {"lint@tools": "1.0.0"}
    assert windows.start_claude().marks == {"MARK-first"}

    newer = plugin("lint", "1.1.0") | {skill: "---\ndescription: MARK-second\n---\nLint.\n"}
    world.publish("acme/tools", newer)
    windows.mkt("update", "--all")
    assert windows.start_claude().marks == {"MARK-second"}

    world.publish("acme/tools", catalog("kit", "lint"))
    windows.mkt("marketplace", "rename", "tools", "kit")
    assert windows.claude_loads() == {"lint@kit": "1.1.0"}
    windows.mkt("undo", "--yes")
    assert windows.claude_loads() == {"lint@tools": "1.1.0"}

    windows.mkt("lock", "--scope", "user")
    assert not windows.json("sync", "--scope", "user", "--locked")["changed"]
    windows.mkt("verify")
    assert windows.json("audit", "--verify")["summary"]["plugins"] == 1
    windows.claude("uninstall", "lint@tools")
    assert windows.json("list") == []


def test_the_smoke_script_passes_on_both_systems(world, windows):
    world.publish_tools()
    arguments = "acme/tools", "lint"

    assert "All passed" in world.run(sys.executable, CHECKOUT / "scripts/smoke", *arguments).out
    assert "All passed" in windows.run(PYTHON, r"C:\mkt\scripts\smoke", *arguments).out


def test_what_claude_exe_installed_with_converted_line_ends_is_intact(world, windows):
    world.publish_tools()
    windows.claude("marketplace", "add", "acme/tools")
    windows.claude("install", "lint@tools")
    assert b"\r\n" in (windows.cached("lint@tools") / "skills/lint/SKILL.md").read_bytes()

    assert windows.json("verify")["outcome"] == "ok"
    assert windows.json("update", "--all")["results"][0]["status"] == "unchanged"


@pytest.mark.parametrize("name", ["git.exe", "git.cmd"])
def test_a_program_in_the_project_is_not_run(world, windows, name):
    world.publish_tools()
    write(windows.project, {name: "@echo ran> C:\\project\\ran\r\n"})

    windows.mkt("marketplace", "add", "acme/tools")

    assert "tools" in read(windows.registry)
    assert not (windows.project / "ran").exists()


def test_cmd_exe_acts_on_nothing_in_an_npm_range(world, windows):
    ranges = {"caret": "^1.2.0", "above": ">=1.2.0", "either": "1.0.0||marker", "and": "1&marker"}
    hostile = {"quote": '1"&marker&"', "percent": "%OS%", "line": "1\nmarker"}
    entries = (
        {"name": name, "source": {"source": "npm", "package": "kit", "version": version}}
        for name, version in (ranges | hostile).items()
    )
    world.publish("acme/m", catalog("m", *entries))
    stand_ins = {
        "npm.cmd": f"@{PYTHON} {HOME}\\bin\\log.py %*\r\n",
        "log.py": f"import sys; print(sys.argv[-1], file=open(r'{HOME}\\log', 'a')); sys.exit(1)",
        "marker.cmd": f"@mkdir {HOME}\\ran\r\n",
    }
    write(windows.home / "bin", stand_ins)
    env = {"WINEPATH": rf"{HOME}\bin;{windows.env['WINEPATH']}"}
    windows.mkt("marketplace", "add", "acme/m")

    refusal = windows.json("install", *(f"{n}@m" for n in ranges | hostile), env=env, status=1)

    assert refusal["message"].count("cmd.exe would act on") == len(hostile)
    assert not (windows.home / "ran").exists()
    for name, version in ranges.items():
        windows.mkt("install", f"{name}@m", env=env, status=1)
        assert (windows.home / "log").read_text().splitlines()[-1] == f"kit@{version}"


def test_a_time_limit_ends_what_the_command_started(world, windows):
    write(windows.home, {"slow.py": "import time; time.sleep(100)"})
    source = {"source": "command", "command": rf"python.exe {HOME}\slow.py", "timeout": 2}
    world.publish("acme/m", catalog("m", {"name": "slow", "source": source}))
    windows.mkt("marketplace", "add", "acme/m")
    started = time.monotonic()

    assert windows.refused("install", "slow@m", "--yes")["failureCode"] == "timed_out"
    assert time.monotonic() - started < 60
    assert "python.exe" not in windows.run("tasklist").out


def test_policy_sources_rank_as_for_claude_exe(world, windows):
    write(windows.project / "m", catalog("m"))
    merge = {"managedSourcesBehavior": "merge"}
    layouts = [  # HKLM, the file, HKCU, and whether a marketplace may be added
        ("{}", None, "not json", True),
        ("{}", None, DENY, False),
        ("{}", "{}", DENY, False),
        ("{}", '{"model": null}', DENY, False),
        ("{}", '{"model": "a"}', DENY, True),
        ('{"wslInheritsWindowsSettings": true}', DENY, "{}", False),
        ('{"managedSourcesBehavior": "first-wins"}', DENY, "{}", False),
        ('{"model": "a"}', DENY, "{}", True),
        (json.dumps({"model": "a"} | merge), DENY, "{}", False),
        (json.dumps({"model": "a"} | merge), None, DENY, True),
        ('{"model": "a"}', "not json", "{}", False),
        ("not json", None, "{}", False),
    ]
    for machine, file, user, is_allowed in layouts:
        windows.set_registry("HKLM", machine)
        windows.set_registry("HKCU", user)
        write(windows.managed, {"managed-settings.json": file or ""})
        if not file:
            write(windows.managed, {"managed-settings.json": None})

        ours = windows.mkt("marketplace", "add", "./m", "--dry-run", status=None)
        theirs = windows.claude("marketplace", "add", "./m", status=None)

        assert [not ours.status, not theirs.status] == [is_allowed] * 2, (machine, file, user)


def test_downloads_and_dulwich_trust_the_store_of_windows(world, windows):
    write(world.host.root, {"m.json": catalog("m")[".claude-plugin/marketplace.json"]})
    world.publish_tools()
    write(windows.home, {".gitconfig": None})

    windows.mkt("marketplace", "add", "https://intranet.test/m.json")
    windows.mkt("install", "lint", "--marketplace", "acme/tools", env=windows.without_git())

    assert list(read(windows.registry)) == ["m", "tools"]


def test_piped_output_is_utf_8(world, windows):
    entry = {"name": "lint", "source": "./plugins/lint", "description": "Prüft 日本語"}
    world.publish("acme/m", catalog("m", entry) | plugin("lint"))
    windows.mkt("marketplace", "add", "acme/m")

    assert "Prüft 日本語" in windows.mkt("search", "lint").out


def test_audit_sees_one_project_under_two_spellings_and_gives_file_addresses(world, windows):
    world.publish_tools()
    windows.mkt("install", "lint", "--marketplace", "acme/tools", "--scope", "project")
    records = windows.records.read_text()
    windows.records.write_text(records.replace(r"C:\\project", r"c:\\PROJECT"))

    assert windows.claude_loads() == {"lint@tools": "1.0.0"}
    assert not windows.json("install", "lint@tools", "--scope", "project")["changed"]
    assert windows.json("audit")["summary"]["checkouts"] == 1
    [run] = windows.mkt("audit", "--format", "sarif", cwd=HOME).json["runs"]
    places = (result["locations"][0]["physicalLocation"] for result in run["results"])
    uris = {place["artifactLocation"]["uri"] for place in places}
    assert "file:///c:/PROJECT/.claude/settings.json" in uris
