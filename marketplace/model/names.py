"""Which names a marketplace may take."""

import re
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.ids import INTERNAL_MARKETPLACES, NAME
from marketplace.model.sources import Git, Inline, Local, Source, is_official
from marketplace.model.text import CONTROL, printable

RESERVED = frozenset({
    "agent-skills", "anthropic-agent-skills", "anthropic-marketplace",
    "anthropic-plugin-directory", "anthropic-plugins", "claude-code-marketplace",
    "claude-code-plugins", "claude-community", "claude-for-financial-services",
    "claude-for-legal", "claude-plugin-directory", "claude-plugins-community",
    "claude-plugins-official", "claude-tag-plugins", "financial-services-plugins",
    "first-party-plugins", "healthcare", "knowledge-work-plugins", "life-sciences",
})  # fmt: skip
# Settings may name its plugins without declaring it.
OFFICIAL = "claude-plugins-official"
OFFICIAL_SOURCE = Git(f"anthropics/{OFFICIAL}", is_shorthand=True)
_PACKAGE_MANAGERS = ("npm", "pip", "uv", "cargo", "github", "gh")
_JS_MEMBERS = (
    "constructor", "toString", "toLocaleString", "valueOf",
    "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable",
)  # fmt: skip
_RULES = {
    "empty": "is empty, and a marketplace must have a name",
    "space": "cannot contain spaces",
    "control": "holds a control or bidirectional-formatting character",
    "path": 'cannot contain path separators or ".."',
    "impersonation": "impersonates an official Anthropic/Claude marketplace",
    "internal": "is reserved for Claude Code's own use",
    "reserved": "is reserved for official Anthropic marketplaces (github.com/anthropics)",
    "directory": "is reserved for the built-in Anthropic Directory",
    "spelling": "is another spelling of a reserved marketplace name",
    "claudeai": 'is not allowed: names starting with "claudeai-" are reserved',
    "charset": "must start with a letter or digit and hold only those, '.', '_' and '-'",
    "js-member": "is not allowed: Claude Code reserves this name",
    "lookalike": "looks like a reserved or official name when digits or I are read as letters",
}
# Claude Code applies these each time it reads a catalog, the others only when it adds one.
SCHEMA_RULES = ("empty", "space", "control", "path", "impersonation", "internal")
_LOAD_RULES = ("reserved", "directory", "spelling", "charset")
_LETTERS = str.maketrans("0345789", "oeastbg")


class Refusal(NamedTuple):
    name: str
    reason: str

    def __str__(self) -> str:
        rule = _RULES[self.reason]
        return f'Marketplace name "{printable(self.name)}" {rule} (rule: {self.reason}).'

    def error(self, source: Source) -> MktError:
        if isinstance(source, Inline):
            fix = "It is declared in settings: `mkt migrate` renames it and loses nothing."
        else:
            fix = f'Its publisher must change "name" in the marketplace.json of {source}.'
        code = "manifest_invalid" if self.reason in SCHEMA_RULES else "error_unknown"
        return MktError(code, f"{self} {fix}", reason=self.reason)


def refusal(name: str, source: Source) -> Refusal | None:
    reason = _claude_codes_reason(name, is_official(source))
    if not reason and name.lower() not in RESERVED and _is_lookalike(name):
        reason = "lookalike"
    return Refusal(name, reason) if reason else None


def load_refusal(name: str, catalog_name: str, source: Source) -> Refusal | None:
    """Why Claude Code loads no plugin of a marketplace that is already registered."""
    own, registered = (_claude_codes_reason(n, is_official(source)) for n in (catalog_name, name))
    if own in SCHEMA_RULES:
        return Refusal(catalog_name, own)
    return Refusal(name, registered) if registered in _LOAD_RULES else None


def check(name: str, source: Source) -> None:
    if refused := refusal(name, source):
        raise refused.error(source)


def caution(name: str) -> str | None:
    """A warning about a name that passes."""
    if name.lower() in _PACKAGE_MANAGERS:
        return f'Other versions of Claude Code reserve the marketplace name "{name}".'
    twin = next((r for r in sorted(RESERVED) if _letters(r) == _letters(name)), None)
    if twin and name.lower() != twin:
        return f'"{name}" resembles the reserved name "{twin}", but is not Anthropic\'s.'
    return None


