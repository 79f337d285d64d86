"""One entry of a policy's allowlist or blocklist, and the sources that it matches."""

import os.path
import re
from functools import cache
from typing import Any, Final, Literal, NamedTuple

from marketplace.model.address import Address
from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_object
from marketplace.model.sources import (
    Git,
    Inline,
    Local,
    Remote,
    Source,
    Url,
    address_of,
    parse_source,
)

SKILLS_FOLDERS: Final = "skills-dir"
_MAX_SUBJECT = 4096  # the pattern engine backtracks and has no time limit


class Pattern(NamedTuple):
    field: Literal["hostPattern", "pathPattern"]
    text: str

    def __str__(self) -> str:
        return f"{self.field}:{self.text}"


Rule = Source | Pattern | Literal["skills-dir"]


def parse_rule(value: Any) -> Rule | None:
    """None for an entry that Claude Code drops."""
    tag = as_object(value).get("source")
    if tag in ("hostPattern", "pathPattern"):
        return Pattern(tag, value[tag]) if isinstance(value.get(tag), str) else None
    if tag == SKILLS_FOLDERS:
        return SKILLS_FOLDERS
    try:
        return parse_source(value)
    except MktError:
        return None


@cache
def compile_pattern(pattern: str) -> Any:
    """A JavaScript regular expression, or None where JavaScript refuses it."""
    import regress

    try:
        return regress.Regex(pattern)
    except (regress.RegressError, UnicodeError):
        return None


def admits(rule: Rule, source: Source) -> bool:
    """The allowlist's test, which is narrow."""
    match rule, source:
        case Pattern() as pattern, _:
            return _is_found(pattern, source, fold=False)
        case Git() as ours, Git() as theirs:
            return _admits_repository(ours, theirs)
        case Url() as ours, Url():
            return address_of(ours) is not None and address_of(ours) == address_of(source)
        case Local(), Local():
            return rule == source
        case Inline(name, plugins), Inline() as inline:
            return (name, plugins) == (inline.name, inline.plugins)
    return False


def blocks(rule: Rule, source: Source) -> bool:
    """The blocklist's test, which is wide."""
    match rule, source:
        case Pattern() as pattern, _:
            return _is_found(pattern, source, fold=True)
        case (Git() | Url()) as ours, (Git() | Url()) as theirs:
            return _blocks_remote(ours, theirs)
        case Local(path, is_file), Local() as local:
            is_same_path = os.path.normpath(path) == os.path.normpath(local.path)
            return is_same_path and is_file == local.is_file
        case Inline(name), Inline() as inline:
            return name == inline.name
    return False


def wildcard_owner(rule: Rule) -> str | None:
    if not isinstance(rule, Git) or not rule.is_shorthand:
        return None
    match = re.fullmatch(r"([^/*]+)/\*", rule.location)
    return match[1] if match else None


def _admits_repository(rule: Git, source: Git) -> bool:
    (ref, path), (their_ref, their_path) = _ref_and_path(rule), _ref_and_path(source)
    if rule.is_shorthand != source.is_shorthand or ref != their_ref:
        return False
    if wildcard := wildcard_owner(rule):
        owner, _, name = source.location.partition("/")
        is_named = name not in ("", ".", "..") and "/" not in name
        return owner == wildcard and is_named and path in (None, their_path)
    if rule.is_shorthand:
        return rule.location.lower() == source.location.lower() and path == their_path
    ours, theirs = address_of(rule), address_of(source)
    if not ours or not theirs or path != their_path:
        return False
    return ours == (theirs._replace(userinfo=ours.userinfo) if ours.is_http else theirs)


def _blocks_remote(rule: Remote, source: Remote) -> bool:
    ours, theirs = address_of(rule), address_of(source)
    if not ours or not theirs:
        return False
    if isinstance(rule, Url) and admits(rule, source):
        return True
    (ref, path), (their_ref, their_path) = _ref_and_path(rule), _ref_and_path(source)
    if ref not in (None, their_ref) or path not in (None, their_path):
        return False
    blocked = _identity(ours)
    asked = _download_identity(theirs) if isinstance(source, Url) else _identity(theirs)
    if blocked and asked:
        if wildcard := wildcard_owner(rule):
            return asked.rpartition("/")[0] == f"github.com/{wildcard.lower()}"
        return blocked == asked
    if isinstance(source, Url) or source.is_shorthand:
        return False
    suffix = ".git" if isinstance(rule, Url) else ""
    return _loosely(ours, suffix) == _loosely(theirs, suffix)


def _ref_and_path(source: Remote) -> tuple[str | None, str | None]:
    """An empty one counts as absent."""
    return (source.ref or None, source.path or None) if isinstance(source, Git) else (None, None)


def _is_found(pattern: Pattern, source: Source, *, fold: bool) -> bool:
    subjects, address = set(), address_of(source)
    if pattern.field == "pathPattern" and isinstance(source, Local):
        subjects = {source.path}
    elif pattern.field == "hostPattern" and address and address.host:
        subjects = {address.host, address.folded_host} if fold else {address.host}
    compiled = compile_pattern(pattern.text) if subjects else None
    texts = (subject[:_MAX_SUBJECT].encode(errors="replace").decode() for subject in subjects)
    return compiled is not None and any(compiled.find(text) for text in texts)


def _identity(address: Address) -> str | None:
    if address.folded_host not in ("github.com", "gitlab.com"):
        return None
    return f"{address.folded_host}/{address.path.lower().strip('/').removesuffix('.git')}"


def _download_identity(address: Address) -> str | None:
    if address.folded_host not in ("github.com", "raw.githubusercontent.com"):
        return None
    return "github.com/" + "/".join(address.segments[:2]).lower().removesuffix(".git")


def _loosely(address: Address, suffix: str) -> Address:
    path = address.path if address.scheme == "scp" else address.path.rstrip("/")
    return address._replace(userinfo="", path=path.removesuffix(suffix))
