"""One plugin at one revision: staged from its source, or as it is installed."""

import re
from pathlib import Path
from typing import NamedTuple

from marketplace.fetch import git
from marketplace.fetch.folders import Copy
from marketplace.fetch.workspace import short_hash
from marketplace.model.content import Files, content_hash
from marketplace.model.entries import PluginSource, entry_declarations
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_text, canonical
from marketplace.model.lockfile import PluginPin
from marketplace.ops.resolving.market import Market, repository
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.plugin import Plugin
from marketplace.state.receipts import fingerprint_folder, read_receipt
from marketplace.state.records import Record

_BY_PRODUCT = r"^(\.claude|node_modules|\.venv)/|(^|/)(__pycache__/|\.DS_Store$)"
Ranges = tuple[tuple[PluginId, str], ...]  # who asks for which


class Revision(NamedTuple):
    """Which state of its source a plugin is. All None asks for the one that the catalog names."""

    commit: str | None = None
    release: str | None = None
    download: str | None = None

    @classmethod
    def of_pin(cls, pin: PluginPin) -> "Revision":
        return cls(pin.commit, pin.release, pin.download)

    @classmethod
    def of_record(cls, record: Record) -> "Revision":
        commit = record.commit if git.is_commit(record.commit) else None
        return cls(commit, as_text(record.fields.get("resolvedVersion")))


class Listed(NamedTuple):
    """A plugin as a marketplace offers it."""

    id: PluginId
    market: Market
    entry: JsonObject
    source: PluginSource

    @property
    def is_in_place(self) -> bool:
        """Claude Code reads it from the user's own folder, not from the cache."""
        return self.source.kind == "relative" and self.market.source.is_local

    @property
    def digest(self) -> str:
        """Of all that the entry says about what gets installed."""
        said = (
            entry_declarations(self.entry, self.source),
            self.source.label,
            self.entry.get("version"),
        )
        return short_hash(canonical(said))

    @property
    def runs_command(self) -> bool:
        return self.source.kind == "command" or "headersHelper" in self.entry

    def repository(self, session: Session) -> git.Repository | None:
        if self.source.is_git:
            url, shorthand = self.source.location, self.source.is_shorthand
            return git.Repository(session.workspace, url, shorthand=shorthand)
        from_git = self.source.kind == "relative" and self.market.source.is_git
        return repository(session, self.market.source) if from_git else None


class Package(NamedTuple):
    listed: Listed
    plugin: Plugin
    version: str
    revision: Revision
    copy: Copy | None = None  # None for one that is already installed
    producer: Path | None = None  # the folder that its command printed
    is_pinned: bool = False

    @property
    def hash(self) -> str:
        """Of a staged one. The user's own folder also holds by-products, and maybe the lock."""
        assert self.copy
        content = self.copy.files
        if self.listed.is_in_place:
            content = {path: content[path] for path in content if not re.search(_BY_PRODUCT, path)}
        return content_hash(content)

    @property
    def release(self) -> str:
        """The version that ranges are checked against."""
        return (
            (self.revision.commit and self.revision.release) or self.plugin.version or self.version
        )

    def fits(self, ranges: Ranges) -> bool:
        if not ranges:
            return True
        from marketplace.model.ranges import satisfies

        return all(satisfies(self.release, asked) for _, asked in ranges)


def describe_ranges(ranges: Ranges) -> str:
    return " and ".join(f"{dependent} needs {asked}" for dependent, asked in ranges)


def installed_plugin(config: Configuration, record: Record, entry: JsonObject) -> Plugin:
    return Plugin(config.records.folder(record), record.entry_as_installed(entry))


def installed_files(config: Configuration, record: Record, shipped: Files | None = None) -> Files:
    receipt = read_receipt(config.places, record)
    return fingerprint_folder(
        config.records.folder(record), receipt.files if receipt else shipped or {}
    )


def command_text(source: PluginSource) -> str:
    return source.location + "\n[mode: link]" * (source.fields.get("mode") == "link")
