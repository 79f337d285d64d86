"""Which revision of one plugin to use: the installed one, the pinned one, or the newest to fit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from marketplace.diagnose.dependents import installed_plugin
from marketplace.diagnose.pins import is_at_pin
from marketplace.fetch.git import Repository
from marketplace.model import ranges
from marketplace.model.content import Revision
from marketplace.model.errors import MktError
from marketplace.model.lockfile import PluginPin
from marketplace.origins.base import Origin
from marketplace.resolve import staging
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Offer, Package, Ranges, describe_ranges
from marketplace.resolve.restore import as_installed
from marketplace.resolve.versions import require_reachable
from marketplace.state.fingerprints import has_all
from marketplace.state.installation import Installation
from marketplace.state.program import claude_version
from marketplace.state.receipts import installed_hash, receipt_of
from marketplace.state.records import Record

_MAX_TAGS_TRIED = 20
_Fetch = Callable[[Revision], Package]


class Choice(NamedTuple):
    marketplaces: Marketplaces
    offer: Offer
    asked: Ranges
    record: Record | None
    locked: PluginPin | None  # whatever the lock has, even if the entry has changed since
    renews: bool
    for_lock: bool  # the bytes must then be known to be the source's

    @property
    def installation(self) -> Installation:
        return self.marketplaces.installation

    @property
    def pin(self) -> PluginPin | None:
        if self.locked and (
            self.offer.is_installed or self.locked.source == self.offer.origin.label
        ):
            return self.locked
        return None

    def installed(self) -> Package | None:
        """The installed copy, if it will do."""
        record, pin, places = self.record, self.pin, self.installation.places
        if not record or self.renews or record.damage or not record.folder.is_dir():
            return None
        if self.offer.is_in_place and (pin or self.for_lock):
            return None
        if pin:
            return self._as_installed(record, pin) if self._has(record, pin) else None
        receipt = receipt_of(places, record)
        is_as_listed = receipt and receipt.entry == self.offer.entry.digest
        is_lockable = is_as_listed and record.commit and self._is_listed_commit(record)
        return self._as_installed(record) if is_lockable or not self.for_lock else None

    def fetch(self, others: Sequence[Origin]) -> Package:
        session = self.marketplaces.session
        fetch = partial(
            staging.fetch_package, self.installation, session, self.offer, others=others
        )
        held = self._pinned(self.pin, fetch) if self.pin else self._to_lock()
        if held and held.fits(self.asked):
            return self._first_to_run([held])
        if held and self.pin and self.pin.held:
            cause = f"it is held at {held.release}. `mkt unpin {held.id}` lets it move"
            message = f"{describe_ranges(self.asked)}, but {cause}."
            raise MktError("dependency_version_conflict", message)
        return self._unchanged() or self._first_to_run(self._candidates(fetch))

    def _has(self, record: Record, pin: PluginPin) -> bool:
        """Whether the install has the pinned content, in the right folder or not."""
        places = self.installation.places
        if not self.offer.can_be_held:  # Claude Code gives it a version of its own
            return installed_hash(places, record) == pin.hash
        receipt = receipt_of(places, record)
        if receipt and is_at_pin(places, record, pin):
            return self.offer.is_installed or receipt.declares == self.offer.entry.declares
        is_whole = not receipt or has_all(record.folder, receipt.files)
        return (
            record.version == pin.version
            and installed_hash(places, record) == pin.hash
            and is_whole
        )

    def _as_installed(self, record: Record, pin: PluginPin | None = None) -> Package:
        plugin = installed_plugin(self.installation, record, self.offer.entry)
        if pin:
            return Package(self.offer, plugin, pin.version, pin.revision, record, pin=pin)
        return Package(self.offer, plugin, record.version, record.revision, record)

    def _remote(self) -> Repository | None:
        source = self.offer.repository
        return Repository(self.marketplaces.session.workspace, source) if source else None

    def _pinned(self, pin: PluginPin, fetch: _Fetch) -> Package:
        package = staging.from_seed(self.marketplaces.session, self.offer, pin)
        if not package and self.offer.entry.folder:
            with suppress(MktError):  # most commits leave a plugin as it was, so try the copy
                package = self._matching(fetch(Revision()), pin)
        if not package:
            require_reachable(self.marketplaces, self.offer, pin, has_ranges=bool(self.asked))
            package = fetch(pin.revision)
        if not self._matching(package, pin):
            raise MktError("hash_mismatch", "Its content does not match the hash in the lock.")
        declared = package.plugin.own.version if package.plugin.own else None
        is_labelled_by_pin = pin.release or not declared or not self.offer.can_be_held
        version = pin.version if is_labelled_by_pin else declared or pin.version
        return package._replace(version=version, revision=pin.revision, pin=pin)

    def _matching(self, package: Package, pin: PluginPin) -> Package | None:
        return package if staging.package_hash(self.installation, package) == pin.hash else None

    def _to_lock(self) -> Package | None:
        """What is installed, as its source has it, if a teammate could get the same."""
        record = self.record
        if not record or not self.for_lock or self.renews or self.locked:
            return None
        if not record.revision.commit or not self.offer.repository:
            return None
        if not self.offer.entry.folder and not self._is_listed_commit(record):
            return None
        return as_installed(self.marketplaces, record)

    def _is_listed_commit(self, record: Record) -> bool:
        """Whether the installed commit is one that the catalog's entry may still mean."""
        offer = self.offer
        if record.release:
            return True
        if offer.entry.folder:
            return record.commit == offer.marketplace.commit
        if receipt := receipt_of(self.installation.places, record):
            return receipt.entry == offer.entry.digest
        return offer.origin.asked in (None, record.commit)

    def _unchanged(self) -> Package | None:
        """Spare the fetch when entry and commit are as at the install."""
        offer, record, remote = self.offer, self.record, self._remote()
        if not record or not remote or self.asked or record.release or not record.folder.is_dir():
            return None
        receipt = receipt_of(self.installation.places, record)
        if not receipt or receipt.entry != offer.entry.digest:
            return None
        tip = offer.marketplace.commit if offer.entry.folder else remote.tip(offer.origin.asked)
        return self._as_installed(record) if tip == record.commit else None

    def _candidates(self, fetch: _Fetch) -> Iterator[Package]:
        """With ranges the tags come first; without, the catalog's choice does."""
        if not self.asked:
            yield fetch(Revision())
        for dependent, text in self.asked:
            if not ranges.is_range(text):
                message = f'{dependent} asks for "{text}", which is not a range.'
                raise MktError("dependency_version_conflict", message)
        remote, prefix = self._remote(), ranges.tag_prefix(self.offer.id.name)
        tags = remote.tags(prefix) if remote else {}
        fitting = ranges.newest_first(tags, (text for _, text in self.asked))[:_MAX_TAGS_TRIED]
        yield from (fetch(Revision(tags[version], version)) for version in fitting)
        if self.asked and not fitting:
            if not (package := fetch(Revision())).fits(self.asked):
                cause = f"it is at {package.release}, and no {prefix} tag fits"
                message = f"{describe_ranges(self.asked)}, but {cause}."
                raise MktError("dependency_version_conflict", message)
            yield package

    def _first_to_run(self, candidates: Iterable[Package]) -> Package:
        """The first that the Claude Code on this machine can run."""
        problems = []
        for package in candidates:
            if not (problem := self._engine_problem(package)):
                return package
            problems.append(problem)
        raise MktError("engine_range", problems[0])

    def _engine_problem(self, package: Package) -> str | None:
        warn = self.installation.warn
        for wanted in package.plugin.manifest.engine_ranges:
            if not ranges.is_range(wanted):
                warn(f'{package.id} asks for Claude Code "{wanted}", which is not a range.')
            elif not (running := claude_version()):
                warn(f"{package.id} needs Claude Code {wanted}; no `claude` on PATH to ask.")
            elif not ranges.satisfies(running, wanted):
                return f"It needs Claude Code {wanted}, and this is {running}."
        return None
