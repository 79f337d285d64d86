"""Findings, gathered per file, and the verdict on them all."""

import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from marketplace.model import jsontext
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.jsontext import JsonObject, dotted
from marketplace.model.shapes import Fault
from marketplace.model.text import plural
from marketplace.system import files


class Finding(NamedTuple):
    path: str
    message: str
    code: str | None = None  # only on the warnings that Claude Code does not give


class Report:
    def __init__(self, file: Path | str, kind: str) -> None:
        self.file = str(file)
        self.kind = kind
        self.errors: list[Finding] = []
        self.warnings: list[Finding] = []

    def error(self, path: str, message: str) -> None:
        self.errors.append(Finding(path, _sentence(message)))

    def warn(self, path: str, message: str, code: str | None = None) -> None:
        self.warnings.append(Finding(path, _sentence(message), code))

    def add_faults(self, faults: Iterable[Fault], prefix: str = "") -> None:
        for fault in faults:
            self.error((prefix + dotted(fault.path)).removesuffix(".") or "root", fault.message)

    def warn_unknown(self, found: Iterable[str], known: Iterable[str], prefix: str = "") -> None:
        for field in found:
            if field not in known:
                advice = did_you_mean(field, known)
                self.warn(prefix + field, f"Claude Code ignores this unknown field.{advice}")

    def warn_not_objects(self, data: JsonObject, fields: Container[str], prefix: str = "") -> None:
        for field, value in data.items():
            if field in fields and not isinstance(value, dict):
                self.warn(prefix + field, "Claude Code ignores this, as it is not an object")

    def absorb(self, other: "Report", prefix: str) -> None:
        self.errors += [found._replace(path=prefix + found.path) for found in other.errors]
        self.warnings += [found._replace(path=prefix + found.path) for found in other.warnings]

    def read_json(self) -> Any:
        """The file's value; None, with an error noted, if it has none."""
        try:
            data = files.read_bytes(Path(self.file))
            if data is None:
                self.error("file", "There is no such file or folder")
            elif (value := jsontext.parse(jsontext.decode(data, "It", ""), "It", "")) is None:
                self.error("root", "must be an object")
            else:
                return value
        except MktError as error:
            self.error("json", error.message)
        except OSError as error:
            self.error("file", f"It cannot be read: {error.strerror}")
        return None

    def read_object(self) -> JsonObject | None:
        value = self.read_json()
        if value is None or isinstance(value, dict):
            return value
        self.error("root", "must be an object")
        return None

    def to_json(self) -> JsonObject:
        return {
            "file": self.file,
            "type": self.kind,
            "errors": [finding._asdict() for finding in self.errors],
            "warnings": [finding._asdict() for finding in self.warnings],
            "notes": [],
        }

    def lines(self) -> Iterator[str]:
        yield f"{self.file.removeprefix(os.path.join(os.getcwd(), ''))} ({self.kind})"
        for level, findings in (("error", self.errors), ("warning", self.warnings)):
            for path, message, code in findings:
                yield f"  {level}: {path}: {message}" + (f" [{code}]" if code else "")


class Verdict:
    def __init__(
        self, target: Path, manifest: Report | None, contents: Iterable[Report], *, strict: bool
    ) -> None:
        self.target, self.manifest, self.strict = target, manifest, strict
        self.contents = list({r.file: r for r in contents if r.errors or r.warnings}.values())
        self.reports = [manifest, *self.contents] if manifest else self.contents
        self.errors = sum(len(report.errors) for report in self.reports)
        self.warnings = sum(len(report.warnings) for report in self.reports)
        self.success = not self.errors and not (strict and self.warnings)

    @property
    def summary(self) -> str:
        counts = f"{plural(self.errors, 'error')}, {plural(self.warnings, 'warning')}"
        if not self.success:
            return f"Validation failed: {counts}{'' if self.errors else ' (--strict)'}."
        return "Validation passed with warnings." if self.warnings else "Validation passed."

    def lines(self) -> list[str]:
        return [*(line for report in self.reports for line in (*report.lines(), "")), self.summary]

    def to_json(self) -> JsonObject:
        return {
            "outcome": "ok" if self.success else "failed",
            "success": self.success,
            "strict": self.strict,
            "target": str(self.target),
            "manifest": self.manifest and self.manifest.to_json(),
            "contents": [report.to_json() for report in self.contents],
            "message": self.summary,
            "changed": False,
            "actions": [],
            "warnings": [],
        } | ({} if self.success else {"failureCode": "error_validation"})


def _sentence(message: str) -> str:
    return message[0].upper() + message[1:] + "." * (not message.endswith((".", "?")))
