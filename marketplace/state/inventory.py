"""Everything that a plugin brings, with what runs code set apart."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text, canonical
from marketplace.state.plugin import Plugin
from marketplace.system import files, trees

_FRONT_MATTER = r"(?s)\A\ufeff?---[ \t]*\r?\n(.*?\n)??---[ \t]*(?:\r?\n|\Z)"
_HOOKS_FIELD = r"(?m)^[\"']?hooks[\"']? *:.*\n(?:(?:[ \t#].*)?\r?\n)*"
_INLINE_SHELL = r"(?m)(?:^|\s)!`([^`\n]+)`|^```!\s*\n([^`]+)"
_OWN_FILE = r"CLAUDE_PLUGIN_ROOT\}?[\\\"']*/([^\s\"'\\;|&)]+)"


class Component(NamedTuple):
    kind: str
    name: str
    command: str | None = None  # what it runs or contacts; None for instructions and data
    files: tuple[str, ...] = ()  # the plugin's own files that it consists of or runs
    definition: str = ""  # all of its configuration, so that any change to it shows

    def to_json(self) -> JsonObject:
        described = {"kind": self.kind, "name": self.name, "runsCode": self.command is not None}
        return described | ({} if self.command is None else {"command": self.command})


def components(plugin: Plugin) -> list[Component]:
    found = [*_instructions(plugin), *_hooks(plugin), *_servers(plugin), *_programs(plugin)]
    return list(dict.fromkeys(found))


def _instructions(plugin: Plugin) -> Iterator[Component]:
    listed = plugin.declared("skills")
    only_listed = listed and plugin.entry.get("source") in (".", "./") and "skills" in plugin.entry
    roots = [path for path in listed if isinstance(path, str)] + ([] if only_listed else ["skills"])
    skills = [skill for root in roots for skill in _skill_files(plugin, root)]
    for path in skills or ["SKILL.md"] * bool(plugin.inside("SKILL.md")):
        name = Path(path).parent.name or str(plugin.manifest.get("name"))
        yield Component("skill", name, files=(path,))
        yield from _embedded_code(plugin, name, path)
    for name, path in _named_files(plugin, "commands", "commands", ".md"):
        yield Component("command", name, files=(path,))
        yield from _embedded_code(plugin, name, path)
    for table in plugin.declared("commands"):
        for name, command in as_object(table).items():
            path = as_text(as_object(command).get("source")) or ""
            yield Component("command", name, files=(os.path.normpath(path),) if path else ())
            if path:
                yield from _embedded_code(plugin, name, path)
            yield from _inline_shell(name, as_text(as_object(command).get("content")) or "")
    for kind, field, default, suffix in (
        ("agent", "agents", "agents", ".md"),
        ("output-style", "outputStyles", "output-styles", ".md"),
        ("theme", "themes", "themes", ".json"),
    ):
        for name, path in _named_files(plugin, field, default, suffix):
            yield Component(kind, name, files=(path,))


def _skill_files(plugin: Plugin, root: str) -> list[str]:
    folder = plugin.inside(root)
    candidates = [root] if plugin.inside(f"{root}/SKILL.md") else []
    if folder and not candidates:
        candidates = [f"{root}/{child.name}" for child in files.children(folder)]
    paths = (os.path.normpath(f"{candidate}/SKILL.md") for candidate in candidates)
    return [path for path in paths if plugin.inside(path)]


def _named_files(
    plugin: Plugin, field: str, default: str, suffix: str
) -> Iterator[tuple[str, str]]:
    """Declared paths replace the default folder. `sub/a.md` is named `sub:a`."""
    replaced = field in plugin.manifest or field in as_object(plugin.manifest.get("experimental"))
    for root in plugin.declared(field) + ([] if replaced else [default]):
        target = plugin.inside(root) if isinstance(root, str) else None
        if target and target.is_file():
            yield target.name.removesuffix(suffix), os.path.normpath(root)
        elif target:
            for file in trees.find(target, suffix):
                name = ":".join(file.relative_to(target).parts).removesuffix(suffix)
                yield name, file.relative_to(plugin.folder).as_posix()


def _embedded_code(plugin: Plugin, name: str, path: str) -> Iterator[Component]:
    target = plugin.inside(path)
    text = (files.read_text(target) if target and target.is_file() else None) or ""
    yield from _inline_shell(name, text)
    header = re.match(_FRONT_MATTER, text) if "hooks" in text else None
    # Only that field is parsed: Claude Code forgives much in the others that YAML does not.
    if field := header and re.search(_HOOKS_FIELD, header[0]):
        from ruamel.yaml import YAML

        try:
            yield from _hook_table(YAML(typ="safe").load(field[0])["hooks"], f"{name}: ")
        except Exception:  # a YAML constructor can raise anything
            yield Component("hook", name, "(unreadable front matter)", (path,), field[0])


def _inline_shell(name: str, text: str) -> Iterator[Component]:
    for inline, block in re.findall(_INLINE_SHELL, text) if "!" in text else ():
        yield _code("shell", name, (inline or block).strip())


def _hooks(plugin: Plugin) -> Iterator[Component]:
    for table in plugin.tables("hooks", "hooks/hooks.json"):
        yield from _hook_table(table.get("hooks", table), "")
        for module in as_list(table.get("modules")):
            path = os.path.normpath(f"hooks/{module}")
            yield Component("mod", path, path, (path,))


def _hook_table(table: Any, prefix: str) -> Iterator[Component]:
    for event, groups in as_object(table).items():
        for group in map(as_object, as_list(groups)):
            matcher = f" ({group['matcher']})" if as_text(group.get("matcher")) else ""
            for hook in map(as_object, as_list(group.get("hooks"))):
                command = _command_line(hook) or f"({hook.get('type')} hook)"
                yield _code("hook", f"{prefix}{event}{matcher}", command, hook)


def _servers(plugin: Plugin) -> Iterator[Component]:
    for name, server in plugin.servers("mcpServers", ".mcp.json").items():
        yield _code("mcp-server", name, _command_line(server), server)
        if helper := as_text(server.get("headersHelper")):
            yield _code("mcp-server", f"{name} (headers)", helper)
    for bundle in plugin.declared("mcpServers"):
        if isinstance(bundle, str) and not bundle.endswith(".json"):
            yield Component("mcp-server", Path(bundle).name, bundle, (os.path.normpath(bundle),))
    for name, server in plugin.servers("lspServers", ".lsp.json").items():
        yield _code("lsp-server", name, _command_line(server), server)


def _programs(plugin: Plugin) -> Iterator[Component]:
    for value in plugin.declared("monitors") or ["monitors/monitors.json"]:
        try:
            monitors = as_list(plugin.read_json(value) if isinstance(value, str) else value)
        except MktError:
            continue
        for monitor in map(as_object, monitors):
            yield _code("monitor", str(monitor.get("name")), _command_line(monitor), monitor)
    for file in files.children(folder) if (folder := plugin.inside("bin")) else ():
        if not file.is_dir():
            yield Component("executable", file.name, f"bin/{file.name}", (f"bin/{file.name}",))
    for name, path in _named_files(plugin, "workflows", "workflows", ".js"):
        yield Component("workflow", name, path, (path,))
    for table in plugin.tables("settings", "settings.json"):
        if line := as_object(table.get("subagentStatusLine")):
            yield _code("status-line", "subagentStatusLine", _command_line(line), line)


def _command_line(definition: JsonObject) -> str:
    words = [definition.get("command") or definition.get("url"), *as_list(definition.get("args"))]
    return " ".join(word for word in words if isinstance(word, str))


def _code(kind: str, name: str, command: str, definition: JsonObject | None = None) -> Component:
    own_files = tuple(os.path.normpath(path) for path in re.findall(_OWN_FILE, command))
    # Front matter may hold dates and aliases, which JSON cannot say, or not in bounded space.
    flat = {
        str(key): value if isinstance(value, str | int | float) else _shallow(value)
        for key, value in (definition or {}).items()
        if value not in ([], "stdio")  # defaults, which Claude Code spells out in its records
    }
    return Component(kind, name, command, own_files, canonical(flat))


def _shallow(value: Any) -> list[str]:
    pairs = value.items() if isinstance(value, dict) else enumerate(as_list(value))
    return [f"{key}={item}" for key, item in pairs if not isinstance(item, dict | list)]
