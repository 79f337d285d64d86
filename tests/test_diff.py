"""`diff`, and the same comparison in every command that changes a plugin's content."""

import re
import shutil

import pytest
from markdown_it import MarkdownIt

from tests.support.stories import commit_all, declare, locked_project, release, stop_hook, teammate
from tests.support.terminal import at_a_terminal
from tests.support.world import Link, Script, catalog, github, plugin

HOOK = {
    "plugins/a/hooks/hooks.json": stop_hook("${CLAUDE_PLUGIN_ROOT}/greet.sh"),
    "plugins/a/greet.sh": Script("echo hello\n"),
}
NEW_HOOK = "! new hook Stop: ${CLAUDE_PLUGIN_ROOT}/greet.sh"


@pytest.fixture(autouse=True)
def first_release(world):
    release(world, "a", "1.0.0", "a1")
    release(world, "b", "1.0.0", "b1")


def second_release(world, files=HOOK):
    release(world, "a", "2.0.0", "a2")
    world.publish("acme/tools", files)


def install(world):
    world.mkt("install", "a", "--marketplace", "acme/tools")


def test_code_comes_first_then_instructions_then_the_rest(world):
    install(world)
    second_release(world, HOOK | {"plugins/a/README.md": "Read me.\n"})
    before = world.snapshot()

    shown = world.mkt("diff", "a").out

    wanted = "updated from 1.0.0 to 2.0.0", NEW_HOOK, "+echo hello", "-description: MARK-a1"
    places = [shown.index(text) for text in (*wanted, "+description: MARK-a2", "+Read me.")]
    assert places == sorted(places)
    assert world.snapshot() == before
    brief = world.mkt("diff", "a", "--stat").out
    assert "+ greet.sh  +1 -0, executable" in brief and "echo hello" not in brief


def test_hunks_are_those_of_git(world):
    lines = [f"{n}\n" for n in range(40)]
    edited = ["first\n", *lines[:10], "changed\n", *lines[11:25], *lines[27:]]
    before = {"edited": "".join(lines), "emptied": "a\nb\n", "filled": "", "short": "a\n"}
    after = {"edited": "".join(edited), "emptied": "", "filled": "a\n", "short": "b\n"}
    world.publish("acme/tools", {f"plugins/a/{name}": text for name, text in before.items()})
    install(world)
    world.publish("acme/tools", {f"plugins/a/{name}": text for name, text in after.items()})

    shown = world.mkt("diff", "a").out

    theirs = world.git("diff", "HEAD~", cwd=world.upstream("acme/tools"))
    hunk_line = r"(?m)^(?:@@.*@@|[-+ ]\w+$)"
    assert re.findall(hunk_line, shown) == re.findall(hunk_line, theirs)


def test_any_two_revisions_compare_with_nothing_installed(world):
    second_release(world)
    world.mkt("marketplace", "add", "acme/tools")

    [row] = world.json("diff", "a", "--from", "2.0.0", "--to", "1.0.0")["results"]

    assert (row["status"], row["newCode"]) == ("downgraded", [])
    first = row["patches"][0]
    assert (first["path"], first["change"], first["group"]) == ("greet.sh", "removed", "code")
    refusal = world.refused("diff", "a", "--to", "7.0.0", status=2)
    assert refusal["failureCode"] == "revision_not_found" and "2.0.0, 1.0.0" in refusal["message"]


def test_hidden_characters_are_spelled_out_and_odd_files_summarized(world):
    install(world)
    odd = {
        "hidden.md": "a\x1b[2Jb\u202ec\U000e0041d\U000e0100e\u200df\n",
        "binary": b"\0\1\2",
        "latin.txt": b"caf\xe9",
        "huge.txt": "word\n" * 300_000,
        "minified.js": "x" * 20_000,
        "link": Link("binary"),
    }
    second_release(world, {f"plugins/a/{name}": content for name, content in odd.items()})

    shown = world.mkt("diff", "a").out

    assert r"+a\x1b[2Jb\u202ec\U000e0041d\U000e0100e\u200df" in shown
    notes = "(binary, 3 bytes)", "not UTF-8", "too large", "too long", "(a link to binary)"
    assert [note for note in notes if note not in shown] == []
    assert shown.isascii() and len(shown) < 3000


def test_a_source_that_cannot_be_asked_is_never_called_unchanged(world):
    install(world)
    world.host.fault = "down"

    assert "unchanged" not in world.mkt("diff", "a", status=2).out


def test_a_long_diff_goes_through_the_pager_and_the_update_prompt_offers_it(world):
    install(world)
    second_release(world, HOOK | {"plugins/a/long.md": "line\n" * 200})
    paged = world.root / "paged"

    assert at_a_terminal(world, "diff", "a", env={"PAGER": f"tee {paged}"})[0] == 0
    assert "+echo hello" in paged.read_text()

    status, shown = at_a_terminal(world, "update", "a", answer="d y", env={"PAGER": "cat"})
    assert status == 0 and "+echo hello" in shown
    assert world.installed() == {"a@tools": "2.0.0"}


