"""Where a policy does less than it seems to."""

import json
import os.path
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from marketplace.audit.findings import Breach, Findings
from marketplace.audit.inventory import MarketplaceUse, Site
from marketplace.audit.lines import key_lines, lines_of
from marketplace.audit.masking import inert
from marketplace.audit.settings_files import check_row, declared_row
from marketplace.model.address import REPO
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.policy import (
    ALIASES,
    ALLOWLIST,
    BLOCKLIST,
    DECLARATIONS,
    ENABLED,
    NO_SIDELOADING,
    Policy,
    key_in_effect,
    misspellings,
)
from marketplace.model.rules import Pattern, Rule, compile_pattern, parse_rule, wildcard_owner
from marketplace.model.sources import Git, Local, Npm, Remote, Url, address_of
from marketplace.state.settings import parse_declaration
from marketplace.system import files

_Gap = tuple[str, str]  # a message and its fix


def policy_site(documents: Mapping[Path, JsonObject], findings: Findings) -> Site:
    """The marketplaces that the policy declares. Its gaps go to `findings`."""
    whole = Policy(documents.values())
    rows: dict[str, MarketplaceUse] = {}
    admitted: set[str] | None = None
    for path, document in documents.items():
        text = ""
        with suppress(OSError):  # only its line numbers are wanted
            text = files.read_text(path) or ""
        for gaps in (_key_gaps, _list_gaps):
            for breach, line in gaps(document, text, whole, admitted):
                findings.add(breach, path, line)
        if (own := Policy([document]).allowlist) is not None:
            admitted = (admitted or set()) | set(map(str, own))
        key = key_in_effect(document, DECLARATIONS)
        entries = as_object(document.get(key))
        for name, line in key_lines(text, key, entries).items():
            declaration = parse_declaration(name, entries[name], "managed", path)
            if row := declared_row(declaration, inert(str(path)), line, findings):
                check_row(name, row, findings)
                rows[name] = row
    paths = tuple(inert(str(path)) for path in documents)
    return Site("policy", findings.host, next(iter(paths), ""), list(rows.values()), [], paths)


def _key_gaps(
    document: JsonObject, text: str, whole: Policy, admitted: set[str] | None
) -> Iterator[tuple[Breach, int]]:
    at_key = partial(_at_key, text)
    for key, meant in misspellings(document).items():
        yield at_key(key, "Claude Code knows no such key, so it has no effect.", f"Write {meant}.")
    switches = as_object(document.get(ENABLED))
    for key, line in key_lines(text, ENABLED, switches).items():
        if gap := _switch_gap(key, switches[key]):
            yield Breach.of("policy-gap", key, *gap), line
    if not isinstance(document.get(ENABLED), dict | None):
        yield at_key(ENABLED, "It is not an object, so it has no effect.", 'Write {"ID": false}.')
    if admitted is None and whole.may_be_sideloaded and Policy([document]).allowlist is not None:
        message = "--plugin-dir and --plugin-url load plugins that the allowlist never sees."
        yield at_key(key_in_effect(document, ALLOWLIST), message, f'Set "{NO_SIDELOADING}": true.')
    for key, alias in ALIASES.items():
        if document.get(key) is not None and document.get(alias) is not None:
            yield at_key(alias, f"It is ignored, as the file also has {key}.", "Merge the two.")


def _list_gaps(
    document: JsonObject, text: str, whole: Policy, admitted: set[str] | None
) -> Iterator[tuple[Breach, int]]:
    at_key = partial(_at_key, text)
    for key in (key_in_effect(document, ALLOWLIST), BLOCKLIST):
        values = document.get(key)
        if not isinstance(values, list | None):
            effect = "nothing is blocked" if key == BLOCKLIST else "it allows nothing"
            yield at_key(key, f"It is not an array, so {effect}.", "Put the entries in [ ].")
        if key != BLOCKLIST and admitted and values == []:
            message = "Lists are united, so an empty one does not narrow an earlier file's."
            yield at_key(key, message, "Take the entries out of the earlier file.")
        for index, (value, line) in enumerate(_with_lines(text, key, values)):
            for gap in _entry_gaps(value, key == BLOCKLIST, whole, admitted):
                yield Breach.of("policy-gap", f"{key}[{index}]", *gap), line


def _at_key(text: str, key: str, message: str, fix: str) -> tuple[Breach, int]:
    return Breach.of("policy-gap", key, message, fix), lines_of(text, None, [key])[0]


