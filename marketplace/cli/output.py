"""Data to stdout, all else to stderr. Every text passes through here, masked and made inert."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from marketplace.model.jsontext import JsonObject
from marketplace.model.text import printable, redact, redact_json


def clean(text: str) -> str:
    return printable(redact(text))


def styled(text: str, *, err: bool = False, **style: Any) -> str:
    stream = sys.stderr if err else sys.stdout
    return (
        click.style(text, **style) if stream.isatty() and not os.environ.get("NO_COLOR") else text
    )


def say(lines: Iterable[str], *, err: bool = False) -> None:
    """A line that starts with "!" marks code that would run."""
    shown = []
    for line in map(clean, lines):
        is_marked, line = line.lstrip().startswith("! "), fitted(line, err)
        shown.append(styled(line, err=err, fg="yellow") if is_marked else line)
    if text := "\n".join(shown):
        click.echo(text, err=err)


def fitted(line: str, err: bool = False) -> str:
    """At a terminal, broken between words. Paths and addresses stay whole, to be copied."""
    stream = sys.stderr if err else sys.stdout
    width = stream.isatty() and os.get_terminal_size(stream.fileno()).columns
    if not width or len(line) <= width:
        return line
    import textwrap

    indent = " " * (len(line) - len(line.lstrip()) + 2)
    return textwrap.fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def complain(label: str, colour: str, message: str) -> None:
    text = fitted(f"{label} {clean(message)}", err=True).removeprefix(label)
    click.echo(styled(label, err=True, fg=colour) + text, err=True)


def envelope(command: str, fields: JsonObject, failure: str | None = None) -> JsonObject:
    """What every command's JSON has, with its own fields."""
    common = {"changed": False, "actions": [], "warnings": []}
    document = {"command": command, "outcome": "failed" if failure else "ok"} | common | fields
    return document | {"failureCode": failure} if failure else document


def say_json(document: Any) -> None:
    click.echo(json.dumps(redact_json(document), indent=2 if sys.stdout.isatty() else None))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain("warning:", "yellow", warning)


def table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], notes: Sequence[Sequence[str]] = ()
) -> None:
    """Aligned columns, which at a terminal fit the window. `notes` go under their rows."""
    cells = [[clean(cell) for cell in row] for row in (headings, *rows)]
    if sys.stdout.isatty():
        from marketplace.cli.layout import fit  # loads rich

        head, *body = fit(cells, os.get_terminal_size().columns or 80)
    else:
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        head, *body = (["  ".join(map(str.ljust, row, widths)).rstrip()] for row in cells)
    shown = [styled(line, bold=True) for line in head]
    for lines, below in zip(body, notes or [()] * len(rows), strict=True):
        shown += lines
        for note in below:
            colour = "red" if note.startswith("!") else None
            shown.append(styled(fitted(f"  {clean(note)}"), fg=colour))
    click.echo("\n".join(shown))
