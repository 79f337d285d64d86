"""A plugin.json, and the files beside it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from marketplace.authoring.validate import hooks, instructions, paths, servers
from marketplace.authoring.validate.checked import CheckedFile
from marketplace.model import ranges, schema, shapes
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text
from marketplace.model.manifest import parse_manifest

OBJECT_FIELDS = ("experimental", "metadata", "engines")
_MANIFEST = shapes.record(schema.MANIFEST_FIELDS, "name")
_LISTING_FIELDS = (
    "icon",
    "privacyPolicyUrl",
    "termsOfServiceUrl",
    "supportUrl",
    "documentationUrl",
)
_KNOWN = dict.fromkeys([*schema.MANIFEST_FIELDS, *_LISTING_FIELDS])
_ENTRY_ONLY = {"id", *schema.ENTRY_FIELDS} - _KNOWN.keys()
_BRAND = "(claude|anthropics?)"
_RESERVED = (
    rf"^({_BRAND}(-|$)|cc-plugin-|claude(code|mods)$)|\b(official-{_BRAND}|{_BRAND}-official)\b"
)
_BINARY = shapes.record({"sha256": shapes.matching("[0-9a-f]{64}", "must be a SHA-256")}, "sha256")
_BINARIES = shapes.table(
    _BINARY, shapes.matching("[a-z0-9]([a-z0-9._-]*[a-z0-9_-])?", "must be a lower-case file name")
)


class Listing(NamedTuple):
    """What a catalog says of a plugin, as far as that spares its name a check."""

    name: str | None = None
    is_official: bool = False


def check_manifest(checked: CheckedFile, root: Path, listing: Listing) -> JsonObject | None:
    """Returns what the file holds, if that is an object."""
    if (manifest := checked.read_object()) is None:
        return None
    checked.add_faults(faults := _MANIFEST(manifest))
    parsed = parse_manifest(manifest)
    for where, problem in paths.path_problems(root, parsed):
        checked.error(where, problem)
    for field in manifest:
        if field in _ENTRY_ONLY:
            checked.warn(field, "This belongs in the marketplace entry, and has no effect here")
        elif field in ("themes", "monitors"):
            checked.warn(field, f"Move this to experimental.{field}")
    checked.warn_unknown((field for field in manifest if field not in _ENTRY_ONLY), _KNOWN)
    checked.warn_not_objects(manifest, (*OBJECT_FIELDS, "binaries"))
    check_common_fields(checked, manifest)
    for fault in _BINARIES(as_object(manifest.get("binaries"))):
        checked.warn(f"binaries.{fault.path[0]}", f"Claude Code ignores this: {fault}")
    hooks.check_inline(checked, parsed)
    servers.check_inline(checked, manifest)
    if not faults:
        _check_presentation(checked, manifest, listing)
    return manifest


def _check_presentation(checked: CheckedFile, manifest: JsonObject, listing: Listing) -> None:
    if not listing.is_official and manifest["name"] != listing.name:
        check_name(checked, "name", manifest["name"])
    if not re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", manifest["name"]):
        checked.warn("name", "Use kebab-case: lower-case words joined by hyphens")
    for field in ("version", "description", "author"):
        if not manifest.get(field):
            checked.warn(field, f"The plugin has no {field}")


def check_contents(root: Path, manifest: JsonObject) -> Iterator[CheckedFile]:
    for name in ("CLAUDE.md", "CLAUDE.local.md"):
        if os.path.isfile(root / name) and not os.path.islink(root / name):
            checked = CheckedFile(root / name, "plugin")
            checked.warn("root", "Claude Code does not load this from a plugin. Make it a skill")
            yield checked
    for name in instructions.FOLDERS:
        yield from instructions.check_folder(root / name)
    yield from hooks.check_files(root, parse_manifest(manifest))
    yield from servers.check_files(root, manifest)


def check_name(checked: CheckedFile, where: str, name: str) -> None:
    words = "-".join(re.findall("[a-z0-9]+", name.lower()))
    if re.search(_RESERVED, words):
        checked.error(where, f'"{name}" is reserved, since it would pass for a plugin by Anthropic')
    elif re.search(rf"\b{_BRAND}\b", words):
        checked.warn(where, f'"{name}" may be taken for a plugin by Anthropic')


def check_common_fields(checked: CheckedFile, data: JsonObject, prefix: str = "") -> None:
    """The rules that hold for plugin.json and for an entry alike."""
    if "experimental" in data:
        experimental = as_object(data["experimental"])
        checked.warn_unknown(experimental, schema.EXPERIMENTAL, f"{prefix}experimental.")
    if "engines" in data and not _is_range(as_object(data["engines"]).get("claude-code", "*")):
        checked.error(f"{prefix}engines.claude-code", "must be a range, such as >=2.1.0")
    for index, dependency in enumerate(as_list(data.get("dependencies"))):
        if not _is_range(as_object(dependency).get("version", "*")):
            where = f"{prefix}dependencies[{index}].version"
            checked.warn(where, "This is not a range, so the install will fail", "range_invalid")
    if (version := as_text(data.get("version"))) and not ranges.is_version(version):
        message = f'"{version}" is not a semantic version, so no range or tag can select it'
        checked.warn(f"{prefix}version", message, "version_invalid")


def _is_range(value: object) -> bool:
    return isinstance(value, str) and ranges.is_range(value)
