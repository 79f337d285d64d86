"""Variables from settings, client certificates, npm's global configuration, and WSL's policy."""

import json
import os
import re
import shutil
import ssl
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from tests.support.disks import mount, with_own_mounts
from tests.support.host import AUTHORITY
from tests.support.world import CHECKOUT, Script, catalog, plugin, read, skip_without, write

NETWORK = "HTTPS_PROXY", "GIT_SSL_CAINFO", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"
ROOT = "CLAUDE_CODE_PLUGIN_CACHE_DIR"
REG = """#!/bin/sh
file=$HOME/${2%%\\\\*}
text=$(cat "$file") || exit 1
printf '\\r\\n%s\\r\\n    Settings    REG_SZ    %s\\r\\n\\r\\n' "$2" "$text"
"""


def set_variables(world, scope, variables):
    folders = {"user": world.config, "managed": world.managed}
    names = {"managed": "managed-settings.json", "local": "settings.local.json"}
    folder = folders.get(scope, world.project / ".claude")
    write(folder, {names.get(scope, "settings.json"): {"env": variables}})


@pytest.mark.parametrize("scope", ["user", "managed"])
def test_the_proxy_and_ca_can_come_from_settings(world, scope):
    world.publish_tools()
    set_variables(world, scope, {name: world.env[name] for name in NETWORK} | {"": "", "N": 1})
    shell = dict.fromkeys(NETWORK) | {"HTTPS_PROXY": "unusable://127.0.0.1"}

    world.mkt("install", "lint", "--marketplace", "acme/tools", env=shell)

    assert world.installed() == {"lint@tools": "1.0.0"}


@pytest.mark.parametrize(
    ("scopes", "winner"),
    [(["user"], "user"), (["user", "managed"], "managed"), (["project", "local"], "shell")],
)
def test_plugins_go_where_claude_code_looks(world, scopes, winner):
    world.publish_tools()
    for scope in scopes:
        set_variables(world, scope, {ROOT: f"~/{scope}"})
    shell = {ROOT: world.home / "shell"}

    world.mkt("install", "lint", "--marketplace", "acme/tools", env=shell)

    assert [row["id"] for row in world.json("list", env=shell)] == ["lint@tools"]
    [records] = world.home.glob("*/installed_plugins.json")
    assert records.parent.name == winner
    assert world.start_claude(env=shell).plugins["lint@tools"].path.is_relative_to(records.parent)


def test_an_audit_of_a_home_says_that_its_plugins_are_elsewhere(world):
    other = world.another()
    set_variables(other, "user", {ROOT: "/data/plugins"})
    write(other.home, {".claude.json": {}})

    assert "/data/plugins" in str(world.json("audit", other.home)["warnings"])


def test_settings_cannot_hide_that_an_agent_is_asking(world):
    entry = {"name": "made", "source": {"source": "command", "command": "touch ran"}}
    world.publish("acme/m", catalog("m", entry))
    set_variables(world, "user", {"CLAUDECODE": ""})

    refusal = world.refused(
        "install", "made", "--marketplace", "acme/m", "--yes", env={"CLAUDECODE": 1}
    )

    assert refusal["failureCode"] == "command_source_refused"


def test_root_runs_no_program_that_another_users_settings_choose(world):
    skip_without("root", os.geteuid() == 0)
    world.publish("acme/m", catalog("m", "p") | plugin("p", engines={"claude-code": ">=1"}))
    world.mkt("install", "p", "--marketplace", "acme/m")
    write(world.root, {"bin/claude": Script(f"#!/bin/sh\n>{world.root}/ran\n")})
    write(
        world.config,
        {"settings.json": read(world.settings) | {"env": {"PATH": f"{world.root}/bin"}}},
    )
    world.mkt("list")
    (world.root / "ran").unlink()
    os.chown(world.settings, 4242, 4242)

    world.mkt("list")

    assert not (world.root / "ran").exists()


def test_a_relative_entry_of_path_finds_no_program_in_the_project(world):
    world.publish_tools()
    write(world.project, {"git": Script("#!/bin/sh\nexit 1\n")})

    added = world.json("marketplace", "add", "acme/tools", env={"PATH": f".::{world.env['PATH']}"})

    assert added["changed"]


