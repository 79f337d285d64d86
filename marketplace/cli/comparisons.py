"""The words and the JSON for what changes in a plugin."""

from collections.abc import Sequence

from marketplace.cli.options import Call
from marketplace.content.inventory import Component
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, present
from marketplace.resolve.comparison import Comparison

_FILES_SHOWN = 8


def component_json(component: Component) -> JsonObject:
    kind, name, command = component.kind, component.name, component.command
    return present(kind=kind, name=name, runsCode=command is not None, command=command)


def to_json(comparison: Comparison) -> JsonObject:
    slot, before, package, status, files, code = comparison
    has_moved = status != "unchanged" or (before and before.version != package.version)
    return present(
        pluginId=str(package.id),
        scope=slot.scope if before else None,
        status=status,
        updateOutcome="updated" if has_moved else "up_to_date",
        oldVersion=before and before.version,
        newVersion=package.version,
        oldCommit=before and before.commit,
        newCommit=package.revision.commit,
        files={"changed": files.changed, "added": files.added, "removed": files.missing},
        newCode=[component_json(component) | {"change": how} for how, component in code],
    )


def lines(comparison: Comparison) -> list[str]:
    _, before, package, status, files, code = comparison
    old, new = before and before.version, package.version
    headline = {
        "installed": f"{new} is a new dependency",
        "updated": f"updated from {old} to {new}",
        "downgraded": f"downgraded from {old} to {new}",
        "changed": f"changed under the same version ({new})",
        "unchanged": f"unchanged ({new})" if old == new else f"unchanged; its version is now {new}",
    }[status]
    marks = {"~": files.changed, "+": files.added, "-": files.missing} if before else {}
    shown = [f"{mark} {path}" for mark, paths in marks.items() for path in paths]
    if len(shown) > _FILES_SHOWN:
        shown[_FILES_SHOWN:] = [f"… and {len(shown) - _FILES_SHOWN} more files"]
    shown += (f"! {how} {part.kind} {part.name}: {part.command}" for how, part in code)
    return [f"{package.id}: {headline}", *(f"    {line}" for line in shown)]


def behind_lines(comparisons: Sequence[Comparison]) -> list[str]:
    heading = "These plugins are behind their sources. After `mkt update --all` they would be:"
    listed = [f"  {line}" for comparison in comparisons for line in lines(comparison)]
    return [heading, *listed] if listed else []


def question(comparisons: Sequence[Comparison]) -> str | None:
    return (
        "This brings new or changed code. Apply it?" if any(c.code for c in comparisons) else None
    )


def heed_no_new_code(call: Call, comparisons: Sequence[Comparison]) -> None:
    bringing = [line for comparison in comparisons if comparison.code for line in lines(comparison)]
    if call.no_new_code and bringing:
        message = "\n".join(["Nothing was changed: --no-new-code refuses this.", *bringing])
        raise MktError("new_code_refused", message, results=list(map(to_json, comparisons)))
