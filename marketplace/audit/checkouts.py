"""A checkout: what its settings declare and enable, and what its owner has installed for it."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from marketplace.audit import contents
from marketplace.audit.configurations import Configuration
from marketplace.audit.findings import Findings
from marketplace.audit.inventory import Site
from marketplace.audit.masking import inert
from marketplace.audit.own_files import search_hidden_text
from marketplace.audit.settings_files import SettingsRows, check_row, read_settings
from marketplace.model.lockfile import parse_lock
from marketplace.model.sources import matches
from marketplace.state.installation import read_lock
from marketplace.state.settings import Settings

SETTINGS_FILES = {"settings.json": "project", "settings.local.json": "local"}  # by rising rank
PLAIN_FILES = (*SETTINGS_FILES, "mkt.lock")


def read_checkout(
    project: str, present: Collection[str], owner: Configuration | None, findings: Findings
) -> Site:
    """`present` are the names in its .claude folder."""
    folder = Path(project)
    files, unsearched = [], set(present) - {"mkt.lock"}
    for name in (name for name in SETTINGS_FILES if name in present):
        settings = Settings(folder / f".claude/{name}", SETTINGS_FILES[name], folder)
        has_lock = settings.scope == "project" and "mkt.lock" in present
        files.append(read_settings(settings, findings, read_lock if has_lock else None))
        if settings.fault or (settings.raw or b"").isascii():
            unsearched.remove(name)
    if unsearched:
        search_hidden_text(folder, sorted(unsearched), findings)
    site = _site(project, files, owner, findings)
    if "skills" in present and not owner:
        site.plugins = contents.with_skills(site.plugins, folder, findings)
    return site


def read_texts(project: Path, texts: Mapping[str, str], findings: Findings) -> Site:
    """For a .claude folder that is not on disk, and holds only PLAIN_FILES."""
    files = []
    for name in (name for name in SETTINGS_FILES if name in texts):
        settings = Settings(project / f".claude/{name}", SETTINGS_FILES[name], project, texts[name])
        has_lock = settings.scope == "project" and "mkt.lock" in texts
        lock = partial(parse_lock, texts["mkt.lock"]) if has_lock else None
        files.append(read_settings(settings, findings, lock))
    return _site(str(project), files, None, findings)


def read_settings_file(path: Path, findings: Findings) -> Site:
    """One that is named on its own."""
    project = path.parent.parent if path.parent.name == ".claude" else path.parent
    settings = Settings(path, SETTINGS_FILES.get(path.name, "project"), project)
    rows = read_settings(settings, findings, read_lock if settings.scope == "project" else None)
    return _site(str(path), [rows], None, findings)


def _site(
    path: str, files: list[SettingsRows], owner: Configuration | None, findings: Findings
) -> Site:
    site, known = (
        Site("checkout", findings.host, inert(path), [], []),
        owner.marketplaces if owner else {},
    )
    for name, row in (
        declared for rows in reversed(files) for declared in rows.marketplaces.items()
    ):
        other = known.get(row.name)
        if other and other.registered and matches(other.source.value, row.source.value):
            row.registered, row.commit, row.fault = True, other.commit, row.fault or other.fault
        check_row(name, row, findings, name if row.registered else None)
        site.marketplaces.append(row)
    plugins = {key: row for rows in files for key, row in rows.plugins.items()}
    if not owner:
        site.plugins = list(plugins.values())
        return site
    site.plugins = owner.project_rows(
        Path(path), SettingsRows({}, plugins, files[0].pins if files else {})
    )
    own = site.in_effect()
    for name in dict.fromkeys(plugin.marketplace for plugin in site.plugins):
        if name in known and (
            name not in own or (known[name].registered and not own[name].registered)
        ):
            site.marketplaces.append(known[name])
    return site
