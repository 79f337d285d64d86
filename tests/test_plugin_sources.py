"""Plugins from archives, npm and commands."""

import base64
import hashlib
import io
import json
import shutil
import stat
import tarfile
import zipfile

import pytest

from tests.support.stories import declare, entry, inline_of, teammate
from tests.support.world import catalog, github, plugin, read, skip_without, tree, write

ZIP_URL = "https://files.example.com/p.zip"
REGISTRY = "https://npm.example.com"


def as_bytes(content):
    return (
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content)).encode()
    )


def zipped(files, modes=None):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = (modes or {}).get(name, 0o100644) << 16
            archive.writestr(info, as_bytes(content), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def offer(world, source, **fields):
    world.publish("acme/m", catalog("m", {"name": "p", "source": source} | fields))
    return "install", "p", "--marketplace", "acme/m"


def offer_zip(world, data, url=ZIP_URL, sha256=None, **fields):
    write(world.host.root, {"p.zip": data})
    return offer(
        world, {"source": "archive", "url": url} | ({"sha256": sha256} if sha256 else {}), **fields
    )


@pytest.mark.parametrize("folder", ["", "p-main/"])
def test_an_archive_installs_as_claude_code_installs_it(world, folder):
    data = zipped(
        plugin("p", None, at=folder) | {f"{folder}bin/run": "#!/bin/sh\n"},
        {f"{folder}bin/run": 0o100755},
    )
    digest = hashlib.sha256(data).hexdigest()
    words, theirs = offer_zip(world, data, sha256=digest.upper()), world.another()

    world.mkt(*words)
    theirs.claude(*words)

    assert world.claude_loads() == {"p@m": digest[:12]}
    assert tree(world.plugins / "cache") == tree(theirs.plugins / "cache")


BAD_ARCHIVES = {
    "not-a-zip": (b"<html>", "not a readable zip"),
    "cut-short": (zipped(plugin("p", at=""))[:-30], "not a readable zip"),
    "climbs": (zipped({"../x": ""}), "leads out"),
    "absolute": (zipped({"/x": ""}), "leads out"),
    "bomb": (zipped({"skills/x": bytes(20 << 20)}), "expands past"),
    "through-a-link": (
        zipped({"skills": "..", "skills/x": ""}, {"skills": stat.S_IFLNK}),
        "exists",
    ),
}


@pytest.mark.parametrize("kind", BAD_ARCHIVES)
def test_a_bad_archive_is_refused_with_its_cause(world, kind):
    data, cause = BAD_ARCHIVES[kind]
    assert cause in world.refused(*offer_zip(world, data))["message"]


def test_an_archive_must_match_its_hash(world):
    words = offer_zip(world, zipped(plugin("p", at="")), sha256="0" * 64)
    assert world.refused(*words)["failureCode"] == "hash_mismatch"


@pytest.mark.parametrize(
    "host",
    [
        "http://files.example.com",
        "https://localhost",
        "https://127.0.0.1",
        "https://0x7f.1",
        "https://[::1]",
    ],
)
@pytest.mark.parametrize("redirected", [False, True])
def test_an_archive_never_comes_from_plain_http_or_loopback(world, host, redirected):
    url = f"{host}:{world.host.server_port}/p.zip"
    world.host.redirects["hop.zip"] = url

    world.refused(
        *offer_zip(
            world,
            zipped(plugin("p", at="")),
            "https://files.example.com/hop.zip" if redirected else url,
        )
    )

    assert "p.zip" not in [request.path for request in world.host.requests]


def test_archive_headers_need_consent_for_a_helper_and_never_follow_a_redirect(world):
    helper = """printf '{"X-Made":"%s%s"}' "$CLAUDE_CODE_PLUGIN_NAME" "$MY_TOKEN\""""
    headers = {"X-Static": "s", "Cookie": "c"}
    words = offer_zip(
        world,
        zipped(plugin("p", at="")),
        "https://files.example.com/hop.zip",
        strict=False,
        headers=headers,
        headersHelper=helper,
    )
    world.host.redirects["hop.zip"] = "https://cdn.example.net/p.zip"

    assert world.refused(*words)["failureCode"] == "command_source_refused"
    world.mkt(*words, "--yes", env={"MY_TOKEN": "leak"})

    first, second = (
        {k: v for k, v in r.headers.items() if k.startswith(("X-", "Cookie"))}
        for r in world.host.requests[-2:]
    )
    assert (first, second) == ({"X-Static": "s", "X-Made": "p"}, {})


def test_a_checkouts_header_helper_runs_only_with_consent(world):
    write(world.host.root, {"web.json": catalog("web")[".claude-plugin/marketplace.json"]})
    source = {
        "source": "url",
        "url": "https://example.com/web.json",
        "headersHelper": f"touch {world.root}/ran; echo {{}}",
    }
    write(
        world.project,
        {".claude/settings.json": {"extraKnownMarketplaces": {"web": {"source": source}}}},
    )

    assert world.refused("sync")["failureCode"] == "command_source_refused"
    world.mkt("sync", "--yes")

    assert (world.root / "ran").exists()


def publish_package(world, name, version, files):
    """Returns its entry for a package-lock.json."""
    skip_without("npm", shutil.which("npm"))
    scripts = dict.fromkeys(
        ("preinstall", "postinstall", "prepare"), f"touch {world.root}/script-ran"
    )
    described = {"name": name, "version": version, "scripts": scripts}
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for path, content in (files | {"package.json": described}).items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(buffer.getvalue()).digest()).decode()
    tarball, index = f"tarballs/{name}-{version}.tgz", world.host.root / name
    versions = read(index)["versions"] if index.exists() else {}
    versions[version] = described | {
        "dist": {"tarball": f"{REGISTRY}/{tarball}", "integrity": integrity}
    }
    write(
        world.host.root,
        {
            tarball: buffer.getvalue(),
            name: {"name": name, "dist-tags": {"latest": version}, "versions": versions},
        },
    )
    write(world.home, {".npmrc": f"registry={REGISTRY}/\n"})
    return {
        "version": version,
        "resolved": f"{REGISTRY}/{tarball}",
        "integrity": integrity,
        "hasInstallScript": True,
    }


