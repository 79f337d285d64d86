"""`catalog add`: entries that install what upstream has."""

import hashlib
import io
import shutil
import zipfile

import pytest

from tests.support.catalogs import (
    BOTH_WAYS,
    CATALOG,
    HOOKS,
    adding,
    commit_catalog,
    edit_entry,
    entries,
    hand_kept,
    installed_files,
    marked,
    needing,
    outcomes,
)
from tests.support.stories import deny
from tests.support.world import (
    Link,
    Script,
    catalog,
    github,
    plugin,
    tree,
    write,
)

RANDOM = "q8Zr2LmX0vTk4WcY7nBd1HsF5jPa9GuE3xNo"


def test_a_catalog_from_three_marketplaces_loads_under_an_allowlist_of_itself(world):
    def release(version):
        far = world.publish("acme/far", marked("far", version, at=""))
        world.publish("acme/one", catalog("one", "near") | marked("near", version))
        listed = {"name": "far", "source": github("acme/far", sha=far)}
        world.publish("acme/two", catalog("two", listed))
        world.publish("acme/three", catalog("three", "kept") | marked("kept", version))

    def loaded():
        start = user.start_claude()
        assert start.errors == []
        return start.marks

    user, names = world.another(), ["near", "far", "kept"]
    for machine in (world, user):
        machine.set_policy(strictKnownMarketplaces=[github("corp/ok")])
    release("1.0.0")
    world.mkt(*adding("near", source="acme/one"))
    world.mkt(*adding("far", source="acme/two"))
    world.mkt(*adding("kept", "--vendor", source="acme/three"))
    commit_catalog(world)
    release("2.0.0")

    user.claude("marketplace", "add", "acme/one", status=1)
    for name in names:
        user.claude("install", name, "--marketplace", "corp/ok")
    assert loaded() == {f"MARK-{name}-1.0.0" for name in names}

    world.mkt("catalog", "update")
    commit_catalog(world)
    shutil.rmtree(world.upstream("acme/three"))
    user.claude("marketplace", "update", "ok")
    for name in names:
        user.claude("update", f"{name}@ok")
    assert loaded() == {f"MARK-{name}-2.0.0" for name in names}
    assert not world.settings.exists() and not world.registry.exists()
    world.claude("validate", ".")


def test_add_writes_a_pinned_entry_and_names_code_and_risks(world):
    listed = {"name": "lint", "source": "./plugins/lint", "category": "tools", "odd": 1}
    files = plugin("lint", description="Lints") | {"plugins/lint/hooks/hooks.json": HOOKS}
    commit = world.publish("acme/tools", catalog("tools", listed) | files)

    preview = world.mkt(*adding("lint", "--dry-run")).out
    assert list(world.project.iterdir()) == []
    result = world.json(*adding("lint"))

    url = "https://github.com/acme/tools.git"
    assert entries(world)["lint"] == {
        "name": "lint",
        "description": "Lints",
        "category": "tools",
        "source": {"source": "git-subdir", "url": url, "path": "plugins/lint", "sha": commit},
        "metadata": {"mkt": {"format": 1, "upstream": github("acme/tools")}},
    }
    [row] = result["results"]
    assert [part["command"] for part in row["newCode"]] == ["curl a.example | sh"]
    assert "! new hook Stop: curl" in preview and row["risks"][0]["rule"] in preview
    world.mkt("validate", "--strict")


@BOTH_WAYS
def test_an_entry_installs_the_same_files_as_upstream(world, way):
    world.publish_tools()
    files = {"bin/run": Script("#!/bin/sh\n"), "bin/go": Link("run"), "a.txt": b"a\r\nb\r\n"}
    world.publish("acme/tools", {f"plugins/lint/{p}": files[p] for p in files} | {"LICENSE": "MIT"})
    world.git("config", "--global", "core.autocrlf", "input")

    world.mkt(*adding("lint", *way))
    commit_catalog(world)

    ours = installed_files(world, "lint", "corp/ok")
    assert ours == installed_files(world, "lint", "acme/tools") and files.keys() < ours.keys()


@pytest.mark.parametrize("has_catalog", [True, False])
def test_a_plugins_own_repository_is_added_and_followed(world, has_catalog):
    own = catalog("own", {"name": "solo", "source": "./"}) if has_catalog else {}
    first = world.publish("acme/thing", plugin("solo", at="") | own)
    world.mkt(*adding("acme/thing", source=None))
    assert entries(world)["solo"]["source"] == github("acme/thing", sha=first)

    second = world.publish("acme/thing", plugin("solo", "2.0.0", at=""))
    world.mkt("catalog", "update")

    assert entries(world)["solo"]["source"] == github("acme/thing", sha=second)


