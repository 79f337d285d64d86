"""Telling what a path holds, and checking it as that."""

import os
from pathlib import Path

from marketplace.authoring.validate import catalog, plugin
from marketplace.authoring.validate.checked import CheckedFile, Validation
from marketplace.authoring.validate.instructions import FOLDERS, check_folder
from marketplace.model.jsontext import as_object
from marketplace.model.manifest import MANIFEST
from marketplace.model.sources import CATALOG_PATH

_Checked = tuple[CheckedFile | None, list[CheckedFile]]


def validate(path: Path) -> Validation:
    path = Path(os.path.abspath(path))
    manifest, contents = _folder(path) if os.path.isdir(path) else _file(path)
    remarked = {file.path: file for file in contents if file.errors or file.warnings}
    return Validation(Path(manifest.path) if manifest else path, manifest, list(remarked.values()))


def _folder(folder: Path) -> _Checked:
    has_plugin = os.path.lexists(folder / MANIFEST)
    if not os.path.lexists(folder / CATALOG_PATH):
        return _plugin(folder / MANIFEST) if has_plugin else _components(folder)
    checked, contents = _catalog(folder / CATALOG_PATH)
    if has_plugin:
        data = as_object(CheckedFile(folder / CATALOG_PATH, "").read_json())
        own, components = _plugin(
            folder / MANIFEST, is_official=catalog.is_anthropics_own(data.get("name"))
        )
        contents += [own, *components]
    return checked, contents


def _file(file: Path) -> _Checked:
    if file.name in ("plugin.json", "marketplace.json"):
        is_catalog = file.name == "marketplace.json"
    else:
        is_catalog = "plugins" in as_object(CheckedFile(file, "").read_json())
    return _catalog(file) if is_catalog else _plugin(file)


def _catalog(file: Path) -> tuple[CheckedFile, list[CheckedFile]]:
    checked = CheckedFile(file, "marketplace")
    return checked, catalog.check(checked, root_of(file))


def _plugin(file: Path, *, is_official: bool = False) -> tuple[CheckedFile, list[CheckedFile]]:
    checked, root = CheckedFile(file, "plugin"), root_of(file)
    manifest = plugin.check_manifest(checked, root, plugin.Listing(None, is_official)) or {}
    return checked, [] if root == file.parent else list(plugin.check_contents(root, manifest))


def _components(folder: Path) -> _Checked:
    places = [parent / name for parent in (folder, folder / ".claude") for name in FOLDERS]
    places = [folder.resolve()] if folder.resolve().name in FOLDERS else places
    if contents := [checked for place in places for checked in check_folder(place)]:
        return None, contents
    checked = CheckedFile(folder, "plugin")
    checked.error("directory", f"It has no {CATALOG_PATH}, {MANIFEST}, skills, agents or commands")
    return checked, []


def root_of(file: Path) -> Path:
    return file.parent.parent if file.parent.name == ".claude-plugin" else file.parent
