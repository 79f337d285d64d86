"""What an organization makes of the findings: its severities, its waivers and its baseline."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from marketplace.audit.findings import RULES, Breach, Finding, Findings
from marketplace.audit.masking import inert
from marketplace.model.risks import SEVERITIES
from marketplace.model.rulebook import Rulebook, Waiver
from marketplace.state import managed

_ORDER = {rule: position for position, rule in enumerate(RULES)}


class Rules(NamedTuple):
    machine: Rulebook
    named: Rulebook | None

    @property
    def fixed(self) -> set[str]:
        """The rules on which the machine's file has spoken, so that nothing else loosens them."""
        denied = ["plugin-denied", "not-checked"] if self.machine.denials else []
        return {*denied, *(weight.rule for weight in self.machine.weights)}

    @property
    def whole(self) -> Rulebook:
        machine, named, fixed = self.machine, self.named or Rulebook(), self.fixed
        floors = {rule: RULES[rule].severity for rule in fixed}
        floors |= {weight.rule: weight.severity for weight in machine.weights}
        rank = SEVERITIES.index
        stricter = (
            w for w in named.weights if rank(w.severity) <= rank(floors.get(w.rule, "note"))
        )
        return Rulebook(
            [*machine.denials, *named.denials],
            [*machine.waivers, *(waiver for waiver in named.waivers if waiver.rule not in fixed)],
            [*machine.weights, *stricter],
        )


class Weighed(NamedTuple):
    findings: list[Finding]
    waived: list[Finding]


def read_rules(named: Path | None) -> Rules:
    rules = Rules(managed.machine_rules() or Rulebook(), managed.rules_at(named) if named else None)
    for rulebook in filter(None, rules):
        rulebook.require_known(RULES)
    return rules


def weigh(found: Findings, rules: Rules, ignored: Collection[str], root: str) -> Weighed:
    """The gravest first."""
    whole, today = rules.whole, date.today()
    _warn_of_loosening(found, rules, ignored)
    in_force = [waiver for waiver in whole.waivers if not waiver.until or today <= waiver.until]
    used: set[Waiver] = set()
    marked = [_waived(finding, in_force, root, used) for finding in found.found]
    about_waivers = Findings(found.host)
    for waiver in (waiver for waiver in whole.waivers if waiver not in used):
        about_waivers.add(_of_idle(waiver, waiver in in_force), waiver.file, waiver.line)
    left_out = set(ignored) - rules.fixed
    kept = [finding for finding in (*marked, *about_waivers.found) if finding.rule not in left_out]
    if severities := {weight.rule: weight.severity for weight in whole.weights}:
        weighed = (replace(f, severity=severities.get(f.rule, f.severity)) for f in kept)
        kept = list(dict.fromkeys(weighed))
    kept.sort(key=lambda f: (SEVERITIES.index(f.severity), _ORDER.get(f.rule, len(_ORDER))))
    return Weighed([f for f in kept if not f.waiver], [f for f in kept if f.waiver])


def split_known(
    findings: Iterable[Finding], known: Counter[tuple[str, ...]], host: str, root: str, rules: Rules
) -> tuple[list[Finding], list[Finding]]:
    """The new ones, and those of the baseline. A second of a kind in one file is new."""
    new, old, fixed = [], [], rules.fixed
    for finding in findings:
        identity = finding.identity(host, root)
        if known[identity] > 0 and finding.rule not in fixed:
            known[identity] -= 1
            old.append(finding)
        else:
            new.append(finding)
    return new, old


def _waived(finding: Finding, waivers: Sequence[Waiver], root: str, used: set[Waiver]) -> Finding:
    covering = [waiver for waiver in waivers if _covers(waiver, finding, root)]
    if not covering:
        return finding
    used.update(covering)
    reason, until = covering[0].reason or "No reason is given", covering[0].until
    return replace(finding, waiver=inert(f"{reason} (until {until})" if until else reason))


def _covers(waiver: Waiver, finding: Finding, root: str) -> bool:
    if waiver.rule != finding.rule:
        return False
    subject = waiver.subject or "*"
    is_meant = subject == finding.subject or fnmatchcase(finding.subject, subject)
    return is_meant and _is_at(waiver.path, finding.file, root)


def _is_at(glob: str | None, file: str, root: str) -> bool:
    """The glob may name the file or a folder above it: whole, or from the audited folder."""
    if not glob:
        return True
    glob = glob.replace("\\", "/").removeprefix("./").rstrip("/")
    globs = {glob, re.sub(r"(^|(?<=/))\*\*/", "", glob)}  # which also stands for no folder
    paths = {path.replace("\\", "/") for path in (file, file.removeprefix(root))}
    return any(fnmatchcase(p, g) or fnmatchcase(p, f"{g}/*") for p in paths for g in globs)


def _of_idle(waiver: Waiver, is_in_force: bool) -> Breach:
    subject = " ".join(filter(None, (waiver.rule, waiver.subject, waiver.path)))
    if is_in_force:
        return Breach.of("waiver-unused", subject, "It covers no finding.", "Delete it.")
    message = f"It ended on {waiver.until}, and no longer applies."
    return Breach.of("waiver-expired", subject, message, "Delete it, or give it a later date.")


def _warn_of_loosening(found: Findings, rules: Rules, ignored: Collection[str]) -> None:
    named, whole = rules.named or Rulebook(), rules.whole
    void = [waiver.rule for waiver in named.waivers if waiver not in whole.waivers]
    void += (weight.rule for weight in named.weights if weight not in whole.weights)
    for rule in dict.fromkeys([*void, *rules.fixed.intersection(ignored)]):
        found.warnings.append(f"{managed.RULES_FILE} governs {rule}, so nothing else loosens it.")
