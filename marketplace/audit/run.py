"""An audit from end to end: scan, merge, judge, compare."""

import os
import socket
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from marketplace.audit import snapshots
from marketplace.audit.findings import RULES, UNREADABLE, Finding, Findings
from marketplace.audit.inventory import Host, Site
from marketplace.audit.judge import JUDGED_RULES, Judge, changes
from marketplace.audit.masking import inert
from marketplace.audit.names import compare_names
from marketplace.audit.report import Proposal, Report
from marketplace.audit.scan import Scan
from marketplace.model import clock
from marketplace.model.jsontext import JsonObject
from marketplace.model.risks import SEVERITIES, Severity
from marketplace.state import managed
from marketplace.state.places import Places


class Arguments(NamedTuple):
    paths: Sequence[Path]
    policy: Path | None = None
    against: Path | None = None
    verify: bool = False
    ignored: Collection[str] = ()
    fail_on: Severity | Literal["never"] = "error"
    host: str | None = None
    output: Path | None = None


def audit(arguments: Arguments) -> Report:
    findings = Findings(inert(arguments.host or socket.gethostname()))
    named = managed.documents_at(arguments.policy) if arguments.policy else None
    current = managed.documents_at(arguments.against) if arguments.against else None
    unread = Findings(findings.host)  # of the machine's policy, which may turn out not to matter
    documents = named or _machine_policy(unread)
    scan = Scan(findings, documents, verifies=arguments.verify, output=arguments.output)
    if arguments.paths:
        scan.paths(arguments.paths)
    else:
        scan.machine(Places.from_environment())
    merged = _merge(scan, findings, rejudged=named is not None)
    sites, differences = scan.sites + merged, None
    if not sites and not findings.found:
        findings.warnings.append("There is no checkout, configuration, catalog or snapshot there.")
    if named or scan.sites:
        findings.found |= unread.found
        findings.warnings += unread.warnings
        judge = Judge(documents, findings)
        if not arguments.paths and not named:
            config = Places.from_environment().config
            findings.warnings += managed.unreadable_policy(judge.policy, config)
        if current:
            before = Judge(current, Findings(findings.host))
            differences = [change for site in sites for change in changes(site, before, judge)]
        else:
            for site in sites if named else scan.sites:
                judge.judge(site)
        sites += [judge.site] if documents else []
    compare_names(sites, findings)
    kept = sorted((f for f in findings.found if f.rule not in arguments.ignored), key=_rank)
    warnings = list(dict.fromkeys(map(inert, findings.warnings)))
    proposal = None
    if arguments.policy:
        against = inert(str(arguments.against)) if arguments.against else None
        proposal = Proposal(inert(str(arguments.policy)), against)
    now = clock.timestamp()
    return Report(
        host=findings.host,
        root=_root(arguments.paths),
        hosts=[Host(name, now, None) for name in dict.fromkeys(site.host for site in sites)],
        sites=sites,
        findings=kept,
        waived=[],
        known=[],
        proposal=proposal,
        changes=differences,
        warnings=warnings,
        fail_on=arguments.fail_on,
        created_at=now,
    )


def _root(paths: Sequence[Path]) -> str:
    folders = [path if path.is_dir() else path.parent for path in paths]
    if len({folder.drive for folder in folders}) != 1:
        return ""
    return inert(os.path.join(os.path.commonpath(folders), ""))


def _machine_policy(findings: Findings) -> dict[Path, JsonObject]:
    try:
        return managed.machine_documents()
    except UNREADABLE as error:
        findings.unreadable(managed.MANAGED_FILE, error)
        findings.warnings.append("The managed settings cannot be read, so no policy was applied.")
        return {}


def _merge(scan: Scan, findings: Findings, *, rejudged: bool) -> list[Site]:
    """A snapshot keeps the verdicts of its own host's policy, unless another is named."""
    sites: list[Site] = []
    taken = {findings.host} if scan.sites else set()
    for snapshot in snapshots.read_all(scan.snapshots, taken, findings):
        sites += [site for site in snapshot.sites if not (rejudged and site.kind == "policy")]
        findings.warnings += snapshot.warnings
        for plugin in (plugin for site in snapshot.sites for plugin in site.plugins if rejudged):
            plugin.loads = None  # which only that machine's files could tell
        is_stale = _verdict_test(snapshot.sites) if rejudged else None
        for finding in snapshot.findings:
            if finding.rule != "name-conflict" and not (is_stale and is_stale(finding)):
                findings.found[finding] = None
    return sites


def _verdict_test(sites: list[Site]) -> Callable[[Finding], bool]:
    """Whether a finding came of judging these sites, and not of scanning them."""
    policies = {(site.host, file) for site in sites for file in site.files}
    plugins = {plugin.id for site in sites for plugin in site.plugins}

    def is_verdict(finding: Finding) -> bool:
        is_of_plugin = finding.subject in plugins
        return (
            finding.rule in JUDGED_RULES
            or (finding.host, finding.file) in policies
            or (finding.rule == "policy-gap" and is_of_plugin)
            or (finding.rule == "unpinned" and not is_of_plugin)
        )

    return is_verdict


_ORDER = {rule: position for position, rule in enumerate(RULES)}


def _rank(finding: Finding) -> tuple[int, int]:
    return SEVERITIES.index(finding.severity), _ORDER.get(finding.rule, len(_ORDER))
