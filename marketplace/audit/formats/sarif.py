"""SARIF 2.1.0, with all that GitHub's code scanning requires."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import PureWindowsPath
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from marketplace import __version__
from marketplace.audit.findings import RULES, Finding
from marketplace.audit.report import Report
from marketplace.model.jsontext import JsonObject
from marketplace.model.risks import SEVERITIES, Rule
from marketplace.model.text import plural

MAX_RESULTS = 25_000  # GitHub rejects a run with more
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_HELP = """{summary}

Each finding ends with its fix, and `mkt audit .` finds it again in a checkout. \
To accept one for a time, add this to the rules in mkt.toml:

    [[waive]]
    rule = "{name}"
    subject = "NAME"
    until = YYYY-MM-DD
    reason = "WHY"
"""


class _Ranked(NamedTuple):
    finding: Finding
    baseline_state: str | None


def render(report: Report) -> bytes:
    rules = [_rule(name, rule) for name, rule in RULES.items()]
    notifications = [
        {"level": "warning", "message": {"text": _plain(text)}}
        for text in (*omissions(report), *report.warnings)
    ]
    run = {
        "tool": {"driver": {"name": "mkt", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        # Encoded one by one, as a tree of dictionaries is many times the size of its text.
        "results": [msgspec.Raw(msgspec.json.encode(result)) for result in _results(report)],
    }
    return msgspec.json.encode({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}) + b"\n"


def omissions(report: Report) -> list[str]:
    """A warning that counts what is over the limit, if anything is."""
    left_out = Counter(
        "waived finding" if finding.waiver else finding.severity
        for finding, _ in _ranked(report)[MAX_RESULTS:]
    )
    if not left_out:
        return []
    counts = ", ".join(plural(count, noun) for noun, count in left_out.items())
    return [
        f"The SARIF report leaves out {counts}, as GitHub takes at most {MAX_RESULTS:,} results. "
        "The other formats hold them all."
    ]


def _ranked(report: Report) -> list[_Ranked]:
    """By severity, with the new before the known. The waived come last of all."""
    ranked = [_Ranked(finding, "new" if report.known else None) for finding in report.findings]
    ranked += [_Ranked(finding, "unchanged") for finding in report.known]
    ranked.sort(key=lambda each: SEVERITIES.index(each.finding.severity))
    return ranked + [_Ranked(finding, None) for finding in report.waived]


def _rule(name: str, rule: Rule) -> JsonObject:
    help_text = _HELP.format(name=name, summary=rule.summary)
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": help_text, "markdown": help_text},
        "defaultConfiguration": {"level": rule.severity},
    }


def _results(report: Report) -> Iterator[JsonObject]:
    here = os.path.join(os.getcwd(), "")
    seen: Counter[str] = Counter()
    for finding, baseline_state in _ranked(report)[:MAX_RESULTS]:
        identity = "\0".join(finding.identity(report.host, report.root))
        digest = sha256(identity.encode()).hexdigest()[:32]
        seen[digest] += 1  # one file can have the same finding on several lines
        result = _result(finding, here if finding.host == report.host else "")
        # GitHub reads no other key.
        result["partialFingerprints"] = {"primaryLocationLineHash": f"{digest}:{seen[digest]}"}
        if baseline_state:
            result["baselineState"] = baseline_state
        if report.waived:  # SARIF wants the list on every result or on none
            result["suppressions"] = _suppressions(finding)
        yield result


def _result(finding: Finding, here: str) -> JsonObject:
    location = {
        "artifactLocation": {"uri": _uri(finding.file.removeprefix(here))},
        "region": {"startLine": finding.line or 1},  # GitHub requires one, also for a whole file
    }
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": _plain(f"{finding.subject}: {finding.message} {finding.fix}")},
        "locations": [{"physicalLocation": location}],
        "properties": {"host": finding.host, "subject": finding.subject},
    }


def _suppressions(finding: Finding) -> list[JsonObject]:
    if not finding.waiver:
        return []
    return [{"kind": "external", "status": "accepted", "justification": finding.waiver}]


@cache
def _uri(path: str) -> str:
    """Relative under the current folder, which is how a service finds a repository's file."""
    windows = PureWindowsPath(path)  # a snapshot may come from another system
    if windows.is_absolute():
        return windows.as_uri()
    quoted = quote(path.replace(os.sep, "/"))
    return f"file://{quoted}" if path.startswith("/") else quoted


def _plain(text: str) -> str:
    """In a SARIF message, square brackets make a link."""
    return text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
