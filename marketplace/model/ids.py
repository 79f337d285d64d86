"""Plugin ids, and the folder names that Claude Code derives from them."""

import re
from pathlib import Path
from typing import NamedTuple

NAME = "[A-Za-z0-9][A-Za-z0-9._-]*"
SCOPES = ("user", "project", "local")
PROJECT_SCOPES = ("project", "local")
RECORD_SCOPES = (*SCOPES, "managed")
# Plugins of these come with Claude Code or a login, not from a marketplace.
INTERNAL_MARKETPLACES = ("inline", "builtin", "skills-dir", "synced", "claude-plugin-test")
_UNSAFE = re.compile("[^A-Za-z0-9_-]")


class PluginId(NamedTuple):
    name: str
    marketplace: str

    @classmethod
    def parse(cls, text: str) -> "PluginId":
        """The marketplace is empty for a bare name."""
        name, _, marketplace = text.partition("@")
        return cls(name, marketplace) if marketplace else cls(text, "")

    def __str__(self) -> str:
        return f"{self.name}@{self.marketplace}" if self.marketplace else self.name

    @property
    def is_valid(self) -> bool:
        return all(re.fullmatch(NAME, part) for part in self)

    @property
    def is_internal(self) -> bool:
        return self.marketplace in (*INTERNAL_MARKETPLACES, "anthropic-plugin-directory")

    @property
    def is_in_skills_folder(self) -> bool:
        return self.marketplace == "skills-dir"

    def selects(self, other: "PluginId") -> bool:
        return self.name == other.name and self.marketplace in ("", other.marketplace)


class Slot(NamedTuple):
    """Whom a plugin is installed for."""

    scope: str
    project: Path | None = None

    def __str__(self) -> str:
        return f"{self.scope} scope of {self.project}" if self.project else f"{self.scope} scope"


MANAGED = Slot("managed")


def folder_name(name: str) -> str:
    return _UNSAFE.sub("-", name) or "-"


def version_folder(version: str) -> str:
    folder = re.sub("[^A-Za-z0-9_.-]", "-", version)
    return folder if folder.strip(".") else "-"
