"""Which folder of the cache a package's files go into. A placed folder never changes."""

from pathlib import Path
from typing import NamedTuple

from marketplace.diagnose.contents import load_problems
from marketplace.diagnose.problems import Effect
from marketplace.fetch.lfs import pointers_in
from marketplace.model.content import CLAUDE_MARKERS, Files, content_hash
from marketplace.model.text import abridged, plural
from marketplace.resolve.package import Package
from marketplace.resolve.session import Session
from marketplace.state.fingerprints import fingerprint_folder, has_all
from marketplace.state.receipts import (
    content_folder,
    read_receipt,
    receipt_of,
    render_receipt,
)
from marketplace.state.records import Record
from marketplace.system import files
from marketplace.transaction.draft import Draft


class Settled(NamedTuple):
    folder: Path
    is_noted: bool  # whether it was installed from an entry that declared the same


def settle_files(
    draft: Draft, session: Session, package: Package, old: Record | None, *, is_pinned: bool
) -> Settled:
    """A pinned plugin gets a folder of its own. So does any other whose plain folder is taken."""
    places, entry, content = draft.places, package.offer.entry, _content(draft, package)
    plain = places.plugin(package.id, package.version)
    own = content_folder(plain, content_hash(content), entry.declares)
    source = old.folder if old and _has_content(draft, old, package, content) else None
    if is_pinned or source == own:
        folder = own
    elif source == plain or _is_free_for(draft, plain, package, content):
        folder = plain
    else:
        folder = own
    receipt = read_receipt(places, folder)
    if not draft.is_placed(folder) and folder != source:
        if has_all(folder, content):
            draft.rely_on(folder)
        else:
            _place(draft, session, package, folder, source)
    draft.unmark_orphaned(folder)
    is_noted = bool(receipt and (folder == own or receipt.entry == entry.digest))
    is_current = receipt and (folder == own or receipt.revision == package.revision)
    if not is_noted or not is_current or not receipt or receipt.files != content:
        text = render_receipt(content, entry, package.revision)
        draft.place(session.workspace.new_file(text), places.receipt(folder))
        if folder == plain:
            _retag_sharers(draft, package, plain, old)
    return Settled(folder, is_noted)


def _retag_sharers(draft: Draft, package: Package, folder: Path, own: Record | None) -> None:
    """A folder has one receipt, which counts only for records of its commit."""
    commit = package.revision.commit
    for record in draft.records.of(package.id):
        if record.folder == folder and record.commit != commit and record is not own:
            draft.put_record(record._replace(commit=commit))


def replace_files(draft: Draft, session: Session, package: Package, record: Record) -> None:
    """Only a repair fills a folder again, and only with what was placed there."""
    receipt, content = receipt_of(draft.places, record), _content(draft, package)
    if package.version == record.version and (not receipt or receipt.files == content):
        _place(draft, session, package, record.folder, None)


def unmarked_copy(session: Session, folder: Path) -> Path:
    copy = session.workspace.new_copy(folder)
    for marker in CLAUDE_MARKERS:
        files.remove(copy / marker)
    return copy


def _content(draft: Draft, package: Package) -> Files:
    if not isinstance(package.content, Record):
        return package.content.files
    receipt = receipt_of(draft.places, package.content)
    return receipt.files if receipt else fingerprint_folder(package.content.folder, {})


def _has_content(draft: Draft, record: Record, package: Package, content: Files) -> bool:
    """Whether these are the files that were installed. The plugin may have written others since."""
    if draft.is_placed(record.folder) or package.offer.origin.is_linked:
        return fingerprint_folder(draft.readable(record.folder), content) == content
    if receipt := receipt_of(draft.places, record):
        if receipt.files != content or not record.folder.is_dir():
            return False
        is_staying = record.version == package.version and not package.pin
        return is_staying or has_all(record.folder, content)
    found = fingerprint_folder(record.folder, content)
    return found == content or (package.is_as_installed and found.items() >= content.items())


def _is_free_for(draft: Draft, plain: Path, package: Package, content: Files) -> bool:
    if not draft.readable(plain).exists():
        return True
    sharer = next((r for r in draft.records.of(package.id) if r.folder == plain), None)
    receipt = receipt_of(draft.places, sharer) if sharer and not draft.is_placed(plain) else None
    if receipt:
        return receipt.files == content and has_all(plain, content)
    return fingerprint_folder(draft.readable(plain), content) == content


def _place(
    draft: Draft, session: Session, package: Package, folder: Path, source: Path | None
) -> None:
    """The same content in a new folder takes along what the plugin has written beside it."""
    if source or not package.staged:
        staged = unmarked_copy(session, draft.readable(source or package.plugin.folder))
    else:
        staged = package.staged.folder
        if draft.is_staged(staged):  # for another slot, which wants another folder
            staged = session.workspace.new_copy(staged)
        _warn_of_flaws(draft, package, package.staged.dropped_links)
    if (folder / ".in_use").is_dir() and not (staged / ".in_use").exists():
        files.copy(folder / ".in_use", staged / ".in_use")
    draft.place(staged, folder)


def _warn_of_flaws(draft: Draft, package: Package, dropped: list[str]) -> None:
    if pointers := pointers_in(package.plugin.folder):
        cause = f"Git LFS pointers in place of {plural(len(pointers), 'file')}"
        draft.warn(f"{package.id} has {cause}: {abridged(pointers, 5)}.")
    if dropped:
        count = plural(len(dropped), "link")
        draft.warn(
            f"{package.id} lacks {count} leading outside it: {abridged(sorted(dropped), 5)}."
        )
    for problem in load_problems(package.id, package.plugin):
        verdict = "will not load" if problem.effect is Effect.STOPS else "will load only in part"
        draft.warn(f"{package.id} {verdict}. {problem.message}")
