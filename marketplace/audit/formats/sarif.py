"""SARIF 2.1.0, for code scanning services."""

import os
from functools import cache
from pathlib import PureWindowsPath
from urllib.parse import quote

import msgspec

from marketplace import __version__
from marketplace.audit.findings import RULES, Finding
from marketplace.audit.report import Report
from marketplace.model.jsontext import JsonObject


def render(report: Report) -> bytes:
    rules = [
        {
            "id": name,
            "shortDescription": {"text": rule.summary},
            "defaultConfiguration": {"level": rule.severity},
        }
        for name, rule in RULES.items()
    ]
    notifications = [{"level": "warning", "message": {"text": w}} for w in report.warnings]
    here = os.path.join(os.getcwd(), "")
    run = {
        "tool": {"driver": {"name": "mkt", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        # Encoded one by one, as a tree of dictionaries is many times the size of its text.
        "results": [
            msgspec.Raw(msgspec.json.encode(_result(f, here if f.host == report.host else "")))
            for f in report.findings
        ],
    }
    return msgspec.json.encode({"version": "2.1.0", "runs": [run]}) + b"\n"


def _result(finding: Finding, here: str) -> JsonObject:
    location: JsonObject = {"artifactLocation": {"uri": _uri(finding.file.removeprefix(here))}}
    if finding.line:
        location["region"] = {"startLine": finding.line}
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": _plain(f"{finding.subject}: {finding.message} {finding.fix}")},
        "locations": [{"physicalLocation": location}],
        "properties": {"host": finding.host, "subject": finding.subject},
    }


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
