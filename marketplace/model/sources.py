"""Where a marketplace comes from, and the three senses in which two sources are the same.

`a == b`                 every field is equal
`matches(a, declared)`   Claude Code takes a registration for its declaration
`place(a) == place(b)`   they are one repository and ref, URL or folder, however spelled
"""

import os.path
from pathlib import Path
from typing import Any, NamedTuple, assert_never

from marketplace.model import shapes
from marketplace.model.address import (
    Address,
    github_url,
    is_git_address,
    parse_address,
    split_login,
    without_logins,
)
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, canonical, present
from marketplace.model.shapes import STRING, STRINGS, record
from marketplace.model.text import redact, without_secrets

CATALOG_PATH = ".claude-plugin/marketplace.json"


class Git(NamedTuple):
    location: str
    is_shorthand: bool = False  # whether the location is owner/repo, not a URL
    ref: str | None = None
    path: str | None = None  # of the catalog in the repository
    sparse_paths: tuple[str, ...] | None = None
    skip_lfs: bool | None = None

    @property
    def url(self) -> str:
        return github_url(self.location) if self.is_shorthand else self.location

    def __str__(self) -> str:
        text = f"github:{self.location}" if self.is_shorthand else f"git:{self.location}"
        if self.ref:
            text += f"@{self.ref}"
        if self.path:
            text += f" ({self.path})"
        return redact(text)

    def to_json(self) -> JsonObject:
        if self.is_shorthand:
            where = {"source": "github", "repo": self.location}
        else:
            where = {"source": "git", "url": self.location}
        sparse = None if self.sparse_paths is None else list(self.sparse_paths)
        return present(
            **where, ref=self.ref, path=self.path, sparsePaths=sparse, skipLfs=self.skip_lfs
        )


class Url(NamedTuple):
    url: str
    headers: dict[str, str] | None = None
    headers_helper: str | None = None
    fragment: str | None = None  # what followed a typed URL's #, should it turn out to be git

    def __str__(self) -> str:
        return redact(self.url)

    def to_json(self) -> JsonObject:
        return present(
            source="url", url=self.url, headers=self.headers, headersHelper=self.headers_helper
        )


class Local(NamedTuple):
    path: str
    is_file: bool = False

    @property
    def root(self) -> Path:
        return Path(self.path).parent.parent if self.is_file else Path(self.path)

    def __str__(self) -> str:
        return f"file:{self.path}" if self.is_file else f"dir:{self.path}"

    def to_json(self) -> JsonObject:
        return {"source": "file" if self.is_file else "directory", "path": self.path}


class Inline(NamedTuple):
    """A catalog that is written out in a settings file."""

    name: str
    plugins: list[Any]
    owner: JsonObject | None = None

    @property
    def offers(self) -> set[str]:
        """Each plugin's name and source, by which a renamed catalog can be recognized."""
        entries = map(as_object, self.plugins)
        return {canonical([entry.get("name"), entry.get("source")]) for entry in entries}

    def __str__(self) -> str:
        return f"settings:{self.name}"

    def to_json(self) -> JsonObject:
        return present(source="settings", name=self.name, plugins=self.plugins, owner=self.owner)


class Npm(NamedTuple):
    """Claude Code lists a marketplace of this type, but cannot fetch one."""

    package: str

    def __str__(self) -> str:
        return f"npm:{self.package}"

    def to_json(self) -> JsonObject:
        return {"source": "npm", "package": self.package}


Remote = Git | Url
Source = Git | Url | Local | Inline | Npm

_GIT = {"ref": STRING, "path": STRING, "sparsePaths": STRINGS, "skipLfs": shapes.BOOLEAN}
_URL = {"url": STRING, "headers": shapes.table(STRING), "headersHelper": STRING}
_INLINE = {"name": STRING, "plugins": shapes.ARRAY, "owner": shapes.OBJECT}
SOURCE_TYPES = {
    "github": record(_GIT | {"repo": STRING}, "repo"),
    "git": record(_GIT | {"url": STRING}, "url"),
    "url": record(_URL, "url"),
    "file": record({"path": STRING}, "path"),
    "directory": record({"path": STRING}, "path"),
    "settings": record(_INLINE, "name", "plugins"),
    "npm": record({"package": STRING}, "package"),
}
_SHAPE = shapes.tagged("source", SOURCE_TYPES)


