"""What an update does to one installed plugin: versions, files, and the code that it runs."""

import re
from typing import NamedTuple

from marketplace.model.content import Difference, compare
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, present
from marketplace.ops.resolving.package import Package, installed_files, installed_plugin
from marketplace.state.configuration import Configuration
from marketplace.state.inventory import Component, components
from marketplace.state.records import Record

_FILES_SHOWN = 8
_INERT = r"(?i)(\.(md|txt|rst|png|jpe?g|gif|svg|pdf)|(?<!package)(?<!-lock)\.json|LICENSE)$"


class PluginChange(NamedTuple):
    record: Record | None  # None for a dependency that is new
    package: Package
    status: str  # updated, changed (under the same version), downgraded, unchanged or installed
    files: Difference
    code: list[tuple[str, Component]]  # each marked "new" or "changed"

    def to_json(self) -> JsonObject:
        record, new = self.record, self.package.version
        moved = self.status != "unchanged" or (record and record.version != new)
        return present(
            pluginId=str(self.package.listed.id),
            scope=record and record.scope,
            status=self.status,
            updateOutcome="updated" if moved else "up_to_date",
            oldVersion=record and record.version,
            newVersion=new,
            oldCommit=record and record.commit,
            newCommit=self.package.revision.commit,
            files={
                "changed": self.files.changed,
                "added": self.files.added,
                "removed": self.files.missing,
            },
            newCode=[component.to_json() | {"change": how} for how, component in self.code],
        )

    def lines(self) -> list[str]:
        plugin, new = self.package.listed.id, self.package.version
        old = self.record.version if self.record else None
        headline = {
            "installed": f"{new} is a new dependency",
            "updated": f"updated from {old} to {new}",
            "downgraded": f"downgraded from {old} to {new}",
            "changed": f"changed under the same version ({new})",
            "unchanged": f"unchanged ({new})"
            if old == new
            else f"unchanged; its version is now {new}",
        }[self.status]
        marked = [
            f"{mark} {path}"
            for mark, paths in zip("~+-", self.files, strict=True)
            for path in paths
        ]
        shown = marked[:_FILES_SHOWN] if self.record else []
        if self.record and len(marked) > len(shown):
            shown.append(f"… and {len(marked) - len(shown)} more files")
        code = [f"! {how} {c.kind} {c.name}: {c.command}" for how, c in self.code]
        return [f"{plugin}: {headline}", *(f"    {line}" for line in shown + code)]


def plugin_change(config: Configuration, record: Record | None, package: Package) -> PluginChange:
    if not package.copy:
        return PluginChange(record, package, "unchanged", Difference([], [], []), [])
    before = installed_files(config, record, package.copy.files) if record else {}
    files = compare(before, package.copy.files)
    code = _new_code(config, record, package, {*files.changed, *files.added})
    if not record:
        status = "installed"
    elif (
        not files and not code and (record.version == package.version or not package.plugin.version)
    ):
        status = "unchanged"
    elif record.version == package.version:
        status = "changed"
    else:
        from marketplace.model.ranges import is_older

        declared = package.plugin.version and is_older(package.release, record.release)
        status = "downgraded" if declared else "updated"
    return PluginChange(record, package, status, files, code)


def new_code_question(changes: list[PluginChange], *, refuse: bool) -> str | None:
    bringing = [change for change in changes if change.code]
    if bringing and refuse:
        lines = [line for change in bringing for line in change.lines()]
        message = "\n".join(["Nothing was changed: --no-new-code refuses this.", *lines])
        raise MktError("new_code_refused", message, results=[c.to_json() for c in changes])
    return "This brings new or changed code. Apply it?" if bringing else None


def _new_code(
    config: Configuration, record: Record | None, package: Package, touched: set[str]
) -> list[tuple[str, Component]]:
    try:
        old = components(installed_plugin(config, record, package.listed.entry)) if record else []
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

    return [("changed" if c[:2] in names else "new", c) for c in code if has_changed(c)]


def _lies_in(path: str, owned: tuple[str, ...]) -> bool:
    return any(path == own or path.startswith(f"{own}/") for own in owned)
