"""A plugin's copy in the catalog's repository.

vendored/NAME/plugin/        what installs; nothing is added, so it has upstream's content hash
vendored/NAME/LICENSE        the licence, where that lay above the plugin's folder
vendored/NAME/upstream.json  where it came from, and a fingerprint of every other file
"""

import json
import os
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

from marketplace.authoring.catalog import pointers
from marketplace.content.catalog import Entry
from marketplace.content.plugin import Plugin
from marketplace.fetch.folders import Copy
from marketplace.fetch.ignored import ignored_paths
from marketplace.model import shapes
from marketplace.model.address import without_logins
from marketplace.model.content import Files, Revision, compare
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import abridged, without_secrets
from marketplace.origins.git import GitOrigin
from marketplace.resolve.comparison import files_of
from marketplace.resolve.fetcher import Fetcher
from marketplace.resolve.package import Offer, Package
from marketplace.state.fingerprints import fingerprint_folder, fingerprint_leniently
from marketplace.system import files, native

FORMAT = 1
_HOME, _PLUGIN, _RECORD = "vendored", "plugin", "upstream.json"
_LICENCE = r"(?i)(un)?licen[cs]e|copying|notice"
_ATTRIBUTES = b"# Commit and check out these files byte for byte.\n* -text -filter -ident\n"
_SOURCE = shapes.record({"source": shapes.STRING, "sha": shapes.STRING}, "source")
_FIELDS = {"source": _SOURCE, "version": shapes.STRING, "files": shapes.table(shapes.STRING)}
_SHAPE = shapes.record(_FIELDS, *_FIELDS)
_SHOWN = 20


class Vendored(NamedTuple):
    folder: Path
    source: JsonObject  # pinned, as a pointer to it would be
    version: str
    files: Files

    @property
    def plugin_files(self) -> Files:
        inside = (path for path in self.files if path.startswith(f"{_PLUGIN}/"))
        return {path.removeprefix(f"{_PLUGIN}/"): self.files[path] for path in inside}

    def edits(self) -> list[str]:
        found = fingerprint_leniently(self.folder, self.files)
        found.pop(_RECORD, None)
        ways = zip(("changed", "added", "deleted"), compare(self.files, found), strict=True)
        return [f"{path} ({how})" for how, paths in ways for path in paths]

    def require_unedited(self) -> None:
        if edits := self.edits():
            cause = (
                f"{self.folder} has local edits, which would be lost: {abridged(edits, _SHOWN)}."
            )
            advice = "Revert them, or remove the plugin and add it again."
            raise MktError("content_modified", f"{cause} {advice}", localEdits=edits)

    def package(self, offer: Offer) -> Package:
        copy = Copy(self.folder / _PLUGIN, self.plugin_files, [])
        plugin = Plugin.for_install(copy.folder, offer.entry)
        version = plugin.manifest.version or self.version
        return Package(offer, plugin, version, Revision(self.source.get("sha")), copy)


def source_for(name: str) -> str:
    return f"./{_HOME}/{name}/{_PLUGIN}"


def is_vendored(name: str, entry: Entry) -> bool:
    return entry.written.get("source") == source_for(name)


def folder_of(root: Path, name: str) -> Path:
    """A checkout must not be able to aim a write or a removal at some other folder."""
    folder = root / _HOME / name
    if Path(os.path.realpath(folder)).parent != root.resolve() / _HOME:
        raise MktError("marketplace_entry_path_refused", f"{folder} leads out of {root / _HOME}.")
    return folder


def read(root: Path, name: str) -> Vendored:
    folder = folder_of(root, name)
    path = folder / _RECORD
    if (record := files.read_object(path, "error_validation")) is None:
        message = f"{path} is missing. Restore it, or remove the plugin and add it again."
        raise MktError("error_validation", message)
    if record.get("format") != FORMAT:
        message = f"{path} does not have format {FORMAT}. A newer mkt may read it."
        raise MktError("error_validation", message)
    shapes.require(_SHAPE(record), "error_validation", f"{path} is invalid")
    return Vendored(folder, record["source"], record["version"], record["files"])


def files_to_copy(package: Package, entry: Entry) -> Files:
    """All but the SKILL.md of each skill that would load only because the plugin has moved."""
    moved = Plugin(package.plugin.folder, entry)
    unlisted = set(pointers.unlisted_skills(package.plugin, moved))
    return {path: held for path, held in files_of(package).items() if path not in unlisted}


def stage(fetcher: Fetcher, package: Package, entry: Entry) -> Vendored:
    folder, kept = fetcher.workspace.new_folder(), files_to_copy(package, entry)
    special = [path for path, held in kept.items() if not held.startswith("file:")]
    if special and not native.HAS_MODES_AND_LINKS:
        cause = f"A commit from this disk would lose the run bits or links of {package.id}"
        advice = "Vendor it on Linux or macOS."
        raise MktError("not_pinnable", f"{cause}: {abridged(special, _SHOWN)}. {advice}")
    files.copy(package.plugin.folder, folder / _PLUGIN)
    for path in files_of(package).keys() - kept.keys():
        files.remove(folder / _PLUGIN / path)
    (folder / ".gitattributes").write_bytes(_ATTRIBUTES)
    for licence in _licences_above(fetcher, package):
        (folder / licence.name).write_bytes(licence.read_bytes())
    shipped = {f"{_PLUGIN}/{path}": held for path, held in kept.items()}
    table = dict(sorted(fingerprint_folder(folder, shipped).items()))
    source = without_secrets(without_logins(pointers.pinned(package.offer, package.revision)))
    record = {"format": FORMAT, "source": source, "version": package.version, "files": table}
    (folder / _RECORD).write_bytes(json.dumps(record, indent=2).encode() + b"\n")
    return Vendored(folder, source, package.version, table)


def lacks_licence(folder: Path) -> bool:
    return folder.is_dir() and not _licences_in(folder) and not _licences_in(folder / _PLUGIN)


def ignored_by_git(root: Path, name: str) -> bool:
    """Upstream can track files that its own .gitignore names, or this repository's."""
    return bool(ignored_paths(folder_of(root, name)))


def _licences_above(fetcher: Fetcher, package: Package) -> list[Path]:
    """Those of the nearest folder of its repository, unless it has its own."""
    origin = pointers.followed_origin(pointers.pinned(package.offer, package.revision))
    if not isinstance(origin, GitOrigin) or not origin.subfolder:
        return []
    if _licences_in(package.plugin.folder):
        return []
    remote, folder = fetcher.remote(origin.repository), Path(origin.subfolder)
    commit = package.revision.commit
    # A cone holds the files of each folder on the way, so one serves the plugin's siblings too.
    cone = partial(remote.check_out, commit, [origin.subfolder], is_cone=True)
    root = fetcher.workspace.once(("licences", remote.url, commit, folder.parent), cone).folder
    parents = (root / parent for parent in folder.parents)
    inside = (parent for parent in parents if parent.resolve().is_relative_to(root.resolve()))
    return next(filter(None, map(_licences_in, inside)), [])


def _licences_in(folder: Path) -> list[Path]:
    named = (path for path in files.children(folder) if re.match(_LICENCE, path.name))
    return [path for path in named if path.is_file() and not path.is_symlink()]
