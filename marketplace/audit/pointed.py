"""Plugins that a catalog or a lock only points to. With --fetch they are read too."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from marketplace.audit import contents
from marketplace.audit.findings import Breach, Finding, Findings
from marketplace.audit.inventory import PluginUse, Pointer
from marketplace.audit.masking import inert
from marketplace.content.marketplace import read_marketplace
from marketplace.diagnose.contents import read_contents
from marketplace.fetch.workspace import Workspace, parallel
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.sources import Local
from marketplace.resolve.comparison import files_of
from marketplace.resolve.fetcher import Fetcher
from marketplace.resolve.marketplaces import Marketplaces, Terms
from marketplace.resolve.package import Package, offer_in
from marketplace.resolve.pinned import as_locked
from marketplace.resolve.session import Extent, Session
from marketplace.state.installation import Installation
from marketplace.state.places import Places, absolute


def fetch_all(pointers: Sequence[Pointer], scratch: Path, findings: Findings) -> None:
    """On an empty configuration, under this machine's policy, and with no consent to a command."""
    alike: dict[object, list[Pointer]] = {}
    for pointer in pointers:
        alike.setdefault(_identity(pointer), []).append(pointer)
    cache = os.environ.get("MKT_CACHE_DIR")
    places = Places(
        scratch / "config", scratch / "plugins", store=absolute(cache) if cache else None
    )
    with Workspace(places.own / "staging", places.store, lambda *_: None, offline=False) as space:
        session = Session(space, None, True, None, Extent.READ)
        fetcher = Fetcher(Installation(places, places.root), session)

        def fetch(pointer: Pointer) -> Package:
            if pointer.site.kind == "catalog":
                return _offered(fetcher, pointer)
            return _locked(Installation(places, pointer.path), session, pointer.row.id)

        packages = parallel(fetch, (group[0] for group in alike.values()))
        for group, package in zip(alike.values(), packages, strict=True):
            if isinstance(package, MktError):
                _report_failure(group, package, findings)
            else:
                _inspect([pointer.row for pointer in group], package, findings)


def _identity(pointer: Pointer) -> object:
    """Many checkouts pin the same."""
    row, site, path = pointer
    if site.kind == "catalog":
        return row.id, path
    declared = site.in_effect().get(row.marketplace)
    return row.id, row.hash, row.commit, declared and declared.source


def _offered(fetcher: Fetcher, pointer: Pointer) -> Package:
    source = Local(str(pointer.path), is_file=True)
    read = partial(read_marketplace, source, source.root)
    marketplace = fetcher.workspace.once(("catalog", source), read)
    return fetcher.package(offer_in(marketplace, PluginId.parse(pointer.row.id)))


def _locked(project: Installation, session: Session, name: str) -> Package:
    lock, plugin = project.pins(project.slot("project")), PluginId.parse(name)
    marketplaces = Marketplaces(project, session, Terms(lock.marketplaces))
    package = as_locked(marketplaces, lock, [plugin], {}).get(plugin)
    if isinstance(package, Package):
        return package
    raise package or MktError("lock_missing", f"The project's lock does not pin {name}.")


def _inspect(rows: list[PluginUse], package: Package, findings: Findings) -> None:
    """Its files are gone when the audit ends, so findings stand where the pointers do."""
    first, folder = rows[0], package.plugin.folder
    described = PluginUse(first.id, first.scope, "", None, None, False)
    found = Findings(findings.host)
    contents.describe_entry(described, package.offer.entry)
    read = read_contents(package.id, folder, package.offer.entry, lambda: None)
    contents.inspect(described, *read, found)
    digest = package.hash_of(files_of(package))
    for row in rows:
        row.code, row.description, row.license = (
            described.code,
            described.description,
            described.license,
        )
        row.version, row.commit, row.hash = inert(package.version), package.revision.commit, digest
        for finding in found.found:
            findings.found[_at_pointer(finding, row, os.path.join(folder, ""))] = None


def _at_pointer(finding: Finding, row: PluginUse, folder: str) -> Finding:
    message = finding.message.replace(folder, "")
    if finding.file.startswith(folder):
        line = f":{finding.line}" if finding.line else ""
        message = f"In {finding.file.removeprefix(folder)}{line}: {message}"
    return replace(finding, file=row.file, line=row.line, message=message)


def _report_failure(group: list[Pointer], error: MktError, findings: Findings) -> None:
    for row, _, _ in group:
        if error.code == "command_source_refused":
            message = "Fetching it would run a command, so its files were not read."
            breach = Breach.of("not-searched", row.id, message, "Review the command.")
        else:
            fix = "Correct the source or your access to it, then audit again."
            breach = Breach.of("not-checked", row.id, f"It was not read. {error.message}", fix)
        findings.add(breach, row.file, row.line)
