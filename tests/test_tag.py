"""`mkt tag`."""

import pytest

from tests.support.world import catalog, plugin, write

TAG = "lint--v1.0.0"


def commit(world, files):
    write(world.project, files)
    world.git("init", "--quiet", "--template=", "--initial-branch=main")
    world.git("add", "--all")
    world.git("commit", "--quiet", "--message=Change")
    return world.git("rev-parse", "HEAD")


def listed(**fields):
    return catalog("tools", {"name": "lint", "source": "./plugins/lint"} | fields)


def tags(world, cwd=None):
    form = "--format=%(refname:short) %(objecttype) %(*objectname) %(contents:subject)"
    return world.git("for-each-ref", form, "refs/tags", cwd=cwd).splitlines()


@pytest.fixture
def head(world):
    return commit(world, listed() | plugin("lint"))


@pytest.fixture
def origin(world, head):
    world.git("init", "--quiet", "--bare", world.root / "origin.git")
    world.git("remote", "add", "origin", world.root / "origin.git")
    return world.root / "origin.git"


def test_the_tag_is_the_one_that_claude_code_makes(world, head):
    result = world.json("tag", "plugins/lint")

    assert (result["tag"], result["commit"], result["changed"]) == (TAG, head, True)
    assert f"git push origin refs/tags/{TAG}" in result["message"]
    assert "The plugin has no author" in str(result["warnings"])
    assert (ours := tags(world)) == [f"{TAG} tag {head} lint 1.0.0"]
    world.git("tag", "--delete", TAG)
    world.claude("tag", "plugins/lint")
    assert tags(world) == ours


def test_the_entry_supplies_a_missing_version(world):
    head = commit(world, listed(version="2.0.0") | plugin("lint", version=None))

    world.mkt("tag", "-m", "Release %s", cwd=world.project / "plugins/lint")

    assert tags(world) == [f"lint--v2.0.0 tag {head} Release 2.0.0"]


def test_a_dry_run_shows_the_plan_and_makes_no_tag(world, origin):
    manifest = "plugins/lint/.claude-plugin/plugin.json"

    result = world.json("tag", manifest, "--push", "--dry-run")

    assert [action["action"] for action in result["actions"]] == ["tag", "push"]
    assert (result["dryRun"], tags(world), tags(world, origin)) == (True, [], [])


def test_force_moves_a_tag_here_and_on_the_remote(world, origin):
    world.mkt("tag", "plugins/lint", "--push")
    newer = commit(world, {"plugins/lint/README.md": "Lints"})
    assert world.json("tag", "plugins/lint", status=1)["failureCode"] == "tag_exists"

    world.mkt("tag", "plugins/lint", "--push", "--force")

    assert tags(world) == tags(world, origin) == [f"{TAG} tag {newer} lint 1.0.0"]


def test_a_failed_push_leaves_the_tags_as_they_were(world, head):
    failing = ("tag", "plugins/lint", "--push", "--remote", "nowhere", "--force")
    assert world.json(*failing, status=1)["failureCode"] == "git_failed"
    assert tags(world) == []
    world.mkt("tag", "plugins/lint")
    commit(world, {"README.md": "Tools"})

    world.mkt(*failing, status=1)

    assert tags(world) == [f"{TAG} tag {head} lint 1.0.0"]


@pytest.mark.parametrize("change", [{"plugins/lint/new.md": "New"}, listed(category="style")])
def test_uncommitted_changes_to_the_release_need_force(world, head, change):
    write(world.project, change)

    assert world.refused("tag", "plugins/lint")["failureCode"] == "uncommitted_changes"
    assert world.json("tag", "plugins/lint", "-f")["tag"] == TAG


def test_changes_elsewhere_do_not_matter(world, head):
    write(world.project, {"notes.md": "Later"})

    assert world.json("tag", "plugins/lint")["tag"] == TAG


def test_an_entry_of_another_name_is_pointed_out(world):
    commit(world, listed(name="linter") | plugin("lint"))

    assert '"linter"' in world.json("tag", "plugins/lint")["warnings"][-1]


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"plugins/lint/README.md": "Lints"}, "not_found"),
        (plugin("lint", author="acme"), "error_validation"),
        (plugin("a~b", at="plugins/lint/"), "error_validation"),
        (plugin("lint", version=None), "version_missing"),
        (plugin("lint", version="1.0"), "version_invalid"),
        (plugin("lint") | listed(version="2.0.0"), "version_mismatch"),
    ],
)
def test_what_claude_code_will_not_tag_is_refused_even_with_force(world, files, code):
    commit(world, files)

    assert world.refused("tag", "plugins/lint", "--force")["failureCode"] == code
    world.claude("tag", "plugins/lint", "--force", status=1)
    assert tags(world) == []


def test_it_needs_git_a_repository_and_a_commit(world):
    write(world.project, plugin("lint", at=""))

    assert world.refused("tag", env=world.without_git())["failureCode"] == "git_missing"
    assert "not a git repository" in world.refused("tag")["message"]
    world.git("init", "--quiet")
    assert world.refused("tag")["failureCode"] == "no_commit"