def reviewer(world):
    """A machine with nothing installed, and the project's repository."""
    machine = world.another("reviewer")
    shutil.copytree(world.project, machine.project, dirs_exist_ok=True)
    return machine


def test_a_lock_change_is_explained_with_nothing_installed(world):
    locked_project(world, world.project, "a", "b")
    second_release(world, HOOK | {"plugins/a/.mcp.json": {"s": {"command": "npx", "args": ["s"]}}})
    release(world, "c", "1.0.0", "c1")
    declare(world.project_settings, "tools", github("acme/tools"), "a", "c")
    world.mkt("lock", "--upgrade")
    release(world, "a", "3.0.0", "later")
    machine = reviewer(world)

    shown = machine.mkt("diff", "--lock", "HEAD").out

    wanted = "a@tools: updated from 1.0.0 to 2.0.0", "b@tools: removed", "c@tools: added at 1.0.0"
    wanted += NEW_HOOK, "unpinned-package", "+description: MARK-a2"
    assert [text for text in wanted if text not in shown] == []
    assert not machine.registry.exists()
    refusal = machine.refused("diff", "--lock", "HEAD", "--no-new-code")
    assert refusal["failureCode"] == "new_code_refused"
    commit_all(machine)
    assert machine.json("diff", "--lock", "HEAD", "--no-new-code")["results"] == []
    assert len(machine.json("diff", "--lock", "main~1")["results"]) == 3


def test_a_lock_diff_never_passes_for_what_it_could_not_read(world):
    locked_project(world, world.project, "a")
    second_release(world)
    world.mkt("lock", "--upgrade")
    world.lock.write_text(re.sub(r"sha256:\w+", "sha256:" + "0" * 64, world.lock.read_text()))

    ran = reviewer(world).mkt("diff", "--lock", "HEAD", "--no-new-code", status=2)

    assert "not compared: a@tools" in ran.out


@pytest.mark.parametrize("base", ["nowhere", "--output=x"])
def test_an_unknown_base_names_the_cause(world, base):
    assert "not a git repository" in world.refused("diff", f"--lock={base}", status=2)["message"]
    locked_project(world, world.project, "a")
    assert f'no revision "{base}"' in world.refused("diff", f"--lock={base}", status=2)["message"]


def test_markdown_fits_a_comment_and_holds_other_peoples_text_in_fences(world):
    locked_project(world, world.project, "a")
    escapes = f"```\n{'`' * 300}\n~~~\n</details><img src=x> @everyone [x](https://example.com)\n"
    files = {f"plugins/a/docs/{n}.md": escapes + "é prose\n" * 500 for n in range(40)}
    hostile = {"plugins/a/hooks/hooks.json": stop_hook("true\n```\n# @everyone")}
    second_release(world, files | HOOK | hostile | {"plugins/a/```\n@everyone": ""})
    world.mkt("lock", "--upgrade")

    text = world.mkt("diff", "--lock", "HEAD", "--format", "markdown").out

    assert 50_000 < len(text.encode()) <= 65_536
    prose = [token.content for token in MarkdownIt().parse(text) if token.type != "fence"]
    [heading, closing] = filter(None, prose)
    assert heading == "Plugin changes" and "0 of them code" in closing
    assert "`mkt diff --lock HEAD` shows all" in closing
    assert "+echo hello" in text


def test_markdown_masks_credentials_and_no_code(world):
    locked_project(world, world.project, "a")
    token = "ghp_" + "q7Zr2Lm9Xk4Tb8Vw1Hc6Nj3Pd5Fs0Gy7Ue2A"
    key = "".join(f"{token[4:]}{token[:3:-1]}"[start:][:64] + "\n" for start in (0, 3, 7))
    hook = f"curl https://me:hunter2@example.com/?key=$(whoami) -H {token}"
    pem = f"-----BEGIN PRIVATE KEY-----\n{key}-----END PRIVATE KEY-----\n"
    second_release(world, {"plugins/a/hooks/hooks.json": stop_hook(hook), "plugins/a/k": pem})
    world.mkt("lock", "--upgrade")

    text = world.mkt("diff", "--lock", "HEAD", "--format", "markdown").out

    assert "https://me:***@example.com/?key=$(whoami) -H ghp_***" in text
    assert "hunter2" not in text and token[20:] not in text


