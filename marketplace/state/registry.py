"""known_marketplaces.json: the marketplaces that have been fetched."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_text
from marketplace.model.sources import Local, Source, parse_source
from marketplace.state.document import Document
from marketplace.state.places import Places


class Registration(NamedTuple):
    name: str
    source: Source | None
    location: Path  # where its files are or belong, under today's plugins root
    recorded_path: str | None
    last_updated: str | None
    damage: str | None
    auto_update: bool | None
    is_seeded: bool
    is_lost: bool  # whether the recorded path leads Claude Code nowhere
    was_managed: bool  # whether managed settings declared it when it was registered

    def refreshed_within(self, seconds: float) -> bool:
        return clock.timestamp(time.time() - seconds) < (self.last_updated or "")


class Registry(Document):
    may_be_empty = False
    entry_depth = 1
    advice = "Run `mkt doctor --fix` to set it aside and rebuild it."

    def __init__(self, places: Places, text: str | None = None) -> None:
        super().__init__(places.registry, text)
        self._places = places

    @property
    def names(self) -> list[str]:
        """Empty if the file cannot be read."""
        return list(self.view)

    def all(self) -> list[Registration]:
        self.require_readable()
        return [self._parse_entry(name) for name in self.view]

    def find(self, name: str) -> Registration | None:
        self.require_readable()
        return self._parse_entry(name) if name in self.view else None

    def sources(self) -> dict[str, Source]:
        return {known.name: known.source for known in self.all() if known.source}

    def local_within(self, folder: Path) -> Registration | None:
        """A marketplace of the user's own that lies where a fetched copy would go."""
        local = (known for known in self.all() if isinstance(known.source, Local))
        return next((known for known in local if known.location.is_relative_to(folder)), None)

    def _parse_entry(self, name: str) -> Registration:
        fields, places = self.section(name), self._places
        recorded, updated = (
            as_text(fields.get("installLocation")),
            as_text(fields.get("lastUpdated")),
        )
        source, damage = None, None
        if not recorded or not updated:
            damage = f'It lacks "{"lastUpdated" if recorded else "installLocation"}".'
        if not isinstance(fields.get("autoUpdate", False), bool):
            damage = 'Its "autoUpdate" is not true or false.'
        try:
            source = parse_source(fields.get("source"))
        except MktError as error:
            damage = error.message
        auto = None if damage else fields.get("autoUpdate")
        stored = places.relocated(Path(recorded or ""))
        is_seeded = bool(recorded) and stored.parent.parent in places.seeds
        if isinstance(source, Local):
            location = places.relocated(source.root)
        else:
            location = stored if is_seeded else self._copy_of(name, stored)
        is_moved_home = stored.parts[-2:] == ("marketplaces", location.name)
        is_found = stored == location or is_moved_home or os.path.exists(stored)
        is_lost = not recorded or not is_found
        was_managed = fields.get("declaredByManagedSettings") is True
        return Registration(
            name, source, location, recorded, updated, damage, auto, is_seeded, is_lost, was_managed
        )

    def _copy_of(self, name: str, stored: Path) -> Path:
        usual = self._places.marketplace(name)
        if stored == usual or not stored.name or stored.name in self.view or usual.exists():
            return usual
        return next(
            (p for p in (self._places.marketplace(stored.name), stored) if p.exists()), usual
        )
