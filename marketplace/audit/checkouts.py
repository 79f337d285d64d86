"""A checkout: what its settings declare and enable, and what its owner has installed for it."""

from collections.abc import Collection
from pathlib import Path

from marketplace.audit.findings import Findings
from marketplace.audit.homes import Home, with_skills
from marketplace.audit.layers import Layer, check_row, read_layer
from marketplace.audit.masking import inert
from marketplace.audit.sites import Site
from marketplace.state.settings import Settings

SETTINGS_FILES = {"settings.json": "project", "settings.local.json": "local"}  # by rising rank


def read_checkout(
    project: str, present: Collection[str], home: Home | None, findings: Findings
) -> Site:
    """`present` are the names in its .claude folder."""
    folder = Path(project)
    layers = [
        read_layer(
            Settings(folder / f".claude/{name}", scope, folder),
            findings,
            has_lock=scope == "project" and "mkt.lock" in present,
        )
        for name, scope in SETTINGS_FILES.items()
        if name in present
    ]
    site = _site(project, layers, home, findings)
    if "skills" in present:
        site.plugins = with_skills(site.plugins, folder / ".claude/skills", "project", findings)
    return site


def read_settings_file(path: Path, findings: Findings) -> Site:
    """One that is named on its own."""
    project = path.parent.parent if path.parent.name == ".claude" else path.parent
    settings = Settings(path, SETTINGS_FILES.get(path.name, "project"), project)
    layer = read_layer(settings, findings, has_lock=settings.scope == "project")
    return _site(str(path), [layer], None, findings)


def _site(path: str, layers: list[Layer], home: Home | None, findings: Findings) -> Site:
    site = Site("checkout", findings.host, inert(path), [], [])
    for layer in reversed(layers):
        for name, row in layer.declared:
            known = home.marketplaces.get(row.name) if home else None
            if known and known.registered and known.source.matches(row.source):
                row.registered, row.commit, row.fault = True, known.commit, row.fault or known.fault
            check_row(name, row, findings, name if row.registered else None)
            site.marketplaces.append(row)
    plugins = {key: row for layer in layers for key, row in layer.plugins.items()}
    if not home:
        site.plugins = list(plugins.values())
        return site
    site.plugins = home.install(path, plugins, layers[0].pins if layers else {})
    own = site.in_effect()
    for name in dict.fromkeys(plugin.marketplace for plugin in site.plugins):
        known = home.marketplaces.get(name)
        if known and (name not in own or known.registered > own[name].registered):
            site.marketplaces.append(known)
    return site