def parse_source(value: Any) -> Source:
    shapes.require(_SHAPE(value), "invalid_source", "Invalid marketplace source")
    match value["source"]:
        case "github" | "git" as tag:
            location = value["repo" if tag == "github" else "url"]
            sparse = tuple(value["sparsePaths"]) if "sparsePaths" in value else None
            ref, path = value.get("ref"), value.get("path")
            return Git(location, tag == "github", ref, path, sparse, value.get("skipLfs"))
        case "url":
            return Url(value["url"], value.get("headers"), value.get("headersHelper"))
        case "file" | "directory" as tag:
            return Local(value["path"], tag == "file")
        case "settings":
            return Inline(value["name"], value["plugins"], value.get("owner"))
        case _:
            return Npm(value["package"])


def address_of(source: Source) -> Address | None:
    return parse_address(source.url) if isinstance(source, Remote) else None


def is_official(source: Source) -> bool:
    address = address_of(source)
    if not isinstance(source, Git) or not address or address.folded_host != "github.com":
        return False
    if source.is_shorthand and source.location.lower() == "anthropics/..":
        return False
    return [segment.lower() for segment in address.segments[:1]] == ["anthropics"]


def require_usable(source: Source) -> None:
    match source:
        case Git():
            is_usable = is_git_address(source.url)
        case Url():
            is_usable = address_of(source) is not None
        case Local() | Inline():
            is_usable = True
        case Npm():
            is_usable = False
        case _:
            assert_never(source)
    if not is_usable:
        raise MktError("invalid_source", f"Claude Code cannot use a marketplace from {source}.")


def public(source: Source) -> Source:
    """Without what is secret in its URLs and headers, those of inline entries included."""
    return parse_source(without_secrets(without_logins(source.to_json())))


def has_secret(source: Source) -> bool:
    return public(source).to_json() != source.to_json()


def storable(source: Source) -> Source:
    """Without a password, and without a `.git` that Claude Code would double."""
    match source:
        case Git(is_shorthand=True):
            return source._replace(location=source.location.removesuffix(".git"))
        case Git():
            return source._replace(location=split_login(source.url)[0])
        case Url():
            return source._replace(url=split_login(source.url)[0], fragment=None)
        case Local() | Inline() | Npm():
            return source


def anchored(source: Source, base: Path) -> Source:
    """With a relative local path resolved, as for a declaration in a project."""
    if not isinstance(source, Local) or os.path.isabs(source.path):
        return source
    return source._replace(path=os.path.normpath(base / source.path))


def matches(source: Source, declared: Source) -> bool:
    if isinstance(source, Git) and isinstance(declared, Git) and source.is_shorthand:
        is_same_repository = source.location.lower() == declared.location.lower()
        return is_same_repository and source == declared._replace(location=source.location)
    return source == declared


class Place(NamedTuple):
    location: str
    ref: str | None = None
    catalog: str | None = None


def place(source: Source) -> Place:
    match source:
        case Git():
            catalog = None if source.path == CATALOG_PATH else source.path
            return Place(_plain_address(source), source.ref or None, catalog or None)
        case Url():
            return Place(_plain_address(source), source.fragment)
        case Local():
            catalog = os.path.normpath(f"/{CATALOG_PATH}")
            return Place(f"dir:{os.path.normpath(source.path).removesuffix(catalog)}")
        case Inline() | Npm():
            return Place(str(source))


def is_same_marketplace(one: Source, other: Source) -> bool:
    """By place. An inline one has none but its name, so there a plugin in common decides."""
    if isinstance(one, Inline) and isinstance(other, Inline):
        return not one.offers or not other.offers or not one.offers.isdisjoint(other.offers)
    return place(one) == place(other)


def _plain_address(source: Remote) -> str:
    if not (address := address_of(source)):
        return str(source)
    host, path, port = address.folded_host, address.repository_path, address.port
    if host in ("github.com", "gitlab.com"):
        path, port = path.lower(), None
    return f"//{host}:{port or 22}/{path}?{address.query}"
