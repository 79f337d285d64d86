"""One plugin at one revision: staged from its source, or as it is installed."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from marketplace.content.catalog import Entry
from marketplace.content.marketplace import Marketplace
from marketplace.content.plugin import Plugin
from marketplace.fetch.folders import Copy
from marketplace.model import ranges
from marketplace.model.content import Files, Revision, content_hash, without_by_products
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import PluginPin
from marketplace.model.manifest import Dependency
from marketplace.model.sources import Git
from marketplace.origins.base import Origin
from marketplace.state.records import Record

Ranges = tuple[tuple[PluginId, str], ...]  # who asks for which


class Offer(NamedTuple):
    """A plugin as a marketplace lists it."""

    id: PluginId
    marketplace: Marketplace
    entry: Entry
    origin: Origin
    is_installed: bool = False  # whether the entry is a record's, and only to keep that record by

    @property
    def is_in_place(self) -> bool:
        return self.marketplace.in_place(self.id.name) is not None

    @property
    def can_be_held(self) -> bool:
        """Claude Code reads the others from a folder of the user's, or runs their command again."""
        return not self.is_in_place and not (self.origin.program and self.origin.program.remembered)

    @property
    def repository(self) -> Git | None:
        """The one that holds its files and tags."""
        source = self.marketplace.source
        if self.entry.folder and isinstance(source, Git):
            return source
        return self.origin.repository


def offer_in(marketplace: Marketplace, plugin: PluginId, former: Iterable[str] = ()) -> Offer:
    """`former` are names that the plugin has had, for a catalog of an earlier time."""
    catalog = marketplace.catalog
    name = next((name for name in (plugin.name, *former) if name in catalog.entries), plugin.name)
    entry = catalog.require_entry(name, plugin.marketplace)
    if not plugin.is_valid:
        message = "A name starts with a letter or digit and holds only those, '.', '_' and '-'."
        raise MktError("invalid_plugin_id", message)
    return Offer(plugin, marketplace, entry, entry.require_origin())


class Package(NamedTuple):
    offer: Offer
    plugin: Plugin
    version: str
    revision: Revision
    content: Copy | Record  # staged files, or the install that already has them
    producer: Path | None = None  # the folder that its command printed
    pin: PluginPin | None = None  # the one that it satisfies
    is_as_installed: bool = False  # whether it is known to be what its record was installed with

    @property
    def id(self) -> PluginId:
        return self.offer.id

    @property
    def staged(self) -> Copy | None:
        return self.content if isinstance(self.content, Copy) else None

    @property
    def needs(self) -> list[Dependency]:
        return self.plugin.manifest.needs(self.id)

    @property
    def release(self) -> str:
        """The version that ranges are checked against."""
        tagged = self.revision.release if self.revision.commit else None
        return tagged or self.plugin.manifest.version or self.version

    def hash_of(self, files: Files) -> str:
        return content_hash(without_by_products(files) if self.offer.is_in_place else files)

    def fits(self, asked: Ranges) -> bool:
        return all(ranges.satisfies(self.release, text) for _, text in asked)


def describe_ranges(asked: Ranges) -> str:
    return " and ".join(f"{dependent} needs {text}" for dependent, text in asked)
