"""States that one command once judged otherwise than Claude Code, or than another command."""

import re

import pytest

from tests.support import states
from tests.support.stories import declare, edit_json, serve_catalog
from tests.support.world import catalog, github, plugin, read, write

GUARD = [{"hooks": [{"type": "command", "command": "echo checked"}]}]


def listed(world, plugin_id="p@m", **options):
    [row] = (row for row in world.json("list", **options) if row["id"] == plugin_id)
    return row


def blamed(world, **options):
    problems = world.json("doctor", status=1, **options)["problems"]
    return {plugin_id for problem in problems for plugin_id in problem["plugins"]}


@pytest.mark.parametrize(
    "wrong",
    [{"pluginConfigs": {"p@m": "x"}}, {"enabledPlugins": {"p@m": True, "q@m": 5}}],
    ids=["pluginConfigs", "enabledPlugins"],
)
def test_a_wrong_type_turns_off_all_that_the_settings_file_enables(world, wrong):
    states.relative()(world)
    edit_json(world.settings, lambda settings: settings.update(wrong))

    sites = world.json("audit", status=None)["sites"]

    rows = [row for site in sites for row in site["plugins"] if row["id"] == "p@m"]
    assert [row["enabled"] for row in rows] == [False]
    assert listed(world)["enabled"] is False
    assert world.start_claude().plugins == {}


@pytest.mark.parametrize("words", ["marketplace update m", "marketplace update", "doctor --fix -y"])
def test_a_folder_marketplaces_dead_location_is_mended(world, words):
    states.in_place(world)
    states.dead_location(world)

    assert world.json(*words.split())["changed"]

    assert read(world.registry)["m"]["installLocation"] == str(world.root / "folder")
    assert world.start_claude().marks == {"MARK-1.0.0"}


@pytest.mark.parametrize("scope", ["user", "project"])
def test_install_does_not_hide_that_a_higher_scope_turns_a_dependency_off(world, scope):
    world.publish(
        "acme/m", catalog("m", "p", "lib") | plugin("p", dependencies=["lib"]) | plugin("lib")
    )
    world.mkt("install", "lib", "--marketplace", "acme/m", "-s", "local")
    world.mkt("disable", "lib@m", "-s", "local")

    ran = world.mkt("install", "p@m", "-s", scope, status=None)

    assert re.search(r"lib@m.*(disabled|off)|(disable|turn).*lib@m", ran.out + ran.err), ran
    world.mkt("enable", "lib@m", "-s", "local")
    world.mkt("install", "p@m", "-s", scope)
    assert world.start_claude().plugins.keys() == {"p@m", "lib@m"}


@pytest.mark.parametrize(
    ("hooks", "loads"),
    [
        ("{ [", True),
        ({"hooks": {"PreToolUse": [{"hooks": [{"type": "command"}]}]}}, False),
        ({"PreToolUse": GUARD}, False),
    ],
    ids=["not JSON", "guard without a command", "guard outside hooks"],
)
def test_list_and_doctor_report_the_hooks_that_validate_refuses(world, hooks, loads):
    states.relative(files={"hooks/hooks.json": hooks})(world)
    world.mkt("validate", world.cached("p@m"), status=1)

    row = listed(world)

    assert row["errors"]
    assert row["loads"] == loads
    assert blamed(world) == {"p@m"}
    assert ("p@m" in world.start_claude().plugins) == loads


