"""A configuration folder: one person's settings, registrations and installs."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from marketplace.audit import contents
from marketplace.audit.findings import UNREADABLE, Findings
from marketplace.audit.hygiene import entry_breaches
from marketplace.audit.inventory import MarketplaceUse, Pin, PluginUse, Site, shared
from marketplace.audit.lines import key_lines
from marketplace.audit.masking import inert
from marketplace.audit.settings_files import SettingsRows, check_row, read_settings
from marketplace.diagnose.files import record_problems, state_problems
from marketplace.diagnose.loading import plugins_here
from marketplace.diagnose.plugins import Inspector, PluginState
from marketplace.diagnose.problems import Problem
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.lockfile import PluginPin
from marketplace.model.sources import Git, matches
from marketplace.state.fingerprints import has_lost_links
from marketplace.state.installation import Installation, read_lock
from marketplace.state.places import Places
from marketplace.state.program import claude_version
from marketplace.state.receipts import receipt_of
from marketplace.state.records import Record
from marketplace.system import native

_ABSENCES = ("folder-missing", "marketplace-missing", "path-moved", "source-missing")


class Configuration:
    def __init__(
        self,
        places: Places,
        policy: Mapping[Path, JsonObject],
        findings: Findings,
        *,
        is_live: bool,
        verifies: bool,
    ) -> None:
        """One that is not live may be a copy, made elsewhere and without its folders."""
        self.absent = self.unverified = 0  # how many installs lack files, or fingerprints
        self._findings, self._verifies = findings, verifies
        self._is_whole = is_live or (places.cache.exists() and places.marketplaces.exists())
        self._installation = installation = _open(places, policy)
        self._inspector = Inspector(installation, claude_version if is_live else lambda: None)
        self._user = read_settings(installation.user, findings, read_lock)
        self._site = Site("configuration", findings.host, inert(str(places.config)), [], [])
        if not is_live and (root := installation.user.get("env", "CLAUDE_CODE_PLUGIN_CACHE_DIR")):
            message = f"{places.user_settings} moves its plugins to {root}."
            findings.warnings.append(f"{message} They are audited only if that folder is named.")
        self._read_marketplaces()
        self.marketplaces = self._site.in_effect()
        self._lines: dict[str, int] = {}
        self._unvisited: dict[Path, list[Record]] = {}
        self._read_records()
        self._described: dict[tuple[PluginId, Path | None], PluginUse] = {}
        self._anywhere = plugins_here(installation, self._inspector)

    @property
    def projects(self) -> list[Path]:
        return list(self._unvisited)

    def project_rows(self, project: Path, settings: SettingsRows) -> list[PluginUse]:
        """What a project names or has installed, and what loads otherwise there than elsewhere."""
        self._unvisited.pop(project, None)
        usual = {(s.id, s.folder, s.loads, len(s.problems)) for s in self._anywhere}
        own = [
            state
            for state in plugins_here(self._installation.in_project(project), self._inspector)
            if state.slot.project
            or str(state.id) in settings.plugins
            or (state.id, state.folder, state.loads, len(state.problems)) not in usual
        ]
        return self._rows(own, settings)

    def site(self) -> Site:
        """Call it last: it takes in the installs of projects that were not inspected."""
        plugins = self._rows([s for s in self._anywhere if not s.slot.project], self._user)
        for project, records in self._unvisited.items():
            for record in records:
                state = self._inspector.state(self._installation, record.plugin, record)
                row = self._installed_row(state, None)
                plugins.append(replace(row, setting=None, project=inert(str(project))))
        return replace(self._site, plugins=plugins)

    def _rows(self, states: list[PluginState], settings: SettingsRows) -> list[PluginUse]:
        """The installs, joined with the rows of the settings that name them."""
        rows, unjoined = [], dict(settings.plugins)
        for state in states:
            key = str(state.id)
            named = settings.plugins.get(key) or self._user.plugins.get(key)
            if state.record or state.plugin:
                row = self._installed_row(state, settings.pins.get(state.id))
            elif named:
                row = replace(named)
            else:
                continue  # only policy names it, which the judge sees to
            if named:
                row.setting, row.locked = named.setting, named.locked
                row.file, row.line = named.file, named.line
            if key in settings.plugins and state.is_chosen and not state.slot.project:
                row.scope = settings.plugins[key].scope
            row.loads = state.loads if self._is_whole else None
            for problem in state.errors if state.is_enabled and state.is_chosen else ():
                self._report(problem)
            unjoined.pop(key, None)
            rows.append(row)
        return rows + [replace(row, loads=False) for row in unjoined.values()]

    def _report(self, problem: Problem) -> None:
        """Damage to the settings and the state files has been reported with its line."""
        is_reported = problem.code.endswith("-damaged") or problem.code == "settings-invalid"
        if not is_reported and (self._is_whole or problem.code not in _ABSENCES):
            self._findings.add_problem(problem)

    def _read_marketplaces(self) -> None:
        declared, registry = dict(self._user.marketplaces), self._installation.registry
        rows = self._site.marketplaces = list(declared.values())
        if registry.fault:
            self._findings.unreadable(registry.path, registry.fault)
        lines = {} if registry.fault else key_lines(registry.text, None, registry.view)
        for name, line in lines.items():
            _, source, _, stored, problems = self._inspector.marketplace(name)
            codes = {problem.code: problem for problem in problems}
            for code in codes.keys() & {"registration-damaged", "catalog-unreadable"}:
                self._findings.add_problem(
                    codes[code], line if code == "registration-damaged" else None
                )
            if not source:
                continue
            if name in declared and matches(source, declared[name].source.value):
                row = declared.pop(name)
            else:
                row = MarketplaceUse(
                    inert(name), shared(source), "registered", inert(str(registry.path)), line
                )
                is_hidden = name in declared and "registration-hidden" in codes
                row.fault = "hidden" if is_hidden else None
                rows.append(row)
            row.registered = True
            row.commit = stored.commit if stored and isinstance(source, Git) else None
            check_row(name, row, self._findings, stored.catalog.name if stored else name)
        for name, row in declared.items():
            check_row(name, row, self._findings)

    def _read_records(self) -> None:
        records = self._installation.records
        if records.fault:
            self._findings.unreadable(records.path, records.fault)
            return
        self._lines = key_lines(records.text, "plugins", records.section("plugins"))
        for problem in state_problems(self._installation):
            if problem.code == "record-damaged":
                self._findings.add_problem(problem, self._lines.get(problem.subject))
        for record in records.all():
            for problem in record_problems(self._installation, record) if record.damage else ():
                self._findings.add_problem(problem, self._lines.get(str(record.plugin)))
            if record.slot.project:
                self._unvisited.setdefault(record.slot.project, []).append(record)

    def _installed_row(self, state: PluginState, pin: PluginPin | None) -> PluginUse:
        if (state.id, state.folder) not in self._described:  # scopes often share one folder
            self._described[state.id, state.folder] = self._describe(state)
        if self._verifies and state.record and os.path.isdir(state.record.folder):
            self._verify(state.record, pin)
        row = replace(self._described[state.id, state.folder], scope=state.slot.scope)
        if pin and pin.hash != row.hash:
            row.pin = Pin(inert(pin.version), pin.hash)
        return row

    def _describe(self, state: PluginState) -> PluginUse:
        if state.id.is_in_skills_folder:
            row = contents.skills_row(state, self._findings)
        else:
            row = self._describe_install(state)
        try:
            self._add_hashes(row, state)
        except UNREADABLE as error:
            self._findings.unreadable(state.folder, error, row.id)
        return row

    def _add_hashes(self, row: PluginUse, state: PluginState) -> None:
        places = self._installation.places
        is_as_shipped = native.HAS_MODES_AND_LINKS and not (
            state.folder and has_lost_links(state.folder)
        )
        is_known = is_as_shipped or bool(state.record and receipt_of(places, state.record))
        row.set_hashes(state.hashes(places), is_known=is_known)

    def _describe_install(self, state: PluginState) -> PluginUse:
        file, line = inert(str(self._installation.records.path)), self._lines.get(str(state.id), 1)
        row = PluginUse(
            inert(str(state.id)), "", file, line, setting=False, installed=bool(state.record)
        )
        row.version = inert(state.version or "") or None
        row.commit = inert(state.record.commit) if state.record and state.record.commit else None
        if state.entry:
            contents.describe_entry(row, state.entry)
            if source := self._inspector.own_source(state.id):
                row.repository = shared(source)
            for breach in entry_breaches(row.id, state.entry):
                self._findings.add(breach, file, line)
        if not state.folder or not os.path.isdir(state.folder):
            self.absent += 1
            row.is_absent = self._is_whole
        contents.inspect(row, state.plugin, state.problems, self._findings)
        return row

    def _verify(self, record: Record, pin: PluginPin | None) -> None:
        if pin and (pin.version, pin.commit) != (record.version, record.commit):
            pin = None
        try:
            receipt = receipt_of(self._installation.places, record)
            if receipt or pin:
                contents.verify(str(record.plugin), record.folder, receipt, pin, self._findings)
            else:
                self.unverified += 1
        except UNREADABLE as error:
            self._findings.unreadable(record.folder, error, str(record.plugin))


def _open(places: Places, policy: Mapping[Path, JsonObject]) -> Installation:
    """Seen from no project. The stored paths tell whether the folder has been copied here."""
    installation = Installation(places, places.root, managed_documents=policy)
    registered = [] if installation.registry.fault else installation.registry.all()
    installs = [] if installation.records.fault else installation.records.all()
    for path in (*(r.recorded_path for r in registered), *(r.recorded_path for r in installs)):
        former, found, _ = (path or "").partition(f"{os.sep}.claude{os.sep}plugins{os.sep}")
        if found and Path(former) != places.config.parent:
            moved = Places(places.config, places.root, places.seeds, former_home=Path(former))
            return Installation(moved, places.root, managed_documents=policy)
    return installation
