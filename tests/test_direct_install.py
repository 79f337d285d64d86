"""`install` of a repository, URL or folder, with or without a catalog."""

import shutil

import pytest

from tests.support.world import catalog, github, plugin, read, tree, write


def solo(mark="one", version="1.0.0", name="solo"):
    skill = f"---\ndescription: MARK-{mark}\n---\nDo it.\n"
    return plugin(name, version, at="") | {f"skills/{name}/SKILL.md": skill}


def test_a_marketplace_of_one_plugin_stands_for_it(world):
    world.publish("acme/one", catalog("single", "lint") | plugin("lint"))

    result = world.json("install", "acme/one")

    assert (result["plugin"], result["pluginId"]) == ("acme/one", "lint@single")
    assert len(world.host.requests) == 3  # one fetch, though its catalog is read first
    assert read(world.settings)["extraKnownMarketplaces"]["single"]["source"] == github("acme/one")
    assert list(world.start_claude().plugins) == ["lint@single"]


def test_several_plugins_are_listed_with_commands_that_work(world):
    world.publish_tools()

    failure = world.refused("install", "acme/tools#main")

    assert failure["failureCode"] == "ambiguous_plugin"
    assert failure["candidates"] == ["lint@tools", "format@tools"]
    for line in failure["message"].splitlines()[1:]:
        assert (
            "lint@tools" in world.run("sh", "-c", line.split(": ")[1].replace("PLUGIN", "lint")).out
        )


@pytest.mark.parametrize(
    "typed",
    ["acme/solo", "https://git.example.com/acme/solo", "git@git.example.com:acme/solo.git#main"],
)
def test_a_repository_with_no_catalog_installs_and_updates(world, typed):
    world.publish("acme/solo", solo())

    assert world.json("install", typed)["pluginId"] == "solo@solo"
    assert world.json("install", typed, "--offline")["changed"] is False
    assert world.start_claude().marks == {"MARK-one"}

    world.publish("acme/solo", solo("two", "2.0.0"))
    world.mkt("update", "solo")
    assert world.start_claude().marks == {"MARK-two"}


def test_a_repository_with_no_catalog_is_taken_at_its_ref_and_reaches_teammates(world):
    commit = world.publish("acme/solo", solo())
    world.publish("acme/solo", solo("two", "2.0.0"))
    world.mkt("install", f"acme/solo@{commit}", "-s", "project", "--marketplace-scope", "project")
    teammate = world.another()
    write(teammate.project, {".claude/settings.json": world.project_settings.read_text()})

    teammate.mkt("sync")

    assert teammate.start_claude().marks == {"MARK-one"}


def test_without_a_manifest_the_repository_gives_the_name(world):
    world.publish("acme/notes", {"skills/jot/SKILL.md": "---\ndescription: Jot\n---\nJot.\n"})

    assert world.json("install", "acme/notes")["pluginId"] == "notes@notes"
    assert world.start_claude().commands == {"notes:jot"}


def test_a_typed_password_is_not_kept(world):
    world.publish("acme/solo", solo())

    ran = world.mkt("install", "https://me:hunter2@git.example.com/acme/solo.git", "--json")

    assert "hunter2" not in ran.out + ran.err + str(tree(world.home))


def test_a_folder_loads_in_place(world):
    folder = write(world.root / "work", solo())
    own = tree(folder)

    assert world.json("install", ".", cwd=folder)["pluginId"] == "solo@solo"
    assert world.json("install", folder)["changed"] is False
    assert tree(folder) == own
    assert world.json("doctor")["problems"] == []
    assert world.start_claude().marks == {"MARK-one"}

    write(folder, solo("two") | {"commands/new.md": "---\ndescription: MARK-new\n---\nNew.\n"})
    assert world.start_claude().marks == {"MARK-two", "MARK-new"}


def test_a_folder_can_be_updated_locked_and_verified(world):
    folder = write(world.root / "work", solo())
    world.mkt("install", folder)
    write(folder, solo("two", "2.0.0"))

    for command in ("update solo", "outdated", "lock --scope user", "verify"):
        world.mkt(*command.split())

    assert world.installed() == {"solo@solo": "2.0.0"}


