"""Will this plugin load, and from where? The one answer, fitted to real starts of Claude Code."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from marketplace.content.catalog import NO_ENTRY, Entry
from marketplace.content.marketplace import Marketplace
from marketplace.content.plugin import Plugin
from marketplace.diagnose.contents import Contents, read_contents
from marketplace.diagnose.files import ignored_settings, record_problems, state_problems
from marketplace.diagnose.marketplaces import MarketplaceState, diagnose_marketplace
from marketplace.diagnose.problems import DOCTOR, Effect, Problem, any_stops, of_plugin
from marketplace.model.content import CLAUDE_MARKERS
from marketplace.model.errors import attempt
from marketplace.model.ids import PluginId, Slot
from marketplace.model.jsontext import canonical
from marketplace.model.lockfile import PluginPin
from marketplace.model.manifest import MCP_SERVERS
from marketplace.model.sources import Git, Source
from marketplace.origins.base import Origin
from marketplace.state.fingerprints import possible_hashes, source_hashes
from marketplace.state.installation import Installation
from marketplace.state.places import Places
from marketplace.state.program import claude_version
from marketplace.state.receipts import record_hashes
from marketplace.state.records import Record
from marketplace.system import files
from marketplace.system.checkouts import checkout_root


class PluginState(NamedTuple):
    id: PluginId
    slot: Slot
    record: Record | None
    folder: Path | None  # from which it loads, or would; None if it has no files
    plugin: Plugin | None
    marketplace: Marketplace | None
    is_enabled: bool
    is_chosen: bool  # whether a start here looks at this install, and no other of the plugin
    problems: list[Problem]
    pin: PluginPin | None = None  # the one in force here

    @property
    def loads(self) -> bool:
        return self.is_enabled and self.is_chosen and not any_stops(self.problems)

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.effect is not Effect.NONE]

    @property
    def entry(self) -> Entry | None:
        return self.marketplace.catalog.entries.get(self.id.name) if self.marketplace else None

    @property
    def is_in_place(self) -> bool:
        return bool(self.marketplace and self.marketplace.in_place(self.id.name))

    @property
    def version(self) -> str | None:
        declared = self.plugin.manifest.version if self.plugin else None
        if self.record and not (self.is_in_place and declared):
            return self.record.version
        return declared

    def hashes(self, places: Places) -> list[str]:
        """Those that its content may have, the likeliest first."""
        if not self.folder or not os.path.isdir(self.folder):
            return record_hashes(places, self.record) if self.record else []
        if self.marketplace and self.is_in_place:
            is_wrapped = places.is_wrapper(self.marketplace.source)
            return source_hashes(self.folder, self.folder if is_wrapped else self.marketplace.root)
        if self.record and self.record.folder == self.folder:
            return record_hashes(places, self.record)
        return possible_hashes(self.folder)


class Inspector:
    """Reads each marketplace and each folder once, however many projects and records ask."""

    def __init__(
        self, installation: Installation, running: Callable[[], str | None] = claude_version
    ) -> None:
        self._installation = installation
        self._running = running
        self._marketplaces: dict[str, MarketplaceState] = {}
        self._contents: dict[tuple[PluginId, Path, str], Contents] = {}
        # While one record is damaged, Claude Code reads none.
        damaged = (r for rs in installation.records.by_plugin.values() for r in rs if r.damage)
        found = [p for record in damaged for p in record_problems(installation, record)]
        self._unreadable = [
            problem
            for problem in (*state_problems(installation), *found)
            if problem.code in ("state-damaged", "record-damaged")
        ]

    def marketplace(self, name: str) -> MarketplaceState:
        if name not in self._marketplaces:
            self._marketplaces[name] = diagnose_marketplace(self._installation, name)
        return self._marketplaces[name]

    def contents(self, plugin: PluginId, folder: Path, record: Record | None = None) -> Contents:
        stored = None if plugin.is_internal else self.marketplace(plugin.marketplace).stored
        is_renewed = stored and self._installation.policy.vouches_for(stored.name, stored.source)
        snapshot = record.snapshot if record and not is_renewed else None
        key = plugin, folder, canonical(snapshot)
        if key not in self._contents:
            entry = stored.catalog.entries.get(plugin.name, NO_ENTRY) if stored else NO_ENTRY
            contents = read_contents(plugin, folder, entry.as_installed(snapshot), self._running)
            if contents.plugin and entry is not NO_ENTRY:
                contents.problems.extend(_server_problems(plugin, contents.plugin, entry))
            self._contents[key] = contents
        return self._contents[key]

    def own_source(self, plugin: PluginId) -> Source | None:
        """The repository or folder that it comes from, where that is not its marketplace's."""
        if not (stored := self.marketplace(plugin.marketplace).stored):
            return None
        origin = stored.catalog.entries.get(plugin.name, NO_ENTRY).origin
        if isinstance(origin, Origin) and origin.repository:
            return Git(origin.repository.url, ref=origin.repository.ref)
        return self._installation.places.wrapped(stored.source, stored.root)

    def origin_objection(self, plugin: PluginId) -> str | None:
        """Claude Code holds only marketplaces to the blocklist, so the plugin still loads."""
        policy = self._installation.policy
        source = self.own_source(plugin) if policy.blocklist else None
        return policy.origin_objection(source) if source else None

    def _origin_problems(self, plugin: PluginId) -> Iterator[Problem]:
        if cause := self.origin_objection(plugin):
            file = self._installation.records.path
            found = of_plugin(plugin, "plugin-blocked", file, cause, "Run `mkt sync`.")
            yield found._replace(effect=Effect.IMPAIRS)

    def state(self, here: Installation, plugin: PluginId, record: Record | None) -> PluginState:
        """Of one install, or of a plugin that has none. Which is chosen is not settled yet."""
        marketplace = self.marketplace(plugin.marketplace)
        stored = marketplace.stored
        in_place = stored.in_place(plugin.name) if stored else None
        folder = in_place or _cached_folder(here, plugin, record, stored)
        problems = list(record_problems(here, record)) if record else []
        if not in_place or here.registry.fault:
            problems += (problem for problem in self._unreadable if problem not in problems)
        problems += switch_problems(here, plugin, record)
        problems += (p for p in marketplace.problems if p.effect is not Effect.NONE)
        problems += _entry_problems(plugin, stored, record) if stored else ()
        contents = Contents(None, [])
        if folder and has_files(folder):
            contents = self.contents(plugin, folder, None if in_place else record)
        elif record and not in_place:
            cause = f"Its folder {folder} is missing."
            missing = of_plugin(plugin, "folder-missing", record.folder, cause, DOCTOR)
            problems.append(missing._replace(target=record))
        if not record and not (contents.plugin and _is_seeded(marketplace)):
            problems.append(_not_installed(here, plugin, loads_anyway=bool(contents.plugin)))
        slot = record.slot if record else here.slot(here.deciding_scope(plugin) or "user")
        problems += contents.problems
        is_enabled = here.is_enabled(plugin)
        state = PluginState(
            plugin, slot, record, folder, contents.plugin, stored, is_enabled, False, problems
        )
        problems += denial_problems(here, state)
        problems += self._origin_problems(plugin)
        return state


