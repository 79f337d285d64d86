"""Data to stdout, all else to stderr. Every text passes through here, masked and made inert."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import click

from marketplace.model.errors import MktError, from_os_error
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import printable, redact, redact_json

_COULD_NOT_CHECK = 2


class Invocation:
    """What a failure's JSON says of the command, noted as soon as that is known."""

    name = "mkt"
    fields: JsonObject = {}  # noqa: RUF012
    is_check = False


def clean(text: str) -> str:
    return printable(redact(text))


def styled(text: str, *, err: bool = False, **style: Any) -> str:
    stream = sys.stderr if err else sys.stdout
    return (
        click.style(text, **style) if stream.isatty() and not os.environ.get("NO_COLOR") else text
    )


def say(lines: Iterable[str], *, err: bool = False) -> None:
    """A line that starts with "!" marks code that would run."""
    shown = (
        styled(fitted(line, err), err=err, fg="yellow")
        if line.lstrip()[:2] == "! "
        else fitted(line, err)
        for line in map(clean, lines)
    )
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


def say_json(document: Any) -> None:
    click.echo(json.dumps(redact_json(document), indent=2 if sys.stdout.isatty() else None))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain("warning:", "yellow", warning)


def table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], notes: Sequence[Sequence[str]] = ()
) -> None:
    """Aligned columns; at a terminal the last one is cut to fit. `notes` go under their rows."""
    cells = [[clean(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    if sys.stdout.isatty():
        from rich.cells import cell_len, set_cell_size

        limit = max(os.get_terminal_size().columns or 80, sum(widths[:-1]) + 2 * len(widths) + 8)
        lines = [
            line if cell_len(line) <= limit else f"{set_cell_size(line, limit - 1)}…"
            for line in lines
        ]
    shown = [styled(lines[0], bold=True)]
    for line, below in zip(lines[1:], notes or [()] * len(rows), strict=True):
        shown += [
            line,
            *(styled(fitted(f"  {clean(n)}"), fg="red" if n[0] == "!" else None) for n in below),
        ]
    click.echo("\n".join(shown))


def guarded(run: Callable[[], object], arguments: Sequence[str]) -> int:
    """Run a command, and turn whatever ends it into a message and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _status(run, as_json="--json" in arguments)
        sys.stdout.flush()
    except OSError:  # whoever was reading has gone
        status = 1
    with suppress(OSError):
        sys.stderr.flush()
    return status


def _status(run: Callable[[], object], *, as_json: bool) -> int:
    try:
        returned = run()
        return returned if isinstance(returned, int) else 0
    except SystemExit as leaving:  # shell completion, or a closed pipe
        return leaving.code if isinstance(leaving.code, int) else 1
    except click.UsageError as usage:
        if isinstance(usage, click.exceptions.NoArgsIsHelpError) and not as_json:
            usage.show()
            return 2
        path = usage.ctx.command_path if usage.ctx else "mkt"
        Invocation.name = "-".join(path.split()[1:]) or "mkt"
        error, status = MktError("usage", f"{usage.format_message()}\nSee `{path} --help`."), 2
    except (click.Abort, KeyboardInterrupt):
        error, status = MktError("interrupted", "Interrupted. No change was left half done."), 130
    except (MktError, OSError) as failure:
        error = failure if isinstance(failure, MktError) else from_os_error(failure)
        status = _COULD_NOT_CHECK if Invocation.is_check else 1
    except Exception as bug:
        if os.environ.get("MKT_DEBUG"):
            raise
        message = f"This is a bug in mkt: {type(bug).__name__}: {bug}. MKT_DEBUG=1 shows where."
        error, status = MktError("internal_error", message), 1
    first, *rest = redact(error.message).split("\n")
    complain("error:", "red", first)
    say((f"  {line}" for line in rest), err=True)
    if as_json:
        header = {"command": Invocation.name, "outcome": "failed", **Invocation.fields}
        footer = {"changed": False, "actions": [], "warnings": []}
        say_json(
            header | {"message": error.message, "failureCode": error.code} | error.fields | footer
        )
    return status
