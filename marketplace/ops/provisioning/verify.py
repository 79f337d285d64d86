"""`verify`: the installed bytes against the lock or the recorded commit."""

from collections import Counter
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

_FAILURES = {
    "modified": "content_modified",
    "absent": "out_of_sync",
    "unchecked": "check_incomplete",
}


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
    held = {scope: pins.follow(markets, config.settings(scope)) for scope in ("project", "user")}
    checks = _checks(markets, records, held)
    rows: list[JsonObject] = []
    for label, verdict in zip(checks, parallel(lambda run: run(), checks.values()), strict=True):
        if isinstance(verdict, MktError):
            rows.append({"subject": label, "status": "unchecked", "message": verdict.message})
        elif verdict:
            status = "intact" if not verdict.difference else "repaired" if repair else "modified"
            row = {"subject": label, "status": status, "files": verdict.difference._asdict()}
            rows.append(verdict.subject | row)
            if status == "repaired":
                verdict.repair()
    for scope in () if typed else held:
        settings, installed = config.settings(scope), {r.plugin for r in records}
        rows += [
            {"subject": str(plugin), "status": "absent", "message": "Run `mkt sync`."}
            for plugin in settings.wanted
            if str(plugin) in held[scope] and plugin not in installed
        ]
    statuses = {row["status"] for row in rows}
    failure = next((code for status, code in _FAILURES.items() if status in statuses), None)
    return Result(_lines(rows), {"results": rows}, failure=failure)


def _checks(
    markets: Markets, records: list[Record], held: dict[str, dict[str, PluginPin]]
) -> dict[str, Callable[[], Verdict | None]]:
    """One for each folder, and one more where a second lock expects other content in it."""
    checks: dict[str, Callable[[], Verdict | None]] = {}
    expected = set()
    for record in records:
        pin, label = (
            held.get(record.scope, {}).get(str(record.plugin)),
            f"{record.plugin} {record.version}",
        )
        markets.get(record.plugin.marketplace)  # before the threads start
        if label not in checks or (pin and (label, pin.hash) not in expected):
            expected.add((label, pin and pin.hash))
            label = f"{label} ({record.scope})" if label in checks else label
            checks[label] = partial(_plugin, markets, record, pin)
    for name in dict.fromkeys(record.plugin.marketplace for record in records):
        checks[f"marketplace {name}"] = partial(_marketplace, markets, name, records)
    return checks


def _lines(rows: list[JsonObject]) -> list[str]:
    lines, counts = [], Counter(row["status"] for row in rows)
    for row in (row for row in rows if row["status"] != "intact"):
        lines.append(f"{row['subject']}: {row['status']}. {row.get('message', '')}".strip())
        lines += [
            f"    {how} {path}" for how, paths in row.get("files", {}).items() for path in paths
        ]
    summary = (
        ", ".join(f"{count} {status}" for status, count in counts.items()) or "Nothing is installed"
    )
    return [
        *lines,
        f"{summary}." + " `mkt verify --repair` restores the files." * ("modified" in counts),
    ]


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
