"""All of one user's state. Operations edit it in memory; `plan()` is what they changed."""

import os
from functools import cached_property
from pathlib import Path

from marketplace.model import jsontext
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.lockfile import Lock, parse_lock, render_lock
from marketplace.model.policy import Policy
from marketplace.state import managed
from marketplace.state.document import Credentials, Document
from marketplace.state.places import Places, checkout_root, local_settings_folder
from marketplace.state.records import Records
from marketplace.state.registry import Registration, Registry
from marketplace.state.settings import Declaration, Settings, is_on, read_declaration
from marketplace.system import files
from marketplace.transaction.steps import (
    KeyStep,
    Move,
    Place,
    RestoreKey,
    SetAside,
    Step,
    WriteFile,
)


class Configuration:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.registry = Registry(places)
        self.records = Records(places)
        self.warnings: list[str] = []
        self.rolled_back: str | None = None  # an interrupted command that this run rolled back
        self._settings: dict[str, Settings] = {}
        self._scopes: dict[tuple[str, Path | None], Settings] = {}
        self._ignored: set[Settings] = set()
        self._credentials: Credentials | None = None
        self._texts: dict[Path, str | None] = {}
        self._locks: dict[Path, Lock | None] = {}
        # New things land before anything points at them, and old things go last.
        self.first: dict[Path, Step] = {}
        self.midway: list[Step] = []
        self.last: dict[Path, Step] = {}
        self.user = self.settings_file(places.user_settings, "user")

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    @cached_property
    def managed_documents(self) -> dict[Path, JsonObject]:
        return managed.machine_documents()

    @cached_property
    def policy(self) -> Policy:
        policy = Policy(self.managed_documents.values())
        self.warnings += managed.unreadable_policy(policy, self.places.config)
        return policy

    @property
    def credentials(self) -> Credentials:
        self._credentials = self._credentials or Credentials(self.places.credentials)
        return self._credentials

    def project_for(self, scope: str) -> Path | None:
        return self.places.project if scope in ("project", "local") else None

    def settings(self, scope: str, project: Path | None = None) -> Settings:
        if scope not in ("project", "local"):
            return self.user
        project = project or self.places.project
        if (scope, project) not in self._scopes:
            path = project / ".claude/settings.json"
            if scope == "local":
                path = local_settings_folder(project) / ".claude/settings.local.json"
            self._scopes[scope, project] = self.settings_file(path, scope, project)
        return self._scopes[scope, project]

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

    @cached_property
    def layers(self) -> list[Settings]:
        """The settings that apply here, highest rank first."""
        layers = [*reversed(self.project_settings(self.places.project)), self.user]
        for layer in layers:
            for flaw in [layer.problem.message] if layer.problem else layer.flaws():
                self.warn(f"{flaw} Claude Code ignores that file.")
                self._ignored.add(layer)
        return layers

    def known_projects(self, *extra: Path) -> list[Path]:
        recorded = (record.project for record in self.records.all() if record.project)
        projects = dict.fromkeys([self.places.project, *extra, *recorded])
        return [project for project in projects if project.is_dir()]

    def every_settings(self, *extra: Path) -> list[Settings]:
        """The user's, and those of every project that mkt knows of."""
        found = (s for p in self.known_projects(*extra) for s in self.project_settings(p))
        return [self.user, *(settings for settings in dict.fromkeys(found) if settings.exists)]

    def deciding_scope(self, plugin: PluginId) -> str | None:
        if str(plugin) in self.policy.enabled_plugins:
            return "managed"
        return next((layer.scope for layer in self.layers if str(plugin) in layer.enabled), None)

    def is_enabled(self, plugin: PluginId) -> bool:
        heeded = (layer.enabled for layer in self.layers if layer not in self._ignored)
        maps = (self.policy.enabled_plugins, *heeded)
        return is_on(next((m[str(plugin)] for m in maps if str(plugin) in m), False))

    def mentioned_plugins(self) -> list[PluginId]:
        keys = [*self.policy.enabled_plugins, *(k for s in self.layers for k in s.enabled)]
        return [PluginId.parse(key) for key in dict.fromkeys(keys)]

    def declarations(self, name: str) -> list[Declaration]:
        """Those that apply here, highest rank first."""
        found = [layer.declaration(name) for layer in self.layers]
        if name in self.policy.declarations:
            entry = self.policy.declarations[name]
            found.insert(0, read_declaration(name, entry, "managed", managed.MANAGED_FILE))
        return [declaration for declaration in found if declaration]

    def declared_names(self) -> list[str]:
        names = (name for layer in self.layers for name in layer.declared_names)
        return list(dict.fromkeys([*self.policy.declarations, *names]))

    def lock(self, settings: Settings) -> Lock | None:
        """The lock beside a settings file. Local settings have none."""
        path = settings.lock_path
        if settings.scope == "local":
            return None
        if path not in self._locks:
            data = None if self.text(path) is None else files.read_bytes(path)
            text = None if data is None else jsontext.decode(data, path, "lock_invalid")
            self._locks[path] = None if text is None else parse_lock(text, path)
        return self._locks[path]

    def set_lock(self, settings: Settings, lock: Lock) -> None:
        path = settings.lock_path
        self._locks[path], text = lock, self.text(path)
        self.midway = [step for step in self.midway if step.file != path]
        if text is None or parse_lock(text, path) != lock:
            self.midway.append(WriteFile(path, render_lock(lock), text))

    def locks(self, *extra: Path) -> dict[Settings, Lock]:
        """The user's and those of every known project, less any that cannot be read."""
        found = {}
        for settings in self.every_settings(*extra):
            try:
                if lock := self.lock(settings):
                    found[settings] = lock
            except MktError as error:
                self.warn(error.message)
        return found

    def text(self, path: Path) -> str | None:
        """A file that a plan depends on, so that a change to it makes the plan stale."""
        if path not in self._texts:
            self._texts[path] = files.read_text(path)
        return self._texts[path]

    def place(self, staged: Path, target: Path) -> None:
        self.first[target] = Place(target, staged)
        self.last.pop(target, None)

    def readable(self, path: Path) -> Path:
        """Where to read what will be at `path` once the plan is applied."""
        step = self.first.get(path)
        return step.staged if isinstance(step, Place) else path

    def move(self, source: Path, target: Path) -> None:
        """Whatever is at `target` is set aside."""
        self.midway += [SetAside(target)] * os.path.lexists(target) + [Move(source, target)]

    def set_aside(self, path: Path) -> None:
        if os.path.lexists(path) and path not in self.first:
            self.last[path] = SetAside(path)

    def set_copy_aside(self, known: Registration) -> None:
        """A marketplace's fetched copy; never a seed's, nor a folder of the user's own."""
        is_own = (known.source and known.source.is_local) or self.registry.local_within(
            known.location
        )
        if known.location.parent == self.places.marketplaces and not is_own:
            self.set_aside(known.location)

    def is_stale(self) -> bool:
        return any(document.is_stale() for document in self._documents()) or any(
            files.read_text(path) != text for path, text in self._texts.items()
        )

    def plan(self) -> list[Step]:
        additions: list[Step] = []
        removals: list[Step] = []
        for document in self._documents():
            steps = document.steps()
            if document.is_rebuilt:
                additions.append(WriteFile(document.path, document.text, self.text(document.path)))
            if steps:
                self._require_writable(steps[0], document.failure_code)
            additions += (step for step in steps if not document.removes_entry(step))
            removals[:0] = [step for step in steps if document.removes_entry(step)]
        for step in self.midway:
            if isinstance(step, RestoreKey) or (isinstance(step, WriteFile) and not step.optional):
                self._require_writable(step, "settings_write_failed")
        leaving = {step.file for step in self.last.values() if isinstance(step, SetAside)}
        last = [step for step in self.last.values() if leaving.isdisjoint(step.file.parents)]
        return [*self.first.values(), *additions, *self.midway, *removals, *last]

    def new_local_settings(self) -> list[Settings]:
        return [
            s for s in self._settings.values() if s.scope == "local" and s.view and not s.exists
        ]

    def _documents(self) -> list[Document]:
        credentials = [self._credentials] if self._credentials else []
        return [self.registry, self.records, *credentials, *self._settings.values()]

    def _require_writable(self, step: Step, code: str) -> None:
        path, project = step.file, step.file.parent.parent
        # A checkout must not be able to aim a write at some other file.
        if path.parent.name == ".claude" and path.parent != self.places.config:
            real, root = Path(os.path.realpath(path)), checkout_root(project)
            inside = root if root and root != Path.home() else project
            if not real.is_relative_to(os.path.realpath(inside)):
                raise MktError(code, f"{path} is a link that leads out of its project, to {real}.")
        if not files.is_writable(path):
            by_hand = (
                f', or edit "{jsontext.dotted(step.key)}" by hand'
                if isinstance(step, KeyStep)
                else ""
            )
            raise MktError(code, f"{path} is read-only. Make it writable{by_hand}.")
