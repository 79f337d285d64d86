"""Repositories that `git clone` takes, and that are out of the ordinary."""

import pytest

from tests.support.stories import entry, teammate
from tests.support.world import Script, catalog, plugin, write


@pytest.fixture(params=["git", "dulwich"])
def either(world, request):
    return world.without_git() if request.param == "dulwich" else {}


def publish_with_submodule(world, repo, files, path, url, commit="a" * 40):
    world.publish(repo, files | {".gitmodules": f'[submodule "s"]\npath={path}\nurl={url}\n'})
    (world.upstream(repo) / path).mkdir()
    link = f"160000,{commit},{path}"
    world.git("update-index", "--add", "--cacheinfo", link, cwd=world.upstream(repo))
    world.publish(repo, {})


@pytest.mark.parametrize("more", ["", "update = none\n"])
def test_a_private_submodule_is_a_warning_unless_it_is_to_be_skipped(world, either, more):
    publish_with_submodule(world, "acme/p", plugin("p", at=""), "bench", f"../hidden.git\n{more}")
    world.publish("acme/m", catalog("m", entry("p")))

    result = world.json("install", "p", "--marketplace", "acme/m", env=either)

    assert world.installed() == {"p@m": "1.0.0"}
    assert ("lacks the submodule bench" in str(result["warnings"])) == (not more)
    assert any("hidden" in request.path for request in world.host.requests) == (not more)


def test_a_new_plugin_with_a_private_submodule_installs_during_an_update(world):
    files = catalog("m", "p") | plugin("p")
    publish_with_submodule(world, "acme/m", files, "plugins/p/bench", "../hidden.git")
    world.mkt("marketplace", "add", "acme/m")
    world.publish("acme/m", plugin("p", "2.0.0"))
    write(
        world.plugins,
        {"known_marketplaces.json": world.registry.read_text().replace(': "20', ': "19')},
    )

    result = world.json("install", "p@m", env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": None})

    assert world.installed() == {"p@m": "2.0.0"}
    assert "lacks the submodule" in str(result["warnings"])


def test_a_public_submodule_with_an_ssh_address_needs_no_key(world, either):
    commit = world.publish("acme/lib", {"lib.txt": "lib"})
    files, url = catalog("m", "p") | plugin("p"), "git@github.com:acme/lib.git"
    publish_with_submodule(world, "acme/m", files, "plugins/p/lib", url, commit)
    write(world.root, {"ssh": Script("#!/bin/sh\necho 'Permission denied' >&2\nexit 255\n")})

    world.mkt("install", "p", "--marketplace", "acme/m", env=either)

    assert (world.cached("p@m") / "lib/lib.txt").read_text() == "lib"


def test_lfs_pointers_are_named(world):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{1:064}\nsize 999\n"
    world.publish("acme/m", catalog("m", "p") | plugin("p") | {"plugins/p/tool.bin": pointer})

    [warning] = world.json("install", "p", "--marketplace", "acme/m")["warnings"]

    assert "LFS" in warning
    assert "tool.bin" in warning


@pytest.mark.parametrize(
    "who", ["<t@example.test> 1700000000 +0000", "t <t@example.test> 99999999999999999999 +0000"]
)
def test_an_odd_author_line_is_no_obstacle(world, who):
    world.publish_tools()
    upstream = world.upstream("acme/tools")
    tree = world.git("rev-parse", "HEAD^{tree}", cwd=upstream)
    words = "git", "hash-object", "-t", "commit", "-w", "--literally", "--stdin"
    body = f"tree {tree}\nauthor {who}\ncommitter {who}\n\nOdd\n"
    commit = world.run(*words, stdin=body, cwd=upstream).out.strip()
    world.git("update-ref", "refs/heads/main", commit, cwd=upstream)

    world.mkt("install", "lint", "--marketplace", "acme/tools")

    assert world.json("list")[0]["commit"] == commit


def test_a_sha256_repository_is_installed_locked_updated_and_rolled_back(world, either):
    for repo in ("acme/m", "acme/far"):
        world.upstream(repo).mkdir(parents=True)
        world.git("init", "--object-format=sha256", "-b", "main", cwd=world.upstream(repo))
    world.publish("acme/far", plugin("far", at=""))
    first = world.publish("acme/m", catalog("m", "near", entry("far")) | plugin("near"))
    world.mkt("install", "near", "far", "--marketplace", "acme/m", "-s", "project", env=either)
    world.mkt("lock", env=either)
    machine = teammate(world)
    world.publish("acme/far", plugin("far", "2.0.0", at=""))
    world.publish("acme/m", plugin("near", "2.0.0"))

    world.mkt("update", "--all", env=either)

    assert len(first) == 64 and first in machine.lock.read_text()
    assert world.claude_loads() == {"near@m": "2.0.0", "far@m": "2.0.0"}
    assert world.git("status", "--porcelain", cwd=world.plugins / "marketplaces/m") == ""
    for line in ("verify", "pin near --at 1.0.0", "undo --yes", "undo --yes", "verify"):
        world.mkt(*line.split(), env=either)
    machine.mkt("sync", "--locked", "--lean", env=either)
    assert world.claude_loads() == machine.claude_loads() == {"near@m": "1.0.0", "far@m": "1.0.0"}
