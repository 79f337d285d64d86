"""What people type for a source, turned into a source object."""

import re
import shlex
from collections.abc import Callable

from marketplace.model import jsontext
from marketplace.model.address import REPO, SCP, Address, is_git_address, parse_address
from marketplace.model.errors import MktError
from marketplace.model.sources import CATALOG_PATH, Git, Local, Source, Url, parse_source
from marketplace.model.text import redact, redact_json

_FORMS = "Use owner/repo, a git or https URL, or a path that starts with ./, / or ~."


def is_source(text: str) -> bool:
    """Whether a word that could be a plugin's name is a source instead."""
    return bool(re.search(r"[/\\:]", text)) or text in (".", "..", "~")


def parse_typed(text: str, local_source: Callable[[str], Source]) -> Source:
    """`local_source` looks at the disk to tell a folder from a file."""
    text = text.strip()
    if text.startswith("{"):
        return parse_source(jsontext.parse(text, "The source", "invalid_source"))
    if "\n" in text:  # not repeated, as a password may be in it
        raise _invalid("Invalid marketplace source format: it has a line break in it.")
    location, _, ref = text.partition("#")
    if re.fullmatch(SCP, text) or re.match(r"(ssh|git\+ssh|ssh\+git|file)://", text):
        if not is_git_address(location):
            raise _unreadable(text)
        return _git(location, ref)
    if re.match("https?://", text, re.IGNORECASE):
        return _from_http(text)
    if text in (".", "..") or re.match(r"\.\.?[/\\]|/|~|[A-Za-z]:[/\\]", text):
        return local_source(text)
    return _from_shorthand(text)


def as_typed(source: Source) -> str:
    """A shell word that gives this source again."""
    match source:
        case Git(location, _, ref, None, None, None):
            text = f"{location}#{ref}" if ref else location
        case Url(url, None, None, fragment):
            text = f"{url}#{fragment}" if fragment else url
        case Local(path):
            text = path
        case _:
            text = jsontext.canonical(redact_json(source.to_json()))
    return shlex.quote(redact(text))


def as_git(source: Url) -> Git:
    """The repository that a URL may name when it serves no catalog, browser pages included."""
    address = parse_address(source.url)
    page = re.fullmatch(
        r"(.+?)/(?:-/tree|src/branch|src/tag|src|tree)/([^?]+?)/?(\?.*)?", source.url
    )
    if page and address and len(address.segments) > 3:
        return _git(page[1], source.fragment or page[2])
    return _git(source.url.rstrip("/"), source.fragment)


def _from_shorthand(text: str) -> Git:
    if shorthand := re.fullmatch(rf"({REPO})(?:[#@]([^:]+))?", text):
        return Git(shorthand[1], is_shorthand=True, ref=shorthand[2])
    if "/" in text and ":" not in text and not text.startswith("@"):
        raise _invalid(f"'{text}' is not a valid GitHub owner/repo shorthand. {_FORMS}")
    advice = _FORMS
    if re.fullmatch(r"[\w.-]+:[^/].*/.*", text):
        advice += " An ssh address needs its user, or Claude Code ignores it: user@host:path."
    raise _invalid(f"Invalid marketplace source format: '{text}'. {advice}")


def _from_http(text: str) -> Git | Url:
    location, _, ref = text.partition("#")
    scheme, _, rest = location.partition(":")
    url = f"{scheme.lower()}:{rest}"
    if not (address := parse_address(url)):
        raise _unreadable(text)  # whole, or a password with a # in it would not be masked
    if url.endswith(".git") or "/_git/" in url:
        return _git(url, ref)
    host, segments = address.host.removeprefix("www."), address.segments
    if len(segments) >= 2:
        if host == "github.com" and (repository := _from_github(url, address, ref)):
            return repository
        if host == "gitlab.com" and not (address.query or "-" in segments or segments[0] == "api"):
            return _git(url.rstrip("/").removesuffix(".git") + ".git", ref)
    return Url(url, fragment=ref or None)


def _from_github(url: str, address: Address, ref: str) -> Git | None:
    """None for a link to a download, which is a catalog's URL."""
    scheme, _, authority, *_ = url.split("/")
    owner, name, *page = address.segments
    name, _, named_ref = name.partition("@")
    if page[:1] in (["tree"], ["blob"], ["commit"]):
        named_ref = "/".join(page[1:]).removesuffix(f"/{CATALOG_PATH}")
    elif page[:2] == ["releases", "tag"]:
        named_ref = "/".join(page[2:])
    elif page:
        return None
    if ref == "readme" and "tab=" in address.query:
        ref = ""
    if ref and named_ref and ref != named_ref:
        raise _invalid(f"'{url}#{ref}' names two refs: {named_ref} and {ref}.")
    return _git(f"{scheme}//{authority}/{owner}/{name.removesuffix('.git')}.git", ref or named_ref)


def _git(url: str, ref: str | None) -> Git:
    return Git(url, ref=ref or None)


def _unreadable(text: str) -> MktError:
    return _invalid(f"'{text}' is not a source: its URL can't be read.")


def _invalid(message: str) -> MktError:
    return MktError("invalid_source", message)
