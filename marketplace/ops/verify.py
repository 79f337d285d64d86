"""`verify`: the bytes that Claude Code loads, against the lock or the recorded commit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from marketplace.content.marketplace import Marketplace, read_marketplace
from marketplace.diagnose.loading import plugins_here
from marketplace.diagnose.plugins import PluginState
from marketplace.edit import placing, registering
from marketplace.fetch import recipes
from marketplace.fetch.folders import copy_plugin
from marketplace.fetch.workspace import parallel
from marketplace.model.content import Difference, Files, compare, content_hash
from marketplace.model.errors import MktError, attempt
from marketplace.model.lockfile import MarketplacePin
from marketplace.model.sources import Git, Remote
from marketplace.resolve.admission import admit_source
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package
from marketplace.resolve.pins import marketplace_pins
from marketplace.resolve.plugins import as_pinned_or_installed
from marketplace.resolve.refreshing import fetch_holding
from marketplace.resolve.selection import pick_records
from marketplace.resolve.session import Session
from marketplace.resolve.staging import package_hash
from marketplace.state.fingerprints import fingerprint_folder, fingerprint_leniently
from marketplace.state.receipts import receipt_of
from marketplace.state.records import Record
from marketplace.system.checkouts import SNAPSHOT_STAMP, head_commit
from marketplace.transaction.draft import Draft

Status = Literal["intact", "modified", "repaired", "absent", "failing", "local", "unchecked"]


class Checked(NamedTuple):
    subject: PluginState | str  # a plugin, or a marketplace's name
    status: Status
    difference: Difference | None = None
    error: MktError | None = None


class _Inspection(NamedTuple):
    difference: Difference
    restore: Callable[[], object]


def verify(draft: Draft, session: Session, typed: Sequence[str], *, repairs: bool) -> list[Checked]:
    named = {record.plugin for record in pick_records(draft, typed)}
    draft.registry.require_readable()
    states = [state for state in plugins_here(draft) if not typed or state.id in named]
    records = [state.record for state in states if state.record]
    for slot in map(draft.slot, ("project", "user")):
        draft.pins(slot)  # a lock that cannot be read is no reason to pass
    marketplaces = Marketplaces(draft, session)
    jobs: list[tuple[PluginState | str, Callable[[], _Inspection | None]]] = []
    seen = set()
    for state in sorted(states, key=lambda state: not state.is_chosen):
        if (state.id, state.folder) not in seen:  # scopes often share one
            seen.add((state.id, state.folder))
            jobs.append((state, partial(_plugin, draft, marketplaces, state)))
    for name in dict.fromkeys(record.plugin.marketplace for record in records):
        marketplaces.try_load(name)  # before the threads start
        jobs.append((name, partial(_marketplace, draft, marketplaces, name, records)))
    inspections = parallel(lambda job: job(), (job for _, job in jobs))
    pairs = zip((subject for subject, _ in jobs), inspections, strict=True)
    return [_conclude(s, got, repairs) for s, got in pairs if got or isinstance(s, PluginState)]


def _conclude(
    subject: PluginState | str, got: _Inspection | MktError | None, repairs: bool
) -> Checked:
    state = subject if isinstance(subject, PluginState) else None
    is_failing = state and state.is_chosen and state.errors
    if isinstance(got, MktError):
        return Checked(subject, "failing" if is_failing else "unchecked", error=got)
    if got and got.difference:
        if repairs:
            try:
                got.restore()
            except MktError as error:
                raise error.about(str(state.id if state else subject)) from None
        return Checked(subject, "repaired" if repairs else "modified", got.difference)
    if state and is_failing:
        return Checked(subject, "failing" if state.record or state.plugin else "absent")
    return Checked(subject, "intact", got.difference) if got else Checked(subject, "local")


def _plugin(draft: Draft, marketplaces: Marketplaces, state: PluginState) -> _Inspection | None:
    """None where nothing says what its files should be."""
    if not (record := state.record) or not state.folder:
        return None
    receipt, pin = receipt_of(draft.places, record), draft.pins(record.slot).plugins.get(state.id)

    def original() -> Package:
        package = as_pinned_or_installed(marketplaces, record)
        if not pin and receipt and package.hash_of(receipt.files) != package_hash(draft, package):
            cause = f"The source of {record.plugin} no longer gives the content that was installed."
            raise MktError("hash_mismatch", cause)
        return package

    def restore() -> None:
        placing.restore(draft, marketplaces.session, original(), record.slot)

    if state.is_in_place:
        # Fetching it reads the user's folder, and compares that with the pin.
        return _Inspection(Difference([], [], []), restore) if pin and original() else None
    actual = fingerprint_leniently(state.folder, receipt.files if receipt else {})
    if receipt and (not pin or pin.hash == receipt.hash):
        expected = receipt.files
    elif pin and content_hash(actual) == pin.hash:
        expected = actual
    elif record.command:
        cause = "It came from a command, and mkt has no record of its content."
        raise MktError("check_incomplete", cause)
    else:
        expected = staged.files if (staged := original().staged) else {}
        actual = fingerprint_leniently(state.folder, expected)
    return _Inspection(compare(expected, actual), restore)


def _marketplace(
    draft: Draft, marketplaces: Marketplaces, name: str, records: list[Record]
) -> _Inspection | None:
    """None for a local or inline marketplace, which has no copy to differ from its source."""
    session, known = marketplaces.session, draft.registry.find(name)
    if not known or not isinstance(source := known.source, Remote):
        return None
    admit_source(draft.policy, source)
    commit = head_commit(known.location)
    locked = marketplace_pins(draft, map(draft.slot, ("project", "user"))).get(name)
    # The copy need not be at a lock's state, but if it claims to be, the lock's hash applies.
    pin = MarketplacePin("", commit) if commit else None
    if locked and commit in (None, locked.commit):
        pin = locked
    if not isinstance(source, Git) and known.location.exists():
        pin = None
    if not pin and known.location.exists():
        return None

    def original() -> Marketplace:
        folders = recipes.lean_folders(known.location)
        return fetch_holding(draft, session, source, pin, folders)._replace(name=name)

    if isinstance(source, Git) and not (session.workspace.offline and pin and pin.catalog):
        expected = fingerprint_folder(original().root, {})
        actual = fingerprint_leniently(known.location, expected)
        actual.pop(SNAPSHOT_STAMP, None)
        difference = compare(expected, actual)
    else:
        stored = attempt(lambda: read_marketplace(source, known.location, name))
        if isinstance(stored, MktError) or not pin or pin.state != stored.pin().state:
            difference = Difference(["marketplace.json"], [], [])
        else:
            difference = _against_receipts(draft, session, stored, records)
    return _Inspection(difference, lambda: registering.register(draft, original()))


def _against_receipts(
    draft: Draft, session: Session, stored: Marketplace, records: list[Record]
) -> Difference:
    """Without the source, only the folders of installed plugins can be checked."""
    expected: Files = {}
    actual: Files = {}
    for record in (record for record in records if record.plugin.marketplace == stored.name):
        receipt, folder = receipt_of(draft.places, record), stored.folder_of(record.plugin.name)
        if receipt and folder and record.commit == stored.commit:
            path = folder.relative_to(stored.root).as_posix()
            copy = copy_plugin(folder, stored.root, session.workspace.new_path())
            expected |= {f"{path}/{file}": value for file, value in receipt.files.items()}
            found = fingerprint_leniently(copy.folder, receipt.files)
            actual |= {f"{path}/{file}": value for file, value in found.items()}
    return compare(expected, actual)
