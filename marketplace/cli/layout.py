"""Fitting a table into a terminal's window."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size

_GAP = "  "
_LEAST_USEFUL = 16  # of a column that is cut


def fit(rows: Sequence[Sequence[str]], window: int) -> list[list[str]]:
    """The lines of each row, headings first.

    The last column is prose, and is cut; where little of it would be left, it goes under its row.
    The others hold what people type back, so they are never cut, and fold as a last resort.
    """
    *widths, last = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    if sum(widths) + len(_GAP) * len(widths) + min(last, _LEAST_USEFUL) <= window:
        return [[_cut(_joined(row, [*widths, last]), window)] for row in rows]
    while sum(widths) + len(_GAP) * (len(widths) - 1) > window and max(widths) > 2:
        widths[widths.index(max(widths))] -= 1
    fitted = [_folded(rows[0][:-1], widths)]
    for *cells, prose in rows[1:]:
        fitted.append(_folded(cells, widths) + ([_GAP + prose] if prose else []))
    return [[_cut(line, window) for line in lines] for lines in fitted]


def _folded(cells: Sequence[str], widths: Sequence[int]) -> list[str]:
    pieces = map(chop_cells, cells, widths)
    return [_joined(line, widths) for line in zip_longest(*pieces, fillvalue="")]


def _joined(cells: Sequence[str], widths: Sequence[int]) -> str:
    return _GAP.join(map(set_cell_size, cells, widths)).rstrip()


def _cut(line: str, window: int) -> str:
    return line if cell_len(line) <= window else f"{set_cell_size(line, window - 1)}…"
