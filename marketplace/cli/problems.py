"""Problems in the JSON of `list`, `details` and `verify`, under Claude Code's names for them."""

from typing import TYPE_CHECKING

from marketplace.diagnose.problems import Effect, Problem
from marketplace.model.jsontext import JsonObject, present

if TYPE_CHECKING:
    from marketplace.diagnose.plugins import PluginState

_TYPES = {
    "marketplace-unknown": "marketplace-not-found",
    "marketplace-unregistered": "marketplace-not-found",
    "plugin-blocked": "plugin-blocked-by-policy",
    "project-gone": "project-missing",
    "folder-missing": "generic-error",
    "hooks-unreadable": "hook-load-failed",
    "manifest-unreadable": "generic-error",
    "manifest-invalid": "generic-error",
    "manifests-conflict": "generic-error",
    "server-held": "plugin-declarations-held",
}
# For a marketplace's own problems: its status, which is also the cause in its plugins' errors.
_STATUSES = {
    "marketplace-blocked": "blocked",
    "marketplace-refused": "refused",
    "registration-hidden": "hidden",
    "registration-damaged": "damaged",
    "declaration-invalid": "damaged",
    "marketplace-unregistered": "declared",
}


def marketplace_status(problem: Problem) -> str:
    return _STATUSES.get(problem.code, "missing")


def error_messages(state: "PluginState") -> list[str]:
    """Before the first sync, that the marketplace is missing too tells a person nothing."""
    is_absent = any(problem.code == "not-installed" for problem in state.errors)
    implied = "marketplace-unregistered" if is_absent else None
    return [problem.message for problem in state.errors if problem.code != implied]


def problem_fields(state: "PluginState") -> JsonObject:
    notes = [p for p in state.problems if p.effect is Effect.NONE and p.code == "server-held"]
    return present(
        loads=state.loads,
        pinned=True if state.pin else None,
        held=state.pin.held if state.pin else None,
        errors=[problem.message for problem in state.errors] or None,
        errorDetails=[_detail(state, problem) for problem in state.errors] or None,
        notes=[problem.message for problem in notes] or None,
        noteDetails=[_detail(state, problem) for problem in notes] or None,
    )


def _detail(state: "PluginState", problem: Problem) -> JsonObject:
    name, marketplace = state.id
    detail = {"type": _TYPES.get(problem.code, problem.code), **problem.details, "plugin": name}
    if problem.code == "plugin-not-found":
        return detail | {"marketplace": marketplace, "cause": "not-listed"}
    if problem.subject != marketplace or detail["type"] == "marketplace-not-found":
        return detail
    cause = marketplace_status(problem)
    kind = "marketplace-blocked-by-policy" if cause == "blocked" else "marketplace-load-failed"
    return detail | {"type": kind, "marketplace": marketplace, "cause": cause}
