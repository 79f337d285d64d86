"""One HTML page that needs nothing else. Its script draws the data as text, never as markup."""

import re
from base64 import b64encode
from collections import defaultdict
from hashlib import sha256
from itertools import chain, count
from pathlib import Path

import msgspec

from marketplace import __version__
from marketplace.audit.findings import RULES
from marketplace.audit.formats.tables import tables
from marketplace.audit.report import Report


def render(report: Report) -> bytes:
    # A fleet repeats itself, so each cell is the number of a text that is stored once.
    numbers: dict[str, int] = defaultdict(count().__next__)
    packed = [
        {
            "record": record,
            "columns": columns,
            "cells": [numbers[c] for c in chain.from_iterable(rows)],
        }
        for record, columns, rows in tables(report)
    ]
    data = {
        "version": __version__,
        "createdAt": report.created_at,
        "summary": report.summary,
        "use": report.use,
        "warnings": report.warnings,
        "rules": {name: rule.summary for name, rule in RULES.items()},
        "texts": list(numbers),
        "tables": packed,
    }
    page, style, script = (
        Path(__file__).with_suffix(ending).read_bytes().replace(b"\r\n", b"\n")
        for ending in (".html", ".css", ".js")
    )
    parts = {
        b"style": style,
        b"script": script,
        b"digest": b64encode(sha256(script).digest()),
        b"data": msgspec.json.encode(data).replace(b"<", b"\\u003c"),
    }
    return re.sub(rb"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], page)
