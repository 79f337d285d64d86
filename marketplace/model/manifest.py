"""What a plugin.json or a catalog entry says of a plugin. Parsing skips whatever is malformed."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text, as_version
from marketplace.model.options import Option, parse_option

MANIFEST = ".claude-plugin/plugin.json"


class Kind(NamedTuple):
    """A kind of component."""

    field: str
    noun: str
    default: str  # where Claude Code looks without being told
    suffix: str = ""  # of its files, where each file in a folder is one component
    entry_adds: bool = False  # whether an entry's add to those of a plugin.json


SKILLS = Kind("skills", "skill", "skills", entry_adds=True)
COMMANDS = Kind("commands", "command", "commands", ".md", entry_adds=True)
AGENTS = Kind("agents", "agent", "agents", ".md", entry_adds=True)
HOOKS = Kind("hooks", "hook", "hooks/hooks.json", entry_adds=True)
OUTPUT_STYLES = Kind("outputStyles", "output-style", "output-styles", ".md", entry_adds=True)
THEMES = Kind("themes", "theme", "themes", ".json", entry_adds=True)
WORKFLOWS = Kind("workflows", "workflow", "workflows", ".js")
MCP_SERVERS = Kind("mcpServers", "mcp-server", ".mcp.json")
LSP_SERVERS = Kind("lspServers", "lsp-server", ".lsp.json")
MONITORS = Kind("monitors", "monitor", "monitors/monitors.json")
SETTINGS = Kind("settings", "status-line", "settings.json")
TYPES = Kind("types", "types", "")
KINDS = (
    COMMANDS, AGENTS, SKILLS, HOOKS, WORKFLOWS, OUTPUT_STYLES, THEMES,
    MONITORS, LSP_SERVERS, MCP_SERVERS, SETTINGS, TYPES,
)  # fmt: skip
# Claude Code reports a lone path of these as the first of an array.
_ALWAYS_INDEXED = (COMMANDS, AGENTS, SKILLS, HOOKS, WORKFLOWS)


class Declared(NamedTuple):
    """A component that a manifest names by its path, or writes out."""

    kind: Kind
    where: str  # its place in the manifest, as Claude Code spells that
    path: str | None
    written: JsonObject
    name: str | None = None  # of a command in a map


class Dependency(NamedTuple):
    plugin: PluginId
    range: str | None


class Manifest(NamedTuple):
    name: str | None
    version: str | None
    display_name: str | None
    description: str | None
    author: str | None
    homepage: str | None
    license: str | None
    default_enabled: bool | None
    engine_ranges: tuple[str, ...]
    dependencies: tuple[Dependency, ...]  # with no marketplace where it is the plugin's own
    options: dict[str, Option]
    components: tuple[Declared, ...]
    kinds: frozenset[Kind]  # those that it has a field for

    def declared(self, kind: Kind) -> list[Declared]:
        return [component for component in self.components if component.kind is kind]

    def json_files(self, kind: Kind) -> list[str]:
        """A kind's default file, then those that are declared."""
        declared = (part.path for part in self.declared(kind))
        named = (posixpath.normpath(path) for path in declared if path and path.endswith(".json"))
        return list(dict.fromkeys([kind.default, *named]))

    def needs(self, plugin: PluginId) -> list[Dependency]:
        found = (
            Dependency(PluginId(name, marketplace or plugin.marketplace), asked)
            for (name, marketplace), asked in self.dependencies
        )
        return list(dict.fromkeys(found))


def parse_manifest(data: JsonObject) -> Manifest:
    experimental, enabled = as_object(data.get("experimental")), data.get("defaultEnabled")
    fields = [(kind, kind.field, data[kind.field]) for kind in KINDS if kind.field in data]
    fields += [
        (kind, f"experimental.{kind.field}", experimental[kind.field])
        for kind in (THEMES, MONITORS)
        if kind.field in experimental
    ]
    engine = as_text(as_object(data.get("engines")).get("claude-code"))
    return Manifest(
        name=as_text(data.get("name")),
        version=as_version(data.get("version")),
        display_name=as_text(data.get("displayName")),
        description=as_text(data.get("description")),
        author=as_text(as_object(data.get("author")).get("name")),
        homepage=as_text(data.get("homepage")),
        license=as_text(data.get("license")),
        default_enabled=enabled if isinstance(enabled, bool) else None,
        engine_ranges=(engine,) if engine else (),
        dependencies=tuple(filter(None, map(_dependency, as_list(data.get("dependencies"))))),
        options={key: parse_option(v) for key, v in as_object(data.get("userConfig")).items()},
        components=tuple(component for field in fields for component in _components(*field)),
        kinds=frozenset(kind for kind, _, _ in fields),
    )


def combine(own: Manifest, entry: Manifest) -> Manifest:
    """A plugin.json and the plugin's catalog entry, as Claude Code takes them together."""
    added = [component for component in entry.components if component.kind.entry_adds]
    return own._replace(
        version=own.version or entry.version,
        display_name=entry.display_name or own.display_name,
        description=entry.description or own.description,
        author=entry.author or own.author,
        homepage=entry.homepage or own.homepage,
        license=entry.license or own.license,
        default_enabled=_first_set(entry.default_enabled, own.default_enabled),
        engine_ranges=own.engine_ranges + entry.engine_ranges,
        dependencies=entry.dependencies + own.dependencies,
        components=(*own.components, *added),
    )


def combine_root(at_root: Manifest, entry: Manifest) -> Manifest:
    """Of a plugin.json at the plugin's root, only three fields count."""
    return entry._replace(
        version=at_root.version or entry.version,
        default_enabled=_first_set(entry.default_enabled, at_root.default_enabled),
        dependencies=entry.dependencies + at_root.dependencies,
    )


def renamed_dependencies(holder: JsonObject, old: str, new: str) -> JsonObject:
    """A catalog entry or its snapshot, pointing at a marketplace's new name."""

    def renamed(item: Any) -> Any:
        if isinstance(item, str) and (parts := item.split("@"))[1:2] == [old]:
            return "@".join([parts[0], new, *parts[2:]])
        return item | {"marketplace": new} if as_object(item).get("marketplace") == old else item

    listed = holder.get("dependencies")
    if not isinstance(listed, list):
        return holder
    return holder | {"dependencies": list(map(renamed, listed))}


def _first_set(preferred: bool | None, other: bool | None) -> bool | None:
    return other if preferred is None else preferred


def _dependency(item: Any) -> Dependency | None:
    if isinstance(item, str):
        name, *rest = item.split("@")
        asked = rest.pop() if rest and re.match(r"[\^~<>=*]", rest[-1]) else None
        return Dependency(PluginId(name, "@".join(rest)), asked) if name else None
    fields = as_object(item)
    if not as_text(fields.get("name")):
        return None
    plugin = PluginId(fields["name"], as_text(fields.get("marketplace")) or "")
    return Dependency(plugin, as_text(fields.get("version")))


def _components(kind: Kind, field: str, value: Any) -> Iterator[Declared]:
    if kind is COMMANDS and isinstance(value, dict):
        for name, command in value.items():
            path = as_text(as_object(command).get("source"))
            yield Declared(kind, f"{field}.{name}.source", path, as_object(command), name)
        return
    for index, item in enumerate(as_list(value)):
        is_indexed = kind in _ALWAYS_INDEXED or isinstance(value, list)
        where = f"{field}[{index}]" if is_indexed else field
        yield Declared(kind, where, item if isinstance(item, str) else None, as_object(item))
