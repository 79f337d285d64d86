"""Where a policy does less than it seems to."""

import os.path
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from marketplace.audit.findings import Fault, Findings
from marketplace.audit.layers import check_row, declared_row
from marketplace.audit.lines import key_lines, lines_of
from marketplace.audit.masking import inert
from marketplace.audit.sites import MarketplaceUse, Site
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.policy import (
    ALIASES,
    ALLOWLIST,
    BLOCKLIST,
    DECLARATIONS,
    PATTERNS,
    Policy,
    compile_pattern,
    describe_entry,
    key_in_effect,
    misspellings,
    parse_entry,
)
from marketplace.model.sources import Source
from marketplace.state.settings import read_declaration
from marketplace.system import files

_Gap = tuple[str, str]  # a message and its fix


def policy_site(documents: dict[Path, JsonObject], findings: Findings) -> Site:
    """The marketplaces that the policy declares. Its gaps go to `findings`."""
    whole = Policy(documents.values())
    rows: dict[str, MarketplaceUse] = {}
    admitted: set[str] | None = None
    for path, document in documents.items():
        text = ""
        with suppress(OSError):  # only its line numbers are wanted
            text = files.read_text(path) or ""
        for fault, line in _document_gaps(document, text, whole, admitted):
            findings.add(fault, path, line)
        if (own := Policy([document]).allowlist) is not None:
            admitted = (admitted or set()) | set(map(describe_entry, own))
        key = key_in_effect(document, DECLARATIONS)
        entries = as_object(document.get(key))
        for name, line in key_lines(text, key, entries).items():
            declaration = read_declaration(name, entries[name], "managed", path)
            if row := declared_row(declaration, inert(str(path)), line, findings):
                check_row(name, row, findings)
                rows[name] = row
    paths = tuple(inert(str(path)) for path in documents)
    return Site("policy", findings.host, "".join(paths[:1]), list(rows.values()), [], paths)


def _document_gaps(
    document: JsonObject, text: str, whole: Policy, admitted: set[str] | None
) -> Iterator[tuple[Fault, int]]:
    def at_key(key: str, message: str, fix: str) -> tuple[Fault, int]:
        return Fault.of("policy-gap", key, message, fix), lines_of(text, None, [key])[0]

    for key, meant in misspellings(document).items():
        yield at_key(key, "Claude Code knows no such key, so it has no effect.", f"Write {meant}.")
    for key, alias in ALIASES.items():
        if document.get(key) is not None and document.get(alias) is not None:
            yield at_key(alias, f"It is ignored, as the file also has {key}.", "Merge the two.")
    for key in (key_in_effect(document, ALLOWLIST), BLOCKLIST):
        values = document.get(key)
        if not isinstance(values, list):
            effect = "nothing is blocked" if key == BLOCKLIST else "it allows nothing"
            if values is not None:
                yield at_key(key, f"It is not an array, so {effect}.", "Put the entries in [ ].")
            continue
        if key != BLOCKLIST and admitted and not values:
            message = "Lists are united, so an empty one does not narrow an earlier file's."
            yield at_key(key, message, "Take the entries out of the earlier file.")
        lines = lines_of(text, key, ["source"] * sum("source" in as_object(v) for v in values))
        positions, line = iter(lines), lines_of(text, None, [key])[0]
        for index, value in enumerate(values):
            line = next(positions) if "source" in as_object(value) else line
            for gap in _entry_gaps(value, key == BLOCKLIST, whole, admitted):
                yield Fault.of("policy-gap", f"{key}[{index}]", *gap), line


def _entry_gaps(
    value: Any, blocks: bool, whole: Policy, admitted: set[str] | None
) -> Iterator[_Gap]:
    if not (entry := parse_entry(value)):
        message = (
            "Claude Code drops this entry: its type is unknown, or a field is missing or wrong."
        )
        yield message, "Correct the entry, or delete it."
    elif reason := _why_void(entry, blocks):
        yield f"{describe_entry(entry)} matches nothing: {reason}.", "Correct the entry."
    elif blocks:
        yield from _evasions(entry, whole)
    else:
        if entry.kind in PATTERNS:
            yield from _loose_pattern(entry.kind, entry.fields[entry.kind])
        if admitted is not None and describe_entry(entry) not in admitted:
            message = f"This drop-in widens the allowlist with {describe_entry(entry)}."
            yield message, "Keep the whole allowlist in one file."


def _why_void(entry: Source, blocks: bool) -> str | None:
    repo = entry.fields.get("repo", "")
    if entry.kind in PATTERNS and not compile_pattern(entry.fields[entry.kind]):
        return "it is not a JavaScript regular expression"
    if entry.kind == "npm":
        return "no marketplace comes from npm"
    if "*" in entry.url and not re.fullmatch(r"[^/*]+/\*", repo):
        return 'the only wildcard is "owner/*" in a github entry'
    path = entry.path or ""
    if entry.is_local and not blocks and path.startswith((".", "~")):
        return "a path must be absolute"
    if entry.is_local and not blocks and path.startswith("/") and path != os.path.normpath(path):
        return 'a path cannot have ".." or a trailing slash'
    return None


def _loose_pattern(kind: str, pattern: str) -> Iterator[_Gap]:
    bare = re.sub(r"\\.|\[[^\]]*\]", "x", pattern[:1000])
    is_host = kind == "hostPattern"
    if not _is_anchored(bare, at_end=is_host):
        message = f"The pattern {pattern} is not anchored, so it admits whatever contains a match."
        yield message, f"Write it as ^(?:{pattern.strip('^$')}){'$' * is_host}."
    elif is_host and re.search(r"\.(?![*+{])", bare):
        message = f"A dot in the pattern {pattern} matches any character, and so other hosts."
        yield message, "Put a backslash before each dot."


def _is_anchored(bare: str, *, at_end: bool) -> bool:
    """Each alternative must be. `bare` has no escapes and no character classes."""
    while (flat := re.sub(r"\((?:\?:)?([^()]*)\)", _flattened, bare)) != bare:
        bare = flat
    return all(p.startswith("^") and (p.endswith("$") or not at_end) for p in bare.split("|"))


def _flattened(group: re.Match[str]) -> str:
    options = group[1].split("|")
    start, end = all(o.startswith("^") for o in options), all(o.endswith("$") for o in options)
    return f"{'^' * start}x{'$' * end}"


def _evasions(entry: Source, whole: Policy) -> Iterator[_Gap]:
    """An allowlist closes these, as it would have to admit the other spelling."""
    if whole.allowlist is not None:
        return
    address = entry.address
    if entry.is_local or entry.kind == "pathPattern":
        twin = " A file and a directory entry also miss each other." * entry.is_local
        yield f"A symbolic link evades {describe_entry(entry)}.{twin}", "Use an allowlist."
    elif address and address.host:
        others = (f"https://{address.host}/x", f"https://x@{address.host}/y?z")
        if all(whole.blocks(Source({"source": "url", "url": url})) for url in others):
            return
        pattern = re.escape(address.host).replace("\\-", "-")
        fix = f"Use an allowlist, or block the host with the hostPattern ^{pattern}$."
        if entry.kind == "git" and address.folded_host not in ("github.com", "gitlab.com"):
            yield f"{entry} is evaded by another scheme, other case, or with or without .git.", fix
        elif entry.kind == "url" and address.folded_host != "github.com":
            yield f"{entry} is evaded by adding a query or a user name to the URL.", fix
