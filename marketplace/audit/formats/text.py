"""A summary for the terminal, as short for thousands of checkouts as for ten."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from marketplace.audit.findings import Finding
from marketplace.audit.inventory import Impact
from marketplace.audit.masking import inert
from marketplace.audit.report import Report
from marketplace.model.risks import SEVERITIES
from marketplace.model.text import abridged, plural

_SHOWN = {"error": 4, "warning": 3, "note": 2}
_ALL_SHOWN = 15  # kinds of finding, up to which none is left out
_PLACES_SHOWN = {"error": 3, "warning": 1, "note": 1}
_MOST_USED = 5
_WAIVERS_SHOWN = 10
_CHANGES_SHOWN = 15
_PLACES = {
    "checkouts": "checkout",
    "configurations": "configuration folder",
    "seeds": "seed",
    "catalogs": "catalog",
}


def render(report: Report) -> bytes:
    return "".join(f"{line}\n" for line in lines(report)).encode()


def lines(report: Report) -> list[str]:
    body = _findings(report) if report.changes is None else _changes(report, report.changes)
    return [inert(line) for line in (*headline(report), *body)]


def headline(report: Report) -> list[str]:
    summary = report.summary
    places = [plural(summary[key], noun) for key, noun in _PLACES.items() if summary[key]]
    hosts = f" on {summary['hosts']:,} hosts" if summary["hosts"] > 1 else ""
    found = [plural(summary[f"{severity}s"], severity) for severity in SEVERITIES]
    kinds = [plural(summary[f"{noun}s"], noun) for noun in ("marketplace", "plugin")]
    if not places and any(site.kind == "policy" for site in report.sites):
        places = ["a policy"]
    verdict = f"{', '.join(found)}." if report.findings else "No findings."
    if report.known:
        verdict = (
            f"New: {verdict[0].lower()}{verdict[1:]} {len(report.known):,} more in the baseline."
        )
    if report.waived:
        verdict += f" {len(report.waived):,} waived."
    return [f"Audited {', '.join(places) or 'nothing'}{hosts}: {', '.join(kinds)}.", verdict]


def _findings(report: Report) -> Iterator[str]:
    if len(report.use) > 1:
        used = (f"{name} ({count:,})" for name, count, _ in report.use[:_MOST_USED])
        yield f"Most used: {', '.join(used)}"
    by_rule = groupby(report.findings, lambda f: (f.severity, f.rule))
    rules = [(severity, rule, _alike(found)) for (severity, rule), found in by_rule]
    is_short = sum(len(groups) for _, _, groups in rules) <= _ALL_SHOWN
    is_cut = False
    for severity, rule, groups in rules:
        limit, places = _ALL_SHOWN if is_short else _SHOWN[severity], _PLACES_SHOWN[severity]
        yield from ("", f"{severity}: {rule} ({sum(map(len, groups)):,})")
        said = None
        for group in groups[:limit]:
            if said != _text(group[0]):
                said = _text(group[0])
                yield f"  {said}"
            yield from _where(report, group, places)
            yield f"    fix: {group[0].fix}"
        if hidden := sum(map(len, groups[limit:])):
            yield f"  … and {hidden:,} more"
        is_cut = is_cut or bool(hidden) or len(groups[0]) > places
    yield from _waived(report.waived)
    if is_cut:
        yield from ("", "For every finding and the inventory, add `-o report.html` or `--json`.")


def _alike(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Those that say the same and have the same fix, the most frequent first."""
    groups: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[_text(finding), finding.fix].append(finding)
    return sorted(groups.values(), key=len, reverse=True)


def _text(finding: Finding) -> str:
    subject = "" if finding.subject == finding.file else f"{finding.subject}: "
    return subject + finding.message


def _where(report: Report, group: list[Finding], shown: int) -> list[str]:
    lines = [
        f"    at {_place(report, each.host, each.file)}{f':{each.line}' if each.line else ''}"
        for each in group[:shown]
    ]
    if len(group) > shown:
        lines[-1] += f" and {len(group) - shown:,} more"
    return lines


def _waived(waived: list[Finding]) -> Iterator[str]:
    counts = Counter(f"{finding.rule} {finding.subject}: {finding.waiver}" for finding in waived)
    if counts:
        yield from ("", f"waived ({len(waived):,})")
    for text, count in counts.most_common(_WAIVERS_SHOWN):
        yield f"  {text}" if count == 1 else f"  {text}, in {count:,} places"
    if len(counts) > _WAIVERS_SHOWN:
        yield f"  … and {len(counts) - _WAIVERS_SHOWN:,} more"


def _changes(report: Report, changes: list[Impact]) -> Iterator[str]:
    if not changes:
        yield from ("", "Nobody loses or gains a plugin.")
    for verb in ("loses", "gains"):
        groups: dict[tuple[str, str], list[Impact]] = defaultdict(list)
        for change in changes:
            if change.change == verb:
                groups[change.plugin, change.reason].append(change)
        if not groups:
            continue
        places = len({(c.host, c.site) for group in groups.values() for c in group})
        plugins = plural(len({plugin for plugin, _ in groups}), "plugin")
        yield from ("", f"{plural(places, 'place')} would {verb.removesuffix('s')} {plugins}:")
        ranked = sorted(groups.values(), key=len, reverse=True)
        for group in ranked[:_CHANGES_SHOWN]:
            named = [_place(report, change.host, change.site) for change in group]
            yield f"  {group[0].plugin}: {group[0].reason}"
            yield f"    {abridged(named, 3)}"
        if len(ranked) > _CHANGES_SHOWN:
            yield f"  … and {len(ranked) - _CHANGES_SHOWN:,} more. `-o changes.csv` lists all."
    if report.findings:
        yield from ("", "For the findings under this policy, leave out --against.")


def _place(report: Report, host: str, path: str) -> str:
    if host != report.host or report.summary["hosts"] > 1:
        return f"{host}:{path}"
    return path.removeprefix(os.path.join(os.getcwd(), ""))
