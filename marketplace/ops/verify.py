"""`verify`: the installed bytes against the lock or the recorded commit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from marketplace.fetch.workspace import parallel
from marketplace.model.content import Difference, compare, content_hash
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.lockfile import MarketplacePin, PluginPin
from marketplace.model.text import plural
from marketplace.ops import pins, placing
from marketplace.ops.change import Result
from marketplace.ops.market import fetch_market
from marketplace.ops.markets import Markets
from marketplace.ops.package import Package, Revision
from marketplace.ops.restore import as_installed
from marketplace.ops.selection import pick_record, records_here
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
    for record in records:
        pin = held.get(record.scope, {}).get(str(record.plugin))
        markets.get(record.plugin.marketplace)
        checks.setdefault(
            f"{record.plugin} {record.version}", partial(_plugin, markets, record, pin)
        )
    for name in dict.fromkeys(record.plugin.marketplace for record in records):
        checks[f"marketplace {name}"] = partial(_marketplace, markets, name)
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
        expected = pin.hash if pin else receipt and receipt.hash
        if expected and content_hash(package.copy.files) != expected:
            raise MktError(
                "hash_mismatch",
                f"The source of {record.plugin} no longer gives the content that was installed.",
            )
        return (
            package._replace(version=pin.version)
            if pin and not package.listed.is_in_place
            else package
        )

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


def _marketplace(markets: Markets, name: str) -> Verdict | None:
    """None for a local or inline marketplace, which has no copy to differ from its source."""
    config, known = markets.config, markets.config.registry.find(name)
    if not known or not known.source or not known.source.is_fetched:
        return None
    config.policy.check(known.source)
    commit = head_commit(known.location)
    pin = markets.pins.get(name) or (MarketplacePin("", commit) if commit else None)
    if not pin and known.location.exists():
        return None
    market = fetch_market(config, markets.session, known.source, pin)._replace(name=name)
    if known.source.is_git:
        expected = fingerprint_folder(market.root, {})
        difference = compare(expected, fingerprint_folder(known.location, expected))
    else:
        is_pinned_one = not markets[name].is_staged
        difference = Difference([] if is_pinned_one else ["marketplace.json"], [], [])
    return Verdict(
        {"marketplace": name}, difference, partial(Markets(config, markets.session).adopt, market)
    )