def test_an_npm_plugin_comes_through_the_users_npm_without_scripts(world):
    for version in ("1.0.0", "1.2.0", "2.0.0"):
        publish_package(world, "pkg", version, plugin("p", version, at=""))

    world.mkt(*offer(world, {"source": "npm", "package": "pkg", "version": "^1"}))

    assert world.claude_loads() == {"p@m": "1.2.0"}
    assert not (world.root / "script-ran").exists()
    offer(world, {"source": "npm", "package": "nothing"})
    assert world.refused("update", "p")["failureCode"] == "error_not_found"


def test_a_catalog_pins_an_npm_plugin_to_its_version_and_follows_the_range(world):
    def pinned():
        return read(world.project / ".claude-plugin/marketplace.json")["plugins"][0]["source"]

    source = {"source": "npm", "package": "pkg", "version": "^1"}
    world.publish("acme/m", catalog("m", {"name": "p", "source": source}))
    publish_package(world, "pkg", "1.0.0", plugin("p", at=""))
    world.mkt("catalog", "add", "p", "--marketplace", "acme/m", "--name", "ok")
    assert pinned() == source | {"version": "1.0.0"}

    for version in ("1.2.0", "2.0.0"):
        publish_package(world, "pkg", version, plugin("p", version, at=""))
    world.mkt("catalog", "update")

    assert pinned() == source | {"version": "1.2.0"}


def test_node_packages_come_from_the_lockfile_and_update_retries_them(world):
    package = {"name": "p", "dependencies": {"dep": "1.0.0"}}
    locked = {"": package, "node_modules/dep": publish_package(world, "dep", "1.0.0", {})}
    lock = {"name": "p", "lockfileVersion": 3, "packages": locked}
    world.publish(
        "acme/p", plugin("p", at="") | {"package.json": package, "package-lock.json": lock}
    )
    world.host.redirects["tarballs/dep-1.0.0.tgz"] = f"{REGISTRY}/gone"

    assert "Node packages" in world.json(*offer(world, github("acme/p")))["warnings"][0]
    world.host.redirects.clear()
    world.mkt("update", "p")

    assert (world.cached("p@m") / "node_modules/dep/package.json").exists()
    assert not (world.root / "script-ran").exists()
    assert "notes" not in world.claude_list()[0]
    world.mkt("verify")
    world.mkt("outdated")


@pytest.mark.parametrize(
    "lock",
    [
        {"yarn.lock": ""},
        {
            "package-lock.json": {
                "lockfileVersion": 3,
                "packages": {
                    "node_modules/dep": {"resolved": "git+ssh://git@git.example.com/dep.git"}
                },
            }
        },
    ],
)
def test_node_packages_that_cannot_be_installed_safely_are_reported(world, lock):
    world.publish(
        "acme/p", plugin("p", at="") | {"package.json": {"dependencies": {"dep": "1"}}} | lock
    )
    assert (
        "Node packages of p@m are not installed"
        in world.json(*offer(world, github("acme/p")))["warnings"][0]
    )


@pytest.fixture
def command(world):
    write(world.root / "made", plugin("p", at=""))
    return {"source": "command", "command": f"echo ran >> {world.root}/log; echo {world.root}/made"}


@pytest.mark.parametrize("mode", ["copy", "link"])
def test_a_command_runs_only_with_consent_bound_to_it(world, command, mode):
    words = offer(world, command | {"mode": mode})

    shown = world.refused(*words)["shownCommand"]
    assert (
        world.refused(*words, "--accept-command", "0" * 64)["shownCommand"]["acceptCommandMatched"]
        is False
    )
    world.refused(*words, "--yes", env={"CLAUDECODE": "1"})
    world.mkt(*words, "--accept-command", shown["sha256"])

    assert shown["command"] == command["command"]
    assert world.claude_loads()["p@m"].startswith("1.0.0-")
    world.mkt("verify")
    world.mkt("details", "p")
    world.mkt("outdated")
    assert (world.root / "log").read_text() == "ran\n"
    assert world.json("update", "p")["status"] == "unchanged"
    offer(world, command | {"command": f"{command['command']} "})
    assert world.refused("update", "p")["shownCommand"]["previousAcceptance"] == "changed"


