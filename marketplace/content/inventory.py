"""Everything that a plugin brings, with what runs code set apart."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from marketplace.content import front_matter
from marketplace.content.plugin import Plugin
from marketplace.model import manifest
from marketplace.model.errors import MktError
from marketplace.model.grants import SCRIPT_SUFFIXES, Grant, shell_grants
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text, canonical
from marketplace.model.manifest import Kind
from marketplace.system import files, trees

GRANT = "bash-grant"
_FOREIGN = (".git", "node_modules")
_INLINE_SHELL = r"(?m)(?:^|\s)!`([^`\n]+)`|^```!\s*\n([^`]+)"
_OWN_FILE = r"CLAUDE_PLUGIN_ROOT\}?[\\\"']*/([^\s\"'\\;|&)]+)"


class Component(NamedTuple):
    kind: str
    name: str
    command: str | None = None  # what it runs or contacts; None for instructions and data
    files: tuple[str, ...] = ()  # the plugin's own files that it consists of or runs
    definition: str = ""  # all of its configuration, so that any change to it shows
    condition: str | None = None  # a hook's `if`, or else its matcher


def components(plugin: Plugin) -> list[Component]:
    parts = _skills, _commands, _passive, _hooks, _servers, _programs
    return list(dict.fromkeys(component for part in parts for component in part(plugin)))


def own_files(plugin: Plugin, folder: str) -> list[str]:
    """The regular files below one of the plugin's folders, by their paths in the plugin."""
    root = os.path.join(plugin.folder, "")
    entries = trees.walk(root + folder, _FOREIGN)
    found = (entry.path for entry in entries if entry.is_file(follow_symlinks=False))
    return sorted(path.removeprefix(root).replace(os.sep, "/") for path in found)


def _skills(plugin: Plugin) -> Iterator[Component]:
    roots = [part.path for part in plugin.manifest.declared(manifest.SKILLS) if part.path]
    lists_its_own = plugin.entry.folder == "." and manifest.SKILLS in plugin.entry.manifest.kinds
    if not (roots and lists_its_own):
        roots.append(manifest.SKILLS.default)
    paths = [path for root in roots for path in _skill_files(plugin, root)]
    if not paths and plugin.inside("SKILL.md"):
        paths = ["SKILL.md"]
    for path in paths:
        name = Path(path).parent.name or str(plugin.manifest.name)
        yield Component("skill", name, files=(path,))
        yield from _embedded_code(plugin, name, path)


def _commands(plugin: Plugin) -> Iterator[Component]:
    named = list(_named_files(plugin, manifest.COMMANDS))
    for part in plugin.manifest.declared(manifest.COMMANDS):
        if part.name and part.path:
            named.append((part.name, os.path.normpath(part.path)))
        elif part.name:
            yield Component("command", part.name)
        if part.name:
            yield from _inline_shell(part.name, as_text(part.written.get("content")) or "")
            tools = " ".join(map(str, as_list(part.written.get("allowedTools"))))
            yield from _granted(plugin, part.name, "", tools, str(part.written.get("content")))
    for name, path in named:
        yield Component("command", name, files=(path,))
        yield from _embedded_code(plugin, name, path)


def _passive(plugin: Plugin) -> Iterator[Component]:
    for kind in (manifest.AGENTS, manifest.OUTPUT_STYLES, manifest.THEMES):
        for name, path in _named_files(plugin, kind):
            yield Component(kind.noun, name, files=(path,))


def _skill_files(plugin: Plugin, root: str) -> list[str]:
    folder = plugin.inside(root)
    candidates = [root] if plugin.inside(f"{root}/SKILL.md") else []
    if folder and not candidates:
        candidates = [f"{root}/{child.name}" for child in files.children(folder)]
    paths = (os.path.normpath(f"{candidate}/SKILL.md") for candidate in candidates)
    return [path for path in paths if plugin.inside(path)]


def _named_files(plugin: Plugin, kind: Kind) -> Iterator[tuple[str, str]]:
    """Declared paths replace the default folder. `sub/a.md` is named `sub:a`."""
    roots = [part.path for part in plugin.manifest.declared(kind) if part.path and not part.name]
    if kind not in plugin.manifest.kinds:
        roots.append(kind.default)
    for root in roots:
        target = plugin.inside(root)
        if target and target.is_file():
            yield target.name.removesuffix(kind.suffix), os.path.normpath(root)
        elif target:
            for file in trees.find(target, kind.suffix):
                name = ":".join(file.relative_to(target).parts).removesuffix(kind.suffix)
                yield name, file.relative_to(plugin.folder).as_posix()


