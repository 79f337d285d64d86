"""Telling what a path holds, and checking it as that."""

import os
from pathlib import Path

from marketplace.authoring.validate import plugin
from marketplace.authoring.validate.report import Report, Verdict
from marketplace.model.jsontext import as_object
from marketplace.model.sources import CATALOG_PATH
from marketplace.state.plugin import MANIFEST

_Reports = tuple[Report | None, list[Report]]


def validate(path: Path, *, strict: bool = False) -> Verdict:
    path = Path(os.path.abspath(path))
    manifest, contents = _folder(path) if os.path.isdir(path) else _file(path)
    return Verdict(Path(manifest.file) if manifest else path, manifest, contents, strict=strict)


def _folder(folder: Path) -> _Reports:
    has_plugin = os.path.lexists(folder / MANIFEST)
    if not os.path.lexists(folder / CATALOG_PATH):
        return _plugin(folder / MANIFEST) if has_plugin else _components(folder)
    report, contents = _catalog(folder / CATALOG_PATH)
    if has_plugin:
        own, components = _plugin(folder / MANIFEST)
        contents += [own, *components]
    return report, contents


def _file(file: Path) -> _Reports:
    if file.name in ("plugin.json", "marketplace.json"):
        is_catalog = file.name == "marketplace.json"
    else:
        is_catalog = "plugins" in as_object(Report(file, "").read_json())
    return _catalog(file) if is_catalog else _plugin(file)


def _catalog(file: Path) -> tuple[Report, list[Report]]:
    from marketplace.authoring.validate import catalog

    report = Report(file, "marketplace")
    return report, catalog.check(report, _root(file))


def _plugin(file: Path) -> tuple[Report, list[Report]]:
    report, root = Report(file, "plugin"), _root(file)
    manifest = plugin.check_manifest(report, root) or {}
    return report, [] if root == file.parent else list(plugin.check_contents(root, manifest))


def _components(folder: Path) -> _Reports:
    from marketplace.authoring.validate.instructions import FOLDERS, check_folder

    places = [parent / name for parent in (folder, folder / ".claude") for name in FOLDERS]
    places = [folder.resolve()] if folder.resolve().name in FOLDERS else places
    if contents := [report for place in places for report in check_folder(place)]:
        return None, contents
    report = Report(folder, "plugin")
    report.error("directory", f"It has no {CATALOG_PATH}, {MANIFEST}, skills, agents or commands")
    return report, []


def _root(file: Path) -> Path:
    return file.parent.parent if file.parent.name == ".claude-plugin" else file.parent
