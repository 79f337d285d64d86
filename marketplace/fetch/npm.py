"""The user's own npm, which knows their registry. No package's scripts ever run."""

import os
import re
from pathlib import Path

from marketplace.fetch import http, network
from marketplace.fetch.workspace import Workspace
from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_list, as_object
from marketplace.model.text import redact
from marketplace.system import process

_QUIET = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
_NPM_LOCKS = ("npm-shrinkwrap.json", "package-lock.json")
_OTHER_LOCKS = ("bun.lock", "bun.lockb", "yarn.lock", "pnpm-lock.yaml")
_INSTALL_SECONDS = 60
_REGISTRY = "NPM_CONFIG_REGISTRY"


def pack(
    workspace: Workspace, package: str, version: str, registry: str | None
) -> tuple[Path, str]:
    """The tarball, in the store, and the version that it is."""
    with workspace.fetching(f"npm:{package}"):
        folder = _empty_project(workspace)
        words = ["pack", "--json", "--prefer-online", "--", f"{package}@{version}"]
        output = _npm(words, folder, network.time_limit(), registry)
    described = jsontext.parse(output, "npm's answer", "error_unknown")
    packed = described[0] if isinstance(described, list) else described[package]
    return http.store(workspace, next(folder.glob("*.tgz"))), str(packed["version"])


def versions(workspace: Workspace, package: str, registry: str | None) -> list[str]:
    with workspace.fetching(f"npm:{package}"):
        words = ["view", "--json", "--", package, "versions"]
        output = _npm(words, _empty_project(workspace), network.time_limit(), registry)
    return list(map(str, as_list(jsontext.parse(output, "npm's answer", "error_unknown"))))


def install_packages(workspace: Workspace, plugin: Path) -> Path | None:
    """A staged node_modules from the plugin's lockfile, or None if it needs none."""
    locks = [name for name in (*_NPM_LOCKS, *_OTHER_LOCKS) if (plugin / name).is_file()]
    if not locks:
        return None
    package, lock = _read(plugin / "package.json"), locks[0]
    if not package.get("dependencies") and not package.get("optionalDependencies"):
        return None
    if lock not in _NPM_LOCKS:
        raise MktError("error_validation", f"It has only {lock}; mkt installs from npm's lockfile.")
    if problem := _lock_problem(package, _read(plugin / lock)):
        raise MktError("error_validation", f"Its lockfile is refused: {problem}.")
    # A folder of its own keeps the plugin's .npmrc from choosing programs or registries.
    folder = workspace.new_folder()
    for name in ("package.json", lock):
        (folder / name).write_bytes((plugin / name).read_bytes())
    words = ["ci", "--omit=dev", "--offline" if workspace.offline else "--prefer-offline"]
    _npm(words, folder, _INSTALL_SECONDS)
    return folder / "node_modules" if (folder / "node_modules").is_dir() else None


def _lock_problem(package: JsonObject, lock: JsonObject) -> str | None:
    if lock.get("lockfileVersion") not in (2, 3):
        return "its lockfileVersion is not 2 or 3"
    if refused := [
        key for key in ("overrides", "workspaces", "patchedDependencies") if key in package
    ]:
        return f'its package.json has "{refused[0]}"'
    # npm builds a git dependency by running its scripts, whatever it is told.
    for name, locked in as_object(lock.get("packages")).items():
        address = str(as_object(locked).get("resolved", "https://"))
        inside = name.startswith("node_modules/") and ".." not in name.split("/")
        plain = address.startswith("https://") and not re.search(r"#|\.git$", address)
        if name and not (inside and plain and not as_object(locked).get("link")):
            return f"{name} does not come from an https registry"
    return None


def _read(path: Path) -> JsonObject:
    text = jsontext.decode(path.read_bytes(), path.name, "error_validation")
    return jsontext.parse_object(text, path.name, "error_validation")


def _empty_project(workspace: Workspace) -> Path:
    """With a package.json of its own, npm takes no settings from the folders above."""
    folder = workspace.new_folder()
    (folder / "package.json").write_bytes(b"{}")
    return folder


def _npm(words: list[str], folder: Path, timeout: float, registry: str | None = None) -> str:
    if not (program := process.which("npm")):
        raise MktError("error_unknown", "npm is not on PATH.")
    # npm's own retries wait a minute and more for a registry that is gone.
    settings = ["--fetch-retries=0", "--git=false", "--workspaces=false", "--global=false", *_QUIET]
    env = dict(os.environ)
    if registry:  # not as an argument, since cmd.exe would expand its percent signs
        env = {name: text for name, text in env.items() if name.upper() != _REGISTRY}
        env[_REGISTRY] = registry
    done = process.run([program, *settings, *words], cwd=folder, timeout=timeout, env=env)
    if done.ok:
        return done.output
    lines = [re.sub("^npm (error|ERR!) ", "", line) for line in done.errors.splitlines()]
    said = " ".join([line for line in lines if line and not line.startswith("npm ")][:3])
    code = "error_not_found" if re.search("E404|ETARGET", said) else "error_network"
    raise MktError(code, redact(f"npm failed: {said}"))