@pytest.mark.parametrize(
    "managed", [{"disableCommandPluginSources": True}, {"allowManagedHooksOnly": True}]
)
def test_policy_can_forbid_commands(world, command, managed):
    world.set_policy(**managed)
    assert world.refused(*offer(world, command), "--yes")["failureCode"] == "command_source_refused"


@pytest.mark.parametrize("text", ["exit 3", "echo relative", "echo /", "sleep 30"])
def test_a_command_that_yields_no_plugin_fails(world, text):
    words = offer(world, {"source": "command", "command": text, "timeout": 1})
    assert text in world.refused(*words, "--yes")["message"]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("marketplace update --yes", 0),
        ("update --all --yes --no-new-code", 1),
        ("update --all --yes --dry-run", 1),
    ],
)
def test_looking_for_updates_never_runs_a_new_command(world, line, status):
    world.publish("acme/p", plugin("p", at=""))
    world.mkt(*offer(world, github("acme/p")))
    command = f"touch {world.root}/ran; echo {world.upstream('acme/p')}"
    offer(world, {"source": "command", "command": command})

    assert "command" in world.mkt(*line.split(), status=status).err
    assert not (world.root / "ran").exists()


def test_an_archive_with_damaged_lzma_data_is_refused(world):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("skills/x", bytes(range(256)) * 9)
    data = buffer.getvalue()
    words = offer_zip(world, data[:47] + b"\xff" * 33 + data[80:])
    assert "not a readable zip" in world.refused(*words)["message"]


@pytest.mark.parametrize("kind", ["npm", "archive"])
def test_repair_restores_a_download_after_upstream_has_moved(world, kind):
    def release(version):
        if kind == "archive":
            return offer_zip(world, zipped(plugin("p", version, at="")))
        publish_package(world, "pkg", version, plugin("p", version, at=""))
        return offer(world, {"source": "npm", "package": "pkg"})

    world.mkt(*release("1.0.0"))
    good = tree(world.cached("p@m"))
    release("2.0.0")
    write(world.cached("p@m"), {"extra": ""})

    world.mkt("verify", "--repair")

    assert tree(world.cached("p@m")) == good


def test_a_locked_sync_retries_node_packages(world):
    package = {"name": "p", "dependencies": {"dep": "1.0.0"}}
    packages = {"": package, "node_modules/dep": publish_package(world, "dep", "1.0.0", {})}
    lockfile = {"name": "p", "lockfileVersion": 3, "packages": packages}
    world.publish(
        "acme/p", plugin("p", at="") | {"package.json": package, "package-lock.json": lockfile}
    )
    declare(world.project_settings, "m", inline_of("m", entry("p")), "p")
    world.mkt("lock")
    world.host.redirects["tarballs/dep-1.0.0.tgz"] = f"{REGISTRY}/gone"
    assert "are not installed" in world.mkt("sync", "--locked").err
    world.host.redirects.clear()

    world.mkt("sync", "--locked")

    assert (world.folder_of("p@m") / "node_modules/dep").is_dir()


def test_a_lock_of_ranges_packages_and_archives_repeats_as_a_no_op_and_seeds(world):
    for version in ("1.0.0", "2.0.0"):
        world.publish("acme/lib", plugin("lib", version, at=""), tag=f"lib--v{version}")
    publish_package(world, "pkg", "1.0.0", plugin("packed", None, at=""))
    write(world.host.root, {"p.zip": zipped(plugin("zipped", None, at=""))})
    downloads = [
        {"name": "packed", "source": {"source": "npm", "package": "pkg"}},
        {"name": "zipped", "source": {"source": "archive", "url": ZIP_URL}},
    ]
    ranges = [{"name": name, "version": "^1"} for name in ("lib", "near")]
    world.publish("acme/m", plugin("near"), tag="near--v1.0.0")
    world.publish(
        "acme/m",
        catalog("m", "app", "near", entry("lib"), *downloads)
        | plugin("near", "2.0.0")
        | plugin("app", dependencies=ranges),
    )
    declare(world.project_settings, "m", github("acme/m"), "app", "packed", "zipped")
    world.mkt("lock")
    world.mkt("sync", "--locked")

    for line in ("lock", "sync --locked", "update --all", "lock --upgrade", "sync"):
        assert world.json(*line.split())["changed"] is False, line
    world.mkt("seed", seed := world.root / "seed")
    machine = teammate(world)
    machine.mkt("sync", "--locked", "--offline", "--seed", seed)

    assert machine.installed() == world.installed()
    assert machine.json("sync", "--locked")["changed"] is False
