"""The fingerprints of what is in a plugin's folder, and of what mkt put there."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from marketplace.model import clock
from marketplace.model.content import MARKERS, Files, content_hash, fingerprint
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.state.places import Places
from marketplace.state.records import Record
from marketplace.system import files

VERSION = 1


class Receipt(NamedTuple):
    files: Files
    hash: str
    entry: str  # a digest of the catalog entry that it was installed from
    release: str | None
    download: str | None


def render_receipt(content: Files, entry: str, revision: JsonObject) -> str:
    header = {"version": VERSION, "time": clock.timestamp(), "entry": entry, **revision}
    return json.dumps(header | {"hash": content_hash(content), "files": content})


def read_receipt(places: Places, record: Record) -> Receipt | None:
    """None unless mkt wrote the folder, and Claude Code has not installed over it since."""
    try:
        path = places.receipt(places.plugin(record.plugin, record.version))
        stored = files.read_object(path, "error_validation") or {}
    except MktError:
        return None
    if stored.get("version") != VERSION or stored.get("commit") != record.commit:
        return None
    if not record.commit and str(record.fields.get("lastUpdated")) > str(stored.get("time")):
        return None
    return Receipt(
        as_object(stored.get("files")),
        str(stored.get("hash")),
        str(stored.get("entry")),
        as_text(stored.get("release")),
        as_text(stored.get("download")),
    )


def fingerprint_folder(folder: Path, shipped: Files) -> Files:
    """Leaves out Claude Code's markers, and Node packages and bytecode that were not `shipped`."""
    import hashlib

    ignored = set(MARKERS)
    if not any(path.partition("/")[0] == "node_modules" for path in shipped):
        ignored.add("node_modules")
    found: Files = {}
    pending = [(str(folder), "")] if folder.is_dir() else []
    for parent, prefix in pending:
        with os.scandir(parent) as entries:
            for entry in entries:
                path = prefix + entry.name
                by_product = entry.name == ".git" or prefix.endswith("__pycache__/")
                if path in ignored or (by_product and path not in shipped):
                    continue
                if entry.is_symlink():
                    found[path] = f"link:{os.readlink(entry)}"
                elif entry.is_dir():
                    pending.append((entry.path, f"{path}/"))
                elif entry.is_file():
                    with open(entry, "rb", buffering=0) as file:
                        digest = hashlib.file_digest(file, "sha256").hexdigest()
                    found[path] = fingerprint(digest, entry.stat().st_mode)
    return found
