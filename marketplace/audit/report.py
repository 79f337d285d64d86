"""The result of an audit, which every format renders."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from marketplace.audit.findings import Finding
from marketplace.audit.inventory import Host, Impact, Site
from marketplace.model.risks import SEVERITIES, Severity


class Proposal(NamedTuple):
    """A policy that was named, so that the verdicts need not be today's facts."""

    policy: str
    against: str | None


@dataclass(kw_only=True)
class Report:
    host: str
    root: str  # what all audited paths start with, ending in a separator; empty for this machine
    hosts: list[Host]
    sites: list[Site]
    findings: list[Finding]
    waived: list[Finding]
    known: list[Finding]  # those that the baseline has too
    proposal: Proposal | None
    changes: list[Impact] | None  # None unless two policies were compared
    warnings: list[str]
    fail_on: Severity | Literal["never"]
    created_at: str

    @property
    def failure(self) -> str | None:
        if self.fail_on == "never":
            return None
        if self.changes is not None:
            return "plugins_lost" if any(c.change == "loses" for c in self.changes) else None
        failing = SEVERITIES[: SEVERITIES.index(self.fail_on) + 1]
        return "audit_findings" if any(self.summary[f"{s}s"] for s in failing) else None

    @cached_property
    def summary(self) -> dict[str, int]:
        kinds = Counter(site.kind for site in self.sites)
        severities = Counter(finding.severity for finding in self.findings)
        return {
            "hosts": len({site.host for site in self.sites if site.kind != "policy"}),
            "checkouts": kinds["checkout"],
            "configurations": kinds["configuration"],
            "catalogs": kinds["catalog"],
            "seeds": kinds["seed"],
            "marketplaces": len({row.name for site in self.sites for row in site.marketplaces}),
            "plugins": len({row.id for site in self.sites for row in site.plugins}),
            "waived": len(self.waived),
            "known": len(self.known),
        } | {f"{severity}s": severities[severity] for severity in SEVERITIES}

    @cached_property
    def use(self) -> list[tuple[str, int, int]]:
        """Each marketplace name, how many sites have it, and at how many it cannot load."""
        having: Counter[str] = Counter()
        barred: Counter[str] = Counter()
        for site in self.sites:
            if site.kind in ("checkout", "configuration"):
                for name, row in site.in_effect().items():
                    having[name] += 1
                    barred[name] += row.status != "ok"
        return [(name, count, barred[name]) for name, count in having.most_common()]
