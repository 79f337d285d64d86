"""What a catalog entry says: where its plugin comes from, and what it needs."""

import posixpath
import re
from typing import Any, NamedTuple

from marketplace.model.address import github_url, is_git_address, parse_address
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text
from marketplace.model.text import redact
from marketplace.model.typed import REPO

ROUTING_HEADER = "(?i)host$|cookie$|forwarded$|via$|connection$|proxy-|x-forwarded-"
COMPONENT_FIELDS = ("commands", "agents", "skills", "hooks", "outputStyles", "themes")
DECLARED_FIELDS = (
    *COMPONENT_FIELDS, "defaultEnabled", "dependencies", "workflows", "channels", "mcpServers",
    "lspServers", "monitors", "settings", "userConfig", "experimental",
)  # fmt: skip
_LOCATION_FIELD = {
    "github": "repo",
    "url": "url",
    "git-subdir": "url",
    "npm": "package",
    "archive": "url",
    "command": "command",
}


class PluginSource(NamedTuple):
    kind: str  # "relative", or the type that the entry names
    location: str  # a repository's or archive's URL, a package, or a command
    path: str  # the plugin's folder in its repository or marketplace
    fields: JsonObject

    def __str__(self) -> str:
        if self.kind == "relative":
            return "./" if self.path == "." else f"./{self.path}"
        folder = f" ({self.path})" if self.kind == "git-subdir" else ""
        return redact(f"{'git' if self.is_git else self.kind}:{self.location}{folder}")

    @property
    def is_git(self) -> bool:
        return self.kind in ("github", "url", "git-subdir")

    @property
    def is_shorthand(self) -> bool:
        return self.kind == "github" or (self.is_git and self.location != self.fields["url"])

    @property
    def label(self) -> str:
        """With what the entry asks for, so that a lock notices when that changes."""
        asked = self.ref or self.fields.get("version") or self.fields.get("sha256")
        return f"{self}@{asked}" if asked else str(self)

    @property
    def ref(self) -> str | None:
        return as_text(self.fields.get("sha")) or as_text(self.fields.get("ref"))


class Dependency(NamedTuple):
    plugin: PluginId
    range: str | None


def plugin_source(entry: JsonObject, plugin_root: str | None = None) -> PluginSource:
    source = entry.get("source")
    if isinstance(source, str):
        if plugin_root and source not in ("", ".", "..") and "/" not in source:
            source = posixpath.join(".", plugin_root, source)
        elif source != "." and not source.startswith(("./", "../")):
            raise _invalid('a relative "source" must start with "./"')
        return PluginSource("relative", "", inside_path(source), {})
    kind = as_text(as_object(source).get("source"))
    if not isinstance(source, dict) or not kind:
        raise _invalid('"source" must be a path, or an object with a "source" type')
    if kind not in _LOCATION_FIELD:
        known = ", ".join(_LOCATION_FIELD)
        raise MktError("error_unknown", f'its source type "{kind}" is not one of {known}.')
    location = as_text(source.get(_LOCATION_FIELD[kind]))
    if not location:
        raise _invalid(f'a {kind} source needs "{_LOCATION_FIELD[kind]}"')
    if kind in ("github", "git-subdir") and re.fullmatch(REPO, location):
        location = github_url(location)
    elif kind == "github":
        raise _invalid('"repo" must be owner/repo')
    path = "."
    if kind == "git-subdir":
        if not as_text(source.get("path")):
            raise _invalid('a git-subdir source needs "path"')
        path = inside_path(source["path"])
    parsed = PluginSource(kind, location, path, source)
    if problem := _source_problem(parsed):
        raise _invalid(problem)
    return parsed


def inside_path(path: str) -> str:
    """A clean relative path that cannot leave its root."""
    if ".." in path.split("/") or re.search(r"^/|^[A-Za-z]:|[\\\0\n]", path):
        message = f'the path "{path}" leads out of its marketplace or repository.'
        raise MktError("marketplace_entry_path_refused", message)
    return posixpath.normpath(path)


