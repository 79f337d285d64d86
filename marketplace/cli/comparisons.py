"""The words and the JSON for what changes in a plugin."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from marketplace.cli.options import Call
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, present

if TYPE_CHECKING:
    from marketplace.cli.changing import Planner
    from marketplace.content.inventory import Component
    from marketplace.model.risks import Risk
    from marketplace.resolve.comparison import Comparison
    from marketplace.resolve.session import Session
    from marketplace.transaction.draft import Draft

R = TypeVar("R")
_FILES_SHOWN = 8


def component_json(component: "Component") -> JsonObject:
    kind, name, command = component.kind, component.name, component.command
    row = present(kind=kind, name=name, runsCode=command is not None, command=command)
    return row | present(condition=component.condition, files=list(component.files) or None)


def to_json(comparison: "Comparison") -> JsonObject:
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


def risk_json(risk: "Risk") -> JsonObject:
    return present(**risk._asdict())


def headline(comparison: "Comparison", *, is_done: bool = True) -> str:
    before, package = comparison.before, comparison.package
    old, new, would = before and before.version, package.version, "" if is_done else "would be "
    renumbered = f"its version {'is now' if is_done else 'would be'} {new}"
    change = {
        "installed": f"{would}added at {new}",
        "updated": f"{would}updated from {old} to {new}",
        "downgraded": f"{would}downgraded from {old} to {new}",
        "changed": f"{would}changed under the same version ({new})",
        "unchanged": f"unchanged ({new})" if old == new else f"unchanged; {renumbered}",
    }[comparison.status]
    return f"{package.id}: {change}"


def lines(comparison: "Comparison", *, is_done: bool = True) -> list[str]:
    files = comparison.files
    marks = {"~": files.changed, "+": files.added, "-": files.missing} if comparison.before else {}
    listed = [f"    {mark} {path}" for mark, paths in marks.items() for path in paths]
    if len(listed) > _FILES_SHOWN:
        listed[_FILES_SHOWN:] = [f"    … and {len(listed) - _FILES_SHOWN} more files"]
    return [headline(comparison, is_done=is_done), *listed, *code_lines(comparison)]


def code_lines(comparison: "Comparison") -> list[str]:
    return [f"    ! {how} {part.kind} {part.name}: {part.command}" for how, part in comparison.code]


def risk_lines(risks: Sequence["Risk"]) -> list[str]:
    return [f"    ! {risk_text(risk)}" for risk in risks]


def risk_text(risk: "Risk") -> str:
    place = f"{risk.path}:{risk.line}" if risk.line else risk.path or "its catalog entry"
    return f"{risk.severity} {risk.rule} in {place}: {risk.message}"


def reload_lines(comparisons: Sequence["Comparison"]) -> list[str]:
    heading = (
        "These come with their marketplace's new copy, "
        "at a reload of Claude Code or `mkt update --all`:"
    )
    listed = [f"  {line}" for each in comparisons for line in lines(each, is_done=False)]
    return [heading, *listed] if listed else []


def behind_lines(comparisons: Sequence["Comparison"], command: str | None = None) -> list[str]:
    command = command or "mkt update --all"
    heading = f"These plugins are behind their sources. After `{command}` they would be:"
    listed = [f"  {line}" for comparison in comparisons for line in lines(comparison)]
    return [heading, *listed] if listed else []


def question(comparisons: Sequence["Comparison"]) -> str | None:
    return (
        "This brings new or changed code. Apply it?" if any(c.code for c in comparisons) else None
    )


def heeding_no_new_code(
    call: Call, planner: "Planner[R]", compared_in: Callable[[R], Sequence["Comparison"]]
) -> "Planner[R]":
    def plan(draft: "Draft", session: "Session") -> R:
        compared = compared_in(result := planner(draft, session))
        told = [line for each in compared if each.code for line in lines(each, is_done=False)]
        if told:
            message = "\n".join(["Nothing was changed: --no-new-code refuses this.", *told])
            raise MktError("new_code_refused", message, results=list(map(to_json, compared)))
        return result

    return plan if call.no_new_code else planner