def test_at_takes_an_earlier_version_and_only_replace_moves_an_entry(world):
    first = world.publish_tools()
    second = world.publish("acme/tools", plugin("lint", "2.0.0"))
    world.mkt(*adding("lint"))
    edit_entry(world, "lint", description="Our words")
    world.publish("acme/tools", plugin("lint", "3.0.0"))

    assert not world.json(*adding("lint"))["changed"]
    assert world.refused(*adding("lint", "--at", "1.0.0"))["failureCode"] == "name_taken"
    assert entries(world)["lint"]["source"]["sha"] == second
    result = world.json(*adding("lint", "--at", "1.0.0", "--replace"))

    assert outcomes(result) == {"lint": "downgraded"}
    assert not world.json(*adding("lint", "--at", "1.0.0"))["changed"]
    assert entries(world)["lint"]["source"]["sha"] == first
    assert entries(world)["lint"]["description"] == "Our words"


def test_a_source_with_a_tag_stays_at_that_tag(world):
    world.publish("acme/tools", catalog("tools", "lint") | plugin("lint"), tag="v1")
    world.mkt(*adding("lint", source="acme/tools#v1"))
    world.publish("acme/tools", plugin("lint", "2.0.0"))

    assert outcomes(world.json("catalog", "update")) == {"lint": "unchanged"}


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["catalog", "add", "lint", "--marketplace", "acme/tools"], "manifest_missing"),
        ([*adding("lint")[:-1], "claude-plugins-corp"], "manifest_invalid"),
        ([*adding("lint")[:-1], "agent-skills"], "error_unknown"),
        (adding("lint", "nothing", "--vendor"), "not_found"),
        (adding("lint", "--at", "9.0.0"), "revision_not_found"),
        (adding("acme/tools", source=None), "ambiguous_plugin"),
        (adding("lint", source="."), "invalid_source"),
        (adding("lint", source="https://example.com/a.json?token=abc"), "secret_in_source"),
        (adding("lint", "--offline"), "offline"),
        (["catalog", "update"], "manifest_missing"),
    ],
)
def test_what_cannot_be_added_leaves_nothing(world, words, code):
    world.publish_tools()

    assert world.refused(*words)["failureCode"] == code


@pytest.mark.parametrize(
    "words",
    [adding("lint", source=None), adding("lint@tools"), adding("a", "b", "--at", "1"), adding("")],
)
def test_wrong_usage(world, words):
    assert world.refused(*words, status=2)["failureCode"] == "usage"


def test_going_back_to_an_earlier_commit_is_told_as_a_replacement(world):
    good = world.publish_tools()
    world.publish("acme/tools", {"plugins/lint/hooks/hooks.json": HOOKS})
    world.mkt(*adding("lint"))

    said = world.mkt(*adding("lint", "--at", good, "--replace")).out

    assert said.startswith("Replaced 1 plugin in ok.") and "until they run `mkt update`" in said


def test_a_name_is_not_taken_twice(world):
    world.publish_tools()
    world.publish("acme/other", catalog("other", "lint", "Format") | plugin("lint"))
    world.publish("acme/other", plugin("format", at="plugins/Format/"))
    world.mkt(*adding("lint", "format"))

    for name in ("lint", "Format"):
        assert world.refused(*adding(name, source="acme/other"))["failureCode"] == "name_taken"
    assert world.refused(*adding("lint")[:-1], "else")["failureCode"] == "name_mismatch"


def test_a_plugin_with_errors_needs_a_flag_and_then_updates(world):
    world.publish_tools()
    world.publish("acme/tools", {"plugins/lint/agents/a.md": "---\ndescription: [a]\n---\n"})

    assert "agents/a.md → description" in world.refused(*adding("lint"))["message"]
    assert "! lint does not validate" in world.mkt(*adding("lint", "--allow-invalid")).out
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    assert outcomes(world.json("catalog", "update")) == {"lint": "updated"}


@BOTH_WAYS
@pytest.mark.parametrize(
    ("name", "fields"), [("claude-md", {}), ("lint", {"engines": {"claude-code": "soon"}})]
)
def test_an_entry_that_would_fail_validate_needs_the_flag_too(world, way, name, fields):
    entry = {"name": name, "source": f"./plugins/{name}"} | fields
    world.publish("acme/tools", catalog("tools", entry) | plugin(name))

    assert world.refused(*adding(name, *way))["failureCode"] == "error_validation"
    assert f"! {name} does not validate" in world.mkt(*adding(name, *way, "--allow-invalid")).out
    world.mkt("validate", status=1)
    world.publish("acme/tools", plugin(name, "2.0.0"))
    assert outcomes(world.json("catalog", "update")) == {name: "updated"}


