"""Where a marketplace comes from: one type, on which sameness, policy and printing hang."""

import os.path
from functools import cached_property
from typing import Any

from marketplace.model.address import (
    Address,
    github_url,
    is_git_address,
    parse_address,
    split_login,
    without_logins,
)
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, as_text, canonical
from marketplace.model.text import redact, redact_json, without_secrets

CATALOG_PATH = ".claude-plugin/marketplace.json"
_GIT_OPTIONS = {"ref": str, "path": str, "sparsePaths": list, "skipLfs": bool}
# For each type: its required fields, then its optional ones.
FIELDS: dict[str, tuple[dict[str, type], dict[str, type]]] = {
    "github": ({"repo": str}, _GIT_OPTIONS),
    "git": ({"url": str}, _GIT_OPTIONS),
    "url": ({"url": str}, {"headers": dict, "headersHelper": str}),
    "file": ({"path": str}, {}),
    "directory": ({"path": str}, {}),
    "settings": ({"name": str, "plugins": list}, {"owner": dict}),
    "npm": ({"package": str}, {}),
}
_JSON_NAMES = {str: "a string", list: "an array", dict: "an object", bool: "true or false"}


class Source:
    def __init__(self, fields: JsonObject, fragment: str | None = None) -> None:
        self.fields = fields
        self.kind: str = fields["source"]
        self.ref = as_text(fields.get("ref"))
        self.path = as_text(fields.get("path"))
        self.sparse_paths: tuple[str, ...] = tuple(fields.get("sparsePaths", ()))
        self.fragment = fragment  # what followed a typed URL's #, should it turn out to be git

    @classmethod
    def from_json(cls, value: Any) -> "Source":
        kind = value.get("source") if isinstance(value, dict) else None
        if not isinstance(kind, str) or kind not in FIELDS:
            raise _invalid(f'a source is an object whose "source" is one of {", ".join(FIELDS)}')
        required, optional = FIELDS[kind]
        fields = {"source": kind}
        for name, expected in (required | optional).items():
            if name in value or name in required:
                if not isinstance(value.get(name), expected):
                    raise _invalid(f'"{name}" of a {kind} source must be {_JSON_NAMES[expected]}')
                fields[name] = value[name]
        source = cls(fields)
        if not all(isinstance(x, str) for x in (*source.sparse_paths, *source.headers.values())):
            raise _invalid('"sparsePaths" and "headers" hold strings only')
        return source

    def __str__(self) -> str:
        if self.is_git:
            name = self.fields.get("repo") or self.url
            details = f"@{self.ref}" * bool(self.ref) + f" ({self.path})" * bool(self.path)
            return redact(f"{self.kind}:{name}{details}")
        if self.kind == "url":
            return redact(self.url)
        prefix = "dir" if self.kind == "directory" else self.kind
        return f"{prefix}:{self.path or self.fields.get('name') or self.fields.get('package')}"

    @property
    def is_git(self) -> bool:
        return self.kind in ("github", "git")

    @property
    def is_local(self) -> bool:
        return self.kind in ("file", "directory")

    @property
    def is_inline(self) -> bool:
        return self.kind == "settings"

    @property
    def is_fetched(self) -> bool:
        return self.is_git or self.kind == "url"

    @property
    def url(self) -> str:
        if self.kind == "github":
            return github_url(self.fields["repo"])
        return str(self.fields.get("url", ""))

    @property
    def headers(self) -> JsonObject:
        return dict(self.fields.get("headers", {}))

    @cached_property
    def address(self) -> Address | None:
        return parse_address(self.url)

    @property
    def is_official(self) -> bool:
        if not self.is_git or not self.address or self.address.folded_host != "github.com":
            return False
        if self.kind == "github" and self.fields["repo"].lower() == "anthropics/..":
            return False
        return [segment.lower() for segment in self.address.segments[:1]] == ["anthropics"]

    @property
    def is_usable(self) -> bool:
        """Claude Code hides a git registration with any other kind of address."""
        return self.kind != "git" or is_git_address(self.url)

    @property
    def has_secret(self) -> bool:
        return self.public().fields != self.fields

    def public(self) -> "Source":
        """Without what is secret in its URLs and headers, those of inline entries included."""
        return Source(without_secrets(without_logins(self.fields)))

    def resembles(self, other: "Source") -> bool:
        """Whether they are one marketplace. Inline ones are, if they have a plugin in common."""
        if not (self.is_inline and other.is_inline):
            return self.place == other.place
        ours, theirs = self.inline_plugins, other.inline_plugins
        return not ours or not theirs or not ours.isdisjoint(theirs)

    @property
    def inline_plugins(self) -> set[str]:
        entries = map(as_object, self.fields.get("plugins", ()))
        return {canonical([entry.get("name"), entry.get("source")]) for entry in entries}

    def redacted(self) -> JsonObject:
        return dict(redact_json(self.fields))

    def replace(self, **changes: Any) -> "Source":
        return Source(self.fields | changes)

    def storable(self) -> "Source":
        """Without a password, and without a `.git` that Claude Code would double."""
        if self.kind == "github":
            return self.replace(repo=self.fields["repo"].removesuffix(".git"))
        return self.replace(url=split_login(self.url)[0]) if self.url else self

    def anchored(self, base: os.PathLike[str]) -> "Source":
        """With a relative local path resolved, as for a declaration in a project."""
        if not self.is_local or os.path.isabs(self.path or ""):
            return self
        return self.replace(path=os.path.normpath(os.path.join(base, self.path or "")))

    def matches(self, declared: "Source") -> bool:
        """Claude Code's test of a registration against its declaration."""

        def folded(source: Source) -> JsonObject:
            return source.fields | {"repo": source.fields.get("repo", "").lower()}

        return folded(self) == folded(declared)

    @cached_property
    def place(self) -> tuple[object, ...]:
        """Equal for every spelling of one repository and ref, URL, or folder."""
        if self.is_local:
            path = os.path.normpath(self.path or "")
            return ("local", path.removesuffix(os.path.normpath(f"/{CATALOG_PATH}")))
        if not (address := self.address):
            return (self.kind, str(self))
        host, path, port = address.folded_host, address.repository_path, address.port
        if host in ("github.com", "gitlab.com"):
            path, port = path.lower(), None
        catalog = None if self.path == CATALOG_PATH else self.path
        port = None if port == 22 else port
        return (host, port, path, address.query, self.ref or self.fragment, catalog)


def _invalid(reason: str) -> MktError:
    return MktError("invalid_source", f"Invalid marketplace source: {reason}.")