@pytest.mark.parametrize("removal", ["undo --yes", "marketplace remove solo"])
def test_taking_it_away_spares_the_folder(world, removal):
    folder = write(world.root / "work", solo())
    own = tree(folder)
    world.mkt("install", folder)

    world.mkt(*removal.split())
    world.mkt("clean", "--all")

    assert (tree(folder), world.installed()) == (own, {})
    assert not list(world.plugins.glob("mkt/wrappers-v1/*"))


def test_a_folder_that_has_moved_is_named(world):
    folder = write(world.root / "work", solo())
    world.mkt("install", folder)
    moved = shutil.move(folder, world.root / "moved")

    assert world.json("list")[0]["loads"] is False
    failure = world.refused("install", moved)
    assert failure["failureCode"] == "name_taken"
    assert f"taken by {folder}. `mkt marketplace remove solo`" in failure["message"]


def test_a_folder_is_not_offered_to_teammates(world):
    folder = write(world.project / "work", solo())

    failure = world.refused("install", folder, "--marketplace-scope", "project")

    assert failure["failureCode"] == "invalid_source"
    assert "teammates lack" in world.mkt("install", folder, "--scope", "project").err


@pytest.fixture(params=["repository", "folder"])
def source_of(request, world):
    """Puts files where they can be installed from, and gives what to type for that."""

    def put(name, files):
        world.publish(f"acme/{name}", files)
        is_folder = request.param == "folder"
        return str(world.upstream(f"acme/{name}")) if is_folder else f"acme/{name}"

    return put


def test_a_preview_or_a_failure_changes_nothing(world, source_of):
    source = source_of("solo", solo())
    before = world.snapshot()

    assert "Would install plugin: solo@solo" in world.mkt("install", source, "--dry-run").out
    assert world.refused("install", source, "absent@nowhere")["failureCode"] == "not_found"
    assert world.snapshot() == before
    assert not list(world.plugins.glob("mkt/wrappers-v1/*"))


@pytest.mark.parametrize(
    ("files", "code", "cause"),
    [
        ({"README.md": "Hello"}, "manifest_missing", "neither a catalog"),
        (catalog("none"), "not_found", "lists no plugin"),
        ({".claude-plugin/plugin.json": "{"}, "error_validation", "plugin.json"),
        ({".claude-plugin/marketplace.json": "{"} | solo(), "manifest_invalid", "catalog"),
        (solo(name="claude-plugins-acme"), "manifest_invalid", "impersonates"),
        (solo(name="agent-skills"), "error_unknown", "reserved"),
        (
            plugin("x", at="") | {".claude-plugin/plugin.json": {"name": "../x"}},
            "manifest_invalid",
            "path separators",
        ),
    ],
)
def test_what_cannot_be_installed_is_explained(world, source_of, files, code, cause):
    failure = world.refused("install", source_of("bad", files))

    assert failure["failureCode"] == code
    assert cause in failure["message"]


def test_a_name_is_not_taken_from_another_source(world, source_of):
    world.mkt("install", source_of("solo", solo()))

    assert world.refused("install", source_of("fork", solo("two")))["failureCode"] == "name_taken"


def test_policy_covers_both_the_source_and_its_marketplace(world, source_of):
    source = source_of("solo", solo())
    rules = [github("acme/solo"), {"source": "directory", "path": source}]

    world.set_policy(blockedMarketplaces=rules)
    assert world.refused("install", source)["reason"] == "blocklist"
    assert world.host.requests == []

    world.set_policy(strictKnownMarketplaces=rules)
    failure = world.refused("install", source)
    assert failure["reason"] == "allowlist"
    assert "needs a marketplace of its own" in failure["message"]


def test_a_source_that_is_blocked_later_is_reported_and_removed(world, source_of):
    source = source_of("solo", solo())
    world.mkt("install", source)
    world.set_policy(
        blockedMarketplaces=[github("acme/solo"), {"source": "directory", "path": source}]
    )

    assert "blockedMarketplaces names" in world.mkt("doctor", status=1).out
    assert "blockedMarketplaces names" in world.mkt("audit", world.home, status=1).out
    assert world.start_claude().marks == {"MARK-one"}

    assert "blockedMarketplaces names" in str(world.mkt("sync", status=None))
    assert world.installed() == {}
    assert world.start_claude().marks == set()
