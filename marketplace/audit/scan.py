"""Finding what there is to inspect, on this machine or under some paths."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from marketplace.audit import gitignore
from marketplace.audit.checkouts import (
    PLAIN_FILES,
    SETTINGS_FILES,
    read_checkout,
    read_settings_file,
    read_texts,
)
from marketplace.audit.configurations import Configuration
from marketplace.audit.findings import UNREADABLE, Findings
from marketplace.audit.intake import Intake
from marketplace.audit.inventory import Site
from marketplace.audit.masking import inert
from marketplace.audit.relabelling import relabel
from marketplace.audit.snapshots import looks_like_snapshot
from marketplace.model.sources import CATALOG_PATH
from marketplace.state.managed import MANAGED_FILE
from marketplace.state.places import Places, local_settings_folder
from marketplace.state.seeds import INDEX

_SKIPPED = frozenset({".git", "node_modules", ".claude", ".claude-plugin"})
_CLAUDE_CODES_OWN = ("plugins", "marketplaces", "cache", "mkt", "projects", "skills")
_GITS_OWN = ("objects", "refs", "logs", "hooks", "info", "branches", "modules", "lfs", "worktrees")
_STATE_FILES = ("known_marketplaces.json", "installed_plugins.json")
_DROP_INS = "managed-settings.d"
_Entries = dict[str, os.DirEntry[str]]


class Reach(NamedTuple):
    fetches: bool = False  # for which each lock must be on disk
    respects_gitignore: bool = False
    unwanted: Collection[Path | None] = ()  # an earlier report, or the baseline, is not input


class Scan:
    def __init__(self, intake: Intake, scratch: Callable[[], Path], reach: Reach) -> None:
        """`scratch` gives a new path, in a folder that lasts as long as the audit."""
        self.snapshots: list[Path] = []
        self._intake = intake
        self._findings = intake.findings
        self._scratch = scratch
        self._reach = reach
        self._roots: set[str] = set()
        self._seen: set[str] = set()

    def machine(self, places: Places) -> None:
        """The user's configuration, the current folder, and every project with an install."""
        owner = self._intake.configuration(places, is_live=True)
        here = [Path.cwd(), local_settings_folder(Path.cwd())]
        for project in map(str, dict.fromkeys([*here, *owner.projects])):
            if os.path.isdir(folder := f"{project}/.claude"):
                entries = self._list(folder)
                is_config = os.path.realpath(folder) == os.path.realpath(places.config)
                self._checkout(project, _local_only(entries) if is_config else entries, owner)
            elif project == str(Path.cwd()):  # where the repository's local settings may apply
                site = read_checkout(project, (), owner, self._findings)
                self._intake.sites += [site] if site.plugins else []
        for seed in filter(Path.is_dir, places.seeds):
            self._intake.seed(seed)
        self._finish()

    def paths(self, paths: Sequence[Path]) -> None:
        """Outer folders first, so that a checkout is read with the home that it lies in."""
        self._roots = set(map(str, paths))
        for path in sorted(set(paths)):
            if not path.is_dir():
                self._file(path)
            elif path.name == ".claude":
                self._dot_claude(str(path.parent), self._list(str(path.parent)), None)
            elif str(path) not in self._seen:
                first = len(self._intake.sites)
                self._walk(str(path))
                self._intake.close_configurations(first)
                for site in self._intake.sites[first:]:
                    site.team = _team(site, path, is_only_root=len(self._roots) == 1)
        self.snapshots = list(dict.fromkeys(self.snapshots))
        self._finish()

    def _walk(self, root: str) -> None:
        pending: list[tuple[str, Configuration | None, bool]] = [(root, None, False)]
        while pending:
            folder, owner, is_in_checkout = pending.pop()
            if folder in self._roots:
                self._seen.add(folder)
            entries = self._list(folder)
            if "HEAD" in entries and "objects" in entries and "refs" in entries:
                self._mirror(folder)  # which may hold its own worktrees
                entries = {n: entry for n, entry in entries.items() if n not in _GITS_OWN}
            if is_root := self._plugins_root(folder, entries):
                entries = {n: entry for n, entry in entries.items() if n not in _CLAUDE_CODES_OWN}
            if ".claude" in entries:
                owner = self._dot_claude(folder, entries, owner)
            if ".claude-plugin" in entries and self._is_marketplace(Path(folder)):
                self._intake.catalog(Path(folder, CATALOG_PATH))
            if MANAGED_FILE.name in entries or _DROP_INS in entries:
                self._intake.kept_policy(Path(folder))
            is_in_checkout |= is_root or ".git" in entries or ".claude" in entries
            if not is_in_checkout:
                self._loose_files(entries)
            below = [
                entry.path
                for name, entry in entries.items()
                if name not in _SKIPPED and entry.is_dir(follow_symlinks=False)
            ]
            pending += [(path, owner, is_in_checkout) for path in sorted(below, reverse=True)]

    def _list(self, folder: str) -> _Entries:
        try:
            with os.scandir(folder) as entries:
                if self._reach.respects_gitignore:
                    return {entry.name: entry for entry in entries if not gitignore.hides(entry)}
                return {entry.name: entry for entry in entries}
        except OSError as error:
            self._findings.unreadable(folder, error)
            return {}

    def _is_marketplace(self, folder: Path) -> bool:
        """A plugin that was its marketplace's root brings that catalog along when it is copied."""
        is_plugin = folder in self._intake.plugin_folders and str(folder) not in self._roots
        return not is_plugin and os.path.lexists(folder / CATALOG_PATH)

    def _plugins_root(self, folder: str, entries: _Entries) -> bool:
        """Whether the folder is a seed or a configuration, which is then read."""
        places = _configuration_at(folder, entries)
        has_no_records = "cache" in entries and "installed_plugins.json" not in entries
        if INDEX in entries or (places and places.root == places.config and has_no_records):
            self._intake.seed(Path(folder))
        elif places:
            self._intake.configuration(places)
        return bool(places) or INDEX in entries

    def _mirror(self, folder: str) -> None:
        from marketplace.audit import mirrors  # loads dulwich

        unpacked, found = self._scratch(), Findings(self._findings.host)
        try:
            head = mirrors.read_head(
                Path(folder), unpacked, () if self._reach.fetches else PLAIN_FILES
            )
        except UNREADABLE as error:
            self._findings.unreadable(folder, error)
            return
        if not head:
            return
        for path in head.absent:
            cause = ValueError("This partial clone lacks the file, so it was not read.")
            self._findings.unreadable(Path(folder, path), cause)
        first = len(self._intake.sites)
        for project, texts in head.plain.items():
            self._intake.add_checkout(
                read_texts(Path(folder, project), texts, self._findings), folder
            )
        if unpacked.exists():
            inner = Intake(found, self._intake.policy, verifies=False)
            Scan(inner, self._scratch, Reach())._walk(str(unpacked))
            inner.finish()
            relabel(inner.sites, found, str(unpacked), folder)
            self._findings.take(found)
            self._intake.sites += inner.sites
            self._intake.pointers += inner.pointers
        for site in self._intake.sites[first:]:
            site.commit = head.commit

    def _dot_claude(
        self, folder: str, beside: _Entries, owner: Configuration | None
    ) -> Configuration | None:
        """Returns the home that applies from here down."""
        config = f"{folder}/.claude"
        if config in self._seen:
            return owner
        if config in self._roots:
            self._seen.add(config)
        entries = self._list(config)
        places = _configuration_at(config, entries)
        is_home = ".claude.json" in beside and ".git" not in beside
        if places or is_home or ".credentials.json" in entries:
            owner = self._intake.configuration(places or _places(config, f"{config}/plugins"))
            entries = _local_only(entries)
        self._checkout(folder, entries, owner)
        return owner

    def _checkout(self, project: str, entries: _Entries, owner: Configuration | None) -> None:
        for name in SETTINGS_FILES.keys() & entries.keys():
            if entries[name].is_symlink() and not os.path.exists(entries[name]):
                broken = OSError(0, "a link that leads nowhere", entries[name].path)
                self._findings.unreadable(entries.pop(name).path, broken)
        if entries:
            self._intake.checkout(project, entries, owner)

    def _file(self, path: Path) -> None:
        try:
            if looks_like_snapshot(path):
                self.snapshots += [] if path in self._reach.unwanted else [path]
            elif path.name == MANAGED_FILE.name:
                self._intake.kept_policy(path.parent)
            elif path.parent.name == _DROP_INS:
                self._intake.kept_policy(path)
            elif path.name == "marketplace.json":
                self._intake.catalog(path)
            else:
                self._intake.sites.append(read_settings_file(path, self._findings))
        except UNREADABLE as error:
            self._findings.unreadable(path, error)

    def _loose_files(self, entries: _Entries) -> None:
        """Snapshots and links. In a checkout both are the project's own business."""
        snapshots, empty = [], []
        for name, entry in entries.items():
            try:
                if entry.is_symlink() and os.path.isdir(entry):
                    self._link(entry.path)
                elif name.endswith(".json") and entry.is_file():
                    path = Path(entry.path)
                    if path not in self._reach.unwanted and not entry.stat().st_size:
                        empty.append(path)
                    elif path not in self._reach.unwanted and looks_like_snapshot(path):
                        snapshots.append(path)
            except OSError as error:
                self._findings.unreadable(entry.path, error)
        if snapshots:  # an empty file among them is a host that did not report
            self.snapshots += sorted(snapshots + empty)

    def _link(self, path: str) -> None:
        target = Path(os.path.realpath(path))
        if self._roots.isdisjoint(map(str, (target, *target.parents))):
            message = f"{path} is a link to {target}, and was not followed. Name it to include it."
            self._findings.warnings.append(message)

    def _finish(self) -> None:
        self._intake.finish()
        if self._reach.respects_gitignore:  # the folder of a plugin or a skill is searched whole
            found = self._findings.found
            self._findings.found = {f: None for f in found if not gitignore.is_ignored(f.file)}


def _team(site: Site, root: Path, *, is_only_root: bool) -> str | None:
    top, separator, _ = site.path[len(os.path.join(inert(str(root)), "")) :].partition(os.sep)
    if separator:
        return top
    return inert(root.name) if top and not is_only_root else None


def _configuration_at(folder: str, entries: _Entries) -> Places | None:
    """A configuration folder under any name, or a plugins root on its own."""
    if "known_marketplaces.json" in entries and ("marketplaces" in entries or "cache" in entries):
        return _places(folder, folder)
    root = f"{folder}/plugins"
    if "plugins" in entries and any(os.path.lexists(f"{root}/{name}") for name in _STATE_FILES):
        return _places(folder, root)
    is_moved = ".claude.json" in entries and "settings.json" in entries and ".claude" not in entries
    return _places(folder, root) if is_moved else None


def _local_only(entries: _Entries) -> _Entries:
    """A home folder can be a project too, whose shared settings are then the user's."""
    return {name: entry for name, entry in entries.items() if name == "settings.local.json"}


def _places(config: str, root: str) -> Places:
    return Places(Path(config), Path(root))
