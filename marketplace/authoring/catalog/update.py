"""`catalog update`."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from marketplace.authoring.catalog import entries, needs, pointers, proposals, vendoring
from marketplace.authoring.catalog.entries import Note
from marketplace.authoring.catalog.file import CatalogFile
from marketplace.authoring.catalog.proposals import Proposal
from marketplace.content.catalog import Entry
from marketplace.fetch.workspace import parallel
from marketplace.model.content import Revision
from marketplace.model.errors import MktError, attempt
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.sources import Git, place
from marketplace.model.typed import as_typed
from marketplace.resolve.fetcher import Fetcher
from marketplace.resolve.freshness import OFFLINE_NOTE
from marketplace.resolve.package import Offer, Package, offer_in
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


class Result(NamedTuple):
    catalog: str
    moved: list[Proposal]
    unchanged: list[str]
    unpinned: list[str]
    failed: dict[str, MktError]


class _Pinned(NamedTuple):
    name: str
    entry: Entry
    source: JsonObject  # for a vendored plugin, where its copy came from
    note: Note | None  # without one, the entry follows its own source

    @property
    def loose(self) -> Entry:
        return Entry(self.entry.written | {"source": pointers.unpinned(self.source)})

    @property
    def advice(self) -> str:
        if not self.note:
            return "To take it anyway, edit its pin."
        command = f"mkt catalog add {self.name} --marketplace {as_typed(self.note.upstream)}"
        return f"To take it anyway, run `{command} --replace`."


def update(draft: Draft, session: Session, names: Sequence[str], *, no_new_code: bool) -> Result:
    catalog, fetcher = CatalogFile(draft), Fetcher(draft, session)
    listed = {name: catalog.require_entry(name) for name in names} or catalog.entries
    read = {name: attempt(partial(_pinned, catalog, name)) for name in listed}
    pinned = [each for each in read.values() if isinstance(each, _Pinned)]
    failed = {name: each for name, each in read.items() if isinstance(each, MktError)}
    proposed, unchanged = dict[str, Proposal](), []
    updater = _Updater(catalog, fetcher, pinned, no_new_code=no_new_code)
    for each, got in zip(pinned, parallel(updater.propose, pinned), strict=True):
        if isinstance(got, MktError):
            failed[each.name] = got
        elif got:
            proposed[each.name] = got
        else:
            unchanged.append(each.name)
    is_range_at_stake = any(map(needs.is_range_at_stake, proposed.values()))
    known = needs.listed_needs(draft, catalog, fetcher) if is_range_at_stake else {}
    # What is held back may be what another proposal needs.
    while held := needs.unmet(catalog, proposed) | needs.outgrown(known, proposed):
        failed |= held
        proposed = {name: proposal for name, proposal in proposed.items() if name not in held}
    for proposal in proposed.values():
        proposals.carry_out(draft, catalog, proposal)
    catalog.save()
    if session.workspace.offline:
        draft.warn(OFFLINE_NOTE)
    unpinned = [name for name in listed if not read[name] and (names or not listed[name].folder)]
    return Result(catalog.name, list(proposed.values()), unchanged, unpinned, failed)


def _pinned(catalog: CatalogFile, name: str) -> _Pinned | None:
    entry = catalog.entries[name]
    origin, note = entry.require_origin(), entries.note_of(entry)
    if note and vendoring.is_vendored(name, entry):
        return _Pinned(name, entry, vendoring.read(catalog.root, name).source, note)
    if not origin.asked or origin.missing_pin:
        return None
    return _Pinned(name, entry, entry.written["source"], note)


class _Updater:
    """Each step costs more than the one before, and most entries stop at the first."""

    def __init__(
        self, catalog: CatalogFile, fetcher: Fetcher, pinned: list[_Pinned], *, no_new_code: bool
    ) -> None:
        self._catalog = catalog
        self._fetcher = fetcher
        self._no_new_code = no_new_code
        grouped: dict[str, set[str]] = {}
        for each in pinned:
            if each.note:
                grouped.setdefault(repr(each.note.upstream), set()).add(each.name)
        self._taken_from = {upstream: frozenset(names) for upstream, names in grouped.items()}
        fetcher.share_checkouts(each.entry.origin for each in pinned)
        fetcher.share_checkouts(each.loose.origin for each in pinned if not each.note)

    def propose(self, pinned: _Pinned) -> Proposal | None:
        if self._is_at_tip_of_upstream(pinned):
            return None
        offer = self._newest_offer(pinned)
        if self._is_as_offered(pinned, offer):
            return None
        package = self._fetcher.package(offer)
        entry = self._entry(pinned, package)
        if proposals.is_listed(self._catalog, self._fetcher, package, entry):
            return None
        self._require_same_publisher(pinned, package)
        own = package.plugin.own
        if not pinned.note and "version" in entry and own and own.version:
            entry = entry | {"version": own.version}
        proposal = proposals.propose(self._catalog, self._fetcher, package, entry)
        _require_same_name(pinned, proposal)
        proposals.require_valid(proposal, pinned.advice)
        if self._no_new_code and (code := proposal.review.comparison.code):
            found = ", ".join(f"{how} {part.kind} {part.name}" for how, part in code)
            raise MktError("new_code_refused", f"--no-new-code refuses this: {found}.")
        return proposal

    def _is_at_tip_of_upstream(self, pinned: _Pinned) -> bool:
        """Where one repository holds both catalog and plugin, its commit speaks for both."""
        upstream = pinned.note.upstream if pinned.note else None
        own = pointers.followed_origin(pinned.source).repository
        if not own or not isinstance(upstream, Git):
            return False
        is_one_repository = place(own).location == place(upstream).location
        return is_one_repository and self._tip(upstream) == pointers.pin_of(pinned.source)

    def _newest_offer(self, pinned: _Pinned) -> Offer:
        if not pinned.note:
            return self._catalog.offer(pinned.name, pinned.loose)
        name, upstream = pinned.name, pinned.note.upstream
        marketplace = self._fetcher.marketplace(upstream, self._taken_from[repr(upstream)])
        if name not in marketplace.catalog.entries:
            successor = marketplace.catalog.successor(name)
            if successor in (None, name):
                raise MktError("not_found", f"{upstream} no longer lists it.")
            raise MktError("not_found", f"{upstream} now calls it {successor}.")
        return offer_in(marketplace, PluginId(name, marketplace.name))

    def _is_as_offered(self, pinned: _Pinned, offer: Offer) -> bool:
        declared = entries.declared_by(offer, self._catalog.name)
        if pinned.note and pinned.note.declared != entries.digests(declared):
            return False
        if not offer.repository:
            return bool(offer.entry.written["source"] == pinned.source)
        return pointers.pinned(offer, Revision(self._tip(offer.repository))) == pinned.source

    def _tip(self, repository: Git) -> str:
        return self._fetcher.remote(repository).tip(repository.ref)

    def _entry(self, pinned: _Pinned, package: Package) -> JsonObject:
        entry, note = pinned.entry.written, pinned.note
        if note:
            declared = entries.declared_by(package.offer, self._catalog.name)
            entry = entries.merged(entry, declared, note.declared)
            entry = entries.with_note(entry, note.upstream, declared, package)
        return proposals.entry_for(package, entry, vendor=bool(pinned.entry.folder))

    def _require_same_publisher(self, pinned: _Pinned, package: Package) -> None:
        source = pointers.pinned(package.offer, package.revision)
        if pointers.publisher_of(source) != pointers.publisher_of(pinned.source):
            old, new = map(pointers.followed_origin, (pinned.source, source))
            raise MktError("source_changed", f"It has moved from {old} to {new}. {pinned.advice}")
        repository, commit = package.offer.repository, pinned.source.get("sha")
        if not repository or not commit or self._fetcher.workspace.offline:
            return
        if not self._fetcher.remote(repository).still_has(commit):
            cause = f"{repository} no longer has commit {commit[:12]}, and may have a new owner."
            raise MktError("source_changed", f"{cause} {pinned.advice}")


def _require_same_name(pinned: _Pinned, proposal: Proposal) -> None:
    """A plugin's skills and commands are called by the name in its plugin.json."""
    before, after = proposal.before and proposal.before.own, proposal.package.plugin.own
    if before and after and before.name != after.name:
        cause = f'Its plugin.json now calls it "{after.name}", not "{before.name}".'
        raise MktError("name_mismatch", f"{cause} {pinned.advice}")
