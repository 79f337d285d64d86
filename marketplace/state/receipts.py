"""The fingerprints of what is in a plugin's folder, and of what mkt put there."""

import json
from pathlib import Path
from typing import NamedTuple

from marketplace.model import clock
from marketplace.model.content import Files, Revision, content_hash
from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_object, as_text
from marketplace.state.fingerprints import fingerprint_folder, fingerprint_leniently
from marketplace.state.places import Places
from marketplace.state.records import Record
from marketplace.system import files

VERSION = 1


class Receipt(NamedTuple):
    files: Files
    hash: str
    entry: str  # a digest of the catalog entry that it was installed from
    revision: Revision
    time: str


def render_receipt(content: Files, entry: str, revision: Revision) -> str:
    header = {"version": VERSION, "time": clock.timestamp(), "entry": entry, **revision._asdict()}
    return json.dumps(header | {"hash": content_hash(content), "files": content})


def read_receipt(places: Places, folder: Path) -> Receipt | None:
    try:
        stored = files.read_object(places.receipt(folder), "error_validation") or {}
    except MktError:
        return None
    if stored.get("version") != VERSION:
        return None
    revision = Revision(*(as_text(stored.get(field)) for field in Revision._fields))
    digest, entry, time = (str(stored.get(field)) for field in ("hash", "entry", "time"))
    return Receipt(as_object(stored.get("files")), digest, entry, revision, time)


def receipt_of(places: Places, record: Record) -> Receipt | None:
    """None unless mkt wrote the folder, and Claude Code has not installed over it since."""
    is_ours = record.folder.is_relative_to(places.cache)
    receipt = read_receipt(places, record.folder) if is_ours else None
    if not receipt or receipt.revision.commit != record.commit:
        return None
    return receipt if record.commit or (record.last_updated or "") <= receipt.time else None


def installed_files(places: Places, record: Record, shipped: Files | None = None) -> Files:
    receipt = receipt_of(places, record)
    return fingerprint_leniently(record.folder, receipt.files if receipt else shipped or {})


def installed_hash(places: Places, record: Record) -> str:
    receipt = receipt_of(places, record)
    return receipt.hash if receipt else content_hash(fingerprint_folder(record.folder, {}))
