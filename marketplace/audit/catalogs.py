"""A marketplace's own repository: what it offers."""

import os
import re
from pathlib import Path

from marketplace.audit import contents
from marketplace.audit.findings import UNREADABLE, Breach, Findings
from marketplace.audit.hygiene import entry_breaches
from marketplace.audit.inventory import MarketplaceUse, PluginUse, SharedSource, Site, shared
from marketplace.audit.lines import lines_of
from marketplace.audit.masking import inert
from marketplace.audit.settings_files import check_row
from marketplace.content.catalog import Catalog, Entry
from marketplace.content.risks import entry_risks
from marketplace.model.sources import Git, Local, storable
from marketplace.origins.base import Origin
from marketplace.state.document import Document
from marketplace.system import files
from marketplace.system.checkouts import git_dir, head_commit

_REMOTE = r'(?m)^\[remote "origin"\][^[]*?^[ \t]*url[ \t]*=[ \t]*(\S+)'


def read_repository(path: Path, findings: Findings) -> Site | None:
    """`path` is the catalog file."""
    root = path.parent.parent if path.parent.name == ".claude-plugin" else path.parent
    document, file = Document(path), inert(str(path))
    try:
        document.require_readable()
        catalog = Catalog(document.view, root)
        source, commit = _published_at(root), head_commit(root)
    except UNREADABLE as error:
        findings.unreadable(path, error)
        return None
    [line] = lines_of(document.text, None, [catalog.name])
    use = MarketplaceUse(inert(catalog.name), source, "catalog", file, line, commit=commit)
    check_row(catalog.name, use, findings)
    site = Site("catalog", findings.host, inert(str(root)), [use], [])
    lines = lines_of(document.text, "plugins", catalog.entries)
    for (name, entry), line in zip(catalog.entries.items(), lines, strict=True):
        row = PluginUse(inert(f"{name}@{catalog.name}"), "catalog", file, line, False, False)
        _inspect(row, entry, root, findings)
        site.plugins.append(row)
    return site


def _inspect(row: PluginUse, entry: Entry, root: Path, findings: Findings) -> None:
    contents.describe_entry(row, entry)
    breaches = list(entry_breaches(row.id, entry))
    if isinstance(entry.origin, Origin) and (field := entry.origin.missing_pin):
        message = f"The entry installs whatever {entry.origin} serves at the time."
        breaches.append(
            Breach.of("unpinned", row.id, message, f'Give its source an exact "{field}".')
        )
    for breach in breaches:
        findings.add(breach, row.file, row.line)
    real = Path(os.path.realpath(root / entry.folder)) if entry.folder else None
    if entry.folder and real and real.is_dir() and real.is_relative_to(os.path.realpath(root)):
        contents.inspect_folder(row, root / entry.folder, root, entry, findings)
    else:
        for risk in entry_risks(entry):
            findings.add_risk(risk, row.id, row.file, row.line, contents.fix_for_risk(row))
        contents.inspect(row, None, (), findings)


def _published_at(root: Path) -> SharedSource:
    """Whether a reserved name is refused depends on that."""
    remote = re.search(_REMOTE, files.read_text(git_dir(root) / "config") or "")
    return shared(storable(Git(remote[1])) if remote else Local(str(root)))
