"""Keeping mkt's own data small, as part of ordinary changes. The caller holds the run lock."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from marketplace.fetch import recipes, store
from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.state.installation import Installation
from marketplace.state.places import Places
from marketplace.state.receipts import receipt_of
from marketplace.system import files, moves
from marketplace.system.checkouts import head_commit, is_untouched
from marketplace.system.native import is_running
from marketplace.transaction import journal
from marketplace.transaction.journal import HistoryItem

_ABANDONED_SECONDS = 3600
_DAY_SECONDS = 24 * 3600
_WHOLE_COPIES = 2  # deleting one takes as long as writing it, which a rare rewrite need not await


def trim(places: Places) -> None:
    """What cannot be trimmed now is tried again later, or found by `mkt clean`."""
    stamp = places.own / "trimmed"
    with suppress(OSError, MktError):
        is_due = stamp.exists() and _age(stamp) > _DAY_SECONDS
        if is_due or not stamp.exists():
            stamp.touch()
        for copy in replaceable_copies(journal.history(places), 0 if is_due else _WHOLE_COPIES):
            replace_by_recipe(copy)
        if is_due:
            unused = unused_in_store(Installation(places, Path.cwd()), journal.history(places))
            old = [e for e in unused if e.suffix == ".tmp" or _age(e) > clock.KEEP_SECONDS]
            for path in (*old, *abandoned_staging(places)):
                discard(path)


def replaceable_copies(history: list[HistoryItem], spared: int = 0) -> Iterator[Path]:
    """Set-aside copies of marketplaces that the store can give back, but for the newest."""
    copies = [(change, *found) for change in history for found in change.copies()]
    for change, copy, recipe in copies[spared:]:
        home = store.home_of(change.places.store, recipe.source.url)
        is_stored = any(home.glob(recipe.commit if recipe.is_whole else f"{recipe.commit}*"))
        if is_stored and head_commit(copy) == recipe.commit and is_untouched(copy):
            yield copy


def replace_by_recipe(copy: Path) -> None:
    files.write_text(journal.recipe_path(copy), str(recipes.recipe_of(copy)))
    discard(copy)


def unused_in_store(installation: Installation, history: list[HistoryItem]) -> Iterator[Path]:
    used = {record.commit for record in installation.records.all()}
    used |= {head_commit(known.location) for known in installation.registry.all()}
    held = filter(None, map(installation.lock_at, installation.places.holds.glob("*.lock")))
    for lock in (*installation.locks().values(), *held):
        used |= {key for pin in lock.marketplaces.values() for key in (pin.commit, pin.catalog)}
        for pin in lock.plugins.values():
            used |= {pin.commit, pin.download, pin.listed}
    receipts = (receipt_of(installation.places, record) for record in installation.records.all())
    used |= {receipt.revision.download for receipt in receipts if receipt}
    used |= {commit for change in history for commit in change.commits()}
    used.discard(None)
    root = installation.places.store
    for entry in (*root.glob("git/*/*"), *root.glob("downloads/*")):
        is_arriving = entry.suffix == ".tmp" and not is_abandoned(entry)
        if store.key_of(entry) not in used and os.access(entry.parent, os.W_OK) and not is_arriving:
            yield entry


def abandoned_staging(places: Places) -> Iterator[Path]:
    for folder in files.children(places.own / "staging"):
        owner = folder.name.partition("-")[0]
        if is_abandoned(folder) or not (owner.isdecimal() and is_running(int(owner))):
            yield folder


def is_abandoned(path: Path) -> bool:
    return _age(path) > _ABANDONED_SECONDS


def discard(path: Path) -> None:
    """By a rename first, so that a kill leaves no half folder under a name that is looked up."""
    if path.is_dir():
        moves.discard(path, path.with_name(f"trash-{time.time_ns()}.tmp"))
    path.unlink(missing_ok=True)


def _age(path: Path) -> float:
    return abs(time.time() - path.lstat().st_mtime)
