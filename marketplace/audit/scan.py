"""Finding what there is to inspect, on this machine or under some paths."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from marketplace.audit import gitignore
from marketplace.audit.catalogs import read_repository
from marketplace.audit.checkouts import (
    PLAIN_FILES,
    SETTINGS_FILES,
    read_checkout,
    read_settings_file,
    read_texts,
)
from marketplace.audit.configurations import Configuration
from marketplace.audit.findings import UNREADABLE, Findings
from marketplace.audit.gaps import policy_site
from marketplace.audit.inventory import Pointer, Site
from marketplace.audit.masking import inert
from marketplace.audit.relabelling import relabel
from marketplace.audit.seeds import seeded_rows
from marketplace.audit.snapshots import looks_like_snapshot
from marketplace.model.jsontext import JsonObject
from marketplace.model.sources import CATALOG_PATH
from marketplace.model.text import plural
from marketplace.state.managed import MANAGED_FILE, documents_at
from marketplace.state.places import Places, local_settings_folder
from marketplace.state.seeds import INDEX

_SKIPPED = frozenset({".git", "node_modules", ".claude", ".claude-plugin"})
_CLAUDE_CODES_OWN = ("plugins", "marketplaces", "cache", "mkt", "projects", "skills")
_GITS_OWN = ("objects", "refs", "logs", "hooks", "info", "branches", "modules", "lfs", "worktrees")
_STATE_FILES = ("known_marketplaces.json", "installed_plugins.json")
_DROP_INS = "managed-settings.d"
_Entries = dict[str, os.DirEntry[str]]


class Reach(NamedTuple):
    verifies: bool = False
    fetches: bool = False  # for which each lock must be on disk
    respects_gitignore: bool = False
    unwanted: Collection[Path | None] = ()  # an earlier report, or the baseline, is not input


class Scan:
    def __init__(
        self,
        findings: Findings,
        policy: Mapping[Path, JsonObject],
        scratch: Callable[[], Path],
        reach: Reach,
    ) -> None:
        """`scratch` gives a new path, in a folder that lasts as long as the audit."""
        self._policy = policy
        self._scratch = scratch
        self.pointers: list[Pointer] = []
        self.sites: list[Site] = []
        self.snapshots: list[Path] = []
        self._findings = findings
        self._reach = reach
        self._configurations: list[Configuration] = []
        self._roots: set[str] = set()
        self._seen: set[str] = set()

    def machine(self, places: Places) -> None:
        """The user's configuration, the current folder, and every project with an install."""
        owner = self._configuration(places, is_live=True)
        here = [Path.cwd(), local_settings_folder(Path.cwd())]
        for project in map(str, dict.fromkeys([*here, *owner.projects])):
            if os.path.isdir(folder := f"{project}/.claude"):
                entries = self._list(folder)
                is_config = os.path.realpath(folder) == os.path.realpath(places.config)
                self._checkout(project, _local_only(entries) if is_config else entries, owner)
            elif project == str(Path.cwd()):  # where the repository's local settings may apply
                site = read_checkout(project, (), owner, self._findings)
                self.sites += [site] if site.plugins else []
        for seed in filter(Path.is_dir, places.seeds):
            self._seed(str(seed))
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
                first = len(self.sites)
                self._walk(str(path))
                for site in self.sites[first:]:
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
            if ".claude-plugin" in entries and os.path.lexists(f"{folder}/{CATALOG_PATH}"):
                self._catalog(Path(folder, CATALOG_PATH))
            if MANAGED_FILE.name in entries or _DROP_INS in entries:
                self._policy_at(Path(folder))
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

    def _plugins_root(self, folder: str, entries: _Entries) -> bool:
        """Whether the folder is a seed or a configuration, which is then read."""
        places = _configuration_at(folder, entries)
        has_no_records = "cache" in entries and "installed_plugins.json" not in entries
        if INDEX in entries or (places and places.root == places.config and has_no_records):
            self._seed(folder)
        elif places:
            self._configuration(places)
        return bool(places) or INDEX in entries

    def _seed(self, folder: str) -> None:
        places = _places(folder, folder)
        read = Configuration(places, self._policy, self._findings, is_live=False, verifies=False)
        plugins = list(seeded_rows(places, self._findings, verifies=self._reach.verifies))
        self.sites.append(replace(read.site(), kind="seed", plugins=plugins))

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
        first = len(self.sites)
        for project, texts in head.plain.items():
            self._add_checkout(read_texts(Path(folder, project), texts, self._findings), folder)
        if unpacked.exists():
            inner = Scan(found, self._policy, self._scratch, Reach())
            inner._walk(str(unpacked))
            inner._finish()
            relabel(inner.sites, found, str(unpacked), folder)
            self._findings.take(found)
            self.sites += inner.sites
            self.pointers += inner.pointers
        for site in self.sites[first:]:
            site.commit = head.commit

    def _policy_at(self, path: Path) -> None:
        """One that is kept here, as in the repository from which it is delivered."""
        try:
            documents = documents_at(path)
        except UNREADABLE as error:
            self._findings.unreadable(path, error)
            return
        if documents.keys() != self._policy.keys():  # the one in force is judged later
            self.sites.append(policy_site(documents, self._findings))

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
            owner = self._configuration(places or _places(config, f"{config}/plugins"))
            entries = _local_only(entries)
        self._checkout(folder, entries, owner)
        return owner

    def _checkout(self, project: str, entries: _Entries, owner: Configuration | None) -> None:
        for name in SETTINGS_FILES.keys() & entries.keys():
            if entries[name].is_symlink() and not os.path.exists(entries[name]):
                broken = OSError(0, "a link that leads nowhere", entries[name].path)
                self._findings.unreadable(entries.pop(name).path, broken)
        try:
            if entries:
                self._add_checkout(read_checkout(project, entries, owner, self._findings), project)
        except UNREADABLE as error:
            self._findings.unreadable(f"{project}/.claude", error)

    def _add_checkout(self, site: Site, project: str) -> None:
        self.sites.append(site)
        locked = (row for row in site.plugins if row.locked and not row.installed)
        self.pointers += (Pointer(row, site, Path(project)) for row in locked)

    def _configuration(self, places: Places, *, is_live: bool = False) -> Configuration:
        found = Configuration(
            places, self._policy, self._findings, is_live=is_live, verifies=self._reach.verifies
        )
        self._configurations.append(found)
        return found

    def _catalog(self, path: Path) -> None:
        if site := read_repository(path, self._findings):
            self.sites.append(site)
            self.pointers += (Pointer(row, site, path) for row in site.plugins if not row.hash)

    def _file(self, path: Path) -> None:
        try:
            if looks_like_snapshot(path):
                self.snapshots += [] if path in self._reach.unwanted else [path]
            elif path.name == MANAGED_FILE.name:
                self._policy_at(path.parent)
            elif path.parent.name == _DROP_INS:
                self._policy_at(path)
            elif path.name == "marketplace.json":
                self._catalog(path)
            else:
                self.sites.append(read_settings_file(path, self._findings))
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
        self.sites[:0] = [owner.site() for owner in self._configurations]
        if self._reach.respects_gitignore:  # the folder of a plugin or a skill is searched whole
            found = self._findings.found
            self._findings.found = {f: None for f in found if not gitignore.is_ignored(f.file)}
        if absent := sum(owner.absent for owner in self._configurations):
            message = f"{plural(absent, 'installed plugin')} could not be read: no files are there."
            self._findings.warnings.append(message)
        if unverified := sum(owner.unverified for owner in self._configurations):
            self._findings.warnings.append(
                f"{plural(unverified, 'install')} could not be verified offline, for lack of "
                "a receipt or lock from mkt. `mkt verify` asks the source."
            )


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
