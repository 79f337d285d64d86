"""The JSON report, which is also what a later audit merges."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from marketplace.audit.findings import UNREADABLE, Finding, Findings
from marketplace.audit.inventory import Host, SharedSource, Site, shared
from marketplace.audit.masking import inert, masked_json
from marketplace.audit.report import Report
from marketplace.model.errors import MktError
from marketplace.model.jsontext import present
from marketplace.model.sources import parse_source

VERSION = 1
_MAX_BYTES = 1 << 30
_MARK = rb'"command"\s*:\s*"audit"'


class _Header(Struct, rename="camel"):
    command: Literal["audit"]
    format_version: int | None = None
    message: str = "it has no formatVersion"


class Snapshot(Struct, rename="camel"):
    host: str
    created_at: str
    sites: list[Site]
    findings: list[Finding]
    warnings: list[str]
    root: str | None = None
    hosts: list[Host] = []
    waived: list[Finding] = []
    known: list[Finding] = []


def render(report: Report) -> bytes:
    document = present(
        command="audit",
        outcome="failed" if report.failure else "ok",
        failureCode=report.failure,
        formatVersion=VERSION,
        createdAt=report.created_at,
        host=report.host,
        changed=False,
        actions=[],
        warnings=report.warnings,
        summary=report.summary,
        changes=report.changes,
        root=report.root,
        proposal=report.proposal and present(**report.proposal._asdict()),
        hosts=report.hosts,
        findings=report.findings,
        waived=report.waived,
        known=report.known,
        sites=report.sites,
    )
    return msgspec.json.encode(document, enc_hook=_masked_source) + b"\n"


def looks_like_snapshot(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        head = file.read(256)
    # In a settings file, "command" is a key of a hook, after that hook's opening brace.
    return bool(re.match(rb"[^{]*\{[^{]*" + _MARK, head))


def read_all(paths: Sequence[Path], taken: set[str], findings: Findings) -> list[Snapshot]:
    """A host name that several files use, or that is `taken`, gets each file's name added."""
    read = dict(_readable(paths, findings))
    hosts = {path: _hosts(snapshot) for path, snapshot in read.items()}
    claims = Counter([*taken, *(host for names in hosts.values() for host in names)])
    stems = Counter(path.stem for path in read)
    for path, snapshot in read.items():
        file = path.stem if stems[path.stem] == 1 else path
        names = {h: inert(f"{h} ({file})" if claims[h] > 1 else h) for h in hosts[path]}
        for site in snapshot.sites:
            site.host = names[site.host]
        every = (*snapshot.findings, *snapshot.known, *snapshot.waived)
        snapshot.findings = [replace(f, host=names[f.host]) for f in every]
        if not snapshot.hosts:  # of a version that did not record them
            snapshot.hosts = [Host(host, snapshot.created_at, None) for host in hosts[path]]
        for host in snapshot.hosts:
            host.name = names[host.name]
        snapshot.warnings = [f"{names[snapshot.host]}: {text}" for text in snapshot.warnings]
    return list(read.values())


def _hosts(snapshot: Snapshot) -> set[str]:
    placed: list[Site | Finding] = [
        *snapshot.sites,
        *snapshot.findings,
        *snapshot.known,
        *snapshot.waived,
    ]
    return {snapshot.host, *(each.host for each in placed), *(host.name for host in snapshot.hosts)}


def read_baseline(path: Path, root: str) -> Counter[tuple[str, ...]]:
    """Its findings, but for the waived ones, which must return when their waiver ends."""
    try:
        snapshot = _read(path)
    except UNREADABLE as error:
        message = f"{path} is no snapshot to compare with: {error}"
        raise MktError("snapshot_invalid", message) from None
    then = root if snapshot.root is None else snapshot.root
    return Counter(f.identity(snapshot.host, then) for f in (*snapshot.findings, *snapshot.known))


def _readable(paths: Sequence[Path], findings: Findings) -> Iterator[tuple[Path, Snapshot]]:
    for path in paths:
        try:
            yield path, _read(path)
        except OSError as error:
            findings.unreadable(path, error)
        except UNREADABLE as error:
            findings.unreadable(path, ValueError(f"This snapshot cannot be merged: {error}"))


def _read(path: Path) -> Snapshot:
    if path.stat().st_size > _MAX_BYTES:
        raise MktError("snapshot_invalid", "it is larger than 1 GiB.")
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    header = msgspec.json.decode(data, type=_Header)
    if header.format_version is None:  # the JSON of an audit that could not run
        raise MktError("snapshot_invalid", header.message)
    if header.format_version != VERSION:
        message = f"it has format version {header.format_version}, not {VERSION}. Upgrade mkt."
        raise MktError("snapshot_invalid", message)
    return msgspec.json.decode(data, type=Snapshot, dec_hook=_source)


@cache
def _masked_source(source: SharedSource) -> Any:
    return masked_json(source.value.to_json())


def _source(_: type, fields: Any) -> SharedSource:
    return shared(parse_source(fields))
