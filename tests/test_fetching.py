"""Reaching sources. Each git test runs with the git program and with dulwich alone."""

import json
import random
import re
from contextlib import closing

import pytest

from tests.support.host import Host
from tests.support.stories import entry, serve_catalog
from tests.support.world import Script, catalog, github, plugin, read, tree, write

TOKEN = "s3cr3t-t0ken"


@pytest.fixture(params=["git", "dulwich"])
def either(world, request):
    return world.without_git() if request.param == "dulwich" else {}


def assert_no_secret(world, *outputs):
    assert TOKEN not in str(outputs) + str(tree(world.home)) + str(tree(world.project))


@pytest.mark.parametrize(
    "typed",
    [
        "acme/tools",
        "acme/tools.git",
        "https://github.com/acme/tools/tree/main",
        "https://git.example.com/acme/tools.git",
        "https://git.example.com/acme/tools",
        "git@git.example.com:acme/tools.git",
        "ssh://git@git.example.com:2222/acme/tools.git",
        "file://{root}/acme/tools.git",
    ],
)
def test_every_form_of_git_address_installs(world, either, typed):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", typed.format(root=world.host.root), env=either)
    assert world.claude_loads() == {"lint@tools": "1.0.0"}


def test_a_branch_a_tag_or_a_commit_is_delivered_exactly(world, either):
    first = world.publish("acme/m", catalog("m", "p") | plugin("p", "1.0.0"), tag="same")
    world.publish("acme/m", plugin("p", "2.0.0"), tag="v2")
    world.publish("acme/m", plugin("p", "3.0.0"))
    world.git("branch", "same", cwd=world.upstream("acme/m"))
    world.publish("acme/m", plugin("p", "4.0.0"))

    for number, (ref, version) in enumerate(
        {f"#{first}": "1.0.0", "@v2": "2.0.0", "#same": "3.0.0"}.items()
    ):
        machine = world.another(str(number))
        machine.mkt("install", "p", "--marketplace", f"acme/m{ref}", env=either)
        assert machine.installed() == {"p@m": version}
        assert machine.json("marketplace", "update", "m", env=either)["changed"] is False


@pytest.mark.parametrize(
    "typed", ["acme/nothing", "acme/tools#nothing", f"acme/tools#{'1' * 40}", "acme/tools#a*b"]
)
def test_a_missing_repository_or_ref_changes_nothing(world, either, typed):
    world.publish_tools()
    assert (
        world.refused("marketplace", "add", typed, env=either)["failureCode"] == "error_not_found"
    )


def test_a_password_in_the_url_serves_the_run_and_is_stored_nowhere(world, either):
    external = {
        "name": "far",
        "source": {"source": "url", "url": "https://git.example.com/acme/far.git"},
    }
    world.publish("acme/far", plugin("far", at=""))
    world.publish("acme/m", catalog("m", external))
    world.host.token = TOKEN
    world.git("config", "--global", "credential.helper", "store")
    typed = f"https://me:{TOKEN}@git.example.com/acme/m.git"

    ran = world.mkt(
        "install",
        "far",
        "--marketplace",
        typed,
        "--marketplace-scope",
        "project",
        "--json",
        env=either,
    )

    assert world.installed() == {"far@m": "1.0.0"}
    assert_no_secret(
        world, ran, world.mkt("marketplace", "list", "--json"), world.mkt("undo", "--list")
    )


def test_a_github_token_serves_github_only(world, either):
    world.publish_tools()
    world.host.token = TOKEN
    env = either | {"GH_TOKEN": TOKEN}

    elsewhere = world.refused(
        "marketplace", "add", "https://git.example.com/acme/tools.git", env=env
    )
    assert not [request for request in world.host.requests if "Authorization" in request.headers]
    ran = world.mkt("install", "lint", "--marketplace", "acme/tools", env=env)

    assert elsewhere["failureCode"] == "error_auth"
    assert_no_secret(world, ran)


