"""mkt.toml: the content that an organization denies, and how it weighs an audit's findings."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from marketplace.model import ranges, shapes
from marketplace.model.content import HASH
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.ids import NAME, PluginId
from marketplace.model.jsontext import BOM, as_list, as_object
from marketplace.model.risks import SEVERITIES, Severity
from marketplace.model.shapes import STRING, TEXT, Fault, matching, record, where

INVALID = "rules_invalid"


class Denial(NamedTuple):
    plugin: str | None = None
    version: str | None = None
    hash: str | None = None
    reason: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.plugin, self.version, self.hash)))

    @property
    def cause(self) -> str:
        reason = f": {self.reason.rstrip('.')}" if self.reason else ""
        return f"Your organization denies {self}{reason}."

    def names(self, plugin: PluginId) -> bool:
        return not self.plugin or PluginId.parse(self.plugin).selects(plugin)

    def covers(self, version: str | None) -> bool:
        """A version that was taken from a tag or a command ends in a commit or a hash."""
        if not self.version or not version:
            return not self.version
        spellings = {version, re.sub("-[0-9a-f]{12}$", "", version)}
        return any(ranges.includes(self.version, spelling) for spelling in spellings)


class Waiver(NamedTuple):
    rule: str
    subject: str | None
    path: str | None
    until: date | None  # its last day
    reason: str
    file: str
    line: int


class Weight(NamedTuple):
    rule: str
    severity: Severity
    file: str
    line: int


class Rulebook(NamedTuple):
    denials: Sequence[Denial] = ()
    waivers: Sequence[Waiver] = ()
    weights: Sequence[Weight] = ()

    def denial(
        self, plugin: PluginId, version: str | None, hashes: Callable[[], Collection[str]]
    ) -> Denial | None:
        """`hashes` are those that the content may have. It is called only if they matter."""
        near = [each for each in self.denials if each.names(plugin) and each.covers(version)]
        known = hashes() if any(each.hash for each in near) else ()
        return next((each for each in near if not each.hash or each.hash in known), None)

    def check(
        self, plugin: PluginId, version: str | None, hashes: Callable[[], Collection[str]]
    ) -> None:
        if denial := self.denial(plugin, version, hashes):
            raise MktError("plugin_denied", denial.cause)

    def require_known(self, rules: Collection[str]) -> None:
        named: list[Waiver | Weight] = [*self.waivers, *self.weights]
        for each in named:
            if each.rule not in rules:
                cause = f'there is no rule "{each.rule}".{did_you_mean(each.rule, rules)}'
                raise _invalid(each.file, each.line, cause)


def _day(value: Any) -> date | None:
    """People also write it in quotes, or with a time."""
    with suppress(ValueError):
        return date.fromisoformat(str(value)[:10])
    return None


_DENY = {
    "plugin": matching(f"{NAME}(@{NAME})?", "must be NAME or NAME@MARKETPLACE, with no wildcard"),
    "version": where(TEXT, ranges.is_range, "must be a version or an npm range"),
    "hash": matching(HASH, 'must be "sha256:" and 64 hex digits, as `mkt details` prints it'),
    "reason": STRING,
}
_UNTIL = where(lambda _: (), _day, "must be a date, such as 2027-06-01")
_WAIVE = {"rule": STRING, "subject": TEXT, "path": TEXT, "until": _UNTIL, "reason": STRING}
_SECTIONS = {
    "deny": shapes.array(
        where(record(_DENY), lambda row: row.keys() & {"plugin", "hash"}, "needs plugin or hash")
    ),
    "waive": shapes.array(record(_WAIVE, "rule")),
    "severity": shapes.table(shapes.one_of(*SEVERITIES)),
}


def parse_rulebook(text: str, file: str) -> Rulebook:
    import tomllib

    try:
        data = tomllib.loads(text := text.removeprefix(BOM))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise MktError(INVALID, f"{file} is not valid TOML: {error}.") from None
    lines = _Lines(text)
    for path, cause in _faults(data):
        raise _invalid(file, lines.of(*path), cause)
    waivers = [
        Waiver(
            row["rule"],
            row.get("subject"),
            row.get("path"),
            _day(row.get("until")),
            row.get("reason", ""),
            file,
            lines.of("waive", index, "rule"),
        )
        for index, row in enumerate(data.get("waive", ()))
    ]
    weights = [
        Weight(rule, severity, file, lines.of("severity", rule))
        for rule, severity in data.get("severity", {}).items()
    ]
    return Rulebook([Denial(**row) for row in data.get("deny", ())], waivers, weights)


def _faults(data: dict[str, Any]) -> Iterator[tuple[Sequence[str | int], str]]:
    """Unknown keys first, since one that is misspelt also seems to be missing."""
    yield from _unknown_keys((), data, _SECTIONS)
    for section, known in (("deny", _DENY), ("waive", _WAIVE)):
        if isinstance(data.get(section), dict):
            yield (section,), f"write [[{section}]], with two brackets."
        for index, row in enumerate(as_list(data.get(section))):
            yield from _unknown_keys((section, index), as_object(row), known)
    for fault in record(_SECTIONS)(data):
        yield fault.path, f"{_key_of(fault)} {fault.message}."


def _unknown_keys(
    path: tuple[str | int, ...], table: Mapping[str, object], known: Collection[str]
) -> Iterator[tuple[Sequence[str | int], str]]:
    for key in table:
        if key not in known:
            advice = did_you_mean(key, known) or f" The keys here: {', '.join(known)}."
            yield (*path, key), f'there is no key "{key}".{advice}'


def _key_of(fault: Fault) -> str:
    last = fault.path[-1]
    return f'"{last}"' if isinstance(last, str) else f"this [[{fault.path[0]}]]"


class _Lines:
    """Where a key stands, which tomllib does not tell."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._headers: dict[str, list[int]] = {}
        for number, line in enumerate(self._lines):
            if header := re.match(r"""\s*\[+\s*["']?([\w-]+)""", line):
                self._headers.setdefault(header[1], []).append(number)

    def of(self, section: str | int, *rest: str | int) -> int:
        index = rest[0] if rest and isinstance(rest[0], int) else 0
        headers = self._headers.get(str(section), [])
        start = headers[index] if index < len(headers) else 0
        key = rest[-1] if rest and isinstance(rest[-1], str) else section
        pattern = re.compile(rf"""(^|[\[{{,.])\s*["']?{re.escape(str(key))}["']?\s*[=.\]]""")
        for number in range(start, len(self._lines)):
            line = self._lines[number].strip()
            if number > start and headers and line.startswith("[["):
                break
            if not line.startswith("#") and pattern.search(line):
                return number + 1
        return start + 1


def _invalid(file: str, line: int, cause: str) -> MktError:
    return MktError(INVALID, f"{file}, line {line}: {cause}", line=line)