def denial_problems(here: Installation, state: PluginState) -> Iterator[Problem]:
    """Claude Code does not read mkt.toml, so the plugin still loads."""
    if not here.rules or not state.folder:
        return
    if denial := here.rules.denial(state.id, state.version, partial(state.hashes, here.places)):
        remedy = "Delete that folder." if state.id.is_in_skills_folder else "Run `mkt sync`."
        found = of_plugin(state.id, "plugin-denied", state.folder, denial.cause, remedy)
        yield found._replace(effect=Effect.IMPAIRS, target=state.record)


def has_files(folder: Path) -> bool:
    try:
        return any(name not in CLAUDE_MARKERS for name in os.listdir(folder))
    except OSError:
        return False


def switch_problems(
    here: Installation, plugin: PluginId, record: Record | None
) -> Iterator[Problem]:
    """What policy and the settings files hold against a plugin."""
    if cause := here.policy.objection(plugin, from_command=bool(record and record.command)):
        yield of_plugin(plugin, "plugin-blocked", here.records.path, cause)
    deciding = here.deciding_settings(plugin)
    if deciding and deciding.has_array_for(plugin) and plugin not in here.policy.switches:
        cause = f"{deciding.path} has an array for it, and Claude Code then does not load it."
        yield of_plugin(plugin, "switch-invalid", deciding.path, cause, "Write true there.")
    if not here.is_enabled(plugin):
        yield from (ignored_settings(s) for s in here.layers if s.flaws and s.switch(plugin))


