"""Files as people keep them."""

import json
import os
import shutil

import pytest

from tests.support.world import Link, catalog, plugin, read, skip_without, write

# Each holds a § where the new key must go, and nothing else may change.
LAYOUTS = {
    "tabs": (
        '{\n\t"z": 1.0,\n\t"enabledPlugins": {\n\t\t"a@b": true§\n\t}\n}\n',
        ',\n\t\t"lint@tools": true',
    ),
    "crlf-bom": (
        '\ufeff{\r\n    "enabledPlugins": {§}\r\n}',
        '\r\n        "lint@tools": true\r\n    ',
    ),
    "compact": ('{"n":12345678901234567890,"enabledPlugins":{"a@b":["x"]§}}', ',"lint@tools":true'),
    "inline": (
        '{\n  "enabledPlugins": { "a@b": false§ },\n  "é": "日本語 \\u00e9"\n}',
        ', "lint@tools": true',
    ),
    "duplicates": (
        '{"enabledPlugins": {"x@y": true}, "enabledPlugins": {"a@b": true§}}',
        ', "lint@tools": true',
    ),
    "no-section": (
        '{\n   "permissions": {"deny": ["Bash(("]}§\n}\n',
        ',\n   "enabledPlugins": {\n      "lint@tools": true\n   }',
    ),
    "empty": ("§", '{\n  "enabledPlugins": {\n    "lint@tools": true\n  }\n}\n'),
}


@pytest.fixture(autouse=True)
def tools(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools", "-s", "local")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_edited_key_changes_and_undo_returns_every_byte(world, layout):
    template, added = LAYOUTS[layout]
    write(world.config, {"settings.json": template.replace("§", "")})

    world.mkt("install", "lint")
    assert world.settings.read_bytes().decode() == template.replace("§", added)
    assert world.claude_loads() == {"lint@tools": "1.0.0"}
    world.mkt("undo", "--yes")

    assert world.settings.read_bytes().decode() == template.replace("§", "")


def test_a_duplicated_key_is_removed_every_time_it_occurs(world):
    write(
        world.config,
        {"settings.json": '{"enabledPlugins": {"a@b": true, "c@d": true, "a@b": true}}'},
    )
    world.mkt("uninstall", "a@b")
    assert read(world.settings) == {"enabledPlugins": {"c@d": True}}


def test_the_alias_key_is_kept(world):
    write(world.config, {"settings.json": {"additionalMarketplaces": {}}})
    world.mkt("marketplace", "add", "acme/tools")
    assert list(read(world.settings)) == ["additionalMarketplaces"]


@pytest.mark.parametrize("name", ["settings.json", "plugins/installed_plugins.json"])
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_links_and_modes_survive(world, name, link):
    world.mkt("install", "format")
    target = (world.config / name).rename(world.root / "dotfile")
    target.chmod(0o640)
    link(target, world.config / name)

    world.mkt("install", "lint")

    assert (world.config / name).samefile(target)
    assert "lint@tools" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o640


def test_a_projects_link_may_stay_inside_it_but_not_lead_out(world):
    write(world.root, {"victim.json": {}, "project/own.json": {}})
    write(world.project, {".claude/settings.json": Link("../../victim.json")})
    assert "leads out" in world.refused("install", "lint", "-s", "project")["message"]

    write(world.project, {".claude/settings.json": Link("../own.json")})
    world.mkt("install", "lint", "-s", "project")
    assert read(world.project / "own.json") == {"enabledPlugins": {"lint@tools": True}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n  "a": 1,\n}', "trailing comma"),
        ("{\n  // note\n}", "comments are not allowed (line 2, column 3)"),
        ("{\n<<<<<<< HEAD\n}", "merge conflict"),
        ('{"a": NaN}', "NaN"),
        ('{"a": ', "ends too early"),
        ("[]", "JSON object"),
        ('{"enabledPlugins": []}', "must be an object"),
        ("{}".encode("utf-16"), "UTF-8"),
        ('{"a": "é"}'.encode("latin-1"), "UTF-8"),
    ],
)
def test_unreadable_settings_are_named_and_never_rebuilt(world, content, cause):
    write(world.config, {"settings.json": content})
    result = world.refused("install", "lint")
    assert result["failureCode"] == "settings_write_failed"
    assert cause in result["message"]
    assert str(world.settings) in result["message"]