def check_clashes(name: str, source: Source, registered: Mapping[str, Source]) -> None:
    """Refuse a name whose folder Claude Code would confuse with another marketplace's."""
    for other, other_source in registered.items():
        if other == name or isinstance(source, Local):
            continue
        if other.lower().rstrip(".") == name.lower().rstrip("."):
            message = f'"{name}" collides with the registered marketplace "{other}"'
            raise _clash("name_taken", "case", message, other)
        if _download_folder(source) == other and not isinstance(other_source, Local):
            message = f'Cannot add {source}: its clone directory name "{other}" is the registered '
            raise _clash("error_unknown", "download-folder", f"{message}marketplace's", other)
        if _download_folder(other_source) == name:
            message = f'Can\'t use the marketplace name "{name}": {other_source} downloads there'
            raise _clash("error_unknown", "download-folder", message, other)


def readings(name: str) -> set[str]:
    """What a hurried reader may take the name for. A 1 passes for either l or i."""
    options = [""]
    for position, piece in enumerate(re.split("([1I])", name, maxsplit=8)):
        letters = ("l", "i") if position % 2 else (piece.lower().translate(_LETTERS),)
        options = [option + letter for option in options for letter in letters]
    return set(options)


def propose(name: str) -> str:
    """A name that passes: what is left of a refused one without the words that claim too much."""
    claims = "claude|anthropic|official|^plugins?$|^marketplaces?$"
    words = re.findall("[a-z0-9]+", name.lower())
    own = [word for word in words if not any(re.search(claims, read) for read in readings(word))]
    inline = Inline("", [])
    candidates = ("-".join(own), "-".join(["team", *own]))
    return next((c for c in candidates if not refusal(c, inline) and not caution(c)), "team")


def _claude_codes_reason(name: str, official: bool) -> str | None:
    low = name.lower()
    dashed = re.sub("[^a-z0-9_-]", "-", low)
    fold = dashed[: len(low.rstrip("."))]
    verdicts = {
        "empty": not name,
        "space": " " in name,
        "control": not name.isprintable() and re.search(CONTROL, name),
        "path": "/" in name or "\\" in name or ".." in name or name == ".",
        "impersonation": low not in RESERVED and _impersonates(name),
        "internal": low in INTERNAL_MARKETPLACES,
        "reserved": low in RESERVED and not official,
        "directory": fold == "anthropic-plugin-directory",
        "spelling": fold in RESERVED and low not in RESERVED,
        "claudeai": dashed.startswith("claudeai-"),
        "charset": not re.fullmatch(NAME, name),
        "js-member": name in _JS_MEMBERS,
    }
    return next((reason for reason, applies in verdicts.items() if applies), None)


def _impersonates(name: str) -> bool:
    if not name.isascii():
        return True
    low = name.lower()
    letters = _letters(low)
    if "claude" not in letters and "anthropic" not in letters:
        return False
    brand, shop = "(claude|anthropic)", "(plugins|marketplace)"
    openings = accumulate(re.findall("[a-z0-9]+", low)[:24])
    return bool(
        re.search(f"official{brand}|{brand}official", letters)
        or re.match(f"[^a-z0-9]*{brand}[^a-z0-9]*{shop}", low)
        or any(re.fullmatch(f"{brand}{shop}s?", opening) for opening in openings)
    )


def _is_lookalike(name: str) -> bool:
    taken = ("impersonation", "reserved", "directory", "spelling", "claudeai")
    others = (r for r in readings(name) if r != name.lower())
    return any(_claude_codes_reason(reading, official=False) in taken for reading in others)


def _letters(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def _download_folder(source: Source) -> str | None:
    if isinstance(source, Git) and source.is_shorthand:
        return re.sub("[/.]", "-", source.location)
    return None


def _clash(code: str, reason: str, message: str, other: str) -> MktError:
    fix = f"Its publisher can rename it, or you can run `mkt marketplace remove {other}`."
    return MktError(code, f"{message}. {fix}", reason=reason)
