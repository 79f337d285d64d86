"""A settings file: which plugins it enables and which marketplaces it declares."""

from pathlib import Path
from typing import Any, NamedTuple

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object, as_text, dotted
from marketplace.model.lockfile import Lock
from marketplace.model.policy import DECLARATIONS, ENABLED, OPTIONS, is_on, key_in_effect
from marketplace.model.shapes import ARRAY, BOOLEAN, OBJECT, Fault, record, table, typed
from marketplace.model.sources import (
    SOURCE_TYPES,
    Inline,
    Local,
    Source,
    anchored,
    parse_source,
    storable,
)
from marketplace.state.document import Document
from marketplace.system.checkouts import main_checkout

_SHAPE = record({ENABLED: table(typed("true or false", bool, list)), OPTIONS: table(OBJECT)})


class Declaration(NamedTuple):
    name: str
    scope: str
    file: Path
    source: Source | None
    flaw: str | None  # why Claude Code ignores it

    @property
    def is_personal(self) -> bool:
        """Only these can hide a registration."""
        return self.scope in ("user", "managed")


class Settings(Document):
    failure_code = "settings_write_failed"
    blank = "{}\n"

    def __init__(
        self, path: Path, scope: str, project: Path | None = None, text: str | None = None
    ) -> None:
        super().__init__(path, text)
        self.scope = scope
        self.project = project
        # Wrong types among the plugin keys, for which Claude Code ignores the whole file.
        self.flaws: list[Fault] = list(_SHAPE(self.view))

    @property
    def is_heeded(self) -> bool:
        return not self.fault and not self.flaws

    @property
    def why_ignored(self) -> str:
        wrong = (f'"{dotted(flaw.path)}" in {self.path} {flaw.message}.' for flaw in self.flaws)
        return f"{self.fault or ' '.join(wrong)} Claude Code ignores that file."

    @property
    def lock_path(self) -> Path:
        return self.path.with_name("mkt.lock")

    @property
    def lock_command(self) -> str:
        if self.scope == "baseline":
            return f"mkt lock --from {self.path}"
        return f"mkt lock --scope {self.scope}" if self.scope in ("user", "managed") else "mkt lock"

    @property
    def declarations_key(self) -> str:
        return key_in_effect(self.view, DECLARATIONS)

    @property
    def switches(self) -> dict[PluginId, bool]:
        return {PluginId.parse(key): is_on(value) for key, value in self.section(ENABLED).items()}

    def switch(self, plugin: PluginId) -> bool | None:
        """None where the file does not name the plugin."""
        enabled = self.section(ENABLED)
        return is_on(enabled[str(plugin)]) if str(plugin) in enabled else None

    def has_array_for(self, plugin: PluginId) -> bool:
        return not ARRAY(self.get(ENABLED, str(plugin)))

    @property
    def wanted(self) -> list[PluginId]:
        """Those that are on and come from a marketplace."""
        return [plugin for plugin, on in self.switches.items() if on and not plugin.is_internal]

    @property
    def configured(self) -> list[PluginId]:
        return list(map(PluginId.parse, self.section(OPTIONS)))

    def options(self, plugin: PluginId) -> JsonObject:
        return self.section(OPTIONS, str(plugin), "options")

    @property
    def declared_names(self) -> list[str]:
        return list(self.section(self.declarations_key))

    def declaration(self, name: str) -> Declaration | None:
        entries = self.section(self.declarations_key)
        if name not in entries:
            return None
        declared = parse_declaration(name, entries[name], self.scope, self.path)
        if isinstance(declared.source, Local):
            base = main_checkout(self.project) if self.project else self.path.parent
            declared = declared._replace(source=anchored(declared.source, base))
        if not declared.flaw and (spoiler := _of_unknown_type(entries)):
            flaw = f'The source of "{spoiler}" has an unknown type, which voids all in that file.'
            return declared._replace(flaw=flaw)
        return declared

    @property
    def declarations(self) -> list[Declaration]:
        return list(filter(None, map(self.declaration, self.declared_names)))

    def auto_update(self, name: str) -> bool | None:
        value = self.get(self.declarations_key, name, "autoUpdate")
        return None if BOOLEAN(value) else bool(value)

    def label(self, name: str) -> str | None:
        """A declared source as the file spells it, which is the same on every machine."""
        try:
            return str(storable(parse_source(self.get(self.declarations_key, name, "source"))))
        except MktError:
            return None

    def binding(self, lock: Lock) -> Lock:
        """Less the pins of a marketplace that has been pointed elsewhere since it was locked."""
        held = {n for n, pin in lock.marketplaces.items() if self.label(n) in (None, pin.source)}
        return lock.of_marketplaces(held.__contains__)

    def can_share(self, source: Source) -> bool:
        """False for a source on this machine that a project's teammates would not have."""
        if self.scope != "project" or not self.project:
            return True
        if isinstance(source, Local):
            return Path(source.path).is_relative_to(main_checkout(self.project))
        return not str(source).startswith("git:file:")


def parse_declaration(name: str, entry: Any, scope: str, file: Path) -> Declaration:
    try:
        source = parse_source(as_object(entry).get("source"))
    except MktError as error:
        return Declaration(name, scope, file, None, error.message)
    flaw = None
    if not isinstance(entry.get("autoUpdate", False), bool):
        flaw = '"autoUpdate" must be true or false.'
    elif isinstance(source, Inline) and source.name != name:
        flaw = f'Its key and its "name" ({source.name}) must be equal.'
    elif isinstance(source, Inline) and any(map(_has_relative_source, source.plugins)):
        flaw = "A plugin of an inline marketplace cannot have a relative source."
    return Declaration(name, scope, file, source, flaw)


def _has_relative_source(entry: Any) -> bool:
    return isinstance(as_object(entry).get("source"), str)


def _of_unknown_type(entries: JsonObject) -> str | None:
    for name, entry in entries.items():
        tag = as_text(as_object(as_object(entry).get("source")).get("source"))
        if tag and tag not in SOURCE_TYPES:
            return name
    return None
