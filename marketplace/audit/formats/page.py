"""One HTML page that needs nothing else. Its script draws the data as text, never as markup."""

import re
from base64 import b64encode
from collections import Counter, defaultdict
from hashlib import sha256
from itertools import chain, count
from pathlib import Path

import msgspec

from marketplace import __version__
from marketplace.audit.findings import RULES
from marketplace.audit.formats.spreadsheet import FORMULA
from marketplace.audit.formats.tables import shown, tables
from marketplace.audit.report import Report
from marketplace.model.jsontext import JsonObject

# They are joined into one script, in which each may use the names of those before it.
_SCRIPTS = ("data", "tabs", "view", "elements", "summary", "table", "download", "controls")


def render(report: Report) -> bytes:
    script = b"\n".join([b'"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    parts = {
        b"style": _asset("page.css"),
        b"script": script,
        b"digest": b64encode(sha256(script).digest()),
        b"data": msgspec.json.encode(_data(report)).replace(b"<", b"\\u003c"),
    }
    return re.sub(rb"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], _asset("page.html"))


def _asset(name: str) -> bytes:
    return (Path(__file__).with_name("browser") / name).read_bytes().replace(b"\r\n", b"\n")


def _data(report: Report) -> JsonObject:
    # A fleet repeats itself, so each cell is the number of a text that is stored once.
    numbers: dict[str, int] = defaultdict(count().__next__)
    packed = {
        record: {"columns": columns, "cells": [numbers[c] for c in chain.from_iterable(rows)]}
        for record, columns, rows in tables(report)
    }
    return {
        "version": __version__,
        "createdAt": report.created_at,
        "root": report.root,
        "proposal": report.proposal._asdict() if report.proposal else None,
        "hasPolicy": any(site.kind == "policy" for site in report.sites),
        "places": None if report.changes is None else _places(report),
        "summary": report.summary,
        "use": [(shown(name), sites, barred) for name, sites, barred in report.use],
        "rules": {name: rule.summary for name, rule in RULES.items()},
        "formula": FORMULA.pattern,
        "texts": list(map(shown, numbers)),
        "tables": packed,
    }


def _places(report: Report) -> JsonObject:
    """How many could lose a plugin. Some projects are known only from a home's installs."""
    sites = [site for site in report.sites if site.kind not in ("catalog", "policy")]
    teams = {(s.host, p.project): s.team for s in sites for p in s.plugins if p.project}
    teams |= {(site.host, site.path): site.team for site in sites}
    return {
        "areRepositories": all(site.kind == "checkout" for site in sites),
        "all": len(teams),
        "team": list(Counter(shown(team or "") for team in teams.values()).items()),
        "host": list(Counter(shown(host) for host, _ in teams).items()),
    }
