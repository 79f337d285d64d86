"""A plugin's own files, and those among them that a command or a grant can run."""

import os
import re
from fnmatch import fnmatchcase

from marketplace.content.plugin import Plugin
from marketplace.model.grants import SCRIPT_SUFFIXES, Grant
from marketplace.system import trees

_PACKAGES = ("node_modules", ".venv")
_OWN_FILE = r"CLAUDE_PLUGIN_ROOT\}?[\\\"']*/([^\s\"'\\;|&)`]+)"
_MOST_PATTERNS = 200  # more are not matched one by one, but taken to cover every script


def own_files(plugin: Plugin, folder: str) -> list[str]:
    """The files below one of the plugin's folders, by their paths in the plugin.

    A folder of installed packages is listed with a final slash, in the place of its files.
    """
    root, found = os.path.join(plugin.folder, ""), []
    for entry in trees.walk(root + folder, (".git", *_PACKAGES)) if plugin.inside(folder) else ():
        path = entry.path.removeprefix(root).replace(os.sep, "/")
        if entry.is_file(follow_symlinks=False) or (entry.is_symlink() and is_file(plugin, path)):
            found.append(path)
        elif entry.name in _PACKAGES:
            found.append(f"{path}/")
    return sorted(found)


def is_file(plugin: Plugin, path: str) -> bool:
    return bool((target := plugin.inside(path)) and target.is_file())


def paths_from_root(text: str) -> tuple[str, ...]:
    return tuple(os.path.normpath(path) for path in re.findall(_OWN_FILE, text))


def granted_code(
    plugin: Plugin, grants: list[Grant], path: str, text: str
) -> tuple[list[Grant], list[str]]:
    """The grants of the skill at `path` that allow anything or its own scripts, and the scripts."""
    grants = [grant for grant in grants if grant.is_unrestricted or grant.suffixes or grant.paths]
    words = [word for grant in grants for word in grant.paths]
    scripts = _scripts_at_hand(plugin, path, text, words) if grants else []
    if len(grants) + len(words) > _MOST_PATTERNS:
        return grants, scripts
    reach = {grant: _covered(grant, scripts) for grant in grants}
    code = [grant for grant in grants if grant.is_unrestricted or reach[grant]]
    return code, sorted({script for covered in reach.values() for script in covered})


def _scripts_at_hand(plugin: Plugin, path: str, text: str, patterns: list[str]) -> list[str]:
    """Those that lie beside the skill, or that its text or a pattern names."""
    named = {name.rstrip("*,.:") for name in paths_from_root(text)}
    folders = {os.path.dirname(path)} if os.path.basename(path) == "SKILL.md" else set()
    for name in paths_from_root(" ".join(patterns)):
        named.add(name)
        if "*" in name:
            folders.add(os.path.dirname(name.partition("*")[0]))
    candidates = named.union(*(own_files(plugin, folder) for folder in folders))
    return sorted(name for name in candidates if _is_script(name) and is_file(plugin, name))


def _is_script(path: str) -> bool:
    name = os.path.basename(path)
    return name.endswith(SCRIPT_SUFFIXES) or ("." not in name and not name.isupper())


def _covered(grant: Grant, scripts: list[str]) -> list[str]:
    if grant.is_unrestricted:
        return scripts
    suffixes = grant.suffixes
    endings = [re.sub(r"^(?:\$\{?\w+\}?/)?(?:\.\.?/)*", "*/", path) for path in grant.paths]
    return [
        script
        for script in scripts
        if script.endswith(suffixes) or any(fnmatchcase(f"/{script}", end) for end in endings)
    ]
