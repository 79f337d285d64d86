"""A JSON file of Claude Code's, as it was read. A `Draft` edits it in memory."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from marketplace.model import jsontext
from marketplace.model.errors import MktError, from_os_error
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.system import files

SECRETS = "pluginSecrets"


class Document:
    failure_code = "error_validation"
    blank = "{}"  # the text that a new file starts from
    may_be_empty = True
    entry_depth = 2  # how many keys lead to one plugin's or marketplace's entry
    advice = ""

    def __init__(self, path: Path, text: str | None = None) -> None:
        """With `text`, that is read in place of the file."""
        self.path = path
        self.raw: bytes | None = None
        self.fault: MktError | None = None  # why it cannot be read
        self.view: JsonObject = {}
        try:
            self.raw = files.read_bytes(path) if text is None else os.fsencode(text)
            self.view = self.parse()
        except (MktError, OSError) as error:
            cause = error if isinstance(error, MktError) else from_os_error(error)
            self.fault = MktError(self.failure_code, cause.message, **cause.fields)

    @property
    def exists(self) -> bool:
        return self.raw is not None or self.fault is not None

    @cached_property
    def text(self) -> str:
        text = jsontext.decode(self.raw or b"", self.path, self.failure_code)
        if jsontext.is_blank(text) and (self.raw is None or self.may_be_empty):
            return self.blank
        return text

    def require_readable(self) -> None:
        if self.fault:
            message = f"{self.fault.message} {self.advice}".strip()
            raise MktError(self.failure_code, message, **self.fault.fields)

    def is_stale(self) -> bool:
        try:
            return files.read_bytes(self.path) != self.raw
        except OSError:
            return self.fault is None

    def get(self, *key: str) -> Any:
        """None where the key is missing, or the file unreadable."""
        value: Any = self.view
        for part in key:
            value = as_object(value).get(part)
        return value

    def section(self, *key: str) -> JsonObject:
        return as_object(self.get(*key))

    def parse(self) -> JsonObject:
        return jsontext.parse_object(self.text, self.path, self.failure_code)


class Credentials(Document):
    """Holds the user's login too, so only the plugins' secrets are ever touched."""

    @property
    def plugins(self) -> list[PluginId]:
        return list(map(PluginId.parse, self.section(SECRETS)))

    def secrets(self, plugin: PluginId) -> JsonObject:
        return self.section(SECRETS, str(plugin))
