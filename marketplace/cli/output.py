"""Data to stdout, all else to stderr. Every text passes through here, masked and made inert."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from marketplace.model.jsontext import JsonObject
from marketplace.model.text import printable, redact, redact_json


def clean(text: str) -> str:
    return printable(redact(text))


def has_colour(*, err: bool = False) -> bool:
    return (sys.stderr if err else sys.stdout).isatty() and not os.environ.get("NO_COLOR")


def styled(text: str, *, err: bool = False, **style: Any) -> str:
    return click.style(text, **style) if has_colour(err=err) else text


def shown(line: str, *, err: bool = False) -> str:
    """A line that starts with "!" marks code that would run, or a risk."""
    is_marked, line = line.lstrip().startswith("! "), fitted(clean(line), err)
    return styled(line, err=err, fg="yellow") if is_marked else line


def say(lines: Iterable[str], *, err: bool = False) -> None:
    if text := "\n".join(shown(line, err=err) for line in lines):
        click.echo(text, err=err)


def page(lines: Sequence[str]) -> None:
    """The lines must be inert already. What fits the window needs no pager."""
    if sys.stdout.isatty() and len(lines) >= (os.get_terminal_size().lines or 24):
        click.echo_via_pager("\n".join(lines))
    else:
        click.echo("\n".join(lines))


def fitted(line: str, err: bool = False) -> str:
    """At a terminal, broken between words. Paths and commands stay whole, to be copied."""
    stream = sys.stderr if err else sys.stdout
    width = stream.isatty() and os.get_terminal_size(stream.fileno()).columns
    if not width or len(line) <= width:
        return line
    import textwrap

    indent = " " * (len(line) - len(line.lstrip()) + 2)
    glued = re.sub("`(mkt |git |--)[^`]*`", lambda found: found[0].replace(" ", "\0"), line)
    return textwrap.fill(
        glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    ).replace("\0", " ")


def complain(label: str, colour: str, message: str) -> None:
    text = fitted(f"{label} {clean(message)}", err=True).removeprefix(label)
    click.echo(styled(label, err=True, fg=colour) + text, err=True)


def envelope(command: str, fields: JsonObject, failure: str | None = None) -> JsonObject:
    """What every command's JSON has, with its own fields."""
    common = {"changed": False, "actions": [], "warnings": []}
    document = {"command": command, "outcome": "failed" if failure else "ok"} | common | fields
    return document | {"failureCode": failure} if failure else document


def say_json(document: Any) -> None:
    indent = 2 if sys.stdout.isatty() else None
    text = json.dumps(redact_json(document), indent=indent)
    if "Infinity" in text:  # how Python spells an author's 1e999, which is no JSON
        text = json.dumps(json.loads(text, parse_constant=lambda _: None), indent=indent)
    click.echo(text)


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
    parts = [styled(line, bold=True) for line in head]
    for lines, below in zip(body, notes or [()] * len(rows), strict=True):
        parts += lines
        for note in below:
            colour = "red" if note.startswith("!") else None
            parts.append(styled(fitted(f"  {clean(note)}"), fg=colour))
    click.echo("\n".join(parts))
