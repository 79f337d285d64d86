"""mkt.lock: sorted TOML that pins marketplaces and plugins, the same bytes on any machine."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

from marketplace.model.content import COMMIT, HASH, Revision
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import BOM, present
from marketplace.model.sources import Source, Url

VERSION = 2
_HEADER = "# Written by `mkt lock`. Commit it; `mkt sync --locked` installs exactly this.\n"
_FORMATS = {
    "commit": COMMIT,
    "hash": HASH,
    "download": "[0-9a-f]{64}",
    "catalog": "[0-9a-f]{64}",
    "entry": "[0-9a-f]{24}",
    "listed": COMMIT,
    "release": "[0-9A-Za-z][0-9A-Za-z.+-]*",
}


class MarketplacePin(NamedTuple):
    source: str
    commit: str | None = None
    catalog: str | None = None  # its SHA-256

    @property
    def state(self) -> tuple[str | None, str | None]:
        return self.commit, self.catalog


class PluginPin(NamedTuple):
    source: str  # only ever compared: where a plugin comes from is its catalog's to say
    version: str
    hash: str
    commit: str | None = None
    release: str | None = None
    download: str | None = None
    entry: str | None = None  # a digest of the components that its catalog entry declares
    listed: str | None = None  # the marketplace's commit, or catalog, that has that entry
    held: str | None = None  # what `mkt pin` asked for; no upgrade moves it

    @property
    def revision(self) -> Revision:
        return Revision(self.commit, self.release, self.download)

    def listing(self, source: Source) -> MarketplacePin | None:
        """The state of its marketplace in which to find its entry."""
        if isinstance(source, Url):
            return MarketplacePin("", catalog=self.listed) if self.listed else None
        commit = self.listed or self.commit
        return MarketplacePin("", commit=commit) if commit else None

    @property
    def needs_listing(self) -> bool:
        """A relative plugin's own commit has its entry too."""
        return not self.source.startswith("./") or bool(self.release)


class Lock(NamedTuple):
    marketplaces: Mapping[str, MarketplacePin] = {}
    plugins: Mapping[PluginId, PluginPin] = {}

    def with_pins(self, newer: "Lock") -> "Lock":
        return Lock({**self.marketplaces, **newer.marketplaces}, {**self.plugins, **newer.plugins})

    def without_plugins(self, plugins: Collection[PluginId]) -> "Lock":
        return self._replace(
            plugins={p: pin for p, pin in self.plugins.items() if p not in plugins}
        )

    def of_marketplaces(self, is_kept: Callable[[str], bool]) -> "Lock":
        return Lock(
            {name: pin for name, pin in self.marketplaces.items() if is_kept(name)},
            {plugin: pin for plugin, pin in self.plugins.items() if is_kept(plugin.marketplace)},
        )

    def trimmed(self, declared: Collection[str]) -> "Lock":
        """Without the marketplaces that are neither declared nor used."""
        used = {plugin.marketplace for plugin in self.plugins}
        return self.of_marketplaces(lambda name: name in used or name in declared)

    def with_plugin_renamed(self, old: PluginId, new: PluginId) -> "Lock":
        return self._replace(plugins={new if p == old else p: v for p, v in self.plugins.items()})

    def with_marketplace_renamed(self, old: str, new: str) -> "Lock":
        renamed = {new if name == old else name: pin for name, pin in self.marketplaces.items()}
        return self._replace(marketplaces=renamed)


Pin = TypeVar("Pin", MarketplacePin, PluginPin)


def parse_lock(text: str, origin: object) -> Lock:
    import tomllib

    try:
        data = tomllib.loads(text.removeprefix(BOM))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        if has_conflict_markers(text):
            message = (
                f"Cannot use {origin}: it has merge conflict markers. `mkt lock` resolves them."
            )
            raise MktError("lock_invalid", message) from None
        raise _invalid(origin, f"it is not valid TOML: {error}") from None
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise _invalid(origin, "it has no version")
    if version > VERSION:
        message = f"{origin} has format version {version}, from a newer mkt. Upgrade mkt."
        raise MktError("lock_too_new", message)
    marketplaces, plugins = _pins(data.get("marketplaces", {}), MarketplacePin, origin), {}
    for key, pin in _pins(data.get("plugins", {}), PluginPin, origin).items():
        shared = marketplaces.get((plugin := PluginId.parse(key)).marketplace)
        # In version 1, all entries came from one state of their marketplace.
        if (
            version == 1
            and shared
            and pin.needs_listing
            and not shared.source.startswith("settings:")
        ):
            pin = pin._replace(listed=shared.commit or shared.catalog)
        plugins[plugin] = pin
    return Lock(marketplaces, plugins)


def has_conflict_markers(text: str) -> bool:
    return bool(re.search("^(<{7}|>{7}) ", text, re.MULTILINE))


def render_lock(lock: Lock) -> str:
    import tomli_w

    tables = {
        table: {str(key): present(**pins[key]._asdict()) for key in sorted(pins, key=str)}
        for table, pins in lock._asdict().items()
        if pins
    }
    return _HEADER + tomli_w.dumps({"version": VERSION, **tables})


def _pins(table: Any, kind: type[Pin], origin: object) -> dict[str, Pin]:
    if not isinstance(table, dict) or not all(isinstance(row, dict) for row in table.values()):
        raise _invalid(origin, "its marketplaces and plugins must be tables")
    pins = {}
    for name, row in table.items():
        for field in kind._fields:
            value = row.get(field)
            if value is None and field in kind._field_defaults:
                continue
            if not isinstance(value, str) or not re.fullmatch(_FORMATS.get(field, "(?s).+"), value):
                raise _invalid(origin, f'"{field}" of {name} is missing or malformed')
        pins[name] = kind(*(row.get(field) for field in kind._fields))
    return pins


def _invalid(origin: object, cause: str) -> MktError:
    advice = "Restore it from version control, or delete it and run `mkt lock`."
    return MktError("lock_invalid", f"Cannot use {origin}: {cause}. {advice}")
