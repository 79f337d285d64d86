"""The inventory: each place that was inspected, with its marketplaces and plugins."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from marketplace.audit.masking import inert
from marketplace.model.sources import Source

Kind = Literal["checkout", "configuration", "catalog", "seed", "policy"]


class SharedSource:
    """A fleet repeats few sources. As one object each, whatever is said of them can be cached."""

    def __init__(self, source: Source) -> None:
        self.value = source
        self.label = inert(str(source))


_SOURCES: dict[str, SharedSource] = {}


class Code(Struct, frozen=True, gc=False):
    kind: str
    name: str
    command: str


class MarketplaceUse(Struct, rename="camel", omit_defaults=True, gc=False):
    name: str
    source: SharedSource
    scope: str  # a settings scope, "registered", "implied" or "catalog"
    file: str
    line: int | None
    registered: bool = False
    commit: str | None = None
    fault: str | None = None  # why it is of no use under any policy: refused, hidden or invalid
    status: str = ""  # ok, blocked, or a fault


class Pin(Struct, frozen=True, gc=False):
    version: str
    hash: str


class PluginUse(Struct, rename="camel", omit_defaults=True, gc=False):
    id: str
    scope: str
    file: str
    line: int | None
    setting: bool | None  # what the settings say, policy aside
    installed: bool
    enabled: bool | None = None  # with policy; None where its project was not inspected
    status: str = ""  # ok, undeclared, blocked, or its marketplace's fault
    loads: bool | None = None  # whether a start there loads it; None without the user's files
    locked: bool = False
    project: str | None = None
    version: str | None = None
    commit: str | None = None
    hash: str | None = None  # of its content, as a lock spells it
    other_hashes: tuple[str, ...] = ()  # without a receipt: others that it may have come with
    pin: Pin | None = None  # where the lock has other content than the install
    is_absent: bool = False  # whether its folder is known to be gone
    source: str | None = None
    repository: SharedSource | None = None  # or folder; where that is not its marketplace's
    description: str | None = None
    license: str | None = None
    code: tuple[Code, ...] = ()

    def set_hashes(self, possible: Sequence[str], *, is_known: bool = True) -> None:
        distinct = tuple(dict.fromkeys(possible))
        self.hash = next(iter(distinct), None) if is_known else None
        self.other_hashes = distinct[1:] if is_known else distinct

    @property
    def marketplace(self) -> str:
        return self.id.partition("@")[2]

    @property
    def may_load(self) -> bool:
        """An undeclared marketplace may well be known to whoever opens the checkout."""
        return self.enabled is not False and self.status in ("ok", "undeclared")


class Site(Struct, omit_defaults=True, gc=False):
    kind: Kind
    host: str
    path: str
    marketplaces: list[MarketplaceUse]
    plugins: list[PluginUse]
    files: tuple[str, ...] = ()  # of a policy: the main file and its drop-ins
    team: str | None = None  # its top folder under the audited path
    commit: str | None = None  # of a bare repository, the one that was read

    def in_effect(self) -> dict[str, MarketplaceUse]:
        """Rows are in order of rank, but plugins come from what is registered."""
        chosen: dict[str, MarketplaceUse] = {}
        for row in self.marketplaces:
            rival = chosen.get(row.name)
            outranks = not rival or (row.registered and not rival.registered)
            if row.fault != "invalid" and outranks:
                chosen[row.name] = row
        return chosen


class Impact(Struct, frozen=True, gc=False):
    change: Literal["loses", "gains"]
    plugin: str
    host: str
    site: str
    reason: str
    team: str | None = None


class Host(Struct, rename="camel", gc=False):
    name: str
    created_at: str  # when it was audited
    policy: str | None  # a digest of its managed settings and mkt.toml; None if it has neither
    stale: bool = False
    other_policy: bool = False  # than most hosts have
    bans: list[str] | None = None  # None where its snapshot does not say
    lacks: list[str] = []  # the bans that it should have too


class Pointer(NamedTuple):
    """A plugin whose files lie elsewhere."""

    row: PluginUse
    site: Site
    path: Path  # where its catalog file or its project can be read


def shared(source: Source) -> SharedSource:
    key = repr(source)
    return _SOURCES.get(key) or _SOURCES.setdefault(key, SharedSource(source))
