"""A summary for the terminal, as short for thousands of checkouts as for ten."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from marketplace.audit.findings import Finding
from marketplace.audit.inventory import Impact
from marketplace.audit.masking import inert
from marketplace.audit.report import Report
from marketplace.model.risks import SEVERITIES
from marketplace.model.text import abridged, plural

_SHOWN = {"error": 4, "warning": 3, "note": 2}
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
    is_cut = False
    for (severity, rule), found in groupby(report.findings, lambda f: (f.severity, f.rule)):
        groups: dict[str, list[Finding]] = defaultdict(list)
        for finding in found:
            subject = "" if finding.subject == finding.file else f"{finding.subject}: "
            groups[subject + finding.message].append(finding)
        ranked, limit = sorted(groups, key=lambda text: -len(groups[text])), _SHOWN[severity]
        yield from ("", f"{severity}: {rule} ({sum(map(len, groups.values())):,})")
        for text in ranked[:limit]:
            first, *rest = groups[text]
            where = _place(report, first.host, first.file)
            where += f":{first.line}" if first.line else ""
            yield f"  {text}"
            yield f"    at {where} and {len(rest):,} more" if rest else f"    at {where}"
            yield f"    fix: {first.fix}"
        if hidden := sum(len(groups[text]) for text in ranked[limit:]):
            yield f"  … and {hidden:,} more"
        is_cut = is_cut or bool(hidden) or len(groups[ranked[0]]) > 1
    yield from _waived(report.waived)
    if is_cut:
        yield from ("", "For every finding and the inventory, add `-o report.html` or `--json`.")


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


def _place(report: Report, host: str, path: str) -> str:
    if host != report.host or report.summary["hosts"] > 1:
        return f"{host}:{path}"
    return path.removeprefix(os.path.join(os.getcwd(), ""))
