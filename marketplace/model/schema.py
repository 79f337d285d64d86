"""The shapes that Claude Code demands of plugin.json and of a catalog entry.

A shape is a function from a value to all of its faults, each at the path that Claude Code names.
"""

import re
from collections.abc import Sequence
from typing import Any

from marketplace.model.errors import did_you_mean
from marketplace.model.ids import NAME
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.shapes import (
    BOOLEAN,
    NUMBER,
    OBJECT,
    STRING,
    STRINGS,
    TEXT,
    Fault,
    Shape,
    array,
    either,
    has_wrong_type,
    matching,
    one_of,
    record,
    table,
    tagged,
    under,
    where,
)
from marketplace.model.text import CONTROL


def _whole(shape: Shape) -> Shape:
    """Any fault counts as the wrong type, and is reported on the value itself."""
    return lambda value: [Fault((), str(fault), True) for fault in shape(value)]


def _one_or_many(shape: Shape) -> Shape:
    return either(shape, array(shape))


def _file(ending: str) -> Shape:
    return where(_PATH, lambda path: path.endswith(ending), f'must end with "{ending}"')


def _each(shape: Shape, names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), shape)


ANYTHING: Shape = lambda _: ()  # noqa: E731
URL = matching(r"(?i)\s*(?!(https?|wss?|ftp):/*\s*\Z)[a-z][a-z0-9+.-]*:.*", "must be a URL")
_POSITIVE = where(NUMBER, lambda number: number > 0, "must be above 0")
_COUNT = _whole(where(NUMBER, lambda n: n >= 0 and n % 1 == 0, "must be a whole number"))
_PATH = matching(r"\./.*", 'must start with "./"')
_PATHS = _one_or_many(_PATH)

HOOK_EVENTS = (
    "ConfigChange", "CwdChanged", "DirectoryAdded", "Elicitation", "ElicitationResult",
    "FileChanged", "InstructionsLoaded", "MessageDisplay", "Notification", "PermissionDenied",
    "PermissionRequest", "PostCompact", "PostModelSwitch", "PostToolBatch", "PostToolUse",
    "PostToolUseFailure", "PreCompact", "PreModelSwitch", "PreToolUse", "SessionEnd",
    "SessionStart", "Setup", "Stop", "StopFailure", "SubagentStart", "SubagentStop",
    "TaskCompleted", "TaskCreated", "TeammateIdle", "UserPromptExpansion", "UserPromptSubmit",
    "WorktreeCreate", "WorktreeRemove",
)  # fmt: skip
# These can forbid a tool call, so Claude Code drops the plugin sooner than one of them.
GUARD_EVENTS = ("PreToolUse", "PermissionRequest")
_HOOK = _each(STRING, "if statusMessage") | {"timeout": _POSITIVE, "once": BOOLEAN}
_SHELL_HOOK = {"command": STRING, "args": STRINGS, "shell": one_of("bash", "powershell")}
_HTTP_HOOK = {"url": URL, "headers": table(STRING), "allowedEnvVars": STRINGS}
_HOOK_TYPES = {
    "command": record(_HOOK | _SHELL_HOOK | _each(BOOLEAN, "async asyncRewake"), "command"),
    "prompt": record(
        _HOOK | _each(STRING, "prompt model") | {"continueOnBlock": BOOLEAN}, "prompt"
    ),
    "agent": record(_HOOK | _each(STRING, "prompt model"), "prompt"),
    "http": record(_HOOK | _HTTP_HOOK, "url"),
    "mcp_tool": record(_HOOK | _each(STRING, "server tool") | {"input": OBJECT}, "server", "tool"),
}
_MATCHERS = array(record({"matcher": STRING, "hooks": array(tagged("type", _HOOK_TYPES))}, "hooks"))


def hook_faults(events: JsonObject) -> tuple[list[Fault], list[Fault]]:
    """The faults that stop a plugin from loading, and those that only lose a hook."""
    fatal: list[Fault] = []
    skipped: list[Fault] = []
    for event, matchers in events.items():
        if event in HOOK_EVENTS:
            faults = [under(event, fault) for fault in _MATCHERS(matchers)]
        else:
            faults = [Fault((event,), f"is not a hook event.{did_you_mean(event, HOOK_EVENTS)}")]
        guards = event in GUARD_EVENTS or any(map(as_object(matchers).get, GUARD_EVENTS))
        (fatal if guards else skipped).extend(faults)
    return fatal, skipped


