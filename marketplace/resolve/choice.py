"""Which revision of one plugin to use: the installed one, the pinned one, or the newest to fit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from marketplace.diagnose.dependents import installed_plugin
from marketplace.fetch.git import Repository
from marketplace.model import ranges
from marketplace.model.content import Revision
from marketplace.model.errors import MktError
from marketplace.model.lockfile import PluginPin
from marketplace.origins.base import Origin
from marketplace.resolve import staging
from marketplace.resolve.fetching import require_on_ref
from marketplace.resolve.package import Offer, Package, Ranges, describe_ranges
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation
from marketplace.state.program import claude_version
from marketplace.state.receipts import installed_files, installed_hash, receipt_of
from marketplace.state.records import Record

_MAX_TAGS_TRIED = 20
_Fetch = Callable[[Revision], Package]


class Choice(NamedTuple):
    installation: Installation
    session: Session
    offer: Offer
    asked: Ranges
    record: Record | None
    locked: PluginPin | None  # whatever the lock has, even if the entry has changed since
    renews: bool
    for_lock: bool  # the bytes must then be known to be the source's

    @property
    def pin(self) -> PluginPin | None:
        return (
            self.locked if self.locked and self.locked.source == self.offer.origin.label else None
        )

    def installed(self) -> Package | None:
        """The installed copy, if it will do."""
        record, pin, places = self.record, self.pin, self.installation.places
        if not record or self.renews or record.damage or not record.folder.is_dir():
            return None
        if pin:
            will_do = (record.version, record.commit) == (pin.version, pin.commit)
            will_do = will_do and installed_hash(places, record) == pin.hash
        else:
            will_do = not self.for_lock or bool(receipt_of(places, record) and self._holds(record))
        if not will_do or (self.offer.is_in_place and (pin or self.for_lock)):
            return None
        return self._as_installed(record, pin.revision if pin else record.revision)

    def fetch(self, others: Sequence[Origin]) -> Package:
        fetch = partial(
            staging.fetch_package, self.installation, self.session, self.offer, others=others
        )
        held = None
        if self.pin:
            held = self._pinned(self.pin, fetch)
        elif self.record and self.for_lock and not self.renews and self._holds(self.record):
            held = fetch(self.record.revision)
        if held and held.fits(self.asked):
            return self._first_to_run([held])
        return self._unchanged() or self._first_to_run(self._candidates(fetch))

    def _as_installed(self, record: Record, revision: Revision) -> Package:
        plugin = installed_plugin(self.installation, record, self.offer.entry)
        return Package(self.offer, plugin, record.version, revision, record)

    def _remote(self) -> Repository | None:
        source = self.offer.repository
        return Repository(self.session.workspace, source) if source else None

    def _pinned(self, pin: PluginPin, fetch: _Fetch) -> Package:
        offer, remote = self.offer, self._remote()
        is_in_copy = bool(offer.entry.folder) and pin.commit == offer.marketplace.commit
        if remote and offer.repository and pin.commit and not is_in_copy:
            ref = offer.repository.ref
            if pin.release and (self.asked or not ref):
                ref = f"refs/tags/{ranges.tag_prefix(offer.id.name)}{pin.release}"
            require_on_ref(self.installation.policy, remote, ref, pin.commit)
        seeded = staging.from_seed(self.session, offer, pin)
        package = seeded or fetch(pin.revision)
        staging.require_hash(self.installation, package, pin)
        if seeded and is_in_copy:  # from which a reload of Claude Code reads a relative plugin
            staging.require_hash(self.installation, fetch(pin.revision), pin)
        return package._replace(is_pinned=True)

    def _holds(self, record: Record) -> bool:
        """Whether the installed commit is one that the catalog's entry may still mean."""
        offer, revision = self.offer, record.revision
        if not revision.commit or (self.locked and not self.pin):
            return False
        if revision.release:
            return True
        if offer.entry.folder:
            return revision.commit == offer.marketplace.commit
        if receipt := receipt_of(self.installation.places, record):
            return receipt.entry == offer.entry.digest
        return offer.origin.asked in (None, revision.commit)

    def _unchanged(self) -> Package | None:
        """Spare the fetch when entry and commit are as at the install, and the copy is whole."""
        offer, record, remote = self.offer, self.record, self._remote()
        if not record or not remote or self.asked or record.release:
            return None
        receipt = receipt_of(self.installation.places, record)
        if not receipt or receipt.entry != offer.entry.digest:
            return None
        tip = offer.marketplace.commit if offer.entry.folder else remote.tip(offer.origin.asked)
        if (
            tip != record.commit
            or installed_files(self.installation.places, record) != receipt.files
        ):
            return None
        return self._as_installed(record, Revision(record.commit))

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
