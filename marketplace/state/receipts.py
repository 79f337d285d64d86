"""The fingerprints of what is in a plugin's folder, and of what mkt put there."""

import json
from pathlib import Path
from typing import NamedTuple

from marketplace.content.catalog import Entry
from marketplace.model import clock
from marketplace.model.content import Files, Revision, content_hash, text_hash
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.state.fingerprints import fingerprint_folder, possible_hashes
from marketplace.state.places import Places
from marketplace.state.records import Record

VERSION = 1


class Receipt(NamedTuple):
    files: Files
    hash: str
    entry: str  # a digest of the catalog entry that it was installed from
    declares: str | None  # and one of that entry's components alone
    revision: Revision
    time: str
    listing: JsonObject  # in a seed: that entry itself


def render_receipt(content: Files, entry: Entry, revision: Revision, **more: JsonObject) -> str:
    header = {"version": VERSION, "time": clock.timestamp(), **revision._asdict(), **more}
    digests = {"entry": entry.digest, "declares": entry.declares, "hash": content_hash(content)}
    return json.dumps(header | digests | {"files": content})


def read_receipt(places: Places, folder: Path) -> Receipt | None:
    try:  # with no limit of size: it grows with the plugin, which has its own
        stored = as_object(json.loads(places.receipt(folder).read_bytes()))
    except (OSError, ValueError, RecursionError):
        return None
    if stored.get("version") != VERSION:
        return None
    revision = Revision(*(as_text(stored.get(field)) for field in Revision._fields))
    digest, entry, time = (str(stored.get(field)) for field in ("hash", "entry", "time"))
    content, listing = as_object(stored.get("files")), as_object(stored.get("listing"))
    return Receipt(content, digest, entry, as_text(stored.get("declares")), revision, time, listing)


def content_folder(plain: Path, digest: str, declares: str) -> Path:
    """The folder that is this content's own. Claude Code follows a record to such a name."""
    return plain.with_name(f"{plain.name}-{text_hash(digest + declares, 12)}")


def has_own_folder(places: Places, record: Record, receipt: Receipt) -> bool:
    plain = places.plugin(record.plugin, record.version)
    return record.folder == content_folder(plain, receipt.hash, receipt.declares or "")


def receipt_of(places: Places, record: Record) -> Receipt | None:
    """None unless mkt wrote the folder, and Claude Code has not installed over it since."""
    is_ours = record.folder.is_relative_to(places.cache)
    receipt = read_receipt(places, record.folder) if is_ours else None
    if not receipt or has_own_folder(places, record, receipt):
        return receipt
    if receipt.revision.commit != record.commit:
        return None
    return receipt if record.commit or (record.last_updated or "") <= receipt.time else None


def installed_hash(places: Places, record: Record) -> str:
    receipt = receipt_of(places, record)
    return receipt.hash if receipt else content_hash(fingerprint_folder(record.folder, {}))


def has_hash(folder: Path, receipt: Receipt | None, digest: str) -> bool:
    return digest in ([receipt.hash] if receipt else possible_hashes(folder))


def record_hashes(places: Places, record: Record) -> list[str]:
    """Those that it may have been installed with, converted line ends aside."""
    if receipt := receipt_of(places, record):
        return [receipt.hash]
    return possible_hashes(record.folder, record.last_updated) if record.folder.is_dir() else []
