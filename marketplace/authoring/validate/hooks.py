"""A plugin's hooks, inline and in files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from marketplace.authoring.validate.paths import component_files
from marketplace.authoring.validate.report import Report
from marketplace.model import schema, shapes
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text

_MODULES = shapes.where(schema.STRINGS, lambda paths: len(paths) < 2, "can name only one module")
_FILE = shapes.record({"description": shapes.STRING, "hooks": shapes.OBJECT, "modules": _MODULES})
_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_FOLDER_VARIABLE = r"\$(\{)?(CLAUDE_(?:PLUGIN_ROOT|PLUGIN_DATA|PROJECT_DIR))(?(1)\}|\b)"


def check_inline(report: Report, manifest: JsonObject) -> None:
    """The schema reports the fatal faults."""
    for events in as_list(manifest.get("hooks")):
        _warn_skipped(report, schema.hook_faults(as_object(events))[1])


def check_files(root: Path, manifest: JsonObject) -> Iterator[Report]:
    for report in component_files(root, "hooks/hooks.json", manifest.get("hooks"), "hooks"):
        if not report.warnings and (data := report.read_object()) is not None:
            _check_file(report, data)
        yield report


def _check_file(report: Report, data: JsonObject) -> None:
    report.add_faults(_FILE(data))
    if any(map(data.get, schema.GUARD_EVENTS)):
        report.error("hooks", 'Events belong inside the "hooks" object')
    elif "hooks" not in data and not data.get("modules"):
        report.error("root", 'It needs "hooks" or "modules"')
    events = as_object(data.get("hooks"))
    fatal, skipped = schema.hook_faults(events)
    for fault in fatal:
        report.error("hooks", f"The plugin will not load: {fault}")
    _warn_skipped(report, skipped)
    if report.errors:
        return
    for module in data.get("modules", ()):
        if not os.path.isfile(Path(report.file).parent / module):
            report.error(f"modules.{module}", "There is no such file")
    for event, command in _shell_commands(events):
        if bare := re.search(_FOLDER_VARIABLE, re.sub(_QUOTED, " ", command)):
            advice = f"Put {bare[0]} in double quotes, or a space in the path breaks: {command}"
            report.warn(f"hooks.{event}", advice)


def _warn_skipped(report: Report, faults: list[shapes.Fault]) -> None:
    for fault in faults:
        report.warn("hooks", f"Claude Code skips a hook: {fault}")


def _shell_commands(events: JsonObject) -> Iterator[tuple[str, str]]:
    for event in filter(schema.HOOK_EVENTS.__contains__, events):
        for matcher in map(as_object, as_list(events[event])):
            for hook in map(as_object, as_list(matcher.get("hooks"))):
                in_shell = "args" not in hook and hook.get("shell") != "powershell"
                if in_shell and (command := as_text(hook.get("command"))):
                    yield event, command