def _cached_folder(
    here: Installation, plugin: PluginId, record: Record | None, stored: Marketplace | None
) -> Path | None:
    if record and has_files(here.readable(record.folder)):
        return here.readable(record.folder)
    versions = here.places.versions(plugin)
    seeded = (seed / versions.relative_to(here.places.root) for seed in here.places.seeds)
    if found := next(filter(None, map(files.children, seeded)), None):
        return next((f for f in found if record and f.name == record.folder.name), found[-1])
    if record:
        return record.folder
    # Only settings that are the user's own can switch on a plugin that has no record.
    scope = here.deciding_scope(plugin)
    is_own = scope in ("user", "managed") or (scope == "local" and checkout_root(here.project))
    if not is_own or not stored or here.records.by_plugin.get(plugin):
        return None
    if folder := stored.folder_of(plugin.name):
        listed = attempt(lambda: Plugin(folder, stored.catalog.entries[plugin.name]))
        version = listed.manifest.version if isinstance(listed, Plugin) else None
        return here.places.plugin(plugin, version or (stored.commit or "unknown")[:12])
    return max(files.children(versions), key=os.path.getmtime, default=None)


def _is_seeded(marketplace: MarketplaceState) -> bool:
    return bool(marketplace.registration and marketplace.registration.is_seeded)


def _not_installed(here: Installation, plugin: PluginId, *, loads_anyway: bool) -> Problem:
    settings = here.deciding_settings(plugin) or here.user
    cause = "It is declared but not installed."
    found = of_plugin(plugin, "not-installed", settings.path, cause, "Run `mkt sync`.")
    return found._replace(effect=Effect.NONE) if loads_anyway else found


def _entry_problems(
    plugin: PluginId, stored: Marketplace, record: Record | None
) -> Iterator[Problem]:
    folder = stored.folder_of(plugin.name)
    if plugin.name not in stored.catalog.entries:
        cause, remedy = f'"{stored.name}" no longer lists it.', ""
        if stored.catalog.successor(plugin.name) != plugin.name:
            remedy = "It was renamed or withdrawn: run `mkt migrate`."
        yield of_plugin(plugin, "plugin-not-found", stored.root, cause, remedy)
    elif folder and not os.path.isdir(folder) and not (record and record.survives_reload):
        cause = f"The marketplace lacks its folder {folder}."
        effect = Effect.STOPS if stored.in_place(plugin.name) else Effect.IMPAIRS  # a reload fails
        yield of_plugin(plugin, "source-missing", folder, cause)._replace(effect=effect)


def held_servers(installed: Plugin, entry: Entry) -> list[str]:
    """Those of the entry that it was installed from, which this entry has changed."""
    if installed.own or MCP_SERVERS not in installed.entry.manifest.kinds:
        return []
    then, now = installed.servers(MCP_SERVERS), Plugin(installed.folder, entry).servers(MCP_SERVERS)
    return [server for server in then if then[server] != now.get(server)]


def _server_problems(name: PluginId, installed: Plugin, entry: Entry) -> Iterator[Problem]:
    for server in held_servers(installed, entry):
        cause = f'Its entry has changed the server "{server}", so Claude Code starts neither form.'
        found = of_plugin(name, "server-held", installed.folder, cause, f"Run `mkt update {name}`.")
        yield found._replace(effect=Effect.NONE)