def test_read_only_settings_fail_before_anything_changes(world):
    world.publish("acme/m", catalog("m", "p") | plugin("p"))
    write(world.config, {"settings.json": {}})
    world.settings.chmod(0o444)
    assert (
        "extraKnownMarketplaces.m"
        in world.refused("install", "p", "--marketplace", "acme/m")["message"]
    )


@pytest.mark.parametrize("name", ["known_marketplaces.json", "installed_plugins.json"])
@pytest.mark.parametrize("keep", [0, 40])
def test_a_damaged_state_file_is_never_shown_as_empty_or_overwritten(world, name, keep):
    world.mkt("install", "lint")
    write(world.plugins, {name: (world.plugins / name).read_bytes()[:keep]})
    for words in (["list"], ["install", "format@tools"], ["marketplace", "remove", "tools"]):
        assert "mkt doctor --fix" in world.refused(*words)["message"]


def test_one_bad_entry_stops_no_command_and_can_be_removed(world):
    world.mkt("install", "lint")
    records = read(world.records)
    records["plugins"]["odd@bad"] = [{"scope": "user", "installPath": None}]
    write(
        world.plugins,
        {
            world.records.name: records,
            world.registry.name: read(world.registry) | {"bad": {"source": 5}, "../x": 1},
        },
    )

    world.mkt("install", "format")
    # Claude Code reads no record while one is damaged.
    assert [row["loads"] for row in world.json("list")] == [False, False, False]
    for name in ("bad", "../x"):
        world.mkt("marketplace", "remove", name)

    assert world.claude_loads() == {"lint@tools": "1.0.0", "format@tools": "1.0.0"}


def test_a_copied_configuration_is_used_where_it_now_is(world):
    world.mkt("install", "lint")
    moved = world.another()
    shutil.copytree(world.config, moved.config)
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    before = world.snapshot()

    moved.mkt("update", "lint")
    moved.mkt("undo", "--yes")
    moved.mkt("update", "lint")

    assert {k: v for k, v in world.snapshot().items() if not k.startswith("another")} == {
        k: v for k, v in before.items() if not k.startswith("another")
    }
    assert moved.claude_loads() == {"lint@tools": "2.0.0"}


def test_catalogs_and_policies_may_have_a_bom_and_crlf(world):
    def windows(data):
        return "\ufeff" + json.dumps(data, indent="\t").replace("\n", "\r\n")

    files = {
        name: windows(data) if isinstance(data, dict) else data
        for name, data in (catalog("m", "p") | plugin("p")).items()
    }
    write(world.root, {"policy.json": windows({"strictKnownMarketplaces": []})})

    world.mkt("install", "p", "--marketplace", write(world.root / "m", files))

    assert world.installed() == {"p@m": "1.0.0"}
    world.mkt("policy", "check", "acme/tools", "--policy", world.root / "policy.json", status=1)


def test_a_home_with_spaces_and_accents_works_in_the_c_locale(world):
    machine = world.another("naïve 家 folder")
    world.publish(
        "acme/m", catalog("m", "p") | plugin("p", description="café") | {"plugins/p/naïve.md": "x"}
    )
    env = {"LC_ALL": "C", "LANG": "C"}

    machine.mkt("install", "p", "--marketplace", "acme/m", "-s", "local", env=env)

    assert "café" in machine.mkt("details", "p", env=env).out
    machine.mkt("verify", env=env)
    assert machine.claude_loads() == {"p@m": "1.0.0"}


def test_a_user_without_roots_powers_gets_clear_errors(world):
    unprivileged = []
    if os.geteuid() == 0:
        skip_without("setpriv", shutil.which("setpriv"))
        unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    world.run(*unprivileged, "mkt", "install", "lint", "-s", "project")
    world.run(*unprivileged, "mkt", "undo", "--yes")
    (world.project / ".claude").chmod(0o555)

    ran = world.run(*unprivileged, "mkt", "install", "lint", "-s", "project", status=1)

    assert "read-only" in ran.err
    assert world.installed() == {}


def test_install_warns_when_claude_code_will_ignore_the_settings(world):
    write(world.config, {"settings.json": {"enabledPlugins": {"x@y": "true"}}})
    assert "Claude Code ignores that file" in world.mkt("install", "lint").err
    assert world.claude_loads() == {}
