"""Which state of each marketplace one plan uses: the stored one, a pinned one, or the newest."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from marketplace.content.marketplace import Marketplace, read_marketplace
from marketplace.fetch.git import Repository
from marketplace.fetch.workspace import parallel
from marketplace.model import names
from marketplace.model.errors import MktError, attempt, did_you_mean
from marketplace.model.lockfile import MarketplacePin
from marketplace.model.sources import Git, Inline, Local, Remote, Source, Url, matches, place
from marketplace.resolve import fetching, refreshing
from marketplace.resolve.admission import admit_name, admit_source, admit_typed, conflict
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation
from marketplace.state.registry import Registration
from marketplace.state.settings import Declaration

_FRESH_SECONDS = 30


class Refresh(IntEnum):
    NO = 0
    IF_STALE = 1  # when Claude Code would
    YES = 2


class Terms(NamedTuple):
    pins: Mapping[str, MarketplacePin] = {}  # what to fetch where there is no copy yet
    held: Collection[str] = ()  # not refreshed merely for being stale
    heeds_project: bool = False  # whether a project's own idea of a name's source is an obstacle
    takes_refused_names: bool = False


class Marketplaces:
    """Each is fetched at most once for each degree of freshness. A failure is kept too."""

    def __init__(
        self,
        installation: Installation,
        session: Session,
        terms: Terms = Terms(),
        given: Iterable[Marketplace] = (),
    ) -> None:
        self.installation = installation
        self.session = session
        self.terms = terms
        self.refresh_failures: dict[str, MktError] = {}
        self._loaded: dict[str, tuple[Refresh, Marketplace | MktError]] = {
            marketplace.name: (Refresh.YES, marketplace) for marketplace in given
        }

    def load_all(self, wanted: Mapping[str, Refresh]) -> None:
        """In parallel."""
        due = [n for n in wanted if n not in self._loaded or self._loaded[n][0] < wanted[n]]
        for name in due:  # read settings and policy now, so that no thread has to
            self.installation.declarations(name)
        for name, got in zip(due, parallel(lambda n: self._obtain(n, wanted[n]), due), strict=True):
            self._loaded[name] = wanted[name], got

    def try_load(self, name: str) -> Marketplace | MktError:
        self.load_all({name: Refresh.NO})
        return self._loaded[name][1]

    def load(self, name: str) -> Marketplace:
        if isinstance(marketplace := self.try_load(name), MktError):
            raise marketplace
        return marketplace

    def load_at(self, name: str, pin: MarketplacePin) -> Marketplace:
        """Another state than the one that the plan uses."""
        present = self.load(name)
        return present if present.is_at(pin) else self._fetch(name, present.source, pin)

    def load_typed(
        self, typed: Source, vet: Callable[[Marketplace], object] | None = None
    ) -> Marketplace:
        """The marketplace that is registered from this source, or else a new one.

        `vet` can refuse a new repository by its catalog, before its other files are written.
        """
        installation = self.installation
        source, name = admit_typed(installation, typed)
        fetching.use_typed_login(self.session, typed)
        pinned = (n for n in installation.declared_names() if n in self.terms.pins)
        if name := name or next((n for n in pinned if self._is_from(n, typed)), None):
            return self.load(name)
        if vet and isinstance(source, Git) and not source.sparse_paths:
            first_look = fetching.catalog_first(installation, self.session, source)
            admit_name(installation, first_look.name, first_look.source)
            vet(first_look)
        marketplace = fetching.fetch_typed(installation, self.session, source)
        name, entries = marketplace.name, marketplace.catalog.entries.values()
        admit_name(installation, name, marketplace.source)
        if isinstance(marketplace.source, Url) and any(entry.folder for entry in entries):
            cause = "plugins with a relative source cannot install"
            installation.warn(f"Only {name}'s catalog is fetched: {cause}.")
        return self.adopt(marketplace)

    def adopt(self, marketplace: Marketplace) -> Marketplace:
        """A new one, which the caller has admitted."""
        self._loaded[marketplace.name] = Refresh.YES, marketplace
        return marketplace

    @property
    def loaded(self) -> list[Marketplace]:
        return [got for _, got in self._loaded.values() if isinstance(got, Marketplace)]

    def warn_of_refresh_failures(self) -> None:
        for name, error in self.refresh_failures.items():
            cause = f'"{name}" was not refreshed, so its stored copy was used.'
            self.installation.warn(f"{cause} {error.message}")

    def _is_from(self, name: str, typed: Source) -> bool:
        return place(source_of(self.installation, name, heeds_project=True)) == place(typed)

    def _obtain(self, name: str, refresh: Refresh) -> Marketplace:
        installation = self.installation
        source = source_of(installation, name, heeds_project=self.terms.heeds_project)
        admit_source(installation.policy, source, "marketplace_policy_blocked")
        if known := installation.registry.find(name):
            marketplace = self._current(known, source, refresh)
            refused = names.load_refusal(name, marketplace.catalog.name, source)
            if refused and not self.terms.takes_refused_names:
                raise refused.error(source)
            return marketplace
        marketplace = self._first_fetch(name, source, refresh)
        if (published := marketplace.catalog.name) != name:
            cause = (
                f'Settings declare "{name}", but the catalog of {source} is named "{published}".'
            )
            raise MktError(
                "name_mismatch", f"{cause} Run `mkt marketplace rename {name} {published}`."
            )
        admit_name(installation, name, source, succeeding=name)
        return marketplace

    def _current(self, known: Registration, source: Source, refresh: Refresh) -> Marketplace:
        name, root = known.name, self.installation.readable(known.location)
        if isinstance(source, Local):
            return read_marketplace(source, root, name)
        stored = attempt(lambda: read_marketplace(source, root, name))
        is_edited = isinstance(source, Inline) and known.source not in (None, source)
        if isinstance(stored, MktError) or is_edited or not root.exists():
            return self._first_fetch(name, source, refresh)
        if not isinstance(source, Remote) or not self._is_due(known, refresh):
            return stored
        try:
            return self._refreshed(stored)
        except MktError as error:
            self.refresh_failures[name] = error
            return stored

    def _is_due(self, known: Registration, refresh: Refresh) -> bool:
        if self.session.workspace.offline or known.is_seeded:
            return False
        is_quiet = os.environ.get("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
        is_kept = (
            is_quiet or known.name in self.terms.held or known.refreshed_within(_FRESH_SECONDS)
        )
        return refresh is Refresh.YES or (refresh is Refresh.IF_STALE and not is_kept)

    def _refreshed(self, stored: Marketplace) -> Marketplace:
        source = stored.source
        if refreshing.is_current(self.session, stored):
            return stored
        fresh = self._fetch(stored.name, source, None)
        refused = names.refusal(fresh.catalog.name, source)
        if refused and refused.reason in names.SCHEMA_RULES:  # keep the copy that still loads
            raise refused.error(source)
        return stored if isinstance(source, Url) and fresh.digest == stored.digest else fresh

    def _first_fetch(self, name: str, source: Source, refresh: Refresh) -> Marketplace:
        pin = self.terms.pins.get(name) if refresh is Refresh.NO else None
        try:
            return self._fetch(name, source, pin)
        except MktError as error:
            if not isinstance(source, Url) or error.code != "hash_mismatch":
                raise
            # A URL serves only its present catalog, and each pin still checks its own entry.
            return self._fetch(name, source, None)

    def _fetch(self, name: str, source: Source, pin: MarketplacePin | None) -> Marketplace:
        if pin and pin.commit and isinstance(source, Git):
            remote = Repository(self.session.workspace, source)
            fetching.require_on_ref(self.installation.policy, remote, source.ref, pin.commit)
        marketplace = refreshing.fetch_copy(self.installation, self.session, name, source, pin)
        if pin and isinstance(source, Remote) and not marketplace.is_at(pin):
            raise MktError(
                "hash_mismatch", f'The catalog of "{name}" is not the one that was locked.'
            )
        return marketplace._replace(name=name)


def source_of(installation: Installation, name: str, *, heeds_project: bool = False) -> Source:
    """The registered source, once it is sure that the settings mean the same one."""
    known, declared = installation.registry.find(name), installation.declarations(name)
    usable = [(d, d.source) for d in declared if d.source and not d.flaw]
    if usable and usable[0][0].scope == "managed":  # which outranks all others
        usable = usable[:1]
    source = (known and known.source) or (usable[0][1] if usable else None)
    if source is None and not known and not declared and name == names.OFFICIAL:
        source = names.OFFICIAL_SOURCE
    if source is None:
        raise _unknown(installation, name, known, declared)
    for declaration, other in reversed(usable):
        if matches(source, other):
            continue
        is_same_place = place(other) == place(source)
        # A user's spelling is taken, or Claude Code would hide the marketplace.
        if is_same_place and (declaration.is_personal or _may_edit(installation, declaration)):
            source = other
        elif (declaration.is_personal or heeds_project) and (
            not is_same_place or isinstance(source, Inline)
        ):
            raise conflict(name, source, other, declaration)
    return source


def _may_edit(installation: Installation, edit: Declaration) -> bool:
    """A project may edit the inline catalog that it uses, but not take over another's."""
    if not isinstance(edit.source, Inline):
        return False
    if edit.scope == "baseline" and edit.name not in installation.policy.declarations:
        return True
    if any(d.is_personal and not d.flaw for d in installation.declarations(edit.name)):
        return False
    users = {record.slot.project for record in installation.records.of_marketplace(edit.name)}
    return not users or installation.project in users


def _unknown(
    installation: Installation, name: str, known: Registration | None, declared: list[Declaration]
) -> MktError:
    if known:
        message = f'The registration of "{name}" is damaged. {known.damage} Run `mkt doctor`.'
        return MktError("error_validation", message)
    if declared:
        message = f'"{name}" in {declared[0].file} cannot be used. {declared[0].flaw}'
        return MktError("invalid_source", message)
    advice = did_you_mean(name, installation.registry.names)
    advice = advice or " Add it with `mkt marketplace add`."
    return MktError("not_found", f'Marketplace "{name}" is not added.{advice}')
