"""Tagging a plugin's release, so that version ranges can find it."""

import os
from pathlib import Path
from typing import NamedTuple

from marketplace.authoring.validate.catalog import listed_entries
from marketplace.authoring.validate.run import validate
from marketplace.content.catalog import NO_ENTRY, Entry
from marketplace.content.plugin import Plugin
from marketplace.fetch.checkout import OwnCheckout
from marketplace.model import ranges
from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_object
from marketplace.model.manifest import MANIFEST
from marketplace.model.sources import CATALOG_PATH
from marketplace.system import files


class Release(NamedTuple):
    folder: Path
    plugin: str
    version: str
    tag: str
    commit: str
    message: str
    catalog: Path | None
    warnings: list[str]


def prepare(path: Path, message: str | None, *, force: bool) -> Release:
    """`path` is a plugin's folder, or its plugin.json."""
    folder = path.parents[1] if path.match(MANIFEST) else path
    warnings = _validation_warnings(folder)
    git = OwnCheckout(folder)
    top = Path(git.output("rev-parse", "--show-toplevel"))
    if not (commit := git.resolve("HEAD")):
        raise MktError("no_commit", f"The repository at {top} has no commit to tag.")
    catalog, entry = _find_entry(folder, top)
    plugin = Plugin(folder, entry)
    name, version = str(plugin.manifest.name), _version(plugin, catalog)
    if (listed := entry.manifest.name) not in (None, name):
        warnings.append(f'The catalog calls it "{listed}", so ranges will not find this tag.')
    label = ranges.tag_prefix(name) + version
    if label.startswith("-") or not git.run("check-ref-format", f"refs/tags/{label}").ok:
        raise MktError("error_validation", f'Git allows no tag "{label}". Rename the plugin.')
    if not force:
        _require_committed(git, folder, *filter(None, [catalog]))
        if git.resolve(f"refs/tags/{label}"):
            advice = "Raise the version, or pass --force to move the tag."
            raise MktError("tag_exists", f"The tag {label} exists. {advice}")
    message = (message or "").replace("%s", version) or f"{name} {version}"
    return Release(folder, name, version, label, commit, message, catalog, warnings)


def create(release: Release, push_to: str | None, *, force: bool) -> None:
    """A failed push takes the tag back, so that the same command can be run again."""
    git, ref = OwnCheckout(release.folder), f"refs/tags/{release.tag}"
    previous, forced = git.resolve(ref), ["--force"] if force else []
    git.output(
        "tag", "--annotate", *forced, f"--message={release.message}", "--", release.tag, "HEAD"
    )
    try:
        if push_to:
            git.output("push", *forced, "--no-follow-tags", "--", push_to, ref)
    except BaseException:
        git.output("update-ref", *([ref, previous] if previous else ["-d", ref]))
        raise


def _validation_warnings(folder: Path) -> list[str]:
    if not (folder / MANIFEST).exists():
        raise MktError("not_found", f"{folder} has no {MANIFEST}. Name a plugin's folder.")
    errors, warnings = list[str](), list[str]()
    for file in validate(folder / MANIFEST).files:
        for lines, remarks in ((errors, file.errors), (warnings, file.warnings)):
            lines += (
                f"{os.path.relpath(file.path, folder)}: {r.path}: {r.message}" for r in remarks
            )
    if errors:
        raise MktError("error_validation", "\n".join(["The plugin is not valid.", *errors]))
    return warnings


def _find_entry(folder: Path, top: Path) -> tuple[Path | None, Entry]:
    """The nearest catalog of the repository that lists this folder, and that entry."""
    for root in (parent for parent in (folder, *folder.parents) if parent.is_relative_to(top)):
        data = files.read_object(root / CATALOG_PATH, "manifest_invalid") or {}
        for entry in (Entry(as_object(written)) for written in listed_entries(data)):
            if entry.folder and root / entry.folder == folder:
                return root / CATALOG_PATH, entry
    return None, NO_ENTRY


def _version(plugin: Plugin, catalog: Path | None) -> str:
    version, listed = plugin.manifest.version, plugin.entry.version
    if not version:
        raise MktError("version_missing", f'Set "version" in {plugin.folder / MANIFEST}.')
    if listed and listed != version:
        message = f"plugin.json says {version}, but {catalog} says {listed}. Make them agree."
        raise MktError("version_mismatch", message)
    if not ranges.is_version(version):
        message = f'"{version}" is not a semantic version, so no range could select its tag.'
        raise MktError("version_invalid", message)
    return version


def _require_committed(git: OwnCheckout, *paths: Path) -> None:
    pathspecs = (f":(literal){path}" for path in paths)
    if changes := git.output("status", "--porcelain", "--untracked-files=normal", "--", *pathspecs):
        advice = "The tag would miss these changes. Commit them, or pass --force."
        raise MktError("uncommitted_changes", f"{advice}\n{changes}")
