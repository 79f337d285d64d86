"""What Claude Code makes of the files in a plugin's folder."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from marketplace.content.catalog import Entry
from marketplace.content.plugin import Plugin
from marketplace.diagnose.problems import Effect, Problem, of_plugin
from marketplace.model import manifest, ranges, schema
from marketplace.model.errors import MktError, attempt
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.manifest import MANIFEST

_FILE_CODES = {
    manifest.HOOKS: "hooks-unreadable",
    manifest.MCP_SERVERS: "component-unreadable",
    manifest.LSP_SERVERS: "component-unreadable",
    manifest.MONITORS: "component-unreadable",
}


class Contents(NamedTuple):
    plugin: Plugin | None  # None if its manifest cannot be read
    problems: list[Problem]


def read_contents(
    name: PluginId, folder: Path, entry: Entry, claude_version: Callable[[], str | None]
) -> Contents:
    if isinstance(plugin := attempt(lambda: Plugin(folder, entry)), MktError):
        return Contents(None, [_of_manifest(name, "manifest-unreadable", folder, plugin)])
    problems = attempt(lambda: _examine(name, plugin, claude_version))
    if isinstance(problems, MktError):
        problems = [_of_manifest(name, "manifest-invalid", folder, problems)]
    return Contents(plugin, problems)


def _examine(
    name: PluginId, plugin: Plugin, claude_version: Callable[[], str | None]
) -> list[Problem]:
    plugin.require_valid()
    return [*load_problems(name, plugin), *_engine_problems(name, plugin, claude_version)]


def _of_manifest(name: PluginId, code: str, folder: Path, error: MktError) -> Problem:
    return of_plugin(name, code, folder / MANIFEST, error.message[0].upper() + error.message[1:])


def load_problems(name: PluginId, plugin: Plugin) -> Iterator[Problem]:
    file = plugin.folder / MANIFEST
    if plugin.own and plugin.entry.exclusive_fields:
        cause = 'It has conflicting manifests: a plugin.json, and an entry with "strict": false.'
        yield of_plugin(name, "manifests-conflict", file, cause)
    for kind, _, path, _, _ in plugin.manifest.components:
        if path and kind.entry_adds and not plugin.inside(path):
            found = of_plugin(
                name, "path-not-found", file, f"Its {kind.field} path {path} is not there."
            )
            details = {"component": kind.field, "path": path}
            yield found._replace(effect=Effect.IMPAIRS, details=details)
    for kind, code in _FILE_CODES.items():
        for path in plugin.manifest.json_files(kind):
            try:
                data = as_object(plugin.read_json(path))
            except MktError as error:
                found = of_plugin(name, code, plugin.folder / path, error.message)
                yield found._replace(effect=Effect.IMPAIRS, details={"path": path})
            else:
                if data and kind is manifest.HOOKS:
                    yield from _hook_problems(name, plugin.folder, path, data)


def _hook_problems(name: PluginId, folder: Path, path: str, data: JsonObject) -> Iterator[Problem]:
    fatal, skipped = schema.hooks_file_faults(data)
    # An event that mkt does not know may be one of a newer Claude Code.
    faults = fatal or [fault for fault in skipped if fault.path[0] in schema.HOOK_EVENTS]
    causes = [f"In {path}, {fault}." for fault in faults[:1]]
    if not faults and (strays := [key for key in data if key in schema.HOOK_EVENTS]):
        causes = [f'In {path}, {strays[0]} belongs inside the "hooks" object.']
    for cause in causes:
        found = of_plugin(name, "hook-load-failed", folder / path, cause)
        yield found._replace(
            effect=Effect.STOPS if fatal else Effect.IMPAIRS, details={"path": path}
        )


def _engine_problems(
    name: PluginId, plugin: Plugin, claude_version: Callable[[], str | None]
) -> Iterator[Problem]:
    for asked in plugin.own.engine_ranges if plugin.own else ():
        running = claude_version()
        if running and ranges.is_range(asked) and not ranges.satisfies(running, asked):
            cause = f"It needs Claude Code {asked}, and this is {running}."
            yield of_plugin(name, "engine-range-unsatisfied", plugin.folder / MANIFEST, cause)
