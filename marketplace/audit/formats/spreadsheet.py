"""CSV: one table, whose first column says what each row is."""

import csv
import io
import re
from functools import lru_cache
from operator import itemgetter

from marketplace.audit.formats.tables import shown, tables
from marketplace.audit.report import Report

# Where the list separator is a semicolon, a spreadsheet starts a new cell after each.
# The page's export uses this too, so it must mean the same in JavaScript.
FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')

# Sheets refer to columns by position, so a new one goes at the end.
_COLUMNS = (
    "severity", "rule", "subject", "message", "fix", "host", "file", "line", "status", "source",
    "commit", "scope", "installed", "site", "description", "version", "enabled", "runs",
    "team", "waiver", "hash", "license", "audited", "policy", "lacks",
)  # fmt: skip
_COMPARISON_COLUMNS = ("change", "subject", "message", "site", "host", "team")


def render(report: Report) -> bytes:
    parts = tables(report)
    columns: tuple[str, ...] = _COLUMNS
    if report.changes is not None:
        parts = [table for table in parts if table.record in ("warning", "change")]
        columns = _COMPARISON_COLUMNS
    data = io.BytesIO()
    with io.TextIOWrapper(data, encoding="utf-8", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(["record", *columns])
        for record, own, rows in parts:
            arranged = itemgetter(0, *(own.index(c) + 1 if c in own else -1 for c in columns))
            writer.writerows(arranged((record, *map(_cell, row), "")) for row in rows)
        text.flush()
        return data.getvalue()


@lru_cache(4096)
def _cell(text: str) -> str:
    return FORMULA.sub(r"\1'", shown(text))