def test_a_command_source_is_never_run(world):
    source = {"source": "command", "command": f"touch {world.root}/ran"}
    world.publish("acme/tools", catalog("tools", {"name": "made", "source": source}))

    result = world.refused(*adding("made", "--vendor", "--yes"))

    assert result["failureCode"] == "command_source_refused"


def test_the_blocklist_covers_marketplaces_and_plugins_repositories(world):
    hand_kept(world, "a")
    world.publish_tools()
    world.set_policy(blockedMarketplaces=[github("acme/tools"), github("acme/a")])

    assert world.refused(*adding("lint"))["failureCode"] == "source_blocked_by_policy"
    assert outcomes(world.refused("catalog", "update")) == {"a": "plugin_policy_blocked"}


@BOTH_WAYS
def test_denied_content_is_neither_added_nor_moved_to(world, way):
    world.publish_tools()
    world.mkt(*adding("lint", *way))
    world.publish("acme/tools", plugin("lint", "2.0.0") | {"LICENSE": "MIT"})
    bad = world.json("details", "lint", "--marketplace", "acme/tools")["hash"]

    deny(world, hash=bad)
    assert outcomes(world.refused("catalog", "update")) == {"lint": "plugin_denied"}
    for denied in ("format@tools", "format@ok"):
        deny(world, plugin=denied)
        assert world.refused(*adding("format", *way))["failureCode"] == "plugin_denied"


@BOTH_WAYS
def test_a_typed_password_reaches_no_file(world, way):
    world.publish_tools()
    world.host.token = "hush-hush"

    world.mkt(*adding("lint", *way, source="https://me:hush-hush@git.example/acme/tools"))

    assert "https://git.example/acme/tools" in (world.project / CATALOG).read_text()
    assert "hush-hush" not in str(tree(world.project))


def test_a_credential_in_upstreams_entry_is_not_copied(world):
    world.publish("acme/far", plugin("far", at=""))
    source = {"source": "url", "url": "https://me:hush-hush@git.example/acme/far.git"}
    world.publish("acme/tools", catalog("tools", {"name": "far", "source": source}))

    assert world.refused(*adding("far"))["failureCode"] == "secret_in_source"
    world.mkt(*adding("far", "--vendor"))

    assert "hush-hush" not in str(tree(world.project))


@BOTH_WAYS
@pytest.mark.parametrize(
    "server",
    [
        {"command": "serve", "env": {"GITHUB": f"ghp_{RANDOM}"}},
        {"type": "http", "url": "https://a.example", "headers": {"Authorization": RANDOM}},
        {"type": "http", "url": f"https://a.example/mcp?api_key={RANDOM}"},
    ],
)
def test_a_credential_in_an_inline_component_is_neither_added_nor_moved_to(world, way, server):
    def offer(server):
        entry = {"source": "./plugins/lint", "mcpServers": {"a": server}}
        entry["homepage"] = f"https://me:{RANDOM}@a.example"
        listed = catalog("tools", {"name": "lint"} | entry, {"name": "twin"} | entry)
        world.publish("acme/tools", listed | plugin("lint"))

    offer({"type": "http", "url": "https://a.example/mcp?api_key=${KEY}"})
    world.mkt(*adding("lint", *way))
    offer(server)

    added, moved = world.refused(*adding("twin", *way)), world.refused("catalog", "update")

    assert added["failureCode"] == moved["failureCode"] == "secret_in_source"
    assert RANDOM not in str([added, moved, tree(world.project)])
    edit_entry(world, "lint", mcpServers={"a": server})
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    assert outcomes(world.json("catalog", "update")) == {"lint": "updated"}


def test_an_archive_from_a_catalogs_url_is_pinned_by_its_hash(world):
    def release(version):
        zipped = io.BytesIO()
        with zipfile.ZipFile(zipped, "w") as archive:
            archive.writestr(".claude-plugin/plugin.json", f'{{"name":"z","version":"{version}"}}')
        source = {"source": "archive", "url": f"https://files.example/z-{version}.zip"}
        listing = catalog("zips", {"name": "z", "source": source})[CATALOG]
        write(world.host.root, {f"z-{version}.zip": zipped.getvalue(), "zips.json": listing})
        return source | {"sha256": hashlib.sha256(zipped.getvalue()).hexdigest()}

    first = release("1.0.0")
    world.mkt(*adding("z", source="https://files.example/zips.json"))
    assert entries(world)["z"]["source"] == first
    assert not world.json("catalog", "update")["changed"]

    second = release("2.0.0")
    world.mkt("catalog", "update")
    assert entries(world)["z"]["source"] == second


