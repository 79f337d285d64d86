"""The types that Claude Code demands of plugin.json and of a catalog entry."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject

Word = Annotated[str, Meta(pattern="^[^ \x00-\x1f\x7f]+\\Z")]
Text = Annotated[str, Meta(min_length=1)]
Relative = Annotated[str, Meta(pattern=r"^\./")]
SkillPath = Annotated[str, Meta(pattern=r"^\.(/|\Z)")]
Markdown = Annotated[str, Meta(pattern=r"^\./.*\.md\Z")]
JsonFile = Annotated[str, Meta(pattern=r"^\./.*\.json\Z")]
ServerFile = Annotated[str, Meta(pattern=r"^\./.*\.json\Z|\.(mcpb|dxt)\Z")]
Url = Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:\S")]
OptionKey = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")]
DependencyName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*(@[^@]+){0,2}\Z")]
Table = dict[str, Any]


class Author(Struct):
    name: Text
    email: str = ""
    url: str = ""


class Requirement(Struct):
    name: DependencyName
    marketplace: str = ""
    version: str = ""


class Option(Struct, forbid_unknown_fields=True):
    type: Literal["string", "number", "boolean", "directory", "file"]
    title: str
    description: str
    required: bool = False
    sensitive: bool = False
    multiple: bool = False
    default: str | float | bool | list[str] | UnsetType = UNSET
    min: float | UnsetType = UNSET
    max: float | UnsetType = UNSET
    options: list[Annotated[str, Meta(min_length=1, max_length=64)]] | UnsetType = UNSET


class LanguageServer(Struct):
    command: Text
    extensionToLanguage: dict[Annotated[str, Meta(pattern=r"^\.")], str]


_STRINGS = ("$schema", "displayName", "version", "description", "repository", "license")
MANIFEST_FIELDS: dict[str, Any] = dict.fromkeys(_STRINGS, str) | {
    "name": Word,
    "homepage": Url,
    "author": Author,
    "keywords": list[str],
    "defaultEnabled": bool,
    "dependencies": list[DependencyName | Requirement],
    "userConfig": dict[OptionKey, Option],
    "channels": list[Table],
    "settings": Table,
    "skills": SkillPath | list[SkillPath],
    "commands": Relative | list[Relative] | dict[str, Table],
    "agents": Markdown | list[Markdown],
    "hooks": JsonFile | Table | list[JsonFile | Table],
    "mcpServers": ServerFile | dict[str, Table] | list[ServerFile | dict[str, Table]],
    "lspServers": JsonFile | dict[str, LanguageServer] | list[JsonFile | dict[str, LanguageServer]],
    "outputStyles": Relative | list[Relative],
    "workflows": Relative | list[Relative],
}
ENTRY_FIELDS: dict[str, Any] = MANIFEST_FIELDS | {
    "category": str,
    "tags": list[str],
    "strict": bool,
    "headers": dict[str, str],
    "headersHelper": str,
}


def problems(data: JsonObject, fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Each fault as a path and a message."""
    found = [] if "name" in data else [("name", "is required")]
    for field, value in data.items():
        try:
            msgspec.convert(value, fields.get(field, Any))
        except msgspec.ValidationError as error:
            message, _, where = str(error).partition(" - at `$")
            found.append((field + where.rstrip("`"), message))
    return found


def check_manifest(manifest: JsonObject) -> None:
    _check(problems(manifest, MANIFEST_FIELDS), "its plugin.json is invalid")


def check_entry(entry: JsonObject) -> None:
    _check(problems(entry, ENTRY_FIELDS), "This plugin's marketplace entry is invalid")


def _check(found: list[tuple[str, str]], subject: str) -> None:
    if found:
        causes = "; ".join(f"{path}: {message}" for path, message in found)
        raise MktError("error_validation", f"{subject}: {causes}.")
