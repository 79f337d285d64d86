"""What an update does to one installed plugin: versions, files, and the code that it runs."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from marketplace.content.inventory import Component, components
from marketplace.diagnose.dependents import installed_plugin
from marketplace.model import ranges
from marketplace.model.content import Difference, compare
from marketplace.model.errors import MktError
from marketplace.resolve.package import Package
from marketplace.state.installation import Installation
from marketplace.state.receipts import installed_files
from marketplace.state.records import Record

_INERT = r"(?i)(\.(md|txt|rst|png|jpe?g|gif|svg|pdf)|(?<!package)(?<!-lock)\.json|LICENSE)$"
Status = Literal["updated", "changed", "downgraded", "unchanged", "installed"]


class NewCode(NamedTuple):
    how: Literal["new", "changed"]
    component: Component


class Comparison(NamedTuple):
    record: Record | None  # None for a dependency that is new
    package: Package
    status: Status  # "changed" is under the same version
    files: Difference
    code: Sequence[NewCode]


def compare_with(installation: Installation, record: Record | None, package: Package) -> Comparison:
    if not (staged := package.staged):
        return Comparison(record, package, "unchanged", Difference([], [], []), [])
    before = installed_files(installation.places, record, staged.files) if record else {}
    files = compare(before, staged.files)
    code = _new_code(installation, record, package, {*files.changed, *files.added})
    status = _status(record, package, differs=bool(files or code)) if record else "installed"
    return Comparison(record, package, status, files, code)


def _status(record: Record, package: Package, *, differs: bool) -> Status:
    is_declared = bool(package.plugin.manifest.version)
    if record.version == package.version:
        return "changed" if differs else "unchanged"
    if not differs and not is_declared:
        return "unchanged"
    if is_declared and ranges.is_older(package.release, record.release or record.version):
        return "downgraded"
    return "updated"


def _new_code(
    installation: Installation, record: Record | None, package: Package, touched: set[str]
) -> list[NewCode]:
    try:
        old = (
            components(installed_plugin(installation, record, package.offer.entry))
            if record
            else []
        )
    except MktError:
        old = []
    known, names = set(old), {(component.kind, component.name) for component in old}
    code = [component for component in components(package.plugin) if component.command is not None]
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
