"""known_marketplaces.json: the marketplaces that have been fetched."""

import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from marketplace.model import clock
from marketplace.model.catalog import Catalog, inline_catalog
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.model.sources import CATALOG_PATH, Source
from marketplace.state.document import Document
from marketplace.state.places import Places
from marketplace.system import files


class Registration(NamedTuple):
    name: str
    source: Source | None
    location: Path  # under today's plugins root, wherever the entry says that it is
    fields: JsonObject
    problem: str | None

    def refreshed_within(self, seconds: float) -> bool:
        return clock.timestamp(time.time() - seconds) < str(self.fields.get("lastUpdated", ""))


class Registry(Document):
    may_be_empty = False
    entry_depth = 1
    advice = "Run `mkt doctor --fix` to set it aside and rebuild it."

    def __init__(self, places: Places) -> None:
        super().__init__(places.registry)
        self._places = places

    def all(self) -> list[Registration]:
        self.require_readable()
        return [self._read(name) for name in self.view]

    def find(self, name: str) -> Registration | None:
        self.require_readable()
        return self._read(name) if name in self.view else None

    def sources(self) -> dict[str, Source]:
        return {entry.name: entry.source for entry in self.all() if entry.source}

    def labels(self) -> dict[str, str]:
        return (
            {} if self.problem else {name: str(source) for name, source in self.sources().items()}
        )

    def register(self, name: str, source: Source, **extra: object) -> None:
        kept = {k: v for k, v in self.section(name).items() if k != "autoUpdate" or type(v) is bool}
        entry = kept | {
            "source": source.fields,
            "installLocation": str(self.standard_location(name, source)),
            "lastUpdated": clock.timestamp(),
        }
        self.set(name, value=entry | extra)

    def local_within(self, folder: Path) -> Registration | None:
        """A marketplace of the user's own that lies where a fetched copy would go."""
        local = (known for known in self.all() if known.source and known.source.is_local)
        return next((known for known in local if known.location.is_relative_to(folder)), None)

    def standard_location(self, name: str, source: Source | None) -> Path:
        return local_root(source) if source and source.is_local else self._places.marketplace(name)

    def _read(self, name: str) -> Registration:
        fields = self.section(name)
        missing = [
            key for key in ("installLocation", "lastUpdated") if not as_text(fields.get(key))
        ]
        source, problem = None, f'It lacks "{missing[0]}".' if missing else None
        if not isinstance(fields.get("autoUpdate", False), bool):
            problem = 'Its "autoUpdate" is not true or false.'
        try:
            source = Source.from_json(fields.get("source"))
        except MktError as error:
            problem = error.message
        location = self.standard_location(name, source)
        stored = Path(as_text(fields.get("installLocation")) or location)
        if stored != location and not (source and source.is_local):
            moved = self._places.marketplace(stored.name)
            if any(stored.parent.parent == seed for seed in self._places.seeds):
                location = stored
            elif stored.name not in self.view and not location.exists() and moved.exists():
                location = moved
        return Registration(name, source, location, fields, problem)


def local_root(source: Source) -> Path:
    path = Path(source.path or "")
    return path.parent.parent if source.kind == "file" else path


def read_catalog(source: Source, root: Path) -> Catalog:
    """`root` is a marketplace's copy, or the folder of a local one."""
    if source.is_inline:
        return Catalog(inline_catalog(source), source)
    if source.is_git:
        path = root / (source.path or CATALOG_PATH)
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)):
            raise MktError("manifest_invalid", f"The catalog of {source} lies outside it.")
    else:
        paths = {"url": root, "file": Path(source.path or ""), "directory": root / CATALOG_PATH}
        path = paths.get(source.kind, root / CATALOG_PATH)
    data = files.read_object(path, "manifest_invalid", f"The catalog of {source}")
    if data is None:
        where = f"{source.path or CATALOG_PATH} in {source}" if source.is_git else path
        raise MktError("manifest_missing", f"Marketplace file not found at {where}.")
    return Catalog(as_object(data), source)


def head_commit(root: Path) -> str | None:
    """The commit that a folder's own repository is at, found without running git."""
    git_dir = root / ".git"
    if git_dir.is_file():
        git_dir = root / (files.read_text(git_dir) or "").removeprefix("gitdir:").strip()
    head = (files.read_text(git_dir / "HEAD") or "").strip()
    if head.startswith("ref: "):
        ref = head.removeprefix("ref: ")
        git_dir /= (files.read_text(git_dir / "commondir") or ".").strip()
        packed = files.read_text(git_dir / "packed-refs") or ""
        listed = re.search(rf"^(\w+) {re.escape(ref)}$", packed, re.MULTILINE)
        head = (files.read_text(git_dir / ref) or (listed[1] if listed else "")).strip()
    return head if re.fullmatch("[0-9a-f]{40}", head) else None


def is_untouched(copy: Path) -> bool:
    """Whether nothing in a git marketplace's copy is newer than its checkout."""
    stamps = [copy / ".git" / name for name in ("index", "HEAD")]
    made = max((stamp.stat().st_mtime_ns for stamp in stamps if stamp.exists()), default=0)
    folders = [str(copy)]
    for folder in folders:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name == ".git":
                    continue
                if entry.stat(follow_symlinks=False).st_mtime_ns > made:
                    return False
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return copy.stat().st_mtime_ns <= made