@pytest.fixture
def guarded_url(world):
    """A catalog on a server that wants a client certificate."""
    write(world.root / "guarded", catalog("m"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED
    AUTHORITY.issue_cert("127.0.0.1").configure_cert(context)
    AUTHORITY.configure_trust(context)
    handler = partial(SimpleHTTPRequestHandler, directory=world.root / "guarded")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/.claude-plugin/marketplace.json"
        server.shutdown()


def test_a_download_shows_the_client_certificate(world, guarded_url):
    client = AUTHORITY.issue_cert("someone@example.com")
    key = serialization.load_pem_private_key(client.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"open sesame"),
    )
    write(world.root, {"client.pem": client.cert_chain_pems[0].bytes(), "client.key": key})
    add = "marketplace", "add", guarded_url
    env = {
        "CLAUDE_CODE_CLIENT_CERT": world.root / "client.pem",
        "CLAUDE_CODE_CLIENT_KEY": world.root / "client.key",
    }

    assert world.refused(*add)["failureCode"] == "error_network"
    assert "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE" in world.refused(*add, env=env)["message"]
    world.mkt(*add, env=env | {"CLAUDE_CODE_CLIENT_KEY_PASSPHRASE": "open sesame"})

    assert list(read(world.registry)) == ["m"]


def test_npm_heeds_its_global_configuration_and_no_folder_above(world):
    skip_without("npm", shutil.which("npm"))
    for registry in ("public", "company"):
        named = {"name": "@corp/kit", "version": "1.0.0"}
        files = plugin("kit", at="") | {"package.json": named, "from": registry}
        release = named | {"dist": {"tarball": f"{world.host.url}/{registry}/kit.tgz"}}
        listing = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
        write(world.host.root / registry, {"@corp/kit": named | listing})
        with tarfile.open(world.host.root / registry / "kit.tgz", "w:gz") as archive:
            archive.add(write(world.root / registry, files), "package")
    configuration = {
        ".npmrc": f"registry={world.host.url}/public/\n",
        ".npm/etc/npmrc": f"@corp:registry={world.host.url}/company/\n",
        ".claude/package.json": {"workspaces": ["**"]},
        ".claude/.npmrc": f"@corp:registry={world.host.url}/public/\n",
    }
    write(world.home, configuration)
    entry = {"name": "kit", "source": {"source": "npm", "package": "@corp/kit"}}
    world.publish("acme/m", catalog("m", entry))

    world.mkt("install", "kit", "--marketplace", "acme/m")

    assert (world.cached("kit@m") / "from").read_text() == "company"


@with_own_mounts
def test_wsl_inherits_the_policy_of_windows_as_for_claude_code(world):
    drive = mount("tmpfs", Path("/mnt")) / "c"
    write(drive, {"Windows/System32/reg.exe": Script(REG)})
    write(world.project / "m", catalog("m"))
    on, deny = {"wslInheritsWindowsSettings": True}, {"strictKnownMarketplaces": []}
    places = (
        world.home / "HKLM",
        drive / "Program Files/ClaudeCode/managed-settings.json",
        world.managed / "managed-settings.json",
        world.home / "HKCU",
    )
    layouts = [  # what is in each place, and whether a marketplace may be added
        (deny, deny, {}, on | deny, True),
        ({}, on | deny, {}, {}, False),
        (on, deny, {"model": "a"}, {}, False),
        (on, {}, deny, {}, False),
        (on | {"model": "a"}, {}, deny, {}, True),
        (on, {}, {}, deny, True),
        (on, {}, {}, on | deny, False),
    ]
    add, env = ("marketplace", "add", "./m"), {"WSL_DISTRO_NAME": "Debian"}
    for *documents, is_allowed in layouts:
        for path, document in zip(places, documents, strict=True):
            write(path.parent, {path.name: json.dumps(document)})

        ours = world.mkt(*add, "--dry-run", env=env, status=None)
        theirs = world.claude(*add, env=env, status=None)

        assert [not ours.status, not theirs.status] == [is_allowed] * 2, documents

    (drive / "Windows/System32/reg.exe").chmod(0o644)
    assert "cannot read policy from the Windows registry" in world.mkt(*add, env=env).err


def test_one_module_knows_which_system_this_is():
    asking = r"sys\.platform|os\.name\b|platform\.system"
    modules = CHECKOUT.glob("marketplace/**/*.py")
    assert [path.name for path in modules if re.search(asking, path.read_text())] == ["native.py"]