@pytest.mark.parametrize("line", ["install c@tools", "sync"])
def test_a_refresh_on_the_way_to_one_plugin_tells_what_it_does_to_the_others(world, line):
    release(world, "a", "1.0.0", "a1")
    world.mkt("install", "a", "--marketplace", "acme/tools")
    second_release(world, HOOK)
    release(world, "c", "1.0.0", "c1")
    declare(world.project_settings, "tools", github("acme/tools"), "c")
    assert world.refused("sync", "--no-new-code")["failureCode"] == "new_code_refused"

    assert "now gives a@tools new or changed code" in world.mkt(*line.split()).err
    assert NEW_HOOK in world.mkt("diff", "a@tools").out
    assert world.start_claude(prompt="/reload-plugins").plugins["a@tools"].version == "2.0.0"


def locked_ahead(world):
    locked_project(world, world.project, "a")
    second_release(world)
    world.mkt("lock", "--upgrade")


def locked(world):
    locked_project(world, world.project, "a")
    second_release(world)


def installed(world):
    install(world)
    second_release(world)
    shutil.copytree(world.upstream("acme/tools"), world.upstream("acme/mirror"))


def renamed(world):
    install(world)
    second_release(world, HOOK | catalog("kit", "a", "b"))


CHANGES = {
    "update a": installed,
    "pin a --at 2.0.0": installed,
    "sync": locked_ahead,
    "lock --upgrade": locked,
    "marketplace set-source tools acme/mirror": installed,
    "migrate": renamed,
}


@pytest.mark.parametrize("line", CHANGES)
def test_every_change_of_content_is_told_alike_and_can_refuse_new_code(world, line):
    CHANGES[line](world)

    preview = world.mkt(*line.split(), "--dry-run").out
    assert "a@tools: would be updated from 1.0.0 to 2.0.0" in preview and NEW_HOOK in preview
    refusal = world.refused(*line.split(), "--no-new-code", "--yes")
    done = world.json(*line.split(), "--yes")

    assert refusal["failureCode"] == "new_code_refused"
    [told], [row] = refusal["results"], done.get("results") or done.get("plugins") or [done]
    assert told.items() <= row.items()
    assert [code["kind"] for code in told["newCode"]] == ["hook"]


def test_an_older_lock_is_synced_as_a_downgrade(world):
    locked_project(world, world.project, "a")
    second_release(world)
    world.mkt("update", "a")
    world.git("checkout", ".")

    assert "a@tools: downgraded from 2.0.0 to 1.0.0" in world.mkt("sync", "--no-new-code").out


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_install_names_code_and_risks_in_a_few_lines_of_dependencies_too(world, flags):
    servers = {f"s{n}": {"command": "npx", "args": [f"s{n}"]} for n in range(9)}
    second_release(world, HOOK | plugin("b", dependencies=["a"]) | {"plugins/b/.mcp.json": servers})

    shown = world.mkt("install", "b", "--marketplace", "acme/tools", *flags).out

    assert "! a: hook Stop: " in shown and "! warning unpinned-package" in shown
    assert "13 more: `mkt details b@tools`" in shown


def test_a_first_sync_names_what_runs_code(world):
    second_release(world)
    locked_project(world, world.project, "a")

    assert NEW_HOOK in teammate(world).mkt("sync").out


def test_details_of_a_marketplace_that_is_not_added(world):
    hook = {"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/greet.sh", "if": "Bash(git *)"}
    hooks = {"plugins/a/hooks/hooks.json": {"hooks": {"PreToolUse": [{"hooks": [hook]}]}}}
    second_release(world, HOOK | hooks)
    before = world.snapshot()

    found = world.json("details", "a", "--marketplace", "acme/tools")

    assert world.snapshot() == before
    [code] = (part for part in found["components"] if part["runsCode"])
    assert "Bash(git *)" in code["condition"] and code["files"] == ["greet.sh"]
    locked_project(world, world.project, "a")
    assert found["hash"] in world.lock.read_text()
    assert world.json("details", "a")["hash"] == found["hash"]


def test_tokens_are_within_a_tenth_of_claude_codes_estimate(world):
    skills = {
        f"plugins/a/skills/s{n}/SKILL.md": f"---\ndescription: >\n  {'Use it well. ' * 30}\n---\n"
        for n in range(8)
    }
    world.publish("acme/tools", skills | plugin("a"))
    install(world)

    theirs = int(re.search(r"Always-on: +~(\d+)", world.claude("details", "a@tools").out)[1])

    ours = world.json("details", "a")["tokens"]
    assert ours == pytest.approx(theirs, rel=0.1)
    world.mkt("install", "b")
    [first, second] = (row["tokens"] for row in world.json("list", "--tokens"))
    assert first == ours and f"About {first + second} tokens" in world.mkt("list", "--tokens").out


def test_a_plugin_that_is_not_installed_is_said_to_be_shown_whole(world):
    world.mkt("marketplace", "add", "acme/tools")
    assert "a@tools is not installed here" in world.mkt("diff", "a").err
