"""A marketplace.json, and the plugins that it keeps beside it."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marketplace import origins
from marketplace.authoring.validate import hooks, paths, plugin, sources
from marketplace.authoring.validate.checked import CheckedFile
from marketplace.content.catalog import CATALOG_FIELDS, CATALOG_SHAPE, METADATA_FIELDS, Entry
from marketplace.model import names, schema, shapes
from marketplace.model.ids import NAME
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.model.manifest import MANIFEST, parse_manifest
from marketplace.model.sources import Local
from marketplace.origins.relative import is_bare
from marketplace.system import threads

_OBJECT_FIELDS = (*plugin.OBJECT_FIELDS, "relevance")
# These may list plugins with reserved names. The other reserved catalogs list anyone's.
_ANTHROPICS_OWN = {name for name in names.RESERVED if not name.endswith(("community", "directory"))}
_DESKTOP_NAMES = ("org", "org-provisioned", "unknown")
_DESKTOP_LENGTH = 128
_SIGNALS = ("cli", "hosts", "filesRead", "manifestDeps", "cwd")
_SOME_SIGNAL = shapes.where(
    shapes.record(dict.fromkeys(_SIGNALS, shapes.STRINGS) | {"manifestDeps": shapes.ARRAY}),
    lambda signals: any(map(signals.get, _SIGNALS)),
    f"needs one of {', '.join(_SIGNALS)}",
)
_RELEVANCE = shapes.record({"topic": shapes.STRING, "signals": _SOME_SIGNAL}, "signals")
_ENTRY = shapes.record(
    schema.ENTRY_FIELDS
    | {
        "source": origins.SHAPE,
        "relevance": lambda value: _RELEVANCE(value) if isinstance(value, dict) else (),
    },
    "name",
    "source",
)
_RENAMES = shapes.table(shapes.typed("a plugin's name or null", str, type(None)))


def check(checked: CheckedFile, root: Path) -> list[CheckedFile]:
    """Returns the reports on other files."""
    if (data := checked.read_object()) is None:
        return []
    listed = listed_entries(data)
    checked.entry_names = {str(n): as_text(as_object(e).get("name")) for n, e in enumerate(listed)}
    entry_faults = [_ENTRY(entry) for entry in listed]
    checked.add_faults(CATALOG_SHAPE(data))
    checked.add_faults(_RENAMES(data.get("renames", {})), "renames.")
    is_well_formed = not checked.errors and not any(entry_faults)
    if isinstance(data.get("name"), str):
        is_well_formed &= _check_name(checked, data["name"])
    checked.warn_unknown(data, CATALOG_FIELDS)
    checked.warn_unknown(as_object(data.get("metadata")), METADATA_FIELDS, "metadata.")
    contents: list[CheckedFile] = []
    is_official = is_anthropics_own(data.get("name"))
    for index, (entry, faults) in enumerate(zip(listed, entry_faults, strict=True)):
        checked.add_faults(faults, f"plugins.{index}.")
        if isinstance(entry, dict):
            at = f"plugins[{index}]"
            check_entry(checked, at, entry, is_official=is_official)
            if sources.check_path(checked, at, entry.get("source")) and not faults:
                sources.check_installable(checked, at, entry)
                listing = plugin.Listing(entry["name"], is_official)
                contents += _check_folder(checked, at, entry, root, listing)
    if is_well_formed:
        _check_whole(checked, data)
    return contents


def is_sound(entry: object) -> bool:
    return not _ENTRY(entry)


def is_anthropics_own(name: object) -> bool:
    return str(name).lower() in _ANTHROPICS_OWN


def listed_entries(data: JsonObject) -> list[Any]:
    """With each bare source spelled out, if metadata.pluginRoot allows that."""
    listed = data["plugins"] if isinstance(data.get("plugins"), list) else []
    base = as_text(as_object(data.get("metadata")).get("pluginRoot"))
    if not base or paths.climbs(base) or posixpath.isabs(base):
        return listed
    return [
        entry | {"source": f"./{posixpath.normpath(posixpath.join(base, entry['source']))}"}
        if is_bare(as_object(entry).get("source"))
        else entry
        for entry in listed
    ]


def _check_name(checked: CheckedFile, name: str) -> bool:
    """Whether Claude Code can read a catalog of this name at all."""
    refusal = names.refusal(name, Local(""))
    is_readable = not refusal or refusal.reason not in names.SCHEMA_RULES
    if refusal and not (is_readable and re.fullmatch(NAME, name)):
        checked.error("name", str(refusal))
    elif refusal:
        checked.warn("name", str(refusal), "name_refused")
    elif caution := names.caution(name):
        checked.warn("name", caution, "name_risky")
    if name and (name.lower() in _DESKTOP_NAMES or not _suits_desktop(name)):
        checked.warn("name", "Claude Desktop does not accept this name")
    return is_readable


def _suits_desktop(name: str) -> bool:
    return len(name) <= _DESKTOP_LENGTH and bool(re.fullmatch(NAME, name))


def check_entry(checked: CheckedFile, at: str, entry: JsonObject, *, is_official: bool) -> None:
    if name := as_text(entry.get("name")):
        if not re.fullmatch(NAME, name):
            rule = "a letter or digit, then only those, '.', '_' and '-'"
            checked.error(f"{at}.name", f'"{name}" cannot be installed. A name is {rule}')
        if not _suits_desktop(name):
            checked.warn(f"{at}.name", "Claude Desktop does not accept this name")
        if not is_official:
            plugin.check_name(checked, f"{at}.name", name)
    checked.warn_unknown(entry, schema.ENTRY_FIELDS, f"{at}.")
    checked.warn_not_objects(entry, _OBJECT_FIELDS, f"{at}.")
    plugin.check_common_fields(checked, entry, f"{at}.")
    if relevance := as_object(entry.get("relevance")):
        checked.warn_unknown(relevance, ("topic", "signals"), f"{at}.relevance.")
        signals = as_object(relevance.get("signals"))
        checked.warn_unknown(signals, _SIGNALS, f"{at}.relevance.signals.")
    if isinstance(entry.get("hooks"), str | list) and not schema.ENTRY_FIELDS["hooks"](
        entry["hooks"]
    ):
        checked.warn(f"{at}.hooks", "In an entry, only hooks written as one object are loaded")


def _check_folder(
    checked: CheckedFile, at: str, entry: JsonObject, root: Path, listing: plugin.Listing
) -> Iterator[CheckedFile]:
    if not (source := as_text(entry["source"])):
        return
    if paths.is_linked(root, f"{source}/{MANIFEST}"):
        checked.warn(f"{at}.source", "It is behind a symbolic link, so the plugin was not checked")
        return
    if not os.path.isdir(f"{root}/{source}"):
        checked.warn(f"{at}.source", f'There is no folder at "{source}"', "source_missing")
        return
    manifest = _check_listed(checked, at, entry, root / source, listing)
    yield from hooks.check_files(root / source, parse_manifest(manifest or {}))


@threads.in_turn()
def check_fetched(
    checked: CheckedFile, at: str, entry: JsonObject, folder: Path, listing: plugin.Listing
) -> None:
    """The folder is a passing one, so remarks on its files go under the entry."""
    manifest = _check_listed(checked, at, entry, folder, listing)
    for file in plugin.check_contents(folder, manifest or entry):
        checked.absorb(file, f"{at} {Path(file.path).relative_to(folder).as_posix()} → ")


def _check_listed(
    checked: CheckedFile, at: str, entry: JsonObject, folder: Path, listing: plugin.Listing
) -> JsonObject | None:
    """Returns what its plugin.json holds."""
    manifest = None
    for where, problem in paths.path_problems(folder, parse_manifest(entry)):
        checked.warn(f"{at}.{where}", problem, "component_missing")
    if os.path.exists(folder / MANIFEST):
        own = CheckedFile(folder / MANIFEST, "plugin")
        manifest = plugin.check_manifest(own, folder, listing)
        checked.absorb(own, f"{at} plugin.json → ")
        _compare(checked, at, entry, manifest)
    return manifest


def _compare(checked: CheckedFile, at: str, entry: JsonObject, manifest: JsonObject | None) -> None:
    listed, own = as_text(entry.get("version")), as_text((manifest or {}).get("version"))
    if listed and manifest is None:
        checked.warn(f"{at}.source", "Its plugin.json is unreadable, so versions were not compared")
    elif listed and own and listed != own:
        checked.warn(f"{at}.version", f'This says "{listed}", but "{own}" in plugin.json wins')
    if components := Entry(entry).exclusive_fields:
        cause = 'With "strict": false and a plugin.json, the entry cannot set'
        checked.error(f"{at}.{components[0]}", f"{cause} {', '.join(components)}")


def _check_whole(checked: CheckedFile, data: JsonObject) -> None:
    """The rules that Claude Code applies only to a catalog of the right shape."""
    counts = Counter(entry["name"] for entry in data["plugins"])
    if not counts:
        checked.warn("plugins", "The marketplace lists no plugin")
    for index, entry in enumerate(data["plugins"]):
        if counts[entry["name"]] > 1:
            checked.error(f"plugins[{index}].name", f'"{entry["name"]}" is listed more than once')
        sources.check_headers(checked, f"plugins[{index}]", entry)
    renames = data.get("renames", {})
    for old in renames:
        name, seen = old, set()
        while name in renames and name not in seen:
            seen.add(name)
            name = renames[name]
        if name in seen:
            checked.error(f"renames.{old}", f'The renames go round in a circle at "{name}"')
        elif name is not None and name not in counts:
            checked.error(f"renames.{old}", f'The renames end at "{name}", which is not listed')
    if not data.get("description") and not data.get("metadata", {}).get("description"):
        checked.warn("description", "The marketplace has no description")
