"""A configuration folder: one person's settings, registrations and installs."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from marketplace.audit import contents
from marketplace.audit.catalogs import is_within
from marketplace.audit.findings import UNREADABLE, Fault, Findings
from marketplace.audit.hygiene import entry_faults, entry_source
from marketplace.audit.layers import check_row, read_layer
from marketplace.audit.lines import key_lines
from marketplace.audit.masking import inert
from marketplace.audit.sites import MarketplaceUse, PluginUse, Site, interned
from marketplace.model.catalog import Catalog
from marketplace.model.jsontext import as_text
from marketplace.model.lockfile import PluginPin
from marketplace.model.sources import Source
from marketplace.state.places import Places
from marketplace.state.receipts import read_receipt
from marketplace.state.records import Record, Records
from marketplace.state.registry import Registration, Registry, head_commit, read_catalog
from marketplace.state.settings import Settings

_DOCTOR = "Run `mkt doctor --fix` there."


class _Copy(NamedTuple):
    catalog: Catalog
    in_place: Path | None  # the folder of a local marketplace, from which its plugins load


class Home:
    def __init__(self, places: Places, findings: Findings, *, verifies: bool) -> None:
        self.places = places
        self.absent = self.unverified = 0  # how many installs lack files, or fingerprints
        self._findings = findings
        self._verifies = verifies
        self._registry, self._records = Registry(places), Records(places)
        self._former_config = self._find_former_config()
        self._copies: dict[str, _Copy] = {}
        self._inspected: dict[tuple[str, str], PluginUse] = {}
        self._layer = read_layer(Settings(places.user_settings, "user"), findings, has_lock=True)
        self._site = Site("configuration", findings.host, inert(str(places.config)), [], [])
        self._read_marketplaces()
        self.marketplaces = self._site.in_effect()
        self._installs: dict[str | None, list[tuple[Record, int]]] = defaultdict(list)
        self._read_records()

    @property
    def projects(self) -> list[str]:
        return [project for project in self._installs if project]

    def install(
        self, project: str | None, plugins: dict[str, PluginUse], pins: dict[str, PluginPin]
    ) -> list[PluginUse]:
        """A project's settings rows, joined with its install records. None is the user."""
        rows, installed = [], set()
        for record, line in self._installs.pop(project, ()):
            key = str(record.plugin)
            row = self._installed_row(record, line, pins.get(key))
            if setting := plugins.get(key) or self._layer.plugins.get(key):
                row.setting, row.locked = setting.setting, setting.locked
                row.file, row.line = setting.file, setting.line
            rows.append(row)
            installed.add(key)
        return rows + [row for key, row in plugins.items() if key not in installed]

    def site(self) -> Site:
        """Call it last: it takes in the installs of projects that were not inspected."""
        plugins = self.install(None, self._layer.plugins, self._layer.pins)
        for project in self.projects:
            for row in self.install(project, {}, {}):
                plugins.append(replace(row, setting=None, project=inert(project)))
        skills = self.places.config / "skills"
        plugins = with_skills(plugins, skills, "user", self._findings)
        return replace(self._site, plugins=plugins)

    def _find_former_config(self) -> Path:
        """Where the stored paths say that this folder is. They lie when it has been copied."""
        for name in self._registry.view:
            stored = Path(as_text(self._registry.get(name, "installLocation")) or "")
            if stored.parent.name == "marketplaces" and stored.parent.parent.name == "plugins":
                return stored.parent.parent.parent
        for record in [] if self._records.problem else self._records.all():
            stored = Path(as_text(record.fields.get("installPath")) or "")
            if stored.parts[-5:-3] == ("plugins", "cache"):
                return stored.parents[4]
        return self.places.config

    def _rebased(self, path: Path) -> Path:
        former_home = self._former_config.parent
        if self._former_config.name == ".claude" and path.is_relative_to(former_home):
            moved = self.places.config.parent / path.relative_to(former_home)
            return moved if os.path.exists(moved) else path
        return path

    def _read_marketplaces(self) -> None:
        declared, registry = dict(self._layer.declared), self._registry
        rows = self._site.marketplaces = list(declared.values())
        if registry.problem:
            self._findings.unreadable(registry.path, registry.problem)
        lines = {} if registry.problem else key_lines(registry.text, None, registry.view)
        for name, line in lines.items():
            if not (known := self._registration(name, line)) or not known.source:
                continue
            row = declared.get(name)
            if row and known.source.matches(row.source):
                del declared[name]
            else:
                is_hidden = row and not row.fault and known.source.is_fetched
                file = inert(str(registry.path))
                row = MarketplaceUse(inert(name), interned(known.source), "registered", file, line)
                row.fault = "hidden" if is_hidden else None
                rows.append(row)
            row.registered = True
            self._read_copy(known, known.source, row)
            copy = self._copies.get(name)
            check_row(name, row, self._findings, copy.catalog.name if copy else name)
        for name, row in declared.items():
            check_row(name, row, self._findings)

    def _registration(self, name: str, line: int) -> Registration | None:
        try:
            known = self._registry.find(name)
            problem = known and known.problem
        except UNREADABLE as error:
            known, problem = None, str(error)
        if problem:
            message = f'The registration of "{name}" is damaged. {problem}'
            fault = Fault.of("settings-unreadable", name, message, _DOCTOR)
            self._findings.add(fault, self._registry.path, line)
        return known

    def _read_copy(self, known: Registration, source: Source, row: MarketplaceUse) -> None:
        root = known.location
        if source.is_local:
            root = self._rebased(root)
            source = source.replace(path=str(self._rebased(Path(source.path or ""))))
        if not source.is_inline and not os.path.exists(root):
            return  # a copy of the folder may leave it out, and Claude Code fetches it again
        try:
            catalog = read_catalog(source, root)
            self._copies[known.name] = _Copy(catalog, root if source.is_local else None)
            row.commit = head_commit(root) if source.is_git else None
        except UNREADABLE as error:
            self._findings.unreadable(root, error, known.name)

    def _read_records(self) -> None:
        records = self._records
        if records.problem:
            self._findings.unreadable(records.path, records.problem)
            return
        lines = key_lines(records.text, "plugins", records.section("plugins"))
        for record in records.all():
            line = lines.get(str(record.plugin), 1)
            if record.problem:
                message = f"Claude Code lists no plugin while this record is bad: {record.problem}."
                fault = Fault.of("settings-unreadable", str(record.plugin), message, _DOCTOR)
                self._findings.add(fault, records.path, line)
            project = str(self._rebased(record.project)) if record.project else None
            self._installs[project].append((record, line))

    def _installed_row(self, record: Record, line: int, pin: PluginPin | None) -> PluginUse:
        plugin, folder = str(record.plugin), self._records.folder(record)
        if (plugin, record.version) not in self._inspected:  # all scopes share one folder
            self._inspected[plugin, record.version] = self._inspect(record, line)
        if self._verifies and os.path.isdir(folder):
            self._verify(record, folder, pin)
        return replace(self._inspected[plugin, record.version], scope=inert(record.scope))

    def _verify(self, record: Record, folder: Path, pin: PluginPin | None) -> None:
        if pin and (pin.version, pin.commit) != (record.version, record.commit):
            pin = None
        try:
            receipt = read_receipt(self.places, record)
            if receipt or pin:
                contents.verify(str(record.plugin), folder, receipt, pin, self._findings)
            else:
                self.unverified += 1
        except UNREADABLE as error:
            self._findings.unreadable(folder, error, str(record.plugin))

    def _inspect(self, record: Record, line: int) -> PluginUse:
        file, folder = inert(str(self._records.path)), self._records.folder(record)
        row = PluginUse(inert(str(record.plugin)), "", file, line, setting=False, installed=True)
        row.version, row.commit = inert(record.version), inert(record.commit or "") or None
        catalog, in_place = self._copies.get(record.plugin.marketplace, (None, None))
        entry = catalog.entries.get(record.plugin.name, {}) if catalog else {}
        plugin_root = catalog.plugin_root if catalog else None
        contents.describe_entry(row, entry, plugin_root)
        for fault in entry_faults(row.id, entry):
            self._findings.add(fault, file, line)
        source = entry_source(entry, plugin_root)
        if in_place and source and source.kind == "relative":
            own = in_place / source.path
            folder = own if is_within(own, in_place) else folder
        self.absent += not os.path.isdir(folder)
        contents.inspect(row, folder, record.entry_as_installed(entry), self._findings)
        contents.report_code(row, self._findings)
        return row


def with_skills(
    plugins: list[PluginUse], folder: Path, scope: str, findings: Findings
) -> list[PluginUse]:
    """Add the plugins in a skills folder, which are on unless the settings turn them off."""
    kept = {row.id: row for row in contents.skills_folder_plugins(folder, scope, findings)}
    for row in plugins:
        if row.id in kept:
            kept[row.id].setting = row.setting
    return [row for row in plugins if row.id not in kept] + list(kept.values())
