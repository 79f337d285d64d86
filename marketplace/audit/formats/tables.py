"""A report as flat tables of text, for the spreadsheet and the page."""

from collections.abc import Iterator
from typing import NamedTuple

from marketplace.audit.report import Report

_Row = tuple[str, ...]
_ANSWERS = {True: "yes", False: "no", None: ""}
_PLACE = ("host", "file", "line")
_FINDING = ("severity", "rule", "subject", "message", "fix", *_PLACE)
_MARKETPLACE = ("status", "subject", "source", "commit", "scope", "installed", "site", *_PLACE)
_PLUGIN = (
    "status", "subject", "description", "source", "version", "commit", "scope",
    "enabled", "installed", "runs", "site", *_PLACE,
)  # fmt: skip


class Table(NamedTuple):
    record: str
    columns: _Row
    rows: Iterator[_Row]


def tables(report: Report) -> list[Table]:
    found = [
        Table("finding", _FINDING, _findings(report)),
        Table("marketplace", _MARKETPLACE, _marketplaces(report)),
        Table("plugin", _PLUGIN, _plugins(report)),
    ]
    if report.changes is None:
        return found
    changes = ((c.change, c.plugin, c.reason, c.site, c.host) for c in report.changes)
    return [Table("change", ("change", "subject", "message", "site", "host"), changes), *found]


def _findings(report: Report) -> Iterator[_Row]:
    for f in report.findings:
        yield f.severity, f.rule, f.subject, f.message, f.fix, f.host, f.file, str(f.line or "")


def _marketplaces(report: Report) -> Iterator[_Row]:
    for site in report.sites:
        for m in site.marketplaces:
            yield (
                m.status, m.name, m.source.label, m.commit or "", m.scope, _ANSWERS[m.registered],
                site.path, site.host, m.file, str(m.line or ""),
            )  # fmt: skip


def _plugins(report: Report) -> Iterator[_Row]:
    """A plugin that lives in its marketplace, or is not on disk, shows that one's source."""
    for site in report.sites:
        sources = {name: row.source.label for name, row in site.in_effect().items()}
        for p in site.plugins:
            source = p.source
            if not source or source.startswith("./"):
                holder = sources.get(p.marketplace, "")
                source = f"{holder} ({source})" if source else holder
            runs = "; ".join([f"{c.kind} {c.name}: {c.command}" for c in p.code]) if p.code else ""
            yield (
                p.status, p.id, p.description or "", source, p.version or "", p.commit or "",
                p.scope, _ANSWERS[p.enabled], _ANSWERS[p.installed], runs, p.project or site.path,
                site.host, p.file, str(p.line or ""),
            )  # fmt: skip
