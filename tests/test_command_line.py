"""What every command promises a person or a script."""

import shutil

import pytest

from tests.support.stories import REFUSED, refused_inline_marketplace, team_project
from tests.support.terminal import at_a_terminal
from tests.support.world import catalog, plugin, skip_without, write

HEAVY = ("dulwich", "requests", "urllib3", "rich", "ruamel", "msgspec", "rapidfuzz", "subprocess")


def test_version_and_help(world):
    assert world.mkt("--version").out.startswith("mkt 0.")
    shown = world.mkt("--help").out
    assert all(
        f"{group}:" in shown
        for group in ("Examples", "Plugins", "Provisioning", "Governance", "Repair", "Authors")
    )
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize(
    "line",
    [
        "instal x",
        "install",
        "install x --nope",
        "install x -s team",
        "install a@b --marketplace c/d",
        "install x -y --accept-command f",
        "install x --config secret",
        "disable",
        "disable x --all",
        "update",
        "marketplace add a/b c",
        "lock x",
    ],
)
def test_wrong_usage_exits_2_with_one_json_document(world, line):
    result = world.refused(*line.split(), status=2)
    assert (result["outcome"], result["failureCode"]) == ("failed", "usage")


def test_errors_go_to_stderr_and_suggest_what_was_meant(world):
    ran = world.mkt("instal", status=2)
    assert (ran.out, "Did you mean install" in ran.err) == ("", True)


def test_a_catalogs_text_cannot_drive_the_terminal(world):
    hostile = "\x1b]0;title\x07\x9b2J\u202e\nerror: forged"
    entry = {"name": "p", "source": "./plugins/p", "description": hostile}
    world.publish("acme/m", catalog("m", entry, {"name": hostile}) | plugin("p", hostile))

    ran = [world.mkt("install", "p", "--marketplace", "acme/m")]
    ran += [
        world.mkt(*line.split())
        for line in ("list --available", "search title", "details p", "update p", "list --json")
    ]

    shown = "".join(each.out + each.err for each in ran)
    assert shown.replace("\n", "").isprintable()
    assert "\nerror" not in shown


def test_a_password_that_claude_code_stored_is_never_shown(world):
    world.publish_tools()
    world.claude(
        "install", "lint", "--marketplace", "https://me:hunter2@git.example.com/acme/tools.git"
    )
    lines = [
        "list",
        "marketplace list",
        "details lint",
        "doctor",
        "lock --scope user",
        "marketplace remove tools --dry-run",
    ]

    shown = [
        world.mkt(*line.split(), *flag, status=None) for line in lines for flag in ([], ["--json"])
    ]

    assert "git.example.com" in str(shown)
    assert "hunter2" not in str(shown) + (world.config / "mkt.lock").read_text()


@pytest.mark.parametrize(
    "line",
    [
        "list",
        "list --json",
        "marketplace list",
        "search near",
        "details near",
        "doctor",
        "policy check a/b",
        "sync --locked",
        "undo --list",
        "disable far",
    ],
)
def test_commands_that_fetch_nothing_import_no_heavy_library(world, line):
    team_project(world)
    world.mkt("lock")
    world.mkt("sync")

    log = world.mkt(*line.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}).err

    imported = {row.rpartition("|")[2].strip().partition(".")[0] for row in log.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint(HEAVY)


def test_a_terminal_is_asked_before_data_goes(world):
    refused_inline_marketplace(world)
    before = world.snapshot()

    status, shown = at_a_terminal(world, "marketplace", "remove", REFUSED, answer="n")
    assert (status, world.snapshot()) == (1, before)
    assert "with its data, options, secrets" in shown
    assert "mkt migrate" in shown

    assert at_a_terminal(world, "migrate", answer="y")[0] == 0
    assert REFUSED not in str(world.installed())


def test_a_terminal_is_asked_about_new_code_and_only_then(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    assert at_a_terminal(world, "update", "lint")[0] == 0
    world.publish(
        "acme/tools",
        plugin("lint", "3.0.0") | {"plugins/lint/.mcp.json": {"s": {"command": "serve"}}},
    )

    status, shown = at_a_terminal(world, "update", "lint", answer="n")

    assert (status, world.installed()) == (1, {"lint@tools": "2.0.0"})
    assert "new mcp-server s: serve" in shown


def test_a_terminal_can_consent_to_a_command(world):
    made = write(world.root / "made", plugin("p", at=""))
    world.publish(
        "acme/m",
        catalog("m", {"name": "p", "source": {"source": "command", "command": f"echo {made}"}}),
    )
    status, shown = at_a_terminal(world, "install", "p", "--marketplace", "acme/m", answer="y")
    assert (status, shown.count("Run it?")) == (0, 1)


def test_a_terminal_gets_progress_and_colour_unless_it_asks_for_none(world):
    team_project(world)
    world.host.delay = 0.3
    assert "acme/team" in at_a_terminal(world, "sync")[1]
    assert "\x1b[" in at_a_terminal(world, "list")[1]
    assert (
        "\x1b["
        not in at_a_terminal(world, "list", env={"NO_COLOR": "1"})[1] + world.mkt("list").out
    )


def test_a_closed_pipe_is_no_error_message(world):
    world.mkt(
        "marketplace", "add", write(world.root / "m", catalog("m", *(f"p{n}" for n in range(9000))))
    )
    assert world.run("sh", "-c", "mkt search p | head -n 1").err == ""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("install l", "lint@tools"),
        ("uninstall ", "format@tools"),
        ("marketplace remove t", "tools"),
        ("out", "outdated"),
    ],
)
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_offers_commands_plugins_and_marketplaces(world, shell, typed, offered):
    skip_without(shell, shutil.which(shell))
    world.publish_tools()
    world.mkt("install", "format", "--marketplace", "acme/tools")
    words = " ".join(f"'{word}'" for word in typed.split(" "))
    last = typed.count(" ") + 1
    script = {
        "bash": f"""
            eval "$(mkt completion bash)"
            COMP_WORDS=(mkt {words}) COMP_CWORD={last}
            _mkt_completion mkt; echo "${{COMPREPLY[@]}}"
        """,
        "zsh": f"""
            compdef() {{ :; }}
            compadd() {{ echo $completions; }}
            _describe() {{ echo $completions_with_descriptions; }}
            eval "$(mkt completion zsh)"
            words=(mkt {words}) CURRENT={last + 1}
            _mkt_completion; true
        """,
        "fish": f"mkt completion fish | source; complete -C 'mkt {typed}'",
    }[shell]

    assert world.run(shell, "-c", script).out.startswith(offered)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("plugin list", "`claude plugin list` is `mkt list`"),
        ("add acme/tools", "`mkt marketplace add`"),
        ("info lint", "Did you mean details?"),
        ("diff --lock", "See `mkt diff --help`"),
        ("marketplace add a/b --scope", "See `mkt marketplace add --help`"),
    ],
)
def test_wrong_usage_points_to_the_right_command(world, line, advice):
    assert advice in world.mkt(*line.split(), status=2).err