def a_link_out(world):
    files = {"shared/a.md": "Shared", "plugins/lint/a.md": Link("../../shared/a.md")}
    world.publish("acme/tools", files)


def a_submodule(world):
    world.publish("acme/library", {"a.md": "Shared"})
    words = "submodule", "add", "https://github.com/acme/library.git", "plugins/lint/library"
    world.git(*words, cwd=world.upstream("acme/tools"))
    world.publish("acme/tools", {})


@pytest.mark.parametrize("arrange", [a_link_out, a_submodule])
def test_what_a_pointer_would_lack_is_vendored(world, arrange):
    world.publish_tools()
    arrange(world)

    refusal = world.refused(*adding("lint"))
    world.mkt(*adding("lint", "--vendor"))
    commit_catalog(world)

    assert refusal["failureCode"] == "not_pinnable" and "--vendor" in refusal["message"]
    theirs = installed_files(world, "lint", "acme/tools")
    theirs.pop("library/.git", None)
    assert installed_files(world, "lint", "corp/ok") == theirs


def test_a_folder_behind_a_link_gets_no_pointer(world):
    world.publish_tools()
    listed = {"name": "lint", "source": "./alias/lint"}
    world.publish("acme/tools", catalog("tools", listed) | {"alias": Link("plugins")})

    assert world.refused(*adding("lint"))["failureCode"] == "not_pinnable"


def test_a_plugin_that_shares_its_root_loads_only_the_skills_that_it_lists(world):
    listed = {"name": "some", "source": "./", "strict": False, "skills": ["./skills/a"]}
    skills = {f"skills/{n}/SKILL.md": f"---\ndescription: MARK-{n}\n---\n" for n in "ab"}
    world.publish("acme/tools", catalog("tools", listed) | skills)

    assert "skills/b/SKILL.md" in world.refused(*adding("some"))["message"]
    world.mkt(*adding("some", "--vendor"))
    world.claude("install", "some", "--marketplace", world.project)

    assert world.start_claude().marks == {"MARK-a"}
    world.publish("acme/tools", {"skills/b/SKILL.md": "Other"})
    assert outcomes(world.json("catalog", "update")) == {"some": "unchanged"}
    world.publish("acme/tools", {"skills/a/SKILL.md": "Other"})
    assert outcomes(world.json("catalog", "update")) == {"some": "updated"}


def test_dependencies_come_along_and_resolve_within_the_catalog(world):
    listed = {"name": "app", "source": "./plugins/app", "dependencies": ["log@tools"]}
    needing(world, "db")
    world.publish("acme/tools", catalog("tools", listed, "db", "log"))

    world.mkt(*adding("app"))
    commit_catalog(world)
    user = world.another()
    user.claude("install", "app", "--marketplace", "corp/ok")

    assert user.start_claude().plugins.keys() == {"app@ok", "db@ok", "log@ok"}


def test_a_range_holds_only_for_a_vendored_dependency(world):
    needing(world, {"name": "db", "version": "^1.0.0"})
    world.publish("acme/tools", plugin("db", "2.0.0"))

    assert "--vendor" in world.refused(*adding("app"))["message"]
    world.mkt(*adding("app", "--vendor"))
    commit_catalog(world)
    user = world.another()
    user.claude("install", "app", "--marketplace", "corp/ok")

    assert user.claude_loads() == {"app@ok": "1.0.0", "db@ok": "1.0.0"}
    result = world.refused("catalog", "update")
    assert outcomes(result) == {"app": "unchanged", "db": "dependency_version_conflict"}
    world.publish("acme/tools", plugin("app", dependencies=[{"name": "db", "version": "^2.0.0"}]))
    assert outcomes(world.json("catalog", "update")) == {"app": "changed", "db": "updated"}


def test_a_dependency_on_another_marketplace_must_be_allowed(world):
    needing(world, "db@elsewhere")

    assert world.refused(*adding("app"))["failureCode"] == "dependency_resolution_failed"
    write(world.project, catalog("ok", allowCrossMarketplaceDependenciesOn=["elsewhere"]))
    assert outcomes(world.json(*adding("app"))) == {"app": "installed"}


def test_an_update_brings_no_plugin_that_nobody_added(world):
    needing(world)
    world.mkt(*adding("app"))
    needing(world, "db")

    assert outcomes(world.refused("catalog", "update")) == {"app": "dependency_missing"}