def _hooks(inline: Shape) -> Shape:
    return _one_or_many(either(_file(".json"), lambda value: OBJECT(value) or inline(value)))


_SERVER = {"timeout": _POSITIVE, "alwaysLoad": BOOLEAN}
_REMOTE = _each(STRING, "url headersHelper") | {"headers": table(STRING), "oauth": OBJECT}
MCP_TYPES = {
    "stdio": record(_SERVER | {"command": TEXT, "args": STRINGS, "env": table(STRING)}, "command"),
    **_each(record(_SERVER | _REMOTE, "url"), "http streamable-http sse ws"),
}
_HOST_MCP_TYPES = {
    "sdk": record({"name": STRING}, "name"),
    **_each(record(_each(STRING, "url ideName"), "url", "ideName"), "sse-ide ws-ide"),
    "claudeai-proxy": record(_each(STRING, "url id"), "url", "id"),
}
_MCP_FILE = matching(
    r"\./.*\.(json|mcpb|dxt)|[A-Za-z][A-Za-z0-9+.-]*:.*\.(mcpb|dxt)",
    "must be a ./ path to a .json, .mcpb or .dxt file, or a bundle's URL",
)
_EXTENSIONS = table(TEXT, _whole(matching(r"\..+", "must start with a dot")))
_LSP_FIELDS = {
    "command": where(TEXT, lambda c: " " not in c or c[0] == "/", 'has spaces: use "args"'),
    "extensionToLanguage": where(_EXTENSIONS, len, "cannot be empty"),
    "args": array(TEXT),
    "transport": one_of("stdio", "socket"),
    "env": table(STRING),
    "workspaceFolder": STRING,
    "maxRestarts": _COUNT,
    **_each(
        where(_COUNT, bool, "must be above 0"), "startupTimeout shutdownTimeout requestTimeout"
    ),
    **_each(BOOLEAN, "restartOnCrash diagnostics"),
    **_each(ANYTHING, "initializationOptions settings"),
}
LSP_SERVERS = table(record(_LSP_FIELDS, "command", "extensionToLanguage", closed=True))
_WHEN = matching("always|on-skill-invoke:.+", "must be always or on-skill-invoke:SKILL")
_MONITOR_FIELDS = _each(TEXT, "name command description")
MONITORS = where(
    array(record(_MONITOR_FIELDS | {"when": _WHEN}, *_MONITOR_FIELDS, closed=True)),
    lambda monitors: len({monitor["name"] for monitor in monitors}) == len(monitors),
    "cannot repeat a name",
)
_COMMAND_FIELDS = _each(STRING, "content description argumentHint model")
_COMMAND = where(
    record(_COMMAND_FIELDS | {"source": _whole(_PATH), "allowedTools": STRINGS}),
    lambda command: bool(command.get("source")) != bool(command.get("content")),
    'needs exactly one of "source" and "content"',
)
_CHOICE = matching(
    r"(?!.*[\x00-\x1f])\S(.{0,62}\S)?", "must be 1 to 64 characters, with no space at either end"
)
_CHOICES = where(
    array(_CHOICE),
    lambda choices: 0 < len(choices) == len({choice.lower() for choice in choices}),
    "must list at least one value, and none twice",
)
_OPTION_FIELDS = {
    "type": one_of("string", "number", "boolean", "directory", "file"),
    "default": either(STRING, NUMBER, BOOLEAN, STRINGS),
    "options": _CHOICES,
    **_each(STRING, "title description"),
    **_each(BOOLEAN, "required sensitive multiple"),
    **_each(NUMBER, "min max"),
}
_OPTION = record(_OPTION_FIELDS, "type", "title", "description", closed=True)


def _option(option: Any) -> Sequence[Fault]:
    if has_wrong_type(faults := _OPTION(option)) or "options" not in option:
        return faults
    if option["type"] != "string" or option.get("multiple") or option.get("sensitive"):
        return [*faults, Fault(("options",), "is only for a single string that is not sensitive")]
    if option["default"] in option["options"] if "default" in option else option.get("required"):
        return faults
    return [*faults, Fault(("default",), 'must be among "options", or absent if it is required')]


