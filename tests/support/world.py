"""A scratch machine: a home, a project, a git host, and the two programs run as a user would."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import contract
from tests.support.host import AUTHORITY, Host
from tests.support.judge import Model, Start

CHECKOUT = Path(__file__).parents[2]
MKT = Path(sys.executable).with_name("mkt")
# What `pip wheel --wheel-dir FOLDER . 'flit_core<4'` leaves: mkt, and all that builds and runs it.
WHEELS = Path(os.environ.get("MKT_TEST_WHEELS", CHECKOUT / "wheels")).absolute()
COVERAGE = "COVERAGE_PROCESS_CONFIG"  # set by `--cov`; a Python that inherits it is measured
SYSTEM_POLICY = Path("/etc/claude-code")
UNSHARE = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
_MOUNT_POLICY = (
    'mount -t overlay overlay -o "lowerdir=$0/etc:/etc" /etc'
    ' && mount --bind "$0/etc/claude-code" /etc/claude-code && exec "$@"'
)
_SSH = """#!/bin/sh
# Stands in for ssh: runs git's server command on the host's repositories.
for command; do :; done
[ "$1" = -G ] && exit 0
cd '{root}' && exec sh -c "$(printf %s "$command" | sed "s| '/| '|")"
"""


class Link(NamedTuple):
    target: str


class Script(str):
    """The text of an executable file."""


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def skip_without(what, present):
    """In CI a missing tool is a failure, since a skipped test proves nothing."""
    if not present:
        (pytest.fail if os.environ.get("MKT_TEST_STRICT") else pytest.skip)(f"needs {what}")


@cache
def can_mount():
    probe = [*UNSHARE, "mount", "-t", "overlay", "overlay", "-o", "lowerdir=/usr:/etc", "/etc"]
    return (
        bool(shutil.which("unshare")) and not subprocess.run(probe, capture_output=True).returncode
    )


def write(folder, files):
    """Values are text, bytes, JSON data, a Script, a Link, or None to delete."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or content is None:
            path.unlink()
        if isinstance(content, Link):
            path.symlink_to(content.target)
        elif isinstance(content, dict | list):
            path.write_text(json.dumps(content, indent=2) + "\n")
        elif content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            if isinstance(content, Script):
                path.chmod(0o755)
    return folder


def read(path):
    return json.loads(path.read_bytes())


