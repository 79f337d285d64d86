"""What every kind of origin must be able to say and do."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from marketplace.fetch import modes
from marketplace.fetch.folders import Copy
from marketplace.fetch.workspace import Workspace
from marketplace.model.content import Revision
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.policy import Policy
from marketplace.model.shapes import Shape
from marketplace.model.sources import Git, Remote, Source

INVALID_ENTRY = "This plugin's marketplace entry is invalid"


class MarketplaceFiles(Protocol):
    @property
    def source(self) -> Source: ...
    @property
    def root(self) -> Path: ...
    @property
    def commit(self) -> str | None: ...
    @property
    def is_staged(self) -> bool: ...
    def leaves_out(self, folder: str) -> bool: ...


class Order(NamedTuple):
    """All that fetching one plugin may need."""

    plugin: PluginId
    revision: Revision
    marketplace: MarketplaceFiles
    others: Sequence["Origin"]  # of the plugins that are fetched at the same time
    workspace: Workspace
    policy: Policy
    config: Path  # where a headersHelper runs
    private: Collection[Path]  # what no copy may take in
    marketplace_headers: Callable[[], dict[str, str]]
    is_wrapped: bool  # whether its folder is a link that mkt made, which may lead anywhere


class Delivery(NamedTuple):
    copy: Copy
    revision: Revision
    fallback_version: str  # for a plugin that declares none
    producer: Path | None = None  # the folder that its command printed
    caveat: str | None = None


class Program(NamedTuple):
    """A command that fetching would run, as it is shown for consent."""

    command: str
    shown: dict[str, str]
    remembered: str | None = None  # what a record keeps, where consent outlasts the run


class Origin(ABC):
    repository: Git | None = None  # the plugin's own
    program: Program | None = None
    asked: str | None = None  # the ref, version or hash that the entry asks for
    is_linked: bool = False  # whether its files stay where they are, behind links

    @abstractmethod
    def __str__(self) -> str: ...

    @property
    @abstractmethod
    def server(self) -> Remote | None:
        """Whom fetching it contacts, apart from its marketplace."""

    @property
    @abstractmethod
    def missing_pin(self) -> str | None:
        """The field that would fix its content, if the entry lacks that."""

    @abstractmethod
    def fetch(self, order: Order) -> Delivery: ...

    def published_versions(self, workspace: Workspace) -> list[str]:
        """The newest first, for a kind that has versions and no repository to find them in."""
        return []

    @property
    def label(self) -> str:
        """With what the entry asks for, so that a lock notices when that changes."""
        return f"{self}@{self.asked}" if self.asked else str(self)


class SourceType(NamedTuple):
    shape: Shape
    parse: Callable[[JsonObject, JsonObject], Origin]  # given a source of that shape, and its entry


def invalid(problem: str) -> MktError:
    return MktError("error_validation", f"{INVALID_ENTRY}: {problem}.")


def inside_path(path: str) -> str:
    """A clean relative path that cannot leave its root."""
    if ".." in path.split("/") or re.search(r"^/|^[A-Za-z]:|[\\\0\n]", path):
        message = f'the path "{path}" leads out of its marketplace or repository.'
        raise MktError("marketplace_entry_path_refused", message)
    return posixpath.normpath(path)


def folder_in(root: Path, path: str, if_absent: MktError) -> Path:
    disk = modes.disk()
    folder, real_root = Path(disk.resolve(root / path)), disk.resolve(root)
    if not folder.is_relative_to(real_root):
        message = f"Its folder {path} is a link that leads out."
        raise MktError("marketplace_entry_path_refused", message)
    if not folder.is_dir():
        raise if_absent
    return root / folder.relative_to(real_root)