def _embedded_code(plugin: Plugin, name: str, path: str) -> Iterator[Component]:
    target = plugin.inside(path)
    text = (files.read_text(target) if target and target.is_file() else None) or ""
    yield from _inline_shell(name, text)
    yield from _granted(plugin, name, path, front_matter.allowed_tools(text), text)
    try:
        yield from _hook_table(front_matter.field(text, "hooks"), f"{name}: ")
    except MktError:
        yield Component("hook", name, "(unreadable front matter)", (path,))


def _granted(plugin: Plugin, name: str, path: str, tools: str, text: str) -> Iterator[Component]:
    """A grant is code if it allows any command, or a script that comes with the plugin."""
    grants = [g for g in shell_grants(tools) if g.is_unrestricted or g.suffixes or g.paths]
    if not grants:
        return
    named = [os.path.normpath(p.rstrip("`*,.:")) for p in re.findall(_OWN_FILE, f"{tools} {text}")]
    beside = own_files(plugin, os.path.dirname(path)) if Path(path).name == "SKILL.md" else []
    scripts = [p for p in dict.fromkeys([*beside, *named]) if _is_script(plugin, p)]
    reach = {grant: [script for script in scripts if _covers(grant, script)] for grant in grants}
    if code := [str(grant) for grant in grants if grant.is_unrestricted or reach[grant]]:
        covered = sorted({script for found in reach.values() for script in found})
        yield Component(GRANT, name, ", ".join(code), tuple(covered))


def _is_script(plugin: Plugin, path: str) -> bool:
    name = os.path.basename(path)
    could_be = name.endswith(SCRIPT_SUFFIXES) or ("." not in name and not name.isupper())
    return could_be and bool((target := plugin.inside(path)) and target.is_file())


def _covers(grant: Grant, script: str) -> bool:
    endings = (re.sub(r"^(?:\$\{?\w+\}?|\.)/", "", path) for path in grant.paths)
    is_named = any(fnmatchcase(f"/{script}", f"*/{ending}") for ending in endings)
    return grant.is_unrestricted or script.endswith(grant.suffixes) or is_named


def _inline_shell(name: str, text: str) -> Iterator[Component]:
    for inline, block in re.findall(_INLINE_SHELL, text) if "!" in text else ():
        yield _code("shell", name, (inline or block).strip())


def _hooks(plugin: Plugin) -> Iterator[Component]:
    for table in plugin.tables(manifest.HOOKS):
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
                condition = as_text(hook.get("if")) or as_text(group.get("matcher")) or None
                component = _code("hook", f"{prefix}{event}{matcher}", command, hook)
                yield component._replace(condition=condition)


def _servers(plugin: Plugin) -> Iterator[Component]:
    for name, server in plugin.servers(manifest.MCP_SERVERS).items():
        yield _code("mcp-server", name, _command_line(server), server)
        if helper := as_text(server.get("headersHelper")):
            yield _code("mcp-server", f"{name} (headers)", helper)
    for bundle in (part.path for part in plugin.manifest.declared(manifest.MCP_SERVERS)):
        if bundle and not bundle.endswith(".json"):
            yield Component("mcp-server", Path(bundle).name, bundle, (os.path.normpath(bundle),))
    for name, server in plugin.servers(manifest.LSP_SERVERS).items():
        yield _code("lsp-server", name, _command_line(server), server)


def _programs(plugin: Plugin) -> Iterator[Component]:
    for monitor in _monitors(plugin):
        yield _code("monitor", str(monitor.get("name")), _command_line(monitor), monitor)
    for file in files.children(folder) if (folder := plugin.inside("bin")) else ():
        if not file.is_dir():
            yield Component("executable", file.name, f"bin/{file.name}", (f"bin/{file.name}",))
    for name, path in _named_files(plugin, manifest.WORKFLOWS):
        yield Component("workflow", name, path, (path,))
    for table in plugin.tables(manifest.SETTINGS):
        if line := as_object(table.get("subagentStatusLine")):
            yield _code("status-line", "subagentStatusLine", _command_line(line), line)


def _monitors(plugin: Plugin) -> Iterator[JsonObject]:
    declared = plugin.manifest.declared(manifest.MONITORS)
    yield from (part.written for part in declared if part.written)
    for path in [part.path for part in declared] or [manifest.MONITORS.default]:
        with suppress(MktError):
            yield from map(as_object, as_list(plugin.read_json(path) if path else None))


def _command_line(definition: JsonObject) -> str:
    words = [definition.get("command") or definition.get("url"), *as_list(definition.get("args"))]
    return " ".join(word for word in words if isinstance(word, str))


def _code(kind: str, name: str, command: str, definition: JsonObject | None = None) -> Component:
    named = tuple(os.path.normpath(path) for path in re.findall(_OWN_FILE, command))
    # Claude Code spells out these defaults in its records.
    told = {key: value for key, value in (definition or {}).items() if value not in ([], "stdio")}
    return Component(kind, name, command, named, canonical(told))
