"""`clean`: freeing what nothing uses. This is the one change that cannot be undone."""

import os
import re
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from marketplace.fetch.folders import looks_like_plugin
from marketplace.model.errors import MktError
from marketplace.state.installation import Installation
from marketplace.state.leases import is_in_use
from marketplace.state.places import Places
from marketplace.system import files, moves, trees
from marketplace.transaction import execution, journal, locks, trimming

Kind = Literal["version", "store", "leftover", "history"]


class Garbage(NamedTuple):
    kind: Kind
    path: Path
    bytes: int


class Cleaned(NamedTuple):
    found: list[Garbage]
    recovery: execution.Recovery | None = None


def clean(places: Places, on_wait: Callable[[], None], *, everything: bool) -> Cleaned:
    if not places.root.exists():
        return Cleaned(survey(places, everything=everything))
    with locks.run_lock(places, on_wait):
        if everything and _is_hopeless(places):
            journal.pending_path(places).unlink()
        recovery = execution.recover(places)
        found = survey(places, everything=everything)
        for garbage in found:
            _delete(places, garbage.path)
        journal.tidy_secrets_folder(places)
    return Cleaned(found, recovery)


def _is_hopeless(places: Places) -> bool:
    """A damaged journal of an unfinished change would block every later change."""
    try:
        if unfinished := journal.pending(places):
            unfinished.inverse()
    except MktError:
        return True
    return False


def survey(places: Places, *, everything: bool) -> list[Garbage]:
    # Listed first: Claude Code enables a plugin before it makes its folder, and records it after.
    folders = list(places.cache.glob("*/*/*"))
    installation = Installation(places, Path.cwd())
    kept = [c for c in journal.history(places) if not (everything or c.is_expired or c.is_undone)]
    groups: dict[Kind, Iterator[Path]] = {
        "version": _old_versions(installation, folders),
        "store": trimming.unused_in_store(installation, kept),
        "leftover": _leftovers(places),
        "history": _history(places, kept, everything),
    }
    kinds = {path: kind for kind, paths in groups.items() for path in paths}
    return list(map(Garbage, kinds.values(), kinds, _freed(list(kinds))))


def _old_versions(installation: Installation, folders: list[Path]) -> Iterator[Path]:
    places, records = installation.places, installation.records
    spelled = str.lower if places.ignores_case else str
    recorded = {spelled(str(record.folder)) for record in records.all()}
    # Claude Code also loads an enabled plugin that has no record.
    mentioned = (p for p in installation.mentioned_plugins() if not records.of(p))
    unrecorded = {spelled(str(places.versions(plugin))) for plugin in mentioned}
    linked = {Path(os.path.realpath(folder)) for folder in folders if folder.is_symlink()}
    for folder in folders:
        if _is_unfinished(folder.parent.parent) or spelled(str(folder)) in recorded:
            continue
        if not _is_version(places, folder) or folder.resolve() in linked:
            continue
        may_load = spelled(str(folder.parent)) in unrecorded
        spared = may_load and not (folder / ".orphaned_at").exists()
        through_link = folder.parent.is_symlink() or folder.parent.parent.is_symlink()
        if not spared and not through_link and not is_in_use(folder):
            yield folder


def _is_version(places: Places, path: Path) -> bool:
    """Whether mkt or Claude Code put it there, and not a plugin or a person."""
    if path.is_symlink() or not path.is_dir():
        return False
    is_marked = places.receipt(path).exists() or (path / ".orphaned_at").exists()
    return is_marked or looks_like_plugin(path)


def _leftovers(places: Places) -> Iterator[Path]:
    yield from trimming.abandoned_staging(places)
    unfinished = (
        *filter(_is_unfinished, files.children(places.cache)),
        *places.marketplaces.glob("*..~*"),
    )
    yield from filter(trimming.is_abandoned, unfinished)


def _history(places: Places, kept: list[journal.HistoryItem], everything: bool) -> Iterator[Path]:
    changes = journal.history(places)
    yield from (change.folder for change in changes if change not in kept)
    yield from trimming.replaceable_copies(kept)
    for secrets in journal.secret_files(places):
        stamp = secrets.name.partition("-")[0]
        expired = stamp.isdecimal() and journal.HistoryItem(places, secrets.name).is_expired
        if secrets.name not in {c.id for c in kept} and (
            everything or expired or secrets.name in {c.id for c in changes}
        ):
            yield secrets


def _is_unfinished(folder: Path) -> bool:
    """Whether Claude Code named it for a plugin that it was fetching."""
    return bool(re.fullmatch(r"temp_\w+_\d{13}_\w+", folder.name))


def _freed(paths: list[Path]) -> Iterator[int]:
    """A file with hard links counts where the last of them goes."""
    gone = Counter[tuple[int, int]]()
    for path in paths:
        total = 0
        for file in trees.walk(path) if trees.is_folder(path) else [path]:
            with suppress(OSError):
                status = os.lstat(file)
                gone[key := (status.st_dev, status.st_ino)] += 1
                if gone[key] >= status.st_nlink and not stat.S_ISDIR(status.st_mode):
                    total += status.st_size
        yield total


def _delete(places: Places, path: Path) -> None:
    if path.parent.parent == places.own / "history":
        trimming.replace_by_recipe(path)
    elif places.store in path.parents:
        trimming.discard(path)
    elif path.is_dir():
        # A rename first, so that a kill never leaves half a folder under a name that is looked up.
        moves.discard(path, places.own / "staging" / f"trash-{time.time_ns()}")
    files.remove(path)
    if places.cache in path.parents:
        places.receipt(path).unlink(missing_ok=True)
        execution.prune_empty(places, path.parent)