def tree(folder, skip=(".in_use",)):
    """Every file's bytes and run bit, and every link's target."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in skip]
        for path in (Path(parent, name) for name in folders + names if name not in skip):
            if path.is_symlink():
                found[str(path.relative_to(folder))] = Link(os.readlink(path))
            elif path.is_file():
                found[str(path.relative_to(folder))] = (
                    path.read_bytes(),
                    bool(path.stat().st_mode & 0o100),
                )
    return found


def plugin(name, version="1.0.0", at=None, **manifest):
    """The files of a small plugin, under plugins/NAME unless `at` says otherwise."""
    prefix = f"plugins/{name}/" if at is None else at
    return {
        f"{prefix}.claude-plugin/plugin.json": {"name": name}
        | ({"version": version} if version else {})
        | manifest,
        f"{prefix}skills/{name}/SKILL.md": f"---\ndescription: {name}\n---\nDo {name}.\n",
    }


def catalog(name, *entries, **fields):
    """An entry that is only a name stands for the plugin in plugins/NAME."""
    plugins = [
        {"name": e, "source": f"./plugins/{e}"} if isinstance(e, str) else e for e in entries
    ]
    return {
        ".claude-plugin/marketplace.json": {
            "name": name,
            "owner": {"name": "acme"},
            "plugins": plugins,
        }
        | fields
    }


def github(repo, **fields):
    return {"source": "github", "repo": repo} | fields


def _words_for_mkt(command):
    for at, word in enumerate(command):
        if word == MKT or command[at - 1 : at + 1] == ("-m", "marketplace"):
            return command[at + 1 :]
    return ()


class World:
    def __init__(self, root, host=None):
        self.root = root
        self.home = root / "home"
        self.project = root / "project"
        self.config = self.home / ".claude"
        self.plugins = self.config / "plugins"
        self.settings = self.config / "settings.json"
        self.project_settings = self.project / ".claude/settings.json"
        self.local_settings = self.project / ".claude/settings.local.json"
        self.credentials = self.config / ".credentials.json"
        self.registry = self.plugins / "known_marketplaces.json"
        self.records = self.plugins / "installed_plugins.json"
        self.lock = self.project / ".claude/mkt.lock"
        self.managed = root / "etc/claude-code"
        for folder in (self.home, self.project, self.managed):
            folder.mkdir(parents=True)
        self.host = host or Host(root / "served")
        write(
            root,
            {"ssh": Script(_SSH.format(root=self.host.root)), "ca.pem": AUTHORITY.cert_pem.bytes()},
        )
        self.env = {
            "PATH": f"{MKT.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(root),
            "GIT_SSH_COMMAND": f"'{root / 'ssh'}'",
            "NPM_CONFIG_PREFIX": str(self.home / ".npm"),  # which holds its global configuration
            "NO_PROXY": "127.0.0.1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_PLUGIN_PREFER_HTTPS": "1",
            "DISABLE_AUTOUPDATER": "1",
            "MKT_DEBUG": "1",
            **dict.fromkeys(("HTTPS_PROXY", "http_proxy"), self.host.url),
            **dict.fromkeys(
                ("GIT_SSL_CAINFO", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(root / "ca.pem")
            ),
            **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "test"),
            **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "test@example.com"),
        }
        if COVERAGE in os.environ:
            self.env[COVERAGE] = os.environ[COVERAGE]

    def another(self, name="another"):
        """A second machine that sees the same host."""
        return World(self.root / name, self.host)

    def start(self, *command, cwd=None, env=None, **options):
        """A variable that is given as None is unset."""
        if SYSTEM_POLICY.exists() or any(self.managed.iterdir()):
            skip_without("mount namespaces, to stand in for /etc/claude-code", can_mount())
            command = [*UNSHARE, shutil.which("sh"), "-c", _MOUNT_POLICY, self.root, *command]
        variables = {k: str(v) for k, v in (self.env | (env or {})).items() if v is not None}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            list(map(str, command)),
            cwd=cwd or self.project,
            env=variables,
            text=True,
            **pipes | options,
        )

    def run(self, *command, status=0, stdin="", **options):
        """Asserts the exit status, unless that is None, and that mkt's JSON fits its schema."""
        with self.start(*command, **options) as process:
            try:
                out, err = process.communicate(stdin, timeout=120)
            finally:
                process.kill()
        assert "Traceback" not in err, err
        assert status in (None, process.returncode), f"exit {process.returncode}\n{out}{err}"
        if "--json" in (words := _words_for_mkt(command)):
            contract.check_output(words, process.returncode, out)
        return Ran(process.returncode, out, err)

    def mkt(self, *words, **options):
        return self.run(MKT, *words, **options)

    def json(self, *words, **options):
        return self.mkt(*words, "--json", **options).json

    def refused(self, *words, status=1, **options):
        """The JSON of a command that must fail and change nothing."""
        before = self.snapshot()
        result = self.json(*words, status=status, **options)
        assert self.snapshot() == before
        return result

    def claude(self, *words, **options):
        skip_without("`claude` on PATH", shutil.which("claude"))
        return self.run("claude", "plugin", *words, **options)

    def claude_list(self, **options):
        rows = self.claude("list", "--json", **options).json
        return [row for row in rows if not row["id"].endswith("@builtin")]

    def claude_loads(self, **options):
        """The version of each plugin that Claude Code has enabled. None may have an error."""
        rows = self.claude_list(**options)
        assert not [row for row in rows if row.get("errors")], rows
        # It always adds this note to a pinned relative plugin, whose folder is not the plain one.
        plain = [row for row in rows if Path(row["installPath"]).name == row["version"]]
        assert "plugin-declarations-held" not in str(plain)
        return {row["id"]: row["version"] for row in rows if row["enabled"]}

    def start_claude(self, cwd=None, prompt="hi", env=None):
        """What a real start of Claude Code loads. It may write, so ask mkt first."""
        skip_without("`claude` on PATH", shutil.which("claude"))
        command = "claude", "--print", prompt, "--output-format", "stream-json", "--verbose"
        with Model() as model:
            ran = self.run(*command, cwd=cwd, env=model.env | (env or {}))
        return Start.read(ran.out, model.requests)

    def git(self, *words, cwd=None):
        done = subprocess.run(
            ["git", *map(str, words)],
            cwd=cwd or self.project,
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def upstream(self, repo):
        """The work tree of a repository on the host."""
        return self.host.root / f"{repo}.git"

    def publish(self, repo, files, tag=None):
        """Commit these files to owner/repo on the host. Returns the commit."""
        folder = write(self.upstream(repo), files)
        if not (folder / ".git").exists():
            self.git("init", "--quiet", "--template=", "--initial-branch=main", cwd=folder)
        self.git("add", "--all", "--force", cwd=folder)
        self.git("commit", "--quiet", "--allow-empty", "--message=Change", cwd=folder)
        if tag:
            self.git("tag", "--annotate", "--message", tag, tag, cwd=folder)
        return self.git("rev-parse", "HEAD", cwd=folder)

    def publish_tools(self):
        """acme/tools: the marketplace `tools`, with the plugins `lint` and `format`."""
        return self.publish(
            "acme/tools", catalog("tools", "lint", "format") | plugin("lint") | plugin("format")
        )

    def set_policy(self, **managed):
        write(self.managed, {"managed-settings.json": managed})

    def new_project(self, name):
        (self.root / name).mkdir(parents=True)
        return self.root / name

    def cached(self, plugin_id, version="1.0.0"):
        name, marketplace = plugin_id.split("@")
        return self.plugins / "cache" / marketplace / name / version

    def folder_of(self, plugin_id):
        """Where its first record leads."""
        return Path(read(self.records)["plugins"][plugin_id][0]["installPath"])

    def installed(self):
        """Each plugin's version in its first record."""
        plugins = read(self.records)["plugins"] if self.records.exists() else {}
        return {key: records[0]["version"] for key, records in plugins.items()}

    def snapshot(self):
        """All that Claude Code reads: every file but the host's and mkt's own."""
        own = ("served", "mkt", ".mkt-secrets", ".in_use", ".git", ".npm", "__pycache__")
        return tree(self.root, skip=own)

    def without_git(self):
        """Variables for a machine that has no git program."""
        folder = self.root / "no-git"
        if not folder.exists():
            folder.mkdir()
            for name in ("sh", "sed", "git-upload-pack", "mount", "unshare"):
                if found := shutil.which(name):
                    (folder / name).symlink_to(found)
        return {"PATH": folder}
