"""Which revision of one plugin to use: the installed one, the pinned one, or the newest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from marketplace.model.content import content_hash
from marketplace.model.entries import plugin_source
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import PluginPin
from marketplace.ops.resolving.market import require_on_ref
from marketplace.ops.resolving.markets import Markets, Refresh
from marketplace.ops.resolving.package import (
    Listed,
    Package,
    Ranges,
    Revision,
    installed_files,
    installed_plugin,
)
from marketplace.state.receipts import read_receipt
from marketplace.state.records import Record


class Choice(NamedTuple):
    markets: Markets
    listed: Listed
    ranges: Ranges
    record: Record | None
    pin: PluginPin | None  # whatever the lock has, even if the entry has changed since
    renews: bool
    for_lock: bool  # the bytes must then be known to be the source's

    def installed(self) -> Package | None:
        """The installed copy, if it will do."""
        config, listed, record, pin = self.markets.config, self.listed, self.record, self._pin
        if (
            not record
            or self.renews
            or record.problem
            or not config.records.folder(record).is_dir()
        ):
            return None
        revision = Revision.of_pin(pin) if pin else Revision.of_record(record)
        if pin or self.for_lock:
            receipt = read_receipt(config.places, record)
            if listed.is_in_place or not (pin or (receipt and self._holds(record))):
                return None
            if pin and (record.version, record.commit) != (pin.version, pin.commit):
                return None
            if pin and pin.hash != (
                receipt.hash if receipt else content_hash(installed_files(config, record))
            ):
                return None
        return Package(
            listed, installed_plugin(config, record, listed.entry), record.version, revision
        )

    def fetch(self, neighbours: Sequence[str]) -> Package:
        from marketplace.ops.resolving import releases, staging

        config, session, record = self.markets.config, self.markets.session, self.record
        fetch = partial(staging.fetch_package, config, session, self.listed, neighbours=neighbours)
        held = None
        if self._pin:
            held = self._pinned(self._pin, fetch)
        elif record and self.for_lock and not self.renews and self._holds(record):
            held = fetch(Revision.of_record(record))
        if held and held.fits(self.ranges):
            releases.require_engine(config, session, held)
            return held
        return self._unchanged() or releases.best(config, session, self.listed, self.ranges, fetch)

    @property
    def _pin(self) -> PluginPin | None:
        return self.pin if self.pin and self.pin.source == self.listed.source.label else None

    def _pinned(self, pin: PluginPin, fetch: Callable[[Revision], Package]) -> Package:
        from marketplace.ops.resolving.staging import from_seed

        listed, session, source = self.listed, self.markets.session, self.listed.source
        remote, in_copy = (
            listed.repository(session),
            source.kind == "relative" and pin.commit == listed.market.commit,
        )
        if remote and pin.commit and not in_copy:
            ref = listed.market.source.ref if source.kind == "relative" else source.ref
            ref = (
                f"refs/tags/{listed.id.name}--v{pin.release}"
                if pin.release and (self.ranges or not ref)
                else ref
            )
            require_on_ref(self.markets.config.policy, remote, ref, pin.commit)
        seeded = from_seed(session, listed, pin)
        # Claude Code reads a relative plugin from the marketplace's copy: check a seed's too.
        packages = [
            *filter(None, [seeded]),
            *([fetch(Revision.of_pin(pin))] if in_copy or not seeded else []),
        ]
        if any(package.hash != pin.hash for package in packages):
            message = "Its content does not match the hash in the lock."
            raise MktError(
                "hash_mismatch", f"{message} `mkt lock --upgrade {listed.id}` accepts it."
            )
        return packages[0]._replace(is_pinned=True)

    def _holds(self, record: Record) -> bool:
        """Whether the installed commit is one that the catalog's entry may still mean."""
        listed, revision = self.listed, Revision.of_record(record)
        if not revision.commit or (self.pin and not self._pin):
            return False
        if revision.release:
            return True
        if listed.source.kind == "relative":
            return revision.commit == listed.market.commit
        receipt = read_receipt(self.markets.config.places, record)
        return (
            receipt.entry == listed.digest
            if receipt
            else listed.source.ref in (None, revision.commit)
        )

    def _unchanged(self) -> Package | None:
        """Spare the fetch when entry and commit are as at the install, and the copy is whole."""
        config, listed, record = self.markets.config, self.listed, self.record
        remote = listed.repository(self.markets.session)
        if not record or not remote or self.ranges or "resolvedVersion" in record.fields:
            return None
        receipt = read_receipt(config.places, record)
        if not receipt or receipt.entry != listed.digest:
            return None
        tip = remote.tip(listed.source.ref) if listed.source.is_git else listed.market.commit
        if tip != record.commit or installed_files(config, record) != receipt.files:
            return None
        plugin = installed_plugin(config, record, listed.entry)
        return Package(listed, plugin, record.version, Revision(record.commit))


def find_listed(markets: Markets, plugin: PluginId, *, may_refresh: bool = True) -> Listed:
    if may_refresh and plugin.name not in markets[plugin.marketplace].catalog.entries:
        markets.open({plugin.marketplace: Refresh.YES})  # it may be new
    market = markets[plugin.marketplace]
    if plugin.name not in market.catalog.entries and market.name in markets.pins:
        message = f'Plugin "{plugin.name}" not found in "{market.name}", as the lock pins it.'
        raise MktError(
            "not_found", f"{message} If it is new, run `mkt lock --upgrade {market.name}`."
        )
    entry = market.catalog.entry(plugin.name, plugin.marketplace)
    if not plugin.is_valid:
        message = "A name starts with a letter or digit and holds only those, '.', '_' and '-'."
        raise MktError("invalid_plugin_id", message)
    return Listed(plugin, market, entry, plugin_source(entry, market.catalog.plugin_root))
