"""A plugin's hooks, inline and in files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from marketplace.authoring.validate.checked import CheckedFile
from marketplace.authoring.validate.paths import component_files
from marketplace.model import schema, shapes
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text
from marketplace.model.manifest import HOOKS, Manifest

_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_FOLDER_VARIABLE = r"\$(\{)?(CLAUDE_(?:PLUGIN_ROOT|PLUGIN_DATA|PROJECT_DIR))(?(1)\}|\b)"


def check_inline(checked: CheckedFile, manifest: Manifest) -> None:
    """The schema reports the fatal faults."""
    for declared in manifest.declared(HOOKS):
        _warn_skipped(checked, schema.hook_faults(declared.written)[1])


def check_files(root: Path, manifest: Manifest) -> Iterator[CheckedFile]:
    for checked in component_files(root, HOOKS, manifest, "hooks"):
        if not checked.warnings and (data := checked.read_object()) is not None:
            _check_file(checked, data)
        yield checked


def _check_file(checked: CheckedFile, data: JsonObject) -> None:
    checked.add_faults(schema.HOOKS_FILE(data))
    fatal, skipped = schema.hooks_file_faults(data)
    for fault in fatal:
        checked.error("hooks", f"The plugin will not load: {fault}")
    _warn_skipped(checked, skipped)
    if checked.errors:
        return
    for module in data.get("modules", ()):
        if not os.path.isfile(Path(checked.path).parent / module):
            checked.error(f"modules.{module}", "There is no such file")
    for event, command in _shell_commands(as_object(data.get("hooks"))):
        if bare := re.search(_FOLDER_VARIABLE, re.sub(_QUOTED, " ", command)):
            advice = f"Put {bare[0]} in double quotes, or a space in the path breaks: {command}"
            checked.warn(f"hooks.{event}", advice)


def _warn_skipped(checked: CheckedFile, faults: list[shapes.Fault]) -> None:
    for fault in faults:
        checked.warn("hooks", f"Claude Code skips a hook: {fault}")


def _shell_commands(events: JsonObject) -> Iterator[tuple[str, str]]:
    for event in filter(schema.HOOK_EVENTS.__contains__, events):
        for matcher in map(as_object, as_list(events[event])):
            for hook in map(as_object, as_list(matcher.get("hooks"))):
                in_shell = "args" not in hook and hook.get("shell") != "powershell"
                if in_shell and (command := as_text(hook.get("command"))):
                    yield event, command
