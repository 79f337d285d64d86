"""What changes between two states of a plugin: versions, files, and the code that it runs."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from marketplace.content.inventory import Component, components
from marketplace.content.plugin import Plugin
from marketplace.diagnose.dependents import installed_plugin
from marketplace.model import ranges
from marketplace.model.content import Difference, Files, compare
from marketplace.model.errors import attempt
from marketplace.model.ids import Slot
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package
from marketplace.resolve.restore import as_installed
from marketplace.state.receipts import fingerprint_folder, receipt_of
from marketplace.state.records import Record

_INERT = r"(?i)(\.(md|txt|rst|png|jpe?g|gif|svg|pdf)|(?<!package)(?<!-lock)\.json|LICENSE)$"
Status = Literal["updated", "changed", "downgraded", "unchanged", "installed"]


class Before(NamedTuple):
    """What is installed, or pinned."""

    version: str
    release: str
    commit: str | None
    files: Files
    plugin: Plugin | None  # None if it cannot be read


class NewCode(NamedTuple):
    how: Literal["new", "changed"]
    component: Component


class Comparison(NamedTuple):
    slot: Slot
    before: Before | None  # None for a plugin that is new
    package: Package
    status: Status  # "changed" is under the same version
    files: Difference
    code: Sequence[NewCode]


def compare_with(
    marketplaces: Marketplaces, slot: Slot, record: Record | None, package: Package
) -> Comparison:
    if not record:
        return compare_packages(slot, None, package)
    before = Before(record.version, record.release or record.version, record.commit, {}, None)
    if not package.staged:
        return Comparison(slot, before, package, "unchanged", Difference([], [], []), [])
    plugin = attempt(
        lambda: installed_plugin(marketplaces.installation, record, package.offer.entry)
    )
    files = _as_shipped(marketplaces, record, package, package.staged.files)
    comparison = _compare(
        slot,
        before._replace(files=files, plugin=plugin if isinstance(plugin, Plugin) else None),
        package,
    )
    return comparison._replace(package=package._replace(is_as_installed=not comparison.files))


def compare_packages(slot: Slot, old: Package | None, new: Package) -> Comparison:
    if not old:
        return _compare(slot, None, new)
    before = Before(old.version, old.release, old.revision.commit, files_of(old), old.plugin)
    return _compare(slot, before, new)


def files_of(package: Package) -> Files:
    return package.staged.files if package.staged else fingerprint_folder(package.plugin.folder, {})


def _as_shipped(marketplaces: Marketplaces, record: Record, package: Package, new: Files) -> Files:
    """What was installed, without what the plugin has written into its folder since."""
    if not record.folder.is_dir():
        return {}
    if receipt := receipt_of(marketplaces.installation.places, record):
        return receipt.files
    found = fingerprint_folder(record.folder, new)
    if found.keys() <= new.keys() or not record.commit or not package.offer.repository:
        return found
    if (record.commit, record.version) == (package.revision.commit, package.version):
        return {path: found[path] for path in found if path in new}
    original = attempt(lambda: as_installed(marketplaces, record))
    return original.staged.files if isinstance(original, Package) and original.staged else found


def _compare(slot: Slot, before: Before | None, package: Package) -> Comparison:
    files = compare(before.files if before else {}, files_of(package))
    code = _new_code(
        before.plugin if before else None, package.plugin, {*files.changed, *files.added}
    )
    status = _status(before, package, differs=bool(files or code)) if before else "installed"
    return Comparison(slot, before, package, status, files, code)


def _status(before: Before, package: Package, *, differs: bool) -> Status:
    is_declared = bool(package.plugin.manifest.version)
    if before.version == package.version:
        return "changed" if differs else "unchanged"
    if not differs and not is_declared:
        return "unchanged"
    return (
        "downgraded"
        if is_declared and ranges.is_older(package.release, before.release)
        else "updated"
    )


def _new_code(before: Plugin | None, after: Plugin, touched: set[str]) -> list[NewCode]:
    old = components(before) if before else []
    known, names = set(old), {(component.kind, component.name) for component in old}
    code = [component for component in components(after) if component.command is not None]
    owned = tuple(path for component in code for path in component.files)
    # A script can load any other file of its plugin, and there is no telling which.
    is_library_touched = any(not re.search(_INERT, p) and not _lies_in(p, owned) for p in touched)

    def has_changed(component: Component) -> bool:
        runs_own_files = bool(component.files) or "CLAUDE_PLUGIN_ROOT" in str(component)
        is_touched = any(_lies_in(path, component.files) for path in touched)
        return component not in known or is_touched or (runs_own_files and is_library_touched)

    changed = filter(has_changed, code)
    return [NewCode("changed" if (c.kind, c.name) in names else "new", c) for c in changed]


def _lies_in(path: str, owned: tuple[str, ...]) -> bool:
    return any(path == own or path.startswith(f"{own}/") for own in owned)
