"""The entry for somebody else's plugin, with a note in its metadata of where that came from."""

import re
from typing import Any, NamedTuple

from marketplace.content.catalog import Entry
from marketplace.content.risks import entry_risks
from marketplace.model import schema, shapes
from marketplace.model.content import text_hash
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, canonical, present
from marketplace.model.manifest import Dependency, parse_manifest, renamed_dependencies
from marketplace.model.sources import Remote, parse_source
from marketplace.model.text import redact
from marketplace.resolve.package import Offer, Package

FORMAT = 1
# Copied once, and then the curator's to edit.
_PRESENTATION = (
    "description", "displayName", "author", "homepage", "repository", "license", "keywords",
    "category", "tags", "relevance",
)  # fmt: skip
_SET_APART = ("name", "source", "headers", "metadata", "$schema")
_FOLLOWED = [field for field in schema.ENTRY_FIELDS if field not in (*_PRESENTATION, *_SET_APART)]
_URL = r'https?://[^\s"]+'
_NOTE = shapes.record(
    {"upstream": shapes.OBJECT, "declared": shapes.table(shapes.STRING)}, "upstream"
)


class Note(NamedTuple):
    upstream: Remote  # the marketplace, or the plugin's own repository
    declared: dict[str, str]  # a digest of each field as upstream had it, to tell who edited which
    dependencies: tuple[Dependency, ...]  # its plugin.json's, so that `remove` need not fetch it


def note_of(entry: Entry) -> Note | None:
    written = as_object(entry.written.get("metadata")).get("mkt")
    if written is None:
        return None
    if as_object(written).get("format") != FORMAT:
        message = f"Its metadata.mkt does not have format {FORMAT}. A newer mkt may read it."
        raise MktError("error_validation", message)
    shapes.require(_NOTE(written), "error_validation", "Its metadata.mkt is invalid")
    upstream = parse_source(written["upstream"])
    if not isinstance(upstream, Remote):
        raise MktError("invalid_source", f"Its upstream, {upstream}, is no repository or URL.")
    return Note(upstream, written.get("declared", {}), parse_manifest(written).dependencies)


def declared_by(offer: Offer, catalog_name: str) -> JsonObject:
    """What an upstream entry says of how the plugin runs, as another catalog must say it."""
    written = renamed_dependencies(offer.entry.written, offer.id.marketplace, catalog_name)
    return followed(written)


def followed(entry: JsonObject) -> JsonObject:
    return {field: value for field, value in entry.items() if field in _FOLLOWED}


def digests(fields: JsonObject) -> dict[str, str]:
    return {field: _digest(value) for field, value in fields.items()}


def first_entry(package: Package) -> JsonObject:
    """Its `source` is still upstream's."""
    written = package.offer.entry.written
    entry = present(name=package.id.name, description=package.plugin.manifest.description)
    shown = entry | {field: value for field, value in written.items() if field in _PRESENTATION}
    public = {field: value for field, value in shown.items() if not _is_secret(field, value)}
    return public | {"source": written["source"]}


def require_public(ours: JsonObject, taken: JsonObject) -> None:
    """Of what `taken` brings from upstream. What the curator wrote in `ours` is their business."""
    for field, value in followed(taken).items():
        if value != ours.get(field) and _is_secret(field, value):
            cause = f'"{field}" in its entry holds a credential, which would be committed here.'
            advice = "Tell its publisher, or keep this entry by hand."
            raise MktError("secret_in_source", f"{cause} {advice}")


def merged(ours: JsonObject, theirs: JsonObject, base: dict[str, str]) -> JsonObject:
    """`ours`, with each field that upstream has changed since `base`."""
    result, our_digests, their_digests = dict(ours), digests(followed(ours)), digests(theirs)
    moved = [field for field in theirs | base if their_digests.get(field) != base.get(field)]
    for field in moved:
        if our_digests.get(field) not in (base.get(field), their_digests.get(field)):
            cause = f'"{field}" in its entry was edited both here and upstream.'
            raise MktError("conflict", f"{cause} `mkt catalog add --replace` takes upstream's.")
        if field in theirs:
            result[field] = theirs[field]
        else:
            result.pop(field, None)
    return result


def with_note(
    entry: JsonObject, upstream: Remote, declared: JsonObject, package: Package
) -> JsonObject:
    listed = package.offer.entry.manifest.dependencies
    dependencies = [
        present(name=plugin.name, marketplace=plugin.marketplace or None, version=asked)
        for plugin, asked in package.plugin.manifest.dependencies
        if (plugin, asked) not in listed
    ]
    note = present(
        format=FORMAT,
        upstream=upstream.to_json(),
        declared=digests(declared) or None,
        dependencies=dependencies or None,
    )
    return entry | {"metadata": as_object(entry.get("metadata")) | {"mkt": note}}


def _is_secret(field: str, value: Any) -> bool:
    found = entry_risks(Entry({field: value}))
    is_token = any(risk.rule == "secret-in-plugin" and risk.severity != "note" for risk in found)
    return is_token or any(map(_has_password, re.findall(_URL, canonical(value))))


def _has_password(url: str) -> bool:
    return "${" not in url and redact(url) != url


def _digest(value: Any) -> str:
    return text_hash(canonical(value), 12)
