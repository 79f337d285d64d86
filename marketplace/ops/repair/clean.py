"""`clean`: freeing what nothing uses. This is the one change that cannot be undone."""

import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import human_size, plural
from marketplace.ops.change import Result
from marketplace.state.configuration import Configuration
from marketplace.state.leases import is_in_use, is_running
from marketplace.state.places import Places
from marketplace.state.receipts import read_receipt
from marketplace.state.registry import head_commit
from marketplace.system import files, moves
from marketplace.transaction import execution, journal, locks

_ABANDONED_SECONDS = 3600


def clean(
    places: Places, *, everything: bool, dry_run: bool, on_wait: Callable[[], None]
) -> Result:
    if dry_run or not places.root.exists():
        return _report(_survey(places, everything), dry_run)
    with locks.run_lock(places, on_wait):
        if everything and _is_hopeless(places):
            journal.pending_path(places).unlink()
        execution.recover(places)
        found = _survey(places, everything)
        for item in found:
            _delete(places, Path(item["path"]))
        journal.tidy_secrets_folder(places)
    return _report(found, dry_run)


def _is_hopeless(places: Places) -> bool:
    """A damaged journal of an unfinished change would block every later change."""
    try:
        if unfinished := journal.pending(places):
            unfinished.inverse()
    except MktError:
        return True
    return False


def _survey(places: Places, everything: bool) -> list[JsonObject]:
    # Listed first: Claude Code enables a plugin before it makes its folder, and records it after.
    folders = list(places.cache.glob("*/*/*"))
    config = Configuration(places)
    groups = {
        "version": _old_versions(config, folders),
        "store": _unused_store(config),
        "leftover": _leftovers(places),
        "history": _history(places, everything),
    }
    return [
        {"action": "delete", "kind": kind, "path": str(path), "bytes": files.size(path)}
        for kind, paths in groups.items()
        for path in paths
    ]


def _old_versions(config: Configuration, folders: list[Path]) -> Iterator[Path]:
    records, places = config.records.all(), config.places
    recorded = {config.records.folder(record) for record in records}
    recorded |= {Path(str(record.fields.get("installPath"))) for record in records}
    # Claude Code also loads an enabled plugin that has no record.
    unrecorded = {
        places.versions(p) for p in config.mentioned_plugins() if not config.records.of(p)
    }
    for folder in folders:
        if _is_unfinished(folder.parent.parent) or folder in recorded or not folder.is_dir():
            continue
        spared = folder.parent in unrecorded and not (folder / ".orphaned_at").exists()
        through_link = folder.parent.is_symlink() or folder.parent.parent.is_symlink()
        if not spared and not through_link and not is_in_use(folder):
            yield folder


def _unused_store(config: Configuration) -> Iterator[Path]:
    used = {record.commit for record in config.records.all()}
    used |= {head_commit(known.location) for known in config.registry.all()}
    for lock in config.locks().values():
        used |= {key for pin in lock.marketplaces.values() for key in (pin.commit, pin.catalog)}
        used |= {key for pin in lock.plugins.values() for key in (pin.commit, pin.download)}
    receipts = (read_receipt(config.places, record) for record in config.records.all())
    used |= {receipt.download for receipt in receipts if receipt}
    store = config.places.store
    for entry in (*store.glob("git/*/*"), *store.glob("downloads/*")):
        name = files.read_text(entry) if entry.suffix == ".ref" and entry.is_file() else entry.stem
        if (
            name not in used
            and os.access(entry.parent, os.W_OK)
            and (entry.suffix != ".tmp" or _is_abandoned(entry))
        ):
            yield entry


def _leftovers(places: Places) -> Iterator[Path]:
    for folder in files.children(places.own / "staging"):
        owner = folder.name.partition("-")[0]
        if _is_abandoned(folder) or not (owner.isdecimal() and is_running(int(owner))):
            yield folder
    unfinished = (
        *filter(_is_unfinished, files.children(places.cache)),
        *places.marketplaces.glob("*..~*"),
    )
    yield from filter(_is_abandoned, unfinished)


def _history(places: Places, everything: bool) -> Iterator[Path]:
    changes = journal.history(places)
    for change in changes:
        if everything or change.is_expired or change.is_undone:
            yield change.folder
    kept = {c.id for c in changes if not (everything or c.is_expired or c.is_undone)}
    for secrets in journal.secret_files(places):
        stamp = secrets.name.partition("-")[0]
        expired = stamp.isdecimal() and journal.HistoryItem(places, secrets.name).is_expired
        if secrets.name not in kept and (
            everything or expired or secrets.name in {c.id for c in changes}
        ):
            yield secrets


def _is_unfinished(folder: Path) -> bool:
    """Whether Claude Code named it for a plugin that it was fetching."""
    return bool(re.fullmatch(r"temp_\w+_\d{13}_\w+", folder.name))


def _is_abandoned(path: Path) -> bool:
    return time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS


def _delete(places: Places, path: Path) -> None:
    # A rename first, so that a kill never leaves half a folder under a name that is looked up.
    doomed = places.own / "staging" / f"trash-{time.time_ns()}"
    if places.store in path.parents:
        doomed = path.with_name(f"{doomed.name}.tmp")
    if path.is_dir():
        moves.discard(path, doomed)
    path.unlink(missing_ok=True)
    if places.cache in path.parents:
        places.receipt(path).unlink(missing_ok=True)
        execution.prune_empty(places, path.parent)


def _report(found: list[JsonObject], dry_run: bool) -> Result:
    nouns = {
        "version": "old version",
        "store": "stored download",
        "leftover": "leftover",
        "history": "set-aside item",
    }
    total, lines = sum(item["bytes"] for item in found), []
    for kind, noun in nouns.items():
        if sizes := [item["bytes"] for item in found if item["kind"] == kind]:
            lines.append(f"  {plural(len(sizes), noun)}: {human_size(sum(sizes))}")
    headline = (
        f"{'Would free' if dry_run else 'Freed'} {human_size(total)}."
        if found
        else "Nothing to clean."
    )
    return Result([headline, *lines], {"bytes": total, "changed": bool(found), "actions": found})
