"""User, project and local scope; enabling, disabling and uninstalling."""

import shutil

import pytest

from tests.support.world import catalog, plugin, read, write


@pytest.fixture(autouse=True)
def tools(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")


def test_local_settings_live_in_the_main_worktree_and_git_ignores_them(world):
    world.git("init", "--quiet")
    world.git("commit", "--quiet", "--allow-empty", "--message=Start")
    world.git("worktree", "add", "--quiet", world.root / "linked")
    deep = world.new_project("linked/deep")

    world.mkt("install", "lint", "-s", "local", cwd=deep)

    assert read(world.local_settings) == {"enabledPlugins": {"lint@tools": True}}
    assert world.git("status", "--porcelain") == ""
    assert world.claude_loads(cwd=deep) == {"lint@tools": "1.0.0"}
    world.claude("uninstall", "lint", "-s", "local", cwd=deep)


def test_each_project_gets_its_own_record(world):
    world.git("init", "--quiet")
    world.mkt("install", "lint", "-s", "project")
    below = world.new_project("project/below")

    warnings = world.json("install", "lint", "-s", "project", cwd=below)["warnings"]

    assert any("second .claude" in warning for warning in warnings)
    assert [row["projectPath"] for row in world.json("list")] == [str(world.project), str(below)]


def test_in_the_home_folder_project_and_user_settings_are_one_file(world):
    world.mkt("install", "lint", "-s", "project", cwd=world.home)
    assert read(world.settings).keys() == {"extraKnownMarketplaces", "enabledPlugins"}
    assert world.claude_loads(cwd=world.home) == {"lint@tools": "1.0.0"}


def test_the_configuration_and_the_plugins_root_can_be_moved_by_variables(world):
    env = {"CLAUDE_CONFIG_DIR": "../config", "CLAUDE_CODE_PLUGIN_CACHE_DIR": "~/elsewhere"}
    world.mkt("install", "lint", "--marketplace", "acme/tools", env=env)
    assert (world.root / "config/settings.json").exists()
    assert (world.home / "elsewhere/cache/tools/lint/1.0.0").is_dir()
    assert world.claude_loads(env=env) == {"lint@tools": "1.0.0"}


def test_enable_and_disable_repeat_quietly_and_find_their_scope(world):
    world.mkt("install", "lint", "-s", "project")

    assert world.json("enable", "lint")["changed"] is False
    assert world.json("disable", "lint")["scope"] == "project"
    assert world.json("disable", "lint")["changed"] is False
    assert world.claude_loads() == {}
    world.mkt("enable", "lint", "-s", "local")
    assert world.claude_loads() == {"lint@tools": "1.0.0"}
    assert world.refused("disable", "lint", "-s", "user")["failureCode"] == "not_installed_at_scope"
    assert world.refused("enable", "nothing@nowhere")["failureCode"] == "not_installed"
    world.mkt("disable", "--all")
    assert world.claude_loads() == {}


def test_a_plugin_that_is_off_by_default_installs_switched_off(world):
    world.publish("acme/m", catalog("m", "shy") | plugin("shy", defaultEnabled=False))
    assert "mkt enable" in world.json("install", "shy", "--marketplace", "acme/m")["warnings"][0]
    assert read(world.settings)["enabledPlugins"] == {"shy@m": False}


def test_saved_things_go_only_with_the_last_record(world):
    world.mkt("install", "lint")
    world.mkt("install", "lint", "-s", "project")
    data = write(world.plugins / "data/lint-tools", {"db": "x"})
    write(
        world.config,
        {".credentials.json": {"login": "mine", "pluginSecrets": {"lint@tools": {"k": "v"}}}},
    )

    world.mkt("uninstall", "lint")
    assert data.exists()
    assert not (world.cached("lint@tools") / ".orphaned_at").exists()
    assert world.refused("uninstall", "lint", "-s", "user")["installedScope"] == "project"
    world.mkt("rm", "lint", "-s", "project")

    assert not data.exists()
    assert read(world.credentials) == {"login": "mine", "pluginSecrets": {}}
    assert world.refused("uninstall", "lint")["failureCode"] == "not_installed"


def test_a_reinstall_clears_the_orphan_mark(world):
    for command in ("install", "uninstall", "install"):
        world.mkt(command, "lint")
    assert not (world.cached("lint@tools") / ".orphaned_at").exists()


def test_a_key_in_a_subfolders_local_file_can_be_uninstalled(world):
    world.git("init", "--quiet")
    local = ".claude/settings.local.json"
    below = write(world.project / "below", {local: {"enabledPlugins": {"lint@tools": True}}})
    world.mkt("uninstall", "lint@tools", "-s", "local", cwd=below)
    assert read(below / local) == {"enabledPlugins": {}}


def test_uninstall_names_a_scope_that_still_enables_the_plugin_in_its_own_case(world):
    world.publish("acme/m", catalog("Kit", "Check") | plugin("Check"))
    world.mkt("install", "Check", "--marketplace", "acme/m")
    write(world.project, {".claude/settings.json": {"enabledPlugins": {"Check@Kit": True}}})
    assert "project settings still enable Check@Kit" in world.mkt("uninstall", "Check").err


def installed_in_two_worktrees(world):
    world.git("init", "--quiet")
    world.git("commit", "--quiet", "--allow-empty", "--message=Start")
    world.git("worktree", "add", "--quiet", linked := world.root / "linked")
    for folder in (world.project, linked):
        world.mkt("install", "lint", "-s", "local", cwd=folder)
    return linked


def test_uninstalling_in_one_worktree_keeps_the_other_enabled(world):
    linked = installed_in_two_worktrees(world)

    world.mkt("uninstall", "lint", "-s", "local", cwd=linked)

    assert read(world.local_settings) == {"enabledPlugins": {"lint@tools": True}}


def test_uninstalling_at_project_scope_in_the_home_folder_keeps_the_user_install(world):
    world.mkt("install", "lint")
    world.mkt("uninstall", "lint", "-s", "project", cwd=world.home)
    assert world.claude_loads() == {"lint@tools": "1.0.0"}


def test_a_record_of_a_deleted_project_can_be_uninstalled(world):
    world.mkt("install", "lint", "-s", "project", cwd=(gone := world.new_project("gone")))
    shutil.rmtree(gone)

    world.mkt("uninstall", "lint", "-s", "project", "--project", gone)

    assert world.installed() == {}
    assert not gone.exists()


def test_a_home_path_with_dots_in_it_is_stored_clean(world):
    world.mkt("install", "lint", env={"HOME": f"{world.project}/../home"})
    assert read(world.records)["plugins"]["lint@tools"][0]["installPath"] == str(
        world.cached("lint@tools")
    )


def test_uninstall_says_how_to_stop_a_plugin_that_a_worktree_keeps_loading(world):
    world.git("init", "--quiet")
    world.git("commit", "--quiet", "--allow-empty", "--message=Start")
    world.git("worktree", "add", "--quiet", "--detach", linked := world.root / "linked tree")
    world.mkt("install", "lint", "-s", "local")
    world.start_claude(cwd=linked)

    ran = world.mkt("uninstall", "lint")

    assert f"still installed at the local scope of {linked}" in ran.out
    assert "lint@tools still loads here" in ran.err
    world.run("sh", "-c", ran.err.split("`")[1])
    assert not world.start_claude().plugins


def test_list_says_why_a_projects_plugins_are_off_in_its_subfolder(world):
    world.git("init", "--quiet")
    world.mkt("install", "lint", "-s", "project")
    below = world.new_project("project/below")

    assert f"The settings of {world.project} apply only" in world.mkt("list", cwd=below).out
    assert "apply only" not in world.mkt("list").out
    assert not world.start_claude(cwd=below).plugins


def test_a_pin_of_what_already_runs_is_no_news_for_other_worktrees(world):
    linked = installed_in_two_worktrees(world)

    assert world.json("pin", "lint")["warnings"] == []
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    assert f"2.0.0 now also runs in {linked}" in world.mkt("pin", "lint", "--at", "2.0.0").err