def archive_url_problem(url: str) -> str | None:
    import ipaddress
    import socket

    address = parse_address(url)
    if not address or address.scheme != "https":
        return "an archive's URL must be https"
    host = address.host.rstrip(".")
    try:
        # inet_aton also reads the octal, hex and short forms that resolvers accept.
        ip = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        metadata = ("localhost", "metadata", "metadata.google.internal", "instance-data")
        refused = host in metadata or host.endswith(".localhost")
    else:
        ip = getattr(ip, "ipv4_mapped", None) or ip
        metadata_ip = str(ip) in ("100.100.100.200", "192.0.0.192", "fd00:ec2::254")
        refused = ip.is_loopback or ip.is_link_local or ip.is_unspecified or metadata_ip
    return f"{host} is a loopback, link-local or cloud-metadata host" if refused else None


def command_problem(command: Any) -> str | None:
    """A command must be short and plain enough for a person to review."""
    plain = isinstance(command, str) and command.isascii() and command.isprintable()
    if plain and len(command) <= 500 and "    " not in command:
        return None
    return "a command is at most 500 printable ASCII characters, with no run of four spaces"


def dependencies(declarer: PluginId, manifest: JsonObject) -> list[Dependency]:
    found = []
    for item in as_list(manifest.get("dependencies")):
        if isinstance(item, str):
            name, *rest = item.split("@")
            ranged = rest and re.match(r"[\^~<>=*]", rest[-1])
            version = rest.pop() if ranged else None
            item = {"name": name, "marketplace": "@".join(rest), "version": version}
        if name := as_text(as_object(item).get("name")) or "":
            marketplace = as_text(item.get("marketplace")) or declarer.marketplace
            found.append(Dependency(PluginId(name, marketplace), as_text(item.get("version"))))
    return found


def entry_declarations(entry: JsonObject, source: PluginSource) -> JsonObject:
    """The snapshot with which Claude Code notices that an entry changed after the install."""
    snapshot = {field: entry[field] for field in DECLARED_FIELDS if field in entry}
    snapshot["strict"] = entry.get("strict", True)
    if source.kind == "relative":
        return snapshot | {"relativeSource": str(source)}
    return snapshot | {"sourceIsExternal": True}


def _source_problem(source: PluginSource) -> str | None:
    fields = source.fields
    for name in ("ref", "sha", "sha256", "version", "registry", "mode"):
        if not isinstance(fields.get(name, ""), str):
            return f'"{name}" must be a string'
    if source.is_git and not is_git_address(source.location):
        return f"{source.location} is not an https, http, ssh or file address"
    if source.is_git and not re.fullmatch("[0-9a-f]{40}", fields.get("sha", "0" * 40)):
        return '"sha" must be 40 lower-case hex digits'
    if source.kind == "npm" and not re.fullmatch(
        r"(?!.*\.\.)(@[\w.~-]+/)?\w[\w.~-]*", source.location
    ):
        return f'"{source.location}" is not an npm package name'
    if source.kind == "npm" and re.search("[:/]|^[.-]", fields.get("version", "")):
        return '"version" must be a version, a range or a tag'
    if source.kind == "archive":
        if not re.fullmatch("[0-9a-fA-F]{64}", fields.get("sha256", "0" * 64)):
            return '"sha256" must be 64 hex digits'
        return archive_url_problem(source.location)
    if source.kind == "command":
        if fields.get("mode", "copy") not in ("copy", "link"):
            return '"mode" must be copy or link'
        if fields.get("timeout", 60) not in range(1, 601):
            return '"timeout" must be 1 to 600 seconds'
        return command_problem(source.location)
    return None


def _invalid(problem: str) -> MktError:
    return MktError("error_validation", f"This plugin's marketplace entry is invalid: {problem}.")
