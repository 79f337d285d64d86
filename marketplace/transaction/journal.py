"""How to reverse each change: written before it starts, kept afterwards for `mkt undo`.

mkt/pending.json             the change under way; moving it into its folder commits it
mkt/history/ID/journal.json  a finished change, beside the files that it set aside
mkt/history/ID/recipe-SLOT   how to make again a marketplace's copy that is no longer kept
<config>/.mkt-secrets/ID     the steps themselves, where any of them holds a secret
"""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from marketplace.fetch.recipes import Recipe, read_recipe, recipe_of
from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.text import redact, redact_json
from marketplace.state.places import Places
from marketplace.system import files
from marketplace.transaction.steps import Move, RestoreKey, Step, WriteFile

VERSION = 2  # since 2, a recipe may stand in for a set-aside copy
_IGNORE = ".gitignore"
_ADDRESS_FIELDS = ("repo", "url", "package", "path", "name")
_KINDS: dict[str, Any] = {"restore": RestoreKey, "write": WriteFile, "move": Move}


class HistoryItem(NamedTuple):
    places: Places
    id: str  # starts with the time in nanoseconds, so ids sort by age

    @classmethod
    def new(cls, places: Places) -> "HistoryItem":
        # A clock that was set back must not reorder the history.
        latest = max((change.nanoseconds for change in history(places)), default=0)
        return cls(places, f"{max(time.time_ns(), latest + 1)}-{os.getpid()}")

    @property
    def nanoseconds(self) -> int:
        return int(self.id.partition("-")[0])

    @property
    def folder(self) -> Path:
        return self.places.own / "history" / self.id

    @property
    def journal(self) -> Path:
        return self.folder / "journal.json"

    @property
    def secrets(self) -> Path:
        return self.places.secrets / self.id

    @property
    def is_expired(self) -> bool:
        return time.time() - self.nanoseconds / 1e9 > clock.KEEP_SECONDS

    @property
    def is_undone(self) -> bool:
        return os.path.exists(f"{self.places.own}/history/{self.id}/undone.json")

    def spent(self, number: int) -> Path:
        """A slot for something that is of no use once the change stands."""
        return self.folder / f"spent-{number}"

    def drop_spent(self) -> None:
        for slot in self.folder.glob("spent-*"):
            files.remove(slot)

    def copies(self) -> list[tuple[Path, Recipe]]:
        """Those of mkt's making that it has set aside."""
        slots = (slot for slot in files.children(self.folder) if slot.name[0].isdigit())
        return [(slot, recipe) for slot in slots if (recipe := recipe_of(slot))]

    def commits(self) -> list[str]:
        """Those that undoing it may take from the store."""
        recipes = filter(None, map(read_recipe, self.folder.glob("recipe-*")))
        return [recipe.commit for recipe in (*recipes, *dict(self.copies()).values())]

    def forget(self) -> None:
        self.journal.unlink(missing_ok=True)
        self.secrets.unlink(missing_ok=True)
        files.remove_twins(self.secrets)
        tidy_secrets_folder(self.places)
        files.remove(self.folder)


class Journal(NamedTuple):
    change: HistoryItem
    header: JsonObject

    @property
    def command(self) -> str:
        return str(self.header["command"])

    @property
    def is_ours(self) -> bool:
        """False for a change by another configuration that shares this plugins root."""
        places = self.change.places
        moved = self.header["root"] != str(places.root)
        return bool(moved or self.header["config"] == str(places.config))

    def inverse(self) -> list[Step]:
        rows = self.header.get("steps")
        if rows is None:
            config = self.change.places.config if self.is_ours else Path(self.header["config"])
            rows = _read(config / self.change.places.secrets.name / self.change.id)["steps"]
        steps = []
        for row in rows:
            paths = {key: self._rebased(row[key]) for key in ("file", "target") if key in row}
            fields = {key: value for key, value in row.items() if key != "kind"}
            steps.append(_KINDS[row["kind"]](**(fields | paths)))
        return steps

    def _rebased(self, stored: str) -> Path:
        """The configuration may have been moved or copied since."""
        path, places = Path(stored), self.change.places
        for old, new in (
            (self.header["root"], places.root),
            (self.header["config"], places.config),
        ):
            if self.is_ours and path.is_relative_to(old):
                return new / path.relative_to(old)
        return path


