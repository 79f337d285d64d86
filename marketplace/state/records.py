"""installed_plugins.json: one record for each plugin, scope and project."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from marketplace.model.content import Revision, is_commit
from marketplace.model.errors import MktError
from marketplace.model.ids import PROJECT_SCOPES, RECORD_SCOPES, PluginId, Slot
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text, as_version, present
from marketplace.state.document import Document
from marketplace.state.places import Places

_STRINGS = (
    "scope", "installPath", "projectPath", "version", "installedAt", "lastUpdated",
    "gitCommitSha", "resolvedVersion", "sourceCommand", "sourceProducerPath",
)  # fmt: skip
_TYPES: dict[str, type] = dict.fromkeys(_STRINGS, str) | {"auto": bool, "entryDeclarations": dict}


class Record(NamedTuple):
    plugin: PluginId
    slot: Slot
    folder: Path  # under today's plugins root, if it was recorded under another home's
    version: str
    installed_at: str | None = None
    last_updated: str | None = None
    commit: str | None = None
    release: str | None = None  # the version of the tag that it came from
    is_auto: bool = False
    snapshot: JsonObject | None = None  # of its catalog entry
    command: str | None = None
    producer: str | None = None
    written: Mapping[str, Any] = {}  # as it stands in the file, with fields that mkt does not know

    @property
    def revision(self) -> Revision:
        return Revision(self.commit if is_commit(self.commit) else None, self.release)

    @property
    def survives_reload(self) -> bool:
        """Otherwise a reload takes the plugin from the marketplace's copy."""
        return "sourceIsExternal" in (self.snapshot or {})

    @property
    def recorded_path(self) -> str | None:
        return as_text(self.written.get("installPath"))

    @property
    def damage(self) -> str | None:
        """What makes Claude Code refuse the whole file."""
        for name, expected in _TYPES.items():
            is_checked = name in self.written or name in ("scope", "installPath")
            if is_checked and type(self.written.get(name)) is not expected:
                return f'its "{name}" is missing or of the wrong type'
        return None if self.written["scope"] in RECORD_SCOPES else "its scope is unknown"

    def rewritten(self) -> "Record":
        """With `written` brought up to the other fields. Keys keep their order."""
        known = {
            "scope": self.slot.scope,
            "projectPath": self.slot.project and str(self.slot.project),
            "auto": self.is_auto or None,
            "installPath": str(self.folder),
            "version": self.version,
            "installedAt": self.installed_at,
            "lastUpdated": self.last_updated,
            "gitCommitSha": self.commit,
            "resolvedVersion": self.release,
            "entryDeclarations": self.snapshot,
            "sourceCommand": self.command,
            "sourceProducerPath": self.producer,
        }
        return self._replace(written=present(**{**self.written, **known}))


class Records(Document):
    failure_code = "install_records_unreadable"
    blank = '{\n  "version": 2,\n  "plugins": {}\n}'
    may_be_empty = False
    advice = "Run `mkt doctor --fix` to set it aside and rebuild it."

    def __init__(self, places: Places, text: str | None = None) -> None:
        super().__init__(places.records, text)
        self._places = places
        version = self.get("version")
        self.is_too_new = type(version) is int and version > 2
        if self.is_too_new:
            message = f"{self.path} has version {version}, from a newer Claude Code."
            self.fault, self.advice = MktError(self.failure_code, message), "Upgrade mkt."
        elif not self.fault and (version not in (1, 2) or type(self.get("plugins")) is not dict):
            message = f'{self.path} lacks a valid "version" or "plugins".'
            self.fault = MktError(self.failure_code, message)
        self.by_plugin: dict[PluginId, list[Record]] = {}  # each list in the order of the file
        self.malformed: list[PluginId] = []  # whose records are not an array of objects
        for key, value in self.section("plugins").items():
            plugin, rows = PluginId.parse(key), list(filter(as_object, as_list(value)))
            self.by_plugin[plugin] = [self._parse_record(plugin, row) for row in rows]
            if rows != value and not self.is_version_1:
                self.malformed.append(plugin)

    @property
    def is_version_1(self) -> bool:
        return bool(self.get("version") == 1)

    @property
    def plugins(self) -> list[PluginId]:
        """Empty if the file cannot be read."""
        return [plugin for plugin, records in self.by_plugin.items() if records]

    def all(self) -> list[Record]:
        self.require_readable()
        return [record for records in self.by_plugin.values() for record in records]

    def of(self, plugin: PluginId) -> list[Record]:
        self.require_readable()
        return self.by_plugin.get(plugin, [])

    def of_marketplace(self, name: str) -> list[Record]:
        return [record for record in self.all() if record.plugin.marketplace == name]

    def at(self, slot: Slot) -> dict[PluginId, Record]:
        return {record.plugin: record for record in reversed(self.all()) if record.slot == slot}

    def find(self, plugin: PluginId, slot: Slot) -> Record | None:
        return next((record for record in self.of(plugin) if record.slot == slot), None)

    def _parse_record(self, plugin: PluginId, row: JsonObject) -> Record:
        sound = {name: row[name] for name in row if type(row[name]) is _TYPES.get(name)}
        scope = sound["scope"] if sound.get("scope") in RECORD_SCOPES else "user"
        project = sound.get("projectPath") if scope in PROJECT_SCOPES else None
        recorded = Path(sound.get("installPath") or "unknown")
        version = as_version(sound.get("version")) or recorded.name
        if self.is_version_1 or not recorded.is_absolute():
            folder = self._places.plugin(plugin, version)
        elif recorded.parts[-4:-3] == ("cache",):
            folder = self._places.cache.joinpath(*recorded.parts[-3:])
        else:
            folder = recorded
        record = Record(
            plugin,
            Slot(scope, self._places.relocated(Path(project)) if project else None),
            folder,
            version,
            installed_at=sound.get("installedAt"),
            last_updated=sound.get("lastUpdated"),
            commit=sound.get("gitCommitSha") or None,
            release=sound.get("resolvedVersion") or None,
            is_auto=sound.get("auto", False),
            snapshot=sound.get("entryDeclarations"),
            command=sound.get("sourceCommand"),
            producer=sound.get("sourceProducerPath"),
            written=row,
        )
        if self.is_version_1:
            return record._replace(slot=Slot("user"), written=row | {"isLocal": None}).rewritten()
        return record
