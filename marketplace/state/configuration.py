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
from marketplace.model.steps import DeleteKey, KeyStep, Move, Place, SetAside, Step, WriteFile
from marketplace.state import files, managed
from marketplace.state.document import Credentials, Document
from marketplace.state.places import Places, checkout_root, local_settings_folder
from marketplace.state.records import Records
from marketplace.state.registry import Registry
from marketplace.state.settings import Declaration, Settings, is_on, read_declaration


class Configuration:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.registry = Registry(places)
        self.records = Records(places)
        self.warnings: list[str] = []
        self.recovered: str | None = None  # an interrupted change that this run rolled back
        self._settings: dict[str, Settings] = {}
        self._scopes: dict[tuple[str, Path | None], Settings] = {}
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
            if layer.problem:
                self.warn(f"{layer.problem.message} Claude Code ignores that file.")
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
        maps = (self.policy.enabled_plugins, *(layer.enabled for layer in self.layers))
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

    def move(self, source: Path, target: Path) -> None:
        """Whatever is at `target` is set aside."""
        self.midway += [SetAside(target)] * os.path.lexists(target) + [Move(source, target)]

    def set_aside(self, path: Path) -> None:
        if os.path.lexists(path) and path not in self.first:
            self.last[path] = SetAside(path)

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
                additions.append(WriteFile(document.path, document.blank, self.text(document.path)))
            if steps:
                self._require_writable(document, steps[0])
            gone = [s for s in steps if type(s) is DeleteKey and len(s.key) <= document.entry_depth]
            additions += (s for s in steps if type(s) is not DeleteKey or s not in gone)
            removals[:0] = gone
        for step in self.midway:
            if isinstance(step, WriteFile) and step.file.parent.name == ".claude":
                self._require_inside(step.file, step.file.parent.parent)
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

    def _require_writable(self, document: Document, step: KeyStep) -> None:
        if isinstance(document, Settings) and document.project:
            self._require_inside(document.path, document.project)
        if not files.is_writable(document.path):
            edit = f'"{jsontext.dotted(step.key)}"'
            message = f"{document.path} is read-only. Make it writable, or edit {edit} by hand."
            raise MktError(document.failure_code, message)

    def _require_inside(self, path: Path, project: Path) -> None:
        """A checkout must not be able to aim a write at some other file."""
        real, owner = Path(os.path.realpath(path)), path.parent.parent
        if path.parent == self.places.config:
            return
        if not any(
            real.is_relative_to(os.path.realpath(r))
            for r in (checkout_root(project) or project, owner)
        ):
            message = f"{path} is a link that leads out of its project, to {real}."
            raise MktError("settings_write_failed", message)
