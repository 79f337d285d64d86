"""`verify`: the installed bytes against the lock or the recorded commit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from marketplace.fetch.folders import copy_plugin
from marketplace.fetch.workspace import attempt, parallel
from marketplace.model.content import Difference, Files, compare
from marketplace.model.entries import plugin_source
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.lockfile import MarketplacePin, PluginPin
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.editing import pins, placing
from marketplace.ops.lookup.selection import pick_record, records_here
from marketplace.ops.resolving.market import Market, fetch_market, read_market
from marketplace.ops.resolving.markets import Markets
from marketplace.ops.resolving.package import Package, Revision
from marketplace.ops.resolving.restore import as_installed
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.receipts import fingerprint_folder, read_receipt
from marketplace.state.records import Record
from marketplace.state.registry import head_commit


class Verdict(NamedTuple):
    subject: JsonObject
    difference: Difference
    repair: Callable[[], object]


def verify(
    config: Configuration, session: Session, typed: Sequence[str], *, repair: bool
) -> Result:
    records = [pick_record(config, text) for text in typed] or records_here(config)
    markets = Markets(config, session, register=False)
    markets.heeds_project = False
    held = {s: pins.follow(markets, config.settings(s)) for s in ("project", "user")}
    checks: dict[str, Callable[[], Verdict | None]] = {}
    checked = set()
    for record in records:
        pin, label = (
            held.get(record.scope, {}).get(str(record.plugin)),
            f"{record.plugin} {record.version}",
        )
        markets.get(record.plugin.marketplace)
        if label not in checks or (pin and (label, pin.hash) not in checked):
            checked.add((label, pin and pin.hash))
            checks[f"{label} ({record.scope})" if label in checks else label] = partial(
                _plugin, markets, record, pin
            )
    for name in dict.fromkeys(record.plugin.marketplace for record in records):
        checks[f"marketplace {name}"] = partial(_marketplace, markets, name, records)
    rows: list[JsonObject] = []
    lines, failure = [], None
    for label, verdict in zip(
        checks, parallel(lambda check: check(), checks.values()), strict=True
    ):
        if isinstance(verdict, MktError):
            rows.append({"subject": label, "status": "unchecked", "message": verdict.message})
            lines.append(f"{label}: could not be checked. {verdict.message}")
            failure = failure or "check_incomplete"
        elif verdict:
            status = "intact" if not verdict.difference else "repaired" if repair else "modified"
            rows.append(
                verdict.subject
                | {"subject": label, "status": status, "files": verdict.difference._asdict()}
            )
            if verdict.difference:
                lines.append(f"{label}: {status}")
                lines += [
                    f"    {how} {path}"
                    for how, paths in verdict.difference._asdict().items()
                    for path in paths
                ]
                failure = failure if repair else "content_modified"
                if repair:
                    verdict.repair()
    intact = sum(row["status"] == "intact" for row in rows)
    advice = " `mkt verify --repair` restores the others." * (failure == "content_modified")
    return Result(
        [*lines, f"{intact} of {plural(len(rows), 'folder')} intact.{advice}"],
        {"results": rows},
        failure=failure,
    )


def _plugin(markets: Markets, record: Record, pin: PluginPin | None) -> Verdict:
    config, session = markets.config, markets.session

    def original() -> Package:
        package = as_installed(markets, record, pin and Revision.of_pin(pin))
        assert package.copy
        if package.hash != pin.hash if pin else receipt and package.copy.files != receipt.files:
            message = (
                f"The source of {record.plugin} no longer gives the content that was installed."
            )
            raise MktError("hash_mismatch", message)
        return package._replace(version=pin.version) if pin and pin.commit else package

    def restore() -> None:
        placing.put(config, session, package := original(), record)
        placing.install_node_packages(config, session, [package])

    receipt = read_receipt(config.places, record)
    if receipt and (not pin or pin.hash == receipt.hash):
        expected = receipt.files
    elif "sourceCommand" in record.fields:
        raise MktError(
            "check_incomplete", "It came from a command, and mkt has no record of its content."
        )
    else:
        copy = original().copy
        expected = copy.files if copy else {}
    actual = fingerprint_folder(config.records.folder(record), expected)
    return Verdict(
        {"pluginId": str(record.plugin), "scope": record.scope}, compare(expected, actual), restore
    )


def _marketplace(markets: Markets, name: str, records: list[Record]) -> Verdict | None:
    """None for a local or inline marketplace, which has no copy to differ from its source."""
    config, session, known = markets.config, markets.session, markets.config.registry.find(name)
    if not known or not known.source or not known.source.is_fetched:
        return None
    source, commit = known.source, head_commit(known.location)
    config.policy.check(source)
    pin = markets.pins.get(name) or (MarketplacePin("", commit) if commit else None)
    if not pin and known.location.exists():
        return None

    def original() -> Market:
        return fetch_market(config, session, source, pin)._replace(name=name)

    if source.is_git and not (session.workspace.offline and pin and pin.catalog):
        expected = fingerprint_folder(original().root, {})
        difference = compare(expected, fingerprint_folder(known.location, expected))
    else:
        stored = attempt(lambda: read_market(name, source, known.location))
        difference = _against_pins(markets, stored, pin, records)
    return Verdict(
        {"marketplace": name}, difference, lambda: Markets(config, session).adopt(original())
    )


def _against_pins(
    markets: Markets, stored: Market | MktError, pin: MarketplacePin | None, records: list[Record]
) -> Difference:
    """Without the source: the catalog against its hash, and each plugin against its receipt."""
    if isinstance(stored, MktError) or not pin or pin[1:] != stored.pin("")[1:]:
        return Difference(["marketplace.json"], [], [])
    expected: Files = {}
    actual: Files = {}
    for record in (
        r for r in records if r.plugin.marketplace == stored.name and stored.holds(r.plugin.name)
    ):
        receipt = read_receipt(markets.config.places, record)
        if receipt and record.commit == stored.commit:
            path = plugin_source(
                stored.catalog.entries[record.plugin.name], stored.catalog.plugin_root
            ).path
            copy = copy_plugin(
                stored.root / path, stored.root, markets.session.workspace.new_path()
            )
            expected |= {f"{path}/{file}": value for file, value in receipt.files.items()}
            actual |= {f"{path}/{file}": value for file, value in copy.files.items()}
    return compare(expected, actual)
