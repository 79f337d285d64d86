"""`validate`."""

import os
from collections.abc import Iterator
from pathlib import Path

import click

from marketplace.authoring.validate.checked import CheckedFile, Validation
from marketplace.authoring.validate.run import validate as run
from marketplace.cli import failures, options, output
from marketplace.cli.options import Call
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import plural


@click.command()
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--fetch", is_flag=True, help="Fetch and check a catalog's remote plugins too.")
@options.shared(checks=True, fetches=True)
def validate(call: Call, path: Path, strict: bool, fetch: bool) -> int:
    """Check a marketplace, a plugin, or a folder of skills.

    \b
    Examples:
      mkt validate
      mkt validate plugins/lint --strict --json
      mkt validate --fetch
    """
    validation = run(path)
    unchecked = _fetch(call, validation) if fetch else []
    failure = None
    if validation.errors or (strict and validation.warnings > len(unchecked)):
        failure = "error_validation"
    elif unchecked:
        failure = "check_incomplete"
    summary = _summary(validation, failure, unchecked)
    if call.json:
        fields = {
            "success": not failure,
            "strict": strict,
            "target": str(validation.target),
            "manifest": validation.manifest and _file_json(validation.manifest),
            "contents": list(map(_file_json, validation.contents)),
            "message": summary,
        }
        if fetch:
            fields["unchecked"] = unchecked
        output.say_json(output.envelope("validate", fields, failure))
    else:
        output.say([*(line for file in validation.files for line in _file_lines(file)), summary])
    if failure == "check_incomplete":
        return failures.UNUSABLE
    return failures.FAILED if failure else 0


def _fetch(call: Call, validation: Validation) -> list[str]:
    from marketplace.authoring.validate import remote  # these load all that fetching takes
    from marketplace.cli.progress import Progress
    from marketplace.cli.reporting import installation_for
    from marketplace.cli.sessions import open_session

    if not validation.manifest or validation.manifest.kind != "marketplace":
        raise options.usage(f"--fetch needs a catalog, and {validation.target} is none.")
    with open_session(call, Progress(), applies=False) as session:
        return remote.check(installation_for(call), session, validation.manifest)


def _summary(validation: Validation, failure: str | None, unchecked: list[str]) -> str:
    if failure == "check_incomplete":
        return f"Validation is incomplete: {plural(len(unchecked), 'plugin')} could not be checked."
    if not failure:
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
            name = file.entry_at(path)
            where = f"{path} ({name})" if name and f'"{name}"' not in message else path
            yield f"  {level}: {where}: {message}" + (f" [{code}]" if code else "")
    yield ""