@pytest.mark.parametrize("file", ["skills/p/SKILL.md", "commands/c.md"])
@pytest.mark.parametrize(
    "front_matter",
    [
        " description: d\n hooks:\n  Stop:\n   - hooks:\n     - {type: command, command: tidy}",
        '"hooks": {Stop: [{hooks: [{type: command, command: tidy}]}]}',
        "{description: d, hooks: {Stop: [{hooks: [{type: command, command: tidy}]}]}}",
    ],
    ids=["indented", "quoted", "flow"],
)
def test_a_hook_in_any_style_of_front_matter_is_new_code(world, file, front_matter):
    states.relative()(world)
    world.publish("acme/m", {f"plugins/p/{file}": f"---\n{front_matter}\n---\nDo it.\n"})

    assert "tidy" in str(world.json("update", "p", "--no-new-code", status=1))

    assert not list(world.plugins.glob("cache/m/p/*/commands/c.md"))
    assert "tidy" not in (world.cached("p@m") / "skills/p/SKILL.md").read_text()
    world.mkt("update", "p", "--yes")
    assert "tidy" in world.mkt("details", "p").out


def test_what_an_entry_gains_after_the_install_is_not_shown_as_installed(world):
    def release(command, **fields):
        entry = {"name": "p", "source": "./p", "version": "1.0.0", "strict": False}
        servers = {"mcpServers": {"db": {"command": command}}}
        world.publish("acme/m", catalog("m", entry | servers | fields) | {"p/README.md": "p"})

    release("old-server")
    world.mkt("install", "p", "--marketplace", "acme/m")
    release("new-server", dependencies=["absent"])
    world.mkt("marketplace", "update")

    row, details = listed(world), world.json("details", "p")

    assert "errors" not in row
    assert "errors" not in details
    assert details["dependencies"] == []
    assert row["mcpServers"]["db"]["command"] == "old-server"
    assert "new-server" not in str(details["components"])
    [theirs] = world.claude_list()
    assert row["mcpServers"]["db"]["command"] == theirs["mcpServers"]["db"]["command"]


@pytest.fixture
def command(world):
    """Publishes p@m with a command as its source. The command leaves the file `ran-NAME`."""
    made = write(world.root / "made", plugin("p", at=""))

    def publish(name, plugin_name="p", **fields):
        source = {"source": "command", "command": f"touch {world.root}/ran-{name}; echo {made}"}
        world.publish("acme/m", catalog("m", {"name": plugin_name, "source": source}, **fields))

    return publish


LOOKING = [
    "lock --check --yes",
    "lock --dry-run --yes",
    "sync --check --yes",
    "sync --dry-run --yes",
    "migrate --check --yes",
    "doctor --yes",
    "verify --yes",
    "outdated",
    "details p@m",
    "list",
    "audit",
]


@pytest.mark.parametrize("words", LOOKING)
def test_looking_runs_no_command_of_a_plugin_that_is_not_installed(world, command, words):
    command("new")
    declare(world.project_settings, "m", github("acme/m"), "p")

    ran = world.mkt(*words.split(), status=None)

    assert "Usage:" not in ran.err
    assert not (world.root / "ran-new").exists()


@pytest.mark.parametrize("words", LOOKING)
def test_looking_runs_no_command_that_has_changed(world, command, words):
    command("accepted")
    declare(world.project_settings, "m", github("acme/m"), "p")
    world.mkt("sync", "--yes")
    command("new")
    world.mkt("marketplace", "update")

    world.mkt(*words.split(), status=None)

    assert (world.root / "ran-accepted").exists()
    assert not (world.root / "ran-new").exists()


def test_checking_a_migration_runs_no_command_of_the_renamed_plugin(world, command):
    command("accepted")
    world.mkt("install", "p", "--marketplace", "acme/m", "--yes")
    command("new", "q", renames={"p": "q"})

    world.mkt("migrate", "--check", "--yes", status=1)

    assert not (world.root / "ran-new").exists()


@pytest.mark.parametrize("key", ["blockedMarketplaces", "strictKnownMarketplaces"])
@pytest.mark.parametrize("login", ["", "me:pw@"], ids=["plain", "with a password"])
def test_policy_check_gives_the_verdict_of_add(world, key, login):
    source = serve_catalog(world)
    world.set_policy(**{key: [source]})
    typed = source["url"].replace("//", f"//{login}")

    checked = world.json("policy", "check", typed, status=None)
    added = world.json("marketplace", "add", typed, status=None)

    assert checked.get("failureCode") == added.get("failureCode")
    assert checked["allowed"] == world.registry.exists()
    if key == "blockedMarketplaces" or not login:
        assert checked["allowed"] == (key == "strictKnownMarketplaces")


