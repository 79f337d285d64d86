"""Network addresses, split the way Claude Code compares them."""

import re
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from marketplace.model.text import is_secret_userinfo

SCP = r"([A-Za-z0-9._-]+)@([^:]+):(.+)"
REPO = r"[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?/[A-Za-z0-9._-]+"
GIT_SCHEMES = ("https", "http", "ssh", "git+ssh", "ssh+git", "scp", "file")
_DEFAULT_PORTS = {"https": 443, "http": 80}
_HOST_ALIASES = {
    "ssh.github.com": "github.com",
    "www.github.com": "github.com",
    "www.gitlab.com": "gitlab.com",
}


class Address(NamedTuple):
    scheme: str  # "scp" for user@host:path
    userinfo: str
    host: str
    port: int | None
    path: str
    query: str

    @property
    def is_http(self) -> bool:
        return self.scheme in _DEFAULT_PORTS

    @property
    def folded_host(self) -> str:
        host = self.host.rstrip(".")
        return _HOST_ALIASES.get(host, host)

    @property
    def origin(self) -> tuple[str, str, int | None]:
        return self.scheme, self.host, self.port

    @property
    def segments(self) -> list[str]:
        return [segment for segment in self.path.split("/") if segment]

    @property
    def repository_path(self) -> str:
        return self.path.strip("/").removesuffix(".git")


@lru_cache(4096)
def parse_address(url: str) -> Address | None:
    # Parsers disagree on where these end a host, so a check could pass for the wrong one.
    if "\\" in url or not url.isprintable() or url.startswith("-"):
        return None
    if scp := re.fullmatch(SCP, url):
        return Address("scp", scp[1], scp[2].lower(), None, _resolve_dots(scp[3]), "")
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    host = unquote(parts.hostname or "").lower()
    needs_host = parts.scheme != "file"
    if "://" not in url or bool(host) != needs_host or host.startswith("-"):
        return None
    return Address(
        parts.scheme,
        parts.netloc.rpartition("@")[0],
        "github.com" if host == "www.github.com" else host,
        None if port == _DEFAULT_PORTS.get(parts.scheme) else port,
        _resolve_dots(parts.path or "/"),
        parts.query,
    )


def is_git_address(url: str) -> bool:
    address = parse_address(url)
    return address is not None and address.scheme in GIT_SCHEMES


def split_login(url: str) -> tuple[str, tuple[str, str] | None]:
    """The URL without its secret, and the user name and password that it carried."""
    address = parse_address(url)
    if not address or not is_secret_userinfo(address.userinfo):
        return url, None
    user, _, password = address.userinfo.partition(":")
    if not address.is_http:  # ssh needs the user, and has no use for a password
        return url.replace(f"{address.userinfo}@", f"{user}@", 1), None
    return url.replace(f"{address.userinfo}@", "", 1), (unquote(user), unquote(password))


def without_logins(value: Any) -> Any:
    """A text or JSON value, less the passwords of the URLs in it."""
    if isinstance(value, str):
        return re.sub(r'[a-z+]+://[^\s"]+', lambda url: split_login(url[0])[0], value)
    if isinstance(value, dict):
        return {key: without_logins(item) for key, item in value.items()}
    return list(map(without_logins, value)) if isinstance(value, list) else value


def github_url(repo: str) -> str:
    return f"https://github.com/{repo.removesuffix('.git')}.git"


def _resolve_dots(path: str) -> str:
    kept: list[str] = []
    for segment in path.split("/"):
        dots = segment.lower().replace("%2e", ".")
        if dots == ".." and kept not in ([], [""]):
            kept.pop()
        elif dots not in (".", ".."):
            kept.append(segment)
    return "/".join(kept)
