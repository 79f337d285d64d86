"""One user's files and policy, as seen from one project. It only reads."""

import copy
import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from marketplace.model import jsontext
from marketplace.model.content import text_hash
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.ids import PROJECT_SCOPES, PluginId, Slot
from marketplace.model.jsontext import JsonObject
from marketplace.model.lockfile import Lock, PluginPin, parse_lock
from marketplace.model.policy import DECLARATIONS, ENABLED, Policy
from marketplace.model.sources import Source
from marketplace.state import managed
from marketplace.state.document import Credentials
from marketplace.state.places import Places, local_settings_folder
from marketplace.state.records import Record, Records
from marketplace.state.registry import Registry
from marketplace.state.settings import Declaration, Settings, parse_declaration
from marketplace.system import files
from marketplace.system.checkouts import repository_of

if TYPE_CHECKING:
    from marketplace.model.rulebook import Rulebook

_NEAREST_FIRST = ("local", "project", "user", "managed")


class Installation:
    def __init__(
        self,
        places: Places,
        project: Path,
        *,
        managed_documents: Mapping[Path, JsonObject] | None = None,
        baseline: Path | None = None,
        other_projects: Sequence[Path] = (),
    ) -> None:
        """By default the policy is this machine's. A `baseline` outranks the settings files."""
        self.places = places
        self.project = project
        self.registry = Registry(places)
        self.records = Records(places)
        self.warnings: list[str] = []
        self._given_documents = managed_documents
        self.other_projects = other_projects
        self._settings: dict[str, Settings] = {}
        self._settings_by_slot: dict[Slot, Settings] = {}
        self._layers: dict[Path, list[Settings]] = {}
        self._texts: dict[Path, str | None] = {}
        self._locks: dict[Path, Lock | None] = {}
        self._repositories: dict[Path, Path | None] = {}
        self.user = self.settings_file(places.user_settings, "user")
        self.baseline = self.settings_file(baseline, "baseline") if baseline else None

    def in_project(self, project: Path) -> "Installation":
        """The same user, seen from another folder."""
        other = copy.copy(self)
        other.project = project
        return other

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    @cached_property
    def managed_documents(self) -> Mapping[Path, JsonObject]:
        given = self._given_documents
        return managed.machine_documents() if given is None else given

    @cached_property
    def policy(self) -> Policy:
        policy = Policy(self.managed_documents.values())
        self.warnings += managed.unreadable_policy(policy, self.places.config)
        return policy

    @cached_property
    def rules(self) -> "Rulebook | None":
        """An audit brings its own policy, and applies the rules itself."""
        return managed.machine_rules() if self._given_documents is None else None

    def check_content(
        self, plugin: PluginId, version: str | None, hashes: Callable[[], Collection[str]]
    ) -> None:
        if self.rules:
            self.rules.check(plugin, version, hashes)

    @cached_property
    def managed(self) -> Settings:
        """All the managed sources as one file, to be locked and synced. It is never written."""
        switches = {str(plugin): on for plugin, on in self.policy.switches.items()}
        text = json.dumps({DECLARATIONS: self.policy.declarations, ENABLED: switches})
        return Settings(managed.MANAGED_FILE, "managed", text=text)

    @cached_property
    def credentials(self) -> Credentials:
        return Credentials(self.places.credentials)

    def text(self, path: Path) -> str | None:
        """A file that a plan depends on, so that a change to it makes the plan stale."""
        if path not in self._texts:
            self._texts[path] = files.read_text(path)
        return self._texts[path]

    def readable(self, path: Path) -> Path:
        """Where to read the files that are, or in a draft will be, at `path`."""
        return path

    # Settings

    def slot(self, scope: str) -> Slot:
        return Slot(scope, self.project if scope in PROJECT_SCOPES else None)

    def settings(self, scope: str, project: Path | None = None) -> Settings:
        if scope not in PROJECT_SCOPES:
            return self.user
        project = project or self.project
        slot = Slot(scope, project)
        if slot not in self._settings_by_slot:
            path = project / ".claude/settings.json"
            if scope == "local":
                path = local_settings_folder(project) / ".claude/settings.local.json"
            self._settings_by_slot[slot] = self.settings_file(path, scope, project)
        return self._settings_by_slot[slot]

    def settings_file(self, path: Path, scope: str, project: Path | None = None) -> Settings:
        """One document for each real file: in the home folder, project scope is user scope."""
        real = os.path.realpath(path)
        if real not in self._settings:
            self._settings[real] = Settings(path, scope, project)
        return self._settings[real]

    def project_settings(self, project: Path) -> list[Settings]:
        """Lowest rank first. A local file left in a subfolder is still read."""
        shared, local = self.settings("project", project), self.settings("local", project)
        older = self.settings_file(project / ".claude/settings.local.json", "local", project)
        return [s for s in dict.fromkeys([shared, older, local]) if s is not self.user]

    @property
    def layers(self) -> list[Settings]:
        """The settings that apply here, highest rank first."""
        if self.project not in self._layers:
            layers = [self.baseline, *reversed(self.project_settings(self.project)), self.user]
            self._layers[self.project] = list(filter(None, layers))
            for layer in self._layers[self.project]:
                if not layer.is_heeded:
                    self.warn(layer.why_ignored)
        return self._layers[self.project]

    def known_projects(self) -> list[Path]:
        recorded = (record.slot.project for record in self.records.all())
        projects = dict.fromkeys([self.project, *self.other_projects, *recorded])
        return [project for project in projects if project and project.is_dir()]

    def every_settings(self) -> list[Settings]:
        """The user's, and those of every project that mkt knows of."""
        found = (s for project in self.known_projects() for s in self.project_settings(project))
        return [self.user, *(settings for settings in dict.fromkeys(found) if settings.exists)]

    def deciding_settings(self, plugin: PluginId) -> Settings | None:
        """The file that says whether a plugin is on, policy aside."""
        naming = (layer for layer in self.layers if layer.switch(plugin) is not None)
        return next((layer for layer in naming if layer.is_heeded), None)

    def deciding_scope(self, plugin: PluginId) -> str | None:
        if plugin in self.policy.switches:
            return "managed"
        settings = self.deciding_settings(plugin)
        return settings.scope if settings else None

    def is_enabled(self, plugin: PluginId) -> bool:
        settings = self.deciding_settings(plugin)
        return self.policy.switches.get(plugin, bool(settings and settings.switch(plugin)))

    def mentioned_plugins(self) -> list[PluginId]:
        named = (plugin for layer in self.layers for plugin in layer.switches)
        return list(dict.fromkeys([*self.policy.switches, *named]))

    # Marketplaces

    def declarations(self, name: str) -> list[Declaration]:
        """Those that apply here, highest rank first."""
        found = [layer.declaration(name) for layer in self.layers]
        if name in self.policy.declarations:
            entry = self.policy.declarations[name]
            found.insert(0, parse_declaration(name, entry, "managed", managed.MANAGED_FILE))
        return list(filter(None, found))

    def every_declaration(self, name: str) -> list[Declaration]:
        elsewhere = (settings.declaration(name) for settings in self.every_settings())
        return [*self.declarations(name), *filter(None, elsewhere)]

    def declared_names(self) -> list[str]:
        names = (name for layer in self.layers for name in layer.declared_names)
        return list(dict.fromkeys([*self.policy.declarations, *names]))

    def marketplace_names(self) -> list[str]:
        return list(dict.fromkeys([*self.registry.names, *self.declared_names()]))

    def known_source(self, name: str) -> Source | None:
        """Its registered source, or else the first that any known settings declare."""
        if (known := self.registry.find(name)) and known.source:
            return known.source
        return next((d.source for d in self.every_declaration(name) if d.source), None)

    def not_configured(self, name: str) -> MktError:
        advice = did_you_mean(name, self.marketplace_names())
        advice = advice or " `mkt marketplace list` shows those that are."
        return MktError("not_configured", f'Marketplace "{name}" is not added or declared.{advice}')

    # Installs

    def applies(self, record: Record) -> bool:
        """A project's install serves every folder and worktree of its repository."""
        project = record.slot.project
        if project is None or project == self.project:
            return True
        ours = self._repository(self.project)
        return ours is not None and ours == self._repository(project)

    def applying(self, records: Iterable[Record]) -> list[Record]:
        return [record for record in records if self.applies(record)]

    def records_here(self, scope: str | None = None) -> list[Record]:
        """For each plugin and scope the first that applies, the nearest scope first."""
        first: dict[tuple[PluginId, str], Record] = {}
        for record in self.applying(self.records.all()):
            if scope in (None, record.slot.scope):
                first.setdefault((record.plugin, record.slot.scope), record)
        return sorted(first.values(), key=lambda record: _NEAREST_FIRST.index(record.slot.scope))

    def rivals(self, record: Record) -> list[Record]:
        """The installs that come before this one, and apply wherever it does."""
        records = self.records.of(record.plugin)
        return self.in_project(record.slot.project or self.places.root).applying(
            records[: records.index(record)]
        )

    def _repository(self, project: Path) -> Path | None:
        if project not in self._repositories:
            self._repositories[project] = repository_of(project) if project.is_dir() else None
        return self._repositories[project]

    # Locks

    def lock(self, settings: Settings) -> Lock | None:
        """The lock beside a settings file. Local settings have none."""
        return None if settings.scope == "local" else self.lock_at(settings.lock_path)

    def lock_at(self, path: Path) -> Lock | None:
        if path not in self._locks:
            self._locks[path] = None if self.text(path) is None else read_lock(path)
        return self._locks[path]

    def settings_for(self, slot: Slot) -> Settings:
        if slot.scope == "managed":
            return self.managed
        return self.baseline if self.baseline and slot.scope == "user" else self.settings(*slot)

    def is_locked(self, slot: Slot) -> bool:
        return self.lock(self.settings_for(slot)) is not None

    def holds_path(self, slot: Slot) -> Path:
        """Where `mkt pin` keeps the pins of a slot that has no lock, in a lock's format."""
        if not slot.project:
            return self.places.holds / f"{slot.scope}.lock"
        shared = self._repository(slot.project) or slot.project
        return self.places.holds / f"{slot.scope}-{text_hash(str(shared), 24)}.lock"

    def _holds(self, slot: Slot) -> Lock | None:
        """Most people hold nothing, and naming the file would load hashlib."""
        return self.lock_at(self.holds_path(slot)) if self.places.holds.is_dir() else None

    def pins(self, slot: Slot) -> Lock:
        """Those of its lock, and those held without one while their plugin is installed."""
        held = self._holds(slot) or Lock()
        held = held.without_plugins(
            [plugin for plugin in held.plugins if not self.records.of(plugin)]
        )
        if not self.is_locked(slot):
            return held
        settings = self.settings_for(slot)
        return held.with_pins(settings.binding(self.lock(settings) or Lock()))

    def managed_pin(self, plugin: PluginId) -> PluginPin | None:
        lock = self.lock(self.managed) if self.policy.requires(plugin) else None
        return self.managed.binding(lock).plugins.get(plugin) if lock else None

    def check_movable(self, plugin: PluginId) -> None:
        if self.managed_pin(plugin):
            message = (
                f"{self.managed.lock_path} pins {plugin}. Only your administrator can move it."
            )
            raise MktError("managed_settings_override", message)

    def pin_in_force(self, record: Record) -> PluginPin | None:
        """What ought to run here: the administrator's lock, and then this project's, come first."""
        if pin := self.managed_pin(record.plugin):
            return pin
        slots = self.slot("project"), self.slot(record.slot.scope), record.slot
        return next(
            filter(None, (self.pins(slot).plugins.get(record.plugin) for slot in slots)), None
        )

    def locks(self) -> dict[Settings, Lock]:
        """The user's and those of every known project, less any that cannot be read."""
        found = {}
        for settings in self.every_settings():
            try:
                if lock := self.lock(settings):
                    found[settings] = lock
            except MktError as error:
                self.warn(error.message)
        return found


def read_lock(path: Path) -> Lock | None:
    data = files.read_bytes(path)
    return None if data is None else parse_lock(jsontext.decode(data, path, "lock_invalid"), path)