def recipe_path(slot: Path) -> Path:
    return slot.with_name(f"recipe-{slot.name}")


def pending_path(places: Places) -> Path:
    return places.own / "pending.json"


def secret_files(places: Places) -> list[Path]:
    return [path for path in files.children(places.secrets) if path.name != _IGNORE]


def make_secrets_folder(places: Places) -> None:
    places.secrets.mkdir(mode=0o700, parents=True, exist_ok=True)
    _hide_from_git(places.secrets)


def tidy_secrets_folder(places: Places) -> None:
    with suppress(OSError):
        if secret_files(places):
            _hide_from_git(places.secrets)  # 0.1.0 did not
        else:
            files.remove(places.secrets)


def _hide_from_git(folder: Path) -> None:
    """People keep their configuration in a repository, and ignore only what they know of."""
    if not files.read_bytes(folder / _IGNORE):
        (folder / _IGNORE).touch(0o600)
        (folder / _IGNORE).write_bytes(b"*\n")


def begin(change: HistoryItem, about: JsonObject, inverse: list[Step]) -> None:
    places, kinds = change.places, {kind: name for name, kind in _KINDS.items()}
    body = {"steps": [{"kind": kinds[type(step)], **step._asdict()} for step in inverse]}
    registry = read_document(places.registry) or {}
    header = {
        "version": VERSION,
        "id": change.id,
        **_masked(about),
        "time": clock.timestamp(),
        "config": str(places.config),
        "root": str(places.root),
        "addresses": {name: address(entry) for name, entry in registry.items()},
    }
    text = json.dumps({"version": VERSION, **body}, default=str)
    touches_secrets = any(step.file == places.credentials for step in inverse)
    if touches_secrets or "headers" in text or redact(text) != text:
        make_secrets_folder(places)
        files.write_text(change.secrets, text, private=True)
        body = {}
    _hide_from_git(places.own)
    files.write_text(pending_path(places), json.dumps(header | body, default=str), private=True)


def commit(change: HistoryItem, *, undoable: bool) -> None:
    if undoable:
        files.move(pending_path(change.places), change.journal)
    else:
        pending_path(change.places).unlink()
    files.sync_folder(change.places.own)


def pending(places: Places) -> Journal | None:
    if not pending_path(places).exists():
        return None
    header = _masked(_read(pending_path(places)))
    return Journal(HistoryItem(places, header["id"]), header)


def history(places: Places) -> list[HistoryItem]:
    """Newest first, including folders that only hold data which a rollback could not return."""
    folder = places.own / "history"
    names = os.listdir(folder) if folder.is_dir() else []
    return [
        HistoryItem(places, n) for n in sorted(names, reverse=True) if n.partition("-")[0].isdigit()
    ]


def undoable(places: Places) -> list[Journal]:
    finished = (c for c in history(places) if not c.is_expired and c.journal.exists())
    journals = (Journal(change, _masked(_read(change.journal))) for change in finished)
    return [journal for journal in journals if journal.is_ours]


def address(registration: Any) -> str:
    """Where a marketplace comes from. A journal keeps that, so that a replacement is noticed."""
    source = as_object(as_object(registration).get("source"))
    return redact(str(next(filter(None, map(source.get, _ADDRESS_FIELDS)), "")))


def read_document(file: Path) -> JsonObject | None:
    """One of Claude Code's files: empty if it is missing, None if it is damaged."""
    try:
        return files.read_object(file, "") or {}
    except (MktError, OSError):
        return None


def _masked(header: JsonObject) -> JsonObject:
    """Also on reading, as 0.1.0 stored a typed source object with its headers."""
    masked = {key: value if key == "steps" else redact_json(value) for key, value in header.items()}
    return masked | {"command": re.sub(r"(?s)\{.*", "{…}", str(masked.get("command")))}


def _read(path: Path) -> JsonObject:
    try:
        data: JsonObject = json.loads(path.read_bytes())
        version = int(data["version"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        message = f"The journal {path} is missing or damaged. `mkt clean --all` drops the history."
        raise MktError("journal_unreadable", message) from None
    if version > VERSION:
        raise MktError(
            "journal_unreadable", f"The journal {path} is from a newer mkt. Upgrade mkt."
        )
    return data