def _switch_gap(key: str, value: object) -> _Gap | None:
    if not isinstance(value, bool | list):
        return (
            f"{json.dumps(value)} is neither true nor false, so it has no effect.",
            "Write true or false, with no quotes.",
        )
    if "*" in key:
        return (
            "A key takes no wildcard, so it has no effect.",
            f"Name each plugin, or use {BLOCKLIST}.",
        )
    if not PluginId.parse(key).marketplace:
        return "A key with no marketplace has no effect.", "Write NAME@MARKETPLACE."
    if key.count("@") > 1 or key != "".join(key.split()):
        return (
            "No plugin has that id: it takes no version and no space.",
            "Write NAME@MARKETPLACE. mkt.toml can deny a version.",
        )
    return None


def _with_lines(text: str, key: str, listed: Any) -> Iterator[tuple[Any, int]]:
    values = listed if isinstance(listed, list) else []
    positions = iter(lines_of(text, key, ("source" for v in values if "source" in as_object(v))))
    [line] = lines_of(text, None, [key])
    for value in values:
        line = next(positions) if "source" in as_object(value) else line
        yield value, line


def _entry_gaps(
    value: Any, blocks: bool, whole: Policy, admitted: set[str] | None
) -> Iterator[_Gap]:
    if not (entry := parse_rule(value)):
        message = (
            "Claude Code drops this entry: its type is unknown, or a field is missing or wrong."
        )
        yield message, "Correct the entry, or delete it."
    elif reason := _why_void(entry, blocks):
        yield f"{entry} matches nothing: {reason}.", "Correct the entry."
    elif blocks:
        yield from _evasions(entry, whole)
    else:
        if isinstance(entry, Pattern):
            yield from _loose_pattern(entry)
        if admitted is not None and str(entry) not in admitted:
            message = f"This drop-in widens the allowlist with {entry}."
            yield message, "Keep the whole allowlist in one file."


def _why_void(rule: Rule, blocks: bool) -> str | None:
    match rule:
        case Pattern(_, text) if not compile_pattern(text):
            return "it is not a JavaScript regular expression"
        case Npm():
            return "no marketplace comes from npm"
        case Git() | Url() if "*" in rule.url and not wildcard_owner(rule):
            return 'the only wildcard is "owner/*" in a github entry'
        case Git(location, is_shorthand=True) if not re.fullmatch(
            REPO, location
        ) and not wildcard_owner(rule):
            return '"repo" must be "owner/name", or "owner/*" for all of an owner'
        case Git() | Url() if not address_of(rule):
            return '"url" must be a whole address, with its scheme'
        case Local(path) if not blocks and path.startswith((".", "~")):
            return "a path must be absolute"
        case Local(path) if not blocks and path.startswith("/") and path != os.path.normpath(path):
            return 'a path cannot have ".." or a trailing slash'
    return None


def _loose_pattern(rule: Pattern) -> Iterator[_Gap]:
    pattern, is_host = rule.text, rule.field == "hostPattern"
    bare = re.sub(r"\\.|\[[^\]]*\]", "x", pattern[:1000])
    if not _is_anchored(bare, at_end=is_host):
        message = f"The pattern {pattern} is not anchored, so it admits whatever contains a match."
        yield message, f"Write it as ^(?:{pattern.strip('^$')}){'$' if is_host else ''}."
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
    start = "^" if all(option.startswith("^") for option in options) else ""
    end = "$" if all(option.endswith("$") for option in options) else ""
    return f"{start}x{end}"


def _evasions(rule: Rule, whole: Policy) -> Iterator[_Gap]:
    """An allowlist closes these, as it would have to admit the other spelling."""
    if whole.allowlist is not None:
        return
    if isinstance(rule, Local):
        twin = "A file and a directory entry also miss each other."
        yield f"A symbolic link evades {rule}. {twin}", "Use an allowlist."
    elif isinstance(rule, Pattern) and rule.field == "pathPattern":
        yield f"A symbolic link evades {rule}.", "Use an allowlist."
    elif isinstance(rule, Remote) and (address := address_of(rule)) and address.host:
        others = (f"https://{address.host}/x", f"https://x@{address.host}/y?z")
        if all(whole.blocks(Url(url)) for url in others):
            return
        pattern = re.escape(address.host).replace("\\-", "-")
        fix = f"Use an allowlist, or block the host with the hostPattern ^{pattern}$."
        if isinstance(rule, Git) and address.folded_host not in ("github.com", "gitlab.com"):
            yield f"{rule} is evaded by another scheme, other case, or with or without .git.", fix
        elif isinstance(rule, Url) and address.folded_host != "github.com":
            yield f"{rule} is evaded by adding a query or a user name to the URL.", fix
