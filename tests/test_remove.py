"""`marketplace remove`."""

from tests.support.stories import declare, entry, inline_of, install_lint, locked_project, release
from tests.support.world import catalog, plugin, read, tree, write


def test_remove_says_what_goes_and_cleans_every_project(world):
    world.publish_tools()
    other = world.new_project("other")
    world.mkt("install", "lint", "--marketplace", "acme/tools", "-s", "project", cwd=other)
    write(world.plugins, {"data/lint-tools/db": "precious"})

    preview = world.mkt("marketplace", "remove", "tools", "--dry-run").out
    world.mkt("marketplace", "rm", "tools", "--keep-data", "--everywhere")

    assert f"lint@tools (project scope of {other}), with its data" in preview
    assert read(other / ".claude/settings.json") == {"enabledPlugins": {}}
    assert (world.plugins / "data/lint-tools/db").exists()
    assert (world.cached("lint@tools") / ".orphaned_at").read_text().isdecimal()
    assert world.claude("marketplace", "list", "--json").json == []


def test_removing_one_declaration_keeps_a_marketplace_that_another_scope_declares(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    world.mkt("marketplace", "add", "acme/tools", "-s", "project")

    world.mkt("marketplace", "remove", "tools", "-s", "project")

    assert world.claude_loads() == {"lint@tools": "1.0.0"}
    assert (
        world.refused("marketplace", "remove", "tools", "-s", "project")["failureCode"]
        == "not_configured"
    )


def test_removing_a_folder_marketplace_leaves_the_folder(world):
    folder = write(world.root / "m", catalog("m"))
    world.mkt("marketplace", "add", folder)
    world.mkt("marketplace", "remove", "m")
    assert (folder / ".claude-plugin/marketplace.json").exists()


def test_remove_leaves_another_projects_inline_catalog_of_the_same_name(world):
    world.publish("acme/db", plugin("db", at=""))
    other = world.new_project("other")
    declare(world.project_settings, "team", inline_of("team", entry("db")))
    declare(theirs := other / ".claude/settings.json", "team", inline_of("team", entry("web")))
    world.mkt("install", "db@team", "-s", "project")
    install_lint(world, "-s", "project", cwd=other)
    before = theirs.read_bytes()

    assert f"{theirs} is left alone" in world.mkt("marketplace", "remove", "team").err
    assert theirs.read_bytes() == before


def test_remove_names_plugins_of_other_marketplaces_that_need_its_own(world):
    install_lint(world)
    world.publish(
        "acme/apps",
        catalog("apps", "app", allowCrossMarketplaceDependenciesOn=["tools"])
        | plugin("app", dependencies=["lint@tools"]),
    )
    world.mkt("install", "app", "--marketplace", "acme/apps")
    assert "app@apps will not load" in world.mkt("marketplace", "remove", "tools").err


def test_an_unrelated_projects_broken_settings_do_not_stop_a_removal(world):
    install_lint(world, "-s", "project", cwd=(other := world.new_project("other")))
    world.mkt("marketplace", "add", write(world.root / "kit", catalog("kit")))
    write(other, {".claude/settings.local.json": "{,}"})

    assert "not valid JSON" in world.mkt("marketplace", "remove", "kit").err
    assert list(read(world.registry)) == ["tools"]


def test_remove_edits_only_the_committed_files_that_it_is_told_to(world):
    release(world, "a", "1.0.0", "a1")
    here, named, spared = (locked_project(world, world.root / n, "a") for n in ("x", "y", "z"))
    committed = tree(spared / ".claude")

    result = world.json("marketplace", "remove", "tools", "--project", named, cwd=here)

    assert tree(spared / ".claude") == committed
    assert result["leftAlone"] == [str(spared / ".claude/settings.json")]
    assert world.installed() == {}
    assert ["tools" in str(tree(each / ".claude")) for each in (here, named)] == [False, False]
    world.mkt("sync", "--locked", cwd=spared)
