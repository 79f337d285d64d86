"""`validate`."""

import os
from collections.abc import Iterator
from pathlib import Path

import click

from marketplace.authoring.validate.checked import CheckedFile, Validation
from marketplace.authoring.validate.run import validate as run
from marketplace.cli import options, output
from marketplace.cli.options import Call
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import plural


@click.command()
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@options.shared(checks=True)
def validate(call: Call, path: Path, strict: bool) -> int:
    """Check a marketplace, a plugin, or a folder of skills.

    \b
    Examples:
      mkt validate
      mkt validate plugins/lint --strict --json
    """
    validation = run(path)
    passes = not validation.errors and not (strict and validation.warnings)
    summary = _summary(validation, passes=passes)
    if call.json:
        fields = {
            "success": passes,
            "strict": strict,
            "target": str(validation.target),
            "manifest": validation.manifest and _file_json(validation.manifest),
            "contents": list(map(_file_json, validation.contents)),
            "message": summary,
        }
        output.say_json(output.envelope("validate", fields, None if passes else "error_validation"))
    else:
        output.say([*(line for file in validation.files for line in _file_lines(file)), summary])
    return 0 if passes else 1


def _summary(validation: Validation, *, passes: bool) -> str:
    if passes:
        return "Validation passed with warnings." if validation.warnings else "Validation passed."
    counts = f"{plural(validation.errors, 'error')}, {plural(validation.warnings, 'warning')}"
    return f"Validation failed: {counts}{'' if validation.errors else ' (--strict)'}."


def _file_json(file: CheckedFile) -> JsonObject:
    return {
        "file": file.path,
        "type": file.kind,
        "errors": [remark._asdict() for remark in file.errors],
        "warnings": [remark._asdict() for remark in file.warnings],
        "notes": [],
    }


def _file_lines(file: CheckedFile) -> Iterator[str]:
    yield f"{file.path.removeprefix(os.path.join(os.getcwd(), ''))} ({file.kind})"
    for level, remarks in (("error", file.errors), ("warning", file.warnings)):
        for path, message, code in remarks:
            yield (
                f"  {level}: {path}: {message} [{code}]"
                if code
                else f"  {level}: {path}: {message}"
            )
    yield ""