@pytest.mark.parametrize("way", ["helper", "header", "netrc", "insteadOf"])
def test_credentials_that_git_would_use_work(world, way):
    world.publish_tools()
    world.host.token = TOKEN
    if way == "helper":
        world.git("config", "--global", "credential.helper", "store")
        write(world.home, {".git-credentials": f"https://me:{TOKEN}@github.com\n"})
    elif way == "header":
        world.git("config", "--global", "http.extraHeader", f"Authorization: Bearer {TOKEN}")
    elif way == "netrc":
        write(world.home, {".netrc": f"machine github.com login me password {TOKEN}\n"})
    else:
        world.git(
            "config",
            "--global",
            f"url.https://me:{TOKEN}@mirror.example.com/.insteadOf",
            "https://github.com/",
        )

    world.mkt("install", "lint", "--marketplace", "acme/tools")
    world.publish("acme/tools", plugin("lint", "2.0.0"))
    world.mkt("update", "lint")

    assert world.installed() == {"lint@tools": "2.0.0"}


def test_shorthand_falls_back_to_ssh(world, either):
    world.publish_tools()
    world.host.token = TOKEN
    world.mkt(
        "marketplace", "add", "acme/tools", env=either | {"CLAUDE_CODE_PLUGIN_PREFER_HTTPS": None}
    )
    assert read(world.registry)["tools"]["source"] == github("acme/tools")


