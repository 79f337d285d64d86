"""A report as flat tables of text, for the spreadsheet and the page."""

from collections.abc import Iterator
from typing import NamedTuple

from marketplace.audit.findings import Finding
from marketplace.audit.inventory import Site
from marketplace.audit.masking import inert
from marketplace.audit.report import Report

_Row = tuple[str, ...]
_ANSWERS = {True: "yes", False: "no", None: ""}
_PLACE = ("host", "file", "line", "team")
_FINDING = ("severity", "rule", "subject", "message", "fix", "waiver", *_PLACE)
_MARKETPLACE = ("status", "subject", "source", "commit", "scope", "installed", "site", *_PLACE)
_PLUGIN = (
    "status", "subject", "description", "source", "version", "commit", "hash", "license", "scope",
    "enabled", "installed", "runs", "site", *_PLACE,
)  # fmt: skip
_CHANGE = ("change", "subject", "message", "site", "host", "team")
_HOST = ("status", "host", "audited", "policy", "lacks")


class Table(NamedTuple):
    record: str
    columns: _Row
    rows: Iterator[_Row]


def tables(report: Report) -> list[Table]:
    teams = _Teams(report.sites)
    changes = (
        (c.change, c.plugin, c.reason, c.site, c.host, c.team or "") for c in report.changes or ()
    )
    return [
        Table("warning", ("message",), ((text,) for text in report.warnings)),
        Table("change", _CHANGE, changes),
        Table("finding", _FINDING, _findings(report.findings, teams)),
        Table("waived", _FINDING, _findings(report.waived, teams)),
        Table("known", _FINDING, _findings(report.known, teams)),
        Table("marketplace", _MARKETPLACE, _marketplaces(report)),
        Table("plugin", _PLUGIN, _plugins(report)),
        Table("host", _HOST, _hosts(report)),
    ]


def shown(cell: str) -> str:
    """What an audit finds is inert already, but a snapshot can hold anything."""
    return cell if cell.isprintable() else inert(cell)


class _Teams:
    """A finding belongs to the team of the nearest site above its file."""

    def __init__(self, sites: list[Site]) -> None:
        self._teams = {(site.host, site.path): site.team for site in sites if site.team}

    def of(self, finding: Finding) -> str:
        path = finding.file if self._teams else ""
        while path:
            if team := self._teams.get((finding.host, path)):
                return team
            path = path[: max(path.rfind("/"), path.rfind("\\"), 0)]  # of any host's system
        return ""


def _findings(findings: list[Finding], teams: _Teams) -> Iterator[_Row]:
    for f in findings:
        yield (
            f.severity, f.rule, f.subject, f.message, f.fix, f.waiver or "",
            f.host, f.file, str(f.line or ""), teams.of(f),
        )  # fmt: skip


def _marketplaces(report: Report) -> Iterator[_Row]:
    for site in report.sites:
        for m in site.marketplaces:
            yield (
                m.status, m.name, m.source.label, m.commit or "", m.scope, _ANSWERS[m.registered],
                site.path, site.host, m.file, str(m.line or ""), site.team or "",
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
                p.hash or "", p.license or "", p.scope, _ANSWERS[p.enabled], _ANSWERS[p.installed],
                runs, p.project or site.path, site.host, p.file, str(p.line or ""), site.team or "",
            )  # fmt: skip


def _hosts(report: Report) -> Iterator[_Row]:
    for host in report.hosts:
        marks = {"stale": host.stale, "other-policy": host.other_policy, "ban-missing": host.lacks}
        status = " ".join(mark for mark, applies in marks.items() if applies)
        yield status or "ok", host.name, host.created_at, host.policy or "", "; ".join(host.lacks)
