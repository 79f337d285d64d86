"""CSV: one table, whose first column says what each row is."""

import csv
import io
import re
from functools import lru_cache
from operator import itemgetter

from marketplace.audit.formats.tables import tables
from marketplace.audit.masking import inert
from marketplace.audit.report import Report

# Where the list separator is a semicolon, a spreadsheet starts a new cell after each.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


def render(report: Report) -> bytes:
    parts = tables(report)[: None if report.changes is None else 1]
    columns = list(dict.fromkeys(column for table in parts for column in table.columns))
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
    return _FORMULA.sub(r"\1'", text if text.isprintable() else inert(text))