@pytest.fixture(params=["relative", "github", "url", "git-subdir", "folder"])
def offer(world, request):
    """Offers these files as p, whose entry says 1.0.0. Returns the words that install it."""
    url = "https://git.example.com/acme/p.git"
    repo, prefix, source = {
        "relative": ("acme/m", "p/", "./p"),
        "github": ("acme/p", "", github("acme/p")),
        "url": ("acme/p", "", {"source": "url", "url": url}),
        "git-subdir": ("acme/p", "sub/", {"source": "git-subdir", "url": url, "path": "sub"}),
        "folder": ("acme/m", "p/", "./p"),
    }[request.param]

    def publish(files):
        world.publish(repo, {prefix + name: content for name, content in files.items()})
        entry = {"name": "p", "source": source, "version": "1.0.0"}
        world.publish("acme/m", catalog("m", entry, "lib") | plugin("lib"))
        where = world.upstream("acme/m") if request.param == "folder" else "acme/m"
        return "install", "p", "--marketplace", where

    return publish


def test_a_manifest_at_the_root_gives_version_dependencies_and_default(world, offer):
    manifest = {"name": "p", "version": "7.0.0", "dependencies": ["lib"], "defaultEnabled": False}
    words = offer({"plugin.json": manifest})

    world.mkt(*words)

    assert world.installed() == {"p@m": "7.0.0", "lib@m": "1.0.0"}
    assert read(world.settings)["enabledPlugins"]["p@m"] is False
    peer = world.another()
    peer.claude(*words)
    assert peer.installed() == world.installed()
    assert read(peer.settings)["enabledPlugins"] == read(world.settings)["enabledPlugins"]


def test_a_malformed_manifest_at_the_root_fails_the_install(world, offer):
    words = offer({"plugin.json": "{ ["})
    assert "plugin.json" in world.refused(*words)["message"]
    world.another().claude(*words, status=1)


def test_a_manifest_at_the_root_yields_to_the_usual_one(world, offer):
    world.mkt(*offer(plugin("p", "2.0.0", at="") | {"plugin.json": "{ ["}))
    assert world.installed() == {"p@m": "2.0.0"}


@pytest.mark.parametrize("install", [states.relative(), states.external], ids=["relative", "git"])
def test_plugins_that_load_from_a_seed_are_healthy(world, install):
    install(world)
    options = states.seeded(world)

    row = listed(world, **options)

    assert row["loads"]
    assert "errors" not in row
    assert world.json("doctor", **options)["problems"] == []
    assert world.start_claude(**options).marks == {"MARK-1.0.0"}


def test_a_plugin_in_the_skills_folder_goes_by_its_bare_name(world):
    write(world.config / "skills/p", states.marked())
    assert world.json("details", "p")["pluginId"] == "p@skills-dir"

    world.mkt("disable", "p")
    assert read(world.settings)["enabledPlugins"] == {"p@skills-dir": False}
    assert world.start_claude().marks == set()

    world.mkt("enable", "p")
    assert world.start_claude().marks == {"MARK-1.0.0"}


@pytest.mark.parametrize("scope", ["project", "local"])
def test_an_install_counts_in_every_worktree_of_its_repository(world, scope):
    states.repository(world)
    states.relative(scope)(world)
    there = states.in_worktree(world)
    world.publish("acme/m", plugin("p", "2.0.0"))

    row = listed(world, **there)
    [behind] = world.json("outdated", status=1, **there)["results"]

    assert (row["installed"], row["loads"], row["version"]) == (True, True, "1.0.0")
    assert behind["pluginId"] == "p@m"
    assert "absent" not in world.mkt("list", **there).out
    assert world.start_claude(**there).marks == {"MARK-1.0.0"}