_OPTION_KEY = matching("[A-Za-z_][A-Za-z0-9_]*", "must be letters, digits and _, no digit first")
_CHANNEL = {"server": TEXT, "displayName": STRING, "userConfig": table(_option)}
_NAME = matching(NAME, "must be letters, digits, '.', '_' and '-'")
_DEPENDENCY = either(
    matching(rf"{NAME}(@{NAME})?(@\^[^@]*)?", "must be NAME or NAME@MARKETPLACE"),
    record({"name": _NAME, "marketplace": _NAME}, "name"),
)
EXPERIMENTAL = {
    "themes": _PATHS,
    "monitors": either(_file(".json"), MONITORS),
    "evals": either(STRING, STRINGS),
}
_EXPERIMENTAL = record(EXPERIMENTAL)
# In plugin.json, Claude Code installs past a fault in these, and only its `validate` objects.
_DESCRIPTIVE = _each(STRING, "$schema displayName description repository license") | {
    "homepage": URL,
    "author": record({"name": TEXT, "email": STRING, "url": STRING}, "name"),
    "keywords": STRINGS,
}
_ESSENTIAL: dict[str, Shape] = {
    "name": where(
        TEXT,
        lambda name: " " not in name and (name.isprintable() or not re.search(CONTROL, name)),
        "cannot hold spaces or control characters",
    ),
    "version": STRING,
    "defaultEnabled": BOOLEAN,
    "dependencies": array(_whole(_DEPENDENCY)),
    "userConfig": table(_option, _OPTION_KEY),
    "channels": array(record(_CHANNEL, "server", closed=True)),
    "settings": OBJECT,
    "types": _file(".d.ts"),
    "skills": _one_or_many(matching(r"\.(/.*)?", 'must start with "./"')),
    "commands": either(_PATH, array(_whole(_PATH)), table(_COMMAND)),
    "agents": _one_or_many(_file(".md")),
    "hooks": _hooks(lambda events: [Fault((), str(f)) for f in hook_faults(events)[0]]),
    "mcpServers": _one_or_many(
        either(_MCP_FILE, table(tagged("type", MCP_TYPES | _HOST_MCP_TYPES, "stdio")))
    ),
    "lspServers": _one_or_many(either(_file(".json"), LSP_SERVERS)),
    "monitors": EXPERIMENTAL["monitors"],
    "experimental": lambda value: _EXPERIMENTAL(as_object(value)),
    **_each(_PATHS, "outputStyles themes workflows"),
    **_each(ANYTHING, "metadata engines binaries"),
}
MANIFEST_FIELDS = _ESSENTIAL | _DESCRIPTIVE
ENTRY_FIELDS: dict[str, Shape] = MANIFEST_FIELDS | {
    "hooks": _hooks(lambda e: [Fault((), str(f)) for faults in hook_faults(e) for f in faults]),
    "tags": STRINGS,
    "strict": BOOLEAN,
    "headers": table(STRING),
    **_each(STRING, "category headersHelper"),
    **_each(ANYTHING, "source relevance"),
}


INSTALLABLE_MANIFEST = record(_ESSENTIAL, "name")
INSTALLABLE_ENTRY = record(ENTRY_FIELDS, "name")
_MODULES = where(STRINGS, lambda paths: len(paths) < 2, "can name only one module")
HOOKS_FILE = where(
    record({"description": STRING, "hooks": OBJECT, "modules": _MODULES}),
    lambda data: any(key in data for key in ("hooks", *GUARD_EVENTS)) or data.get("modules"),
    'It needs "hooks" or "modules"',
)


def hooks_file_faults(data: JsonObject) -> tuple[list[Fault], list[Fault]]:
    """As `hook_faults`, for a whole hooks.json."""
    fatal, skipped = hook_faults(as_object(data.get("hooks")))
    if any(map(data.get, GUARD_EVENTS)):
        fatal.append(Fault((), 'events belong inside the "hooks" object'))
    return fatal, skipped