@pytest.mark.parametrize(
    "variable", ["GIT_SSL_CAINFO", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", None]
)
def test_any_one_variable_makes_git_and_downloads_trust_a_private_ca(world, either, variable):
    world.publish_tools()
    write(world.host.root, {"web.json": catalog("web")[".claude-plugin/marketplace.json"]})
    unset = {
        name: None
        for name in ("GIT_SSL_CAINFO", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
        if name != variable
    }

    for typed in ("acme/tools", "https://example.com/web.json"):
        result = world.json(
            "marketplace", "add", typed, env=either | unset, status=0 if variable else 1
        )
        assert variable or "certificate" in result["message"].lower()


@pytest.mark.parametrize("fault", ["down", "stall", "drop"])
@pytest.mark.parametrize("typed", ["acme/tools", "https://example.com/web.json"])
def test_a_failing_server_is_an_error_not_a_hang(world, either, fault, typed):
    world.publish_tools()
    write(
        world.host.root,
        {
            "web.json": json.dumps(
                catalog("web", description="x" * 2000)[".claude-plugin/marketplace.json"]
            )
        },
    )
    world.host.fault = fault

    result = world.refused(
        "marketplace", "add", typed, env=either | {"CLAUDE_CODE_PLUGIN_GIT_TIMEOUT_MS": 1500}
    )

    assert result["failureCode"] in ("error_network", "clone_timed_out")
    assert not any((world.plugins / "mkt/staging").iterdir())


def test_submodules_that_a_plugin_needs_are_filled(world, either):
    inner = world.publish("acme/inner", {"lib.txt": "lib"})
    for repo, files, places in (
        (
            "acme/m",
            catalog("m", "p", {"name": "far", "source": github("acme/far")}) | plugin("p"),
            ("plugins/p/vendor", "unused"),
        ),
        ("acme/far", plugin("far", at=""), ("vendor",)),
    ):
        modules = "".join(
            f'[submodule "{p}"]\npath = {p}\nurl = ../{"gone" if p == "unused" else "inner"}.git\n'
            for p in places
        )
        world.publish(repo, files | {".gitmodules": modules})
        for place in places:
            (world.upstream(repo) / place).mkdir()
            world.git(
                "update-index",
                "--add",
                "--cacheinfo",
                f"160000,{inner},{place}",
                cwd=world.upstream(repo),
            )
        world.publish(repo, {})

    world.mkt("install", "p", "far", "--marketplace", "acme/m", env=either)

    assert (world.cached("p@m") / "vendor/lib.txt").read_text() == "lib"
    assert (world.cached("far@m") / "vendor/lib.txt").read_text() == "lib"
    assert not [request for request in world.host.requests if "gone" in request.path]
    assert world.claude_loads() == {"p@m": "1.0.0", "far@m": "1.0.0"}


def test_sparse_checks_out_only_the_named_folders(world, either):
    world.publish_tools()
    world.mkt(
        "marketplace", "add", "acme/tools", "--sparse", ".claude-plugin", "plugins/lint", env=either
    )
    theirs = world.another()
    theirs.claude("marketplace", "add", "acme/tools", "--sparse", ".claude-plugin", "plugins/lint")

    world.mkt("install", "lint@tools", env=either)

    assert tree(world.plugins / "marketplaces", [".git"]) == tree(
        theirs.plugins / "marketplaces", [".git"]
    )
    assert world.refused("install", "format@tools", env=either)["failureCode"] == "source_missing"
    assert world.claude_loads() == {"lint@tools": "1.0.0"}


def test_a_subfolder_plugin_leaves_the_rest_of_its_repository_on_the_server(world):
    world.publish("acme/mono", plugin("p") | {"big/blob": random.Random(1).randbytes(1 << 20)})
    source = {"source": "git-subdir", "url": "acme/mono", "path": "plugins/p"}
    world.publish("acme/m", catalog("m", {"name": "p", "source": source}))

    world.mkt("install", "p", "--marketplace", "acme/m")

    assert world.host.bytes_sent < 100_000
    assert world.claude_loads() == {"p@m": "1.0.0"}


def test_installed_bytes_ignore_the_users_git_settings_and_a_surrounding_hook(world, either):
    world.publish(
        "acme/m",
        catalog("m", "p")
        | plugin("p")
        | {"plugins/p/a.txt": "a\n", ".gitattributes": "*.txt filter=shout\n"},
    )
    world.git("config", "--global", "core.autocrlf", "true")
    world.git("config", "--global", "filter.shout.smudge", "tr a A")

    world.mkt(
        "install",
        "p",
        "--marketplace",
        "acme/m",
        env=either | {"GIT_DIR": "/nowhere", "GIT_INDEX_FILE": world.root / "index"},
    )

    assert (world.cached("p@m") / "a.txt").read_bytes() == b"a\n"
    assert not (world.root / "index").exists()


def test_a_catalog_url_gets_its_headers_and_a_redirect_elsewhere_does_not(world):
    world.publish("acme/far", plugin("far", at=""))
    [data] = catalog("web", "near", {"name": "far", "source": github("acme/far")}).values()
    write(world.host.root, {"real.json": data})
    world.host.redirects["web.json"] = "https://cdn.example.net/real.json"
    source = {"source": "url", "url": "https://example.com/web.json", "headers": {"X-Token": TOKEN}}
    write(world.config, {"settings.json": {"extraKnownMarketplaces": {"web": {"source": source}}}})

    ran = world.mkt("install", "far@web", "--json")

    sent = {
        r.host: r.headers.get("X-Token") for r in world.host.requests if r.path.endswith(".json")
    }
    assert sent == {"example.com": TOKEN, "cdn.example.net": None}
    assert TOKEN not in str(ran) + str(tree(world.plugins / "mkt"))
    assert "only the catalog" in world.refused("install", "near@web")["message"]
    assert world.claude_loads() == {"far@web": "1.0.0"}


def test_adding_a_catalog_url_warns_of_relative_plugins(world):
    write(world.host.root, {"web.json": catalog("web", "near")[".claude-plugin/marketplace.json"]})
    assert (
        "relative source"
        in world.json("marketplace", "add", f"{world.host.url}/web.json")["warnings"][0]
    )


@pytest.mark.parametrize("kind", ["path", "inline", "file", "directory"])
def test_install_registers_a_marketplace_that_is_only_declared(world, kind):
    world.publish("acme/far", plugin("p", at=""))
    files = catalog("m", "p") | plugin("p")
    world.publish("acme/m", plugin("p") | {"other.json": files[".claude-plugin/marketplace.json"]})
    folder = write(world.root / "local", files)
    source = {
        "path": github("acme/m", path="other.json"),
        "inline": {
            "source": "settings",
            "name": "m",
            "plugins": [{"name": "p", "source": github("acme/far")}],
        },
        "file": {"source": "file", "path": str(folder / ".claude-plugin/marketplace.json")},
        "directory": {"source": "directory", "path": str(folder)},
    }[kind]
    write(world.config, {"settings.json": {"extraKnownMarketplaces": {"m": {"source": source}}}})

    world.mkt("install", "p@m")

    assert world.claude_loads() == {"p@m": "1.0.0"}


def test_offline_uses_the_store_and_says_when_it_cannot(world):
    world.publish_tools()
    assert (
        world.refused("marketplace", "add", "acme/tools", "--offline")["failureCode"] == "offline"
    )
    assert world.host.requests == []
    world.mkt("marketplace", "add", "acme/tools", "--dry-run")
    world.host.fault = "down"

    world.mkt("install", "lint", "--marketplace", "acme/tools", "--offline")

    assert world.installed() == {"lint@tools": "1.0.0"}


def test_a_damaged_store_is_fetched_again(world, either):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools", "--dry-run", env=either)
    for pack in (world.plugins / "mkt").rglob("*.pack"):
        pack.unlink()
        pack.write_bytes(b"PACK")

    world.mkt("install", "lint", "--marketplace", "acme/tools", env=either)

    assert (world.cached("lint@tools") / "skills/lint/SKILL.md").exists()


def test_shorthand_works_over_https_for_every_source_type(world, either):
    world.publish("acme/whole", plugin("whole", at=""))
    world.publish("acme/mono", plugin("part"))
    part = {"source": "git-subdir", "url": "acme/mono", "path": "plugins/part"}
    world.publish("acme/m", catalog("m", entry("whole"), {"name": "part", "source": part}))
    write(
        world.root,
        {"ssh": Script("#!/bin/sh\necho 'Permission denied (publickey).' >&2\nexit 255\n")},
    )

    world.mkt(
        "install",
        "whole",
        "part",
        "--marketplace",
        "acme/m",
        env=either | {"CLAUDE_CODE_PLUGIN_PREFER_HTTPS": None},
    )

    assert world.installed() == {"whole@m": "1.0.0", "part@m": "1.0.0"}


@pytest.mark.parametrize("path", ["acme/tools.git", "marketplace.json"])
def test_git_and_downloads_both_bypass_the_proxy_for_a_no_proxy_host(world, either, path):
    world.publish_tools()
    serve_catalog(world)
    with closing(Host(world.root / "proxy")) as proxy:
        world.mkt(
            "marketplace",
            "add",
            f"{world.host.tls_url}/{path}",
            env=either | {"HTTPS_PROXY": proxy.url},
        )
    assert proxy.requests == []


def test_a_malformed_redirect_is_a_clear_error(world):
    world.host.redirects["web.json"] = "https://[oops/x"
    result = world.refused("marketplace", "add", "https://example.com/web.json")
    assert result["failureCode"] == "error_validation"


def test_a_commit_with_a_malformed_time_zone_installs_as_git_clones_it(world):
    world.publish_tools()
    upstream = world.upstream("acme/tools")
    body = re.sub(
        r"[+-]\d{4}\n", "+051800\n", world.git("cat-file", "commit", "HEAD", cwd=upstream)
    )
    words = "git", "hash-object", "-t", "commit", "-w", "--literally", "--stdin"
    commit = world.run(*words, stdin=f"{body}\n", cwd=upstream).out.strip()
    world.git("update-ref", "refs/heads/main", commit, cwd=upstream)

    world.mkt("install", "lint", "--marketplace", "acme/tools")

    assert world.json("list")[0]["commit"] == commit
