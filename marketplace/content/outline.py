"""The names of a plugin's skills and commands, from folder listings alone.

A search wants those of hundreds of plugins at once, and a full inventory reads every file.
"""

import os
from contextlib import suppress
from pathlib import Path

from marketplace.content.catalog import Entry
from marketplace.content.plugin import Plugin
from marketplace.model.errors import MktError
from marketplace.model.manifest import COMMANDS, SKILLS, Kind
from marketplace.system import trees


def skill_and_command_names(folder: Path, entry: Entry) -> list[str]:
    """A plugin that cannot be read has none."""
    with suppress(MktError, OSError):
        plugin = Plugin(folder, entry)
        return sorted({*_skills(plugin), *_commands(plugin)})
    return []


def _skills(plugin: Plugin) -> list[str]:
    names = []
    for root in _roots(plugin, SKILLS):
        if os.path.exists(f"{root}/SKILL.md"):
            names.append(root.name)
        elif root.is_dir():
            names += (n for n in os.listdir(root) if os.path.exists(f"{root}/{n}/SKILL.md"))
    return names


def _commands(plugin: Plugin) -> list[str]:
    names = [part.name for part in plugin.manifest.declared(COMMANDS) if part.name]
    for root in _roots(plugin, COMMANDS):
        found = trees.find(root, COMMANDS.suffix) if root.is_dir() else [root]
        names += (file.stem for file in found)
    return names


def _roots(plugin: Plugin, kind: Kind) -> list[Path]:
    """Plugins that share a folder each declare their part of it, so the default does not count."""
    declared = [part.path for part in plugin.manifest.declared(kind) if part.path and not part.name]
    is_shared = plugin.entry.folder == "."
    paths = declared if declared and (is_shared or kind is COMMANDS) else [*declared, kind.default]
    return list(filter(None, map(plugin.inside, paths)))
