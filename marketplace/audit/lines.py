"""The lines on which things stand in a JSON text, found in one pass."""

from collections.abc import Iterable


def lines_of(text: str, section: str | None, words: Iterable[str]) -> list[int]:
    """`words` are strings in the order of the text, after the key `section`.

    From the first that is spelled with escapes, the last line that is known stands in.
    """
    position = max(text.find(f'"{section}"'), 0) if section else 0
    line, lost = text.count("\n", 0, position) + 1, False
    lines = []
    for word in words:
        found = -1 if lost else text.find(f'"{word}"', position + 1)
        if not (lost := found < 0):
            line += text.count("\n", position, found)
            position = found
        lines.append(line)
    return lines


def key_lines(text: str, section: str | None, table: dict[str, object]) -> dict[str, int]:
    return dict(zip(table, lines_of(text, section, table), strict=True))
