"""A marketplace's own repository: what it offers."""

import os
import re
from pathlib import Path

from marketplace.audit import contents
from marketplace.audit.findings import UNREADABLE, Fault, Findings
from marketplace.audit.hygiene import entry_faults, entry_source
from marketplace.audit.layers import check_row
from marketplace.audit.lines import lines_of
from marketplace.audit.masking import inert
from marketplace.audit.sites import MarketplaceUse, PluginUse, Site, interned
from marketplace.model.catalog import Catalog
from marketplace.model.entries import PluginSource
from marketplace.model.jsontext import as_text
from marketplace.model.sources import Source
from marketplace.state.document import Document
from marketplace.state.registry import head_commit
from marketplace.system import files

_ORIGIN = r'(?m)^\[remote "origin"\][^[]*?^[ \t]*url[ \t]*=[ \t]*(\S+)'
_PIN_FIELDS = {"archive": "sha256", "npm": "version"}


def read_repository(path: Path, findings: Findings) -> Site | None:
    """`path` is the catalog file."""
    root = path.parent.parent if path.parent.name == ".claude-plugin" else path.parent
    document, file = Document(path), inert(str(path))
    try:
        document.require_readable()
        catalog = Catalog(document.view, root)
        source, commit = _origin(root), head_commit(root)
    except UNREADABLE as error:
        findings.unreadable(path, error)
        return None
    [line] = lines_of(document.text, None, [catalog.name])
    market = MarketplaceUse(inert(catalog.name), source, "catalog", file, line, commit=commit)
    check_row(catalog.name, market, findings)
    site = Site("catalog", findings.host, inert(str(root)), [market], [])
    lines = lines_of(document.text, "plugins", catalog.entries)
    for (name, entry), line in zip(catalog.entries.items(), lines, strict=True):
        row = PluginUse(inert(f"{name}@{catalog.name}"), "catalog", file, line, False, False)
        contents.describe_entry(row, entry, catalog.plugin_root)
        origin = entry_source(entry, catalog.plugin_root)
        for fault in [*entry_faults(row.id, entry), *_pin_faults(row.id, origin)]:
            findings.add(fault, file, line)
        description = as_text(entry.get("description")) or ""
        contents.report_hidden_text(row.id, description, file, line, findings)
        if origin and origin.kind == "relative" and is_within(root / origin.path, root):
            contents.inspect(row, root / origin.path, entry, findings)
        contents.report_code(row, findings)
        site.plugins.append(row)
    return site


def is_within(folder: Path, root: Path) -> bool:
    real = Path(os.path.realpath(folder)) if os.path.isdir(folder) else None
    return real is not None and real.is_relative_to(os.path.realpath(root))


def _origin(root: Path) -> Source:
    """Whether a reserved name is refused depends on where the repository is published."""
    if remote := re.search(_ORIGIN, files.read_text(root / ".git/config") or ""):
        return interned(Source({"source": "git", "url": remote[1]}).storable())
    return interned(Source({"source": "directory", "path": str(root)}))


def _pin_faults(plugin: str, source: PluginSource | None) -> list[Fault]:
    if not source or source.kind in ("relative", "command"):
        return []
    field = _PIN_FIELDS.get(source.kind, "sha")
    value = source.fields.get(field, "")
    if re.fullmatch(r"\d+\.\d+\.\d+\S*", value) if source.kind == "npm" else value:
        return []
    message = f"The entry installs whatever {source} serves at the time."
    return [Fault.of("unpinned", plugin, message, f'Give its source an exact "{field}".')]
