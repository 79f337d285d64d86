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
from marketplace.state.places import main_checkout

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

    def declare(self, name: str, source: Source) -> None:
        """A project's shared file gets no secret, and no path that holds on one machine only."""
        self.require_readable()
        fields, current = source.fields, self.declaration(name)
        if current and current.source and current.source.fields == fields:
            return
        if self.scope == "project" and self.project:
            if source.has_secret:
                raise MktError(
                    "secret_in_source",
                    f"{source} holds a secret, and teams commit {self.path}. Use --scope local.",
                )
            if source.is_local:
                path = Path(os.path.relpath(source.path or "", main_checkout(self.project)))
                fields = fields | {"path": f"{'./' * ('..' not in path.parts)}{path.as_posix()}"}
        self.set(self.declarations_key, name, "source", value=fields)

    def set_enabled(self, plugin: PluginId, on: bool) -> None:
        self.require_readable()
        # An array of strings also means "on", and must survive.
        if not (on and is_on(self.enabled.get(str(plugin)))):
            self.set(ENABLED, str(plugin), value=on)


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
