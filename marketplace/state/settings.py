"""A settings file: which plugins it enables and which marketplaces it declares."""

import os.path
from pathlib import Path
from typing import Any, NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.policy import DECLARATIONS, key_in_effect
from marketplace.model.sources import Source
from marketplace.state.document import Document
from marketplace.state.places import checkout_root, main_checkout

ENABLED = "enabledPlugins"
OPTIONS = "pluginConfigs"


class Declaration(NamedTuple):
    name: str
    scope: str
    file: Path
    source: Source | None
    problem: str | None  # why Claude Code ignores it


class Settings(Document):
    failure_code = "settings_write_failed"
    blank = "{}\n"

    def __init__(self, path: Path, scope: str, project: Path | None = None) -> None:
        super().__init__(path)
        self.scope = scope
        self.project = project

    @property
    def lock_path(self) -> Path:
        return self.path.with_name("mkt.lock")

    @property
    def declarations_key(self) -> str:
        return key_in_effect(self.view, DECLARATIONS)

    @property
    def enabled(self) -> JsonObject:
        return self.section(ENABLED)

    @property
    def plugins(self) -> list[PluginId]:
        return [PluginId.parse(key) for key in self.enabled]

    @property
    def wanted(self) -> list[PluginId]:
        return enabled_plugins(self.enabled)

    @property
    def declared_names(self) -> list[str]:
        return list(self.section(self.declarations_key))

    def declaration(self, name: str) -> Declaration | None:
        entries = self.section(self.declarations_key)
        if name not in entries:
            return None
        declared = read_declaration(name, entries[name], self.scope, self.path)
        if declared.source and declared.source.is_local:
            base = main_checkout(self.project) if self.project else self.path.parent
            return declared._replace(source=declared.source.anchored(base))
        return declared

    def label(self, name: str) -> str | None:
        """A declared source as the file spells it, which is the same on every machine."""
        try:
            return str(Source.from_json(self.get(self.declarations_key, name, "source")).storable())
        except MktError:
            return None

    def declare(self, name: str, source: Source) -> None:
        """A project's shared file gets no secret, and no path that holds on one machine only."""
        self.require_readable()
        fields, current = source.fields, self.declaration(name)
        if current and current.source and current.source.fields == fields:
            return
        if self.scope == "project" and self.project:
            if source.has_secret:
                message = f"{source} holds a secret, and teams commit {self.path}."
                raise MktError("secret_in_source", f"{message} Declare it at user or local scope.")
            if source.is_local:
                fields = fields | {"path": _shared_path(Path(source.path or ""), self.project)}
        self.set(self.declarations_key, name, "source", value=fields)

    def is_portable(self, source: Source) -> bool:
        """False for a source on this machine that a project's teammates would not have."""
        if self.scope != "project" or not self.project:
            return True
        inside = Path(source.path or "").is_relative_to(main_checkout(self.project))
        return inside if source.is_local else not source.url.startswith("file:")

    def flaws(self) -> list[str]:
        """Wrong types among the plugin keys, for which Claude Code ignores the whole file."""
        found = []
        for section, kinds, wanted in (
            (ENABLED, (bool, list), "true or false"),
            (OPTIONS, dict, "an object"),
        ):
            if not isinstance(self.view.get(section, {}), dict):
                found.append(f'"{section}" in {self.path} must be an object.')
            wrong = (
                key for key, value in self.section(section).items() if not isinstance(value, kinds)
            )
            found += [f'"{section}.{key}" in {self.path} must be {wanted}.' for key in wrong]
        return found

    def set_enabled(self, plugin: PluginId, on: bool) -> None:
        self.require_readable()
        # An array of strings also means "on", and must survive.
        if not (on and is_on(self.enabled.get(str(plugin)))):
            self.set(ENABLED, str(plugin), value=on)


def _shared_path(path: Path, project: Path) -> str:
    """Claude Code resolves it from the repository's main checkout."""
    main, checkout = main_checkout(project), checkout_root(project)
    if checkout and checkout not in (main, Path.home()) and path.is_relative_to(checkout):
        message = f"{path} lies in a linked worktree, which teammates lack."
        raise MktError("invalid_source", f"{message} Add {main / path.relative_to(checkout)}.")
    relative = Path(os.path.relpath(path, main))
    return relative.as_posix() if ".." in relative.parts else f"./{relative.as_posix()}"


def is_on(value: Any) -> bool:
    return value is True or isinstance(value, list)


def enabled_plugins(enabled: JsonObject) -> list[PluginId]:
    """Those that are on and come from a marketplace."""
    plugins = (PluginId.parse(key) for key, value in enabled.items() if is_on(value))
    return [plugin for plugin in plugins if not plugin.is_internal]


def read_declaration(name: str, entry: Any, scope: str, file: Path) -> Declaration:
    try:
        source = Source.from_json(as_object(entry).get("source"))
    except MktError as error:
        return Declaration(name, scope, file, None, error.message)
    problem = None
    if not isinstance(entry.get("autoUpdate", False), bool):
        problem = '"autoUpdate" must be true or false.'
    elif source.is_inline and source.fields["name"] != name:
        problem = f'Its key and its "name" ({source.fields["name"]}) must be equal.'
    elif any(isinstance(as_object(p).get("source"), str) for p in source.fields.get("plugins", ())):
        problem = "A plugin of an inline marketplace cannot have a relative source."
    return Declaration(name, scope, file, source, problem)
