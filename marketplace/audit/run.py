"""An audit from end to end: scan, merge, judge, compare."""

import os
import socket
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

from marketplace.audit import snapshots
from marketplace.audit.denials import find_denied, with_denied
from marketplace.audit.findings import UNREADABLE, Breach, Findings
from marketplace.audit.hosts import bans_of, compare_hosts, this_host
from marketplace.audit.intake import Intake
from marketplace.audit.inventory import Host, Impact, Pointer, Site
from marketplace.audit.judge import Judge, changes
from marketplace.audit.masking import inert
from marketplace.audit.merging import merge
from marketplace.audit.names import compare_names
from marketplace.audit.report import Proposal, Report
from marketplace.audit.scan import Reach, Scan
from marketplace.audit.weighing import Rules, read_rules, split_known, weigh
from marketplace.model import clock
from marketplace.model.policy import Policy
from marketplace.model.risks import Severity
from marketplace.model.text import plural
from marketplace.state import managed
from marketplace.state.devices import Documents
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
    rules: Path | None = None
    baseline: Path | None = None
    fetches: bool = False
    respects_gitignore: bool = False


def audit(arguments: Arguments) -> Report:
    findings = Findings(inert(arguments.host or socket.gethostname()))
    arguments, now, root = _with_named_policy(arguments), clock.timestamp(), _root(arguments.paths)
    rules = read_rules(arguments.rules)
    baseline = snapshots.read_baseline(arguments.baseline, root) if arguments.baseline else None
    named = managed.documents_at(arguments.policy) if arguments.policy else None
    unread = Findings(findings.host)  # of the machine's policy, which may turn out not to matter
    machine = _machine_policy(unread)
    local, files = _scan(arguments, named or machine, findings)
    read = snapshots.read_all(files, {findings.host} if local else set(), findings)
    merged, hosts = merge(read, findings, new_policy=bool(named), new_rules=bool(rules.named))
    sites, differences = local + merged, None
    is_of_policy = any(path.name == managed.MANAGED_FILE.name for path in arguments.paths)
    if not sites and not findings.found and not is_of_policy:
        findings.warnings.append("There is no checkout, configuration, catalog or snapshot there.")
    if local and not named:
        findings.take(unread)
    if named or local:
        judge = Judge(named or machine, findings)
        differences = _judge(judge, sites if named else local, arguments, findings)
        sites += [judge.site] if named or machine else []
    if arguments.against and differences is not None:
        current = read_rules(_rules_beside(arguments.against))
        differences = with_denied(differences, sites, current.whole, rules.whole)
    own = this_host(findings.host, now, machine, rules.machine)
    compare_hosts(hosts, merged, _expected_bans([own, *hosts], named, rules), findings)
    compare_names(sites, findings)
    find_denied(sites, rules.whole, findings)
    kept, waived = weigh(findings, rules, arguments.ignored, root)
    new, known = split_known(kept, baseline, findings.host, root, rules) if baseline else (kept, [])
    return Report(
        host=findings.host,
        root=root,
        hosts=[own, *hosts] if local else hosts,
        sites=sites,
        findings=new,
        waived=waived,
        known=known,
        proposal=_proposal(arguments),
        changes=differences,
        warnings=list(dict.fromkeys(map(inert, findings.warnings))),
        fail_on=arguments.fail_on,
        created_at=now,
    )


def _with_named_policy(arguments: Arguments) -> Arguments:
    """A lone managed-settings.json among the paths is the policy; a policy's folder has rules."""
    policy, rules = arguments.policy, arguments.rules
    files = [path for path in arguments.paths if path.name == managed.MANAGED_FILE.name]
    if not policy and len(files) == 1:
        policy = files[0].parent
    if policy and not rules:
        rules = _rules_beside(policy)
    return arguments._replace(policy=policy, rules=rules)


def _rules_beside(policy: Path) -> Path | None:
    """The machine's own apply anyway."""
    file = policy / managed.RULES_FILE.name
    return file if file.is_file() and file != managed.RULES_FILE else None


def _scan(
    arguments: Arguments, policy: Documents, findings: Findings
) -> tuple[list[Site], list[Path]]:
    """The sites that were read here, and the snapshots of others."""
    with ExitStack() as stack:
        folder = cache(lambda: Path(stack.enter_context(_temporary_folder())).resolve())
        numbers = count()
        unwanted = {arguments.output, arguments.baseline}
        reach = Reach(arguments.fetches, arguments.respects_gitignore, unwanted)
        intake = Intake(findings, policy, verifies=arguments.verify)
        scan = Scan(intake, lambda: folder() / str(next(numbers)), reach)
        if arguments.paths:
            scan.paths(arguments.paths)
        else:
            scan.machine(Places.from_environment())
        if arguments.fetches:
            from marketplace.audit.pointed import fetch_all  # loads the resolver

            fetch_all(intake.pointers, folder() / "fetched", findings)
        else:
            _say_unread(intake.pointers, findings)
    return intake.sites, scan.snapshots


def _temporary_folder() -> AbstractContextManager[str]:
    import tempfile

    return tempfile.TemporaryDirectory(prefix="mkt-", ignore_cleanup_errors=True)


def _say_unread(pointers: Sequence[Pointer], findings: Findings) -> None:
    by_catalog = Counter(site.path for _, site, _ in pointers if site.kind == "catalog")
    for path, number in by_catalog.items():
        message = f"The files of {plural(number, 'entry', 'entries')} lie elsewhere, unread."
        findings.add(Breach.of("not-searched", path, message, "Add --fetch."), path, None)
    if distinct := {(row.id, row.hash, row.source) for row, _, _ in pointers}:
        what = f"{plural(len(distinct), 'plugin')} that locks or catalogs only point to"
        findings.warnings.append(f"The files of {what} were not read. --fetch reads them.")


def _judge(
    judge: Judge, sites: list[Site], arguments: Arguments, findings: Findings
) -> list[Impact] | None:
    if not arguments.paths and not arguments.policy:
        config = Places.from_environment().config
        findings.warnings += managed.unreadable_policy(judge.policy, config)
    governed = [site for site in sites if site.kind != "policy"]
    if arguments.against:
        before = Judge(managed.documents_at(arguments.against), Findings(findings.host))
        return [change for site in governed for change in changes(site, before, judge)]
    for site in governed:
        judge.judge(site)
    return None


def _expected_bans(hosts: list[Host], named: Documents | None, rules: Rules) -> set[str]:
    """Those that were named, or else every ban that any host has."""
    if named or rules.named:
        return set(bans_of(Policy((named or {}).values()), rules.whole))
    return {ban for host in hosts for ban in host.bans or ()}


def _proposal(arguments: Arguments) -> Proposal | None:
    if not arguments.policy:
        return None
    against = inert(str(arguments.against)) if arguments.against else None
    return Proposal(inert(str(arguments.policy)), against)


def _root(paths: Sequence[Path]) -> str:
    folders = [path if path.is_dir() else path.parent for path in paths]
    if len({folder.drive for folder in folders}) != 1:
        return ""
    return inert(os.path.join(os.path.commonpath(folders), ""))


def _machine_policy(findings: Findings) -> Documents:
    try:
        return managed.machine_documents()
    except UNREADABLE as error:
        findings.unreadable(managed.MANAGED_FILE, error)
        findings.warnings.append("The managed settings cannot be read, so no policy was applied.")
        return {}
