"""Remarks, gathered for each file."""

import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from marketplace.model import jsontext
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.jsontext import JsonObject, dotted
from marketplace.model.shapes import Fault
from marketplace.system import files


class Remark(NamedTuple):
    path: str
    message: str
    code: str | None = None  # only on the warnings that Claude Code does not give


class CheckedFile:
    def __init__(self, path: Path | str, kind: str) -> None:
        self.path = str(path)
        self.kind = kind
        self.errors: list[Remark] = []
        self.warnings: list[Remark] = []
        self.entry_names: dict[str, str | None] = {}  # of a catalog, by index

    def entry_at(self, path: str) -> str | None:
        """The name of the entry that a remark's path leads into."""
        index = re.match(r"plugins[\[.](\d+)", path)
        return self.entry_names.get(index[1]) if index else None

    def error(self, path: str, message: str) -> None:
        self.errors.append(Remark(path, _sentence(message)))

    def warn(self, path: str, message: str, code: str | None = None) -> None:
        self.warnings.append(Remark(path, _sentence(message), code))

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

    def absorb(self, other: "CheckedFile", prefix: str) -> None:
        self.errors += [found._replace(path=prefix + found.path) for found in other.errors]
        self.warnings += [found._replace(path=prefix + found.path) for found in other.warnings]

    def read_json(self) -> Any:
        """The file's value; None, with an error noted, if it has none."""
        try:
            data = files.read_bytes(Path(self.path))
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


class Validation(NamedTuple):
    target: Path
    manifest: CheckedFile | None
    contents: list[CheckedFile]  # only those with remarks

    @property
    def files(self) -> list[CheckedFile]:
        return [self.manifest, *self.contents] if self.manifest else self.contents

    @property
    def errors(self) -> int:
        return sum(len(file.errors) for file in self.files)

    @property
    def warnings(self) -> int:
        return sum(len(file.warnings) for file in self.files)


def _sentence(message: str) -> str:
    message = message[0].upper() + message[1:]
    return message if message.endswith((".", "?")) else f"{message}."
