"""`catalog add`."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from marketplace.authoring.catalog import entries, needs, proposals, vendoring
from marketplace.authoring.catalog.file import CatalogFile
from marketplace.authoring.catalog.proposals import Proposal
from marketplace.content.catalog import Entry
from marketplace.content.marketplace import Marketplace
from marketplace.fetch.workspace import parallel
from marketplace.model import ranges
from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.sources import Remote, Source, Url, has_secret, place, storable
from marketplace.model.typed import as_git, as_typed
from marketplace.resolve.fetcher import Fetcher
from marketplace.resolve.package import Package, offer_in
from marketplace.resolve.selection import only_plugin
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


class Wanted(NamedTuple):
    source: Source
    plugins: Sequence[str]  # none stands for its only one


class Arguments(NamedTuple):
    wanted: Sequence[Wanted]
    at: str | None
    new_name: str | None
    vendor: bool
    replace: bool
    allow_invalid: bool


class Result(NamedTuple):
    catalog: str
    added: list[Proposal]
    present: list[str]


class _Taken(NamedTuple):
    upstream: Remote
    package: Package


def add(draft: Draft, session: Session, arguments: Arguments) -> Result:
    catalog, fetcher = CatalogFile(draft, arguments.new_name), Fetcher(draft, session)
    taken: dict[str, _Taken] = {}
    asked_for: list[str] = []
    for wanted in arguments.wanted:
        marketplace, upstream = _fetch_upstream(fetcher, wanted)
        advice = f"Choose with `mkt catalog add PLUGIN --marketplace {as_typed(upstream)}`."
        names = list(dict.fromkeys(wanted.plugins))
        names = names or [only_plugin(marketplace, upstream, advice).name]
        asked_for += names
        due = [name for name in names if not _is_present(catalog, name, upstream, arguments)]
        for package in _with_dependencies(catalog, fetcher, marketplace, due, arguments.at):
            name = package.id.name
            if name in taken and taken[name].upstream != upstream:
                both = f"{taken[name].upstream} and {upstream}"
                raise MktError("name_taken", f'Both {both} have a plugin named "{name}".')
            taken[name] = _Taken(upstream, package)
    _require_own_folders(catalog, list(taken), vendor=arguments.vendor)
    proposed = _propose_all(catalog, fetcher, taken, arguments)
    failures = needs.unmet(catalog, proposed)
    if any(map(needs.is_range_at_stake, proposed.values())):
        failures |= needs.outgrown(needs.listed_needs(draft, catalog, fetcher), proposed)
    raise_all([error.about(name) for name, error in failures.items()])
    for proposal in proposed.values():
        proposals.carry_out(draft, catalog, proposal)
    catalog.save()
    return Result(catalog.name, [*proposed.values()], [n for n in asked_for if n not in proposed])


def _fetch_upstream(fetcher: Fetcher, wanted: Wanted) -> tuple[Marketplace, Remote]:
    """With the source for the catalog to keep."""
    typed, stored = wanted.source, storable(wanted.source)
    if not isinstance(typed, Remote) or not isinstance(stored, Remote):
        message = f"{typed} is only on this machine. Name a repository or a URL."
        raise MktError("invalid_source", message)
    if has_secret(stored):
        message = f"{typed} holds a credential, which would be committed with the catalog."
        raise MktError("secret_in_source", message)
    marketplace = fetcher.marketplace(typed, wanted.plugins)
    if isinstance(typed, Url) and not isinstance(marketplace.source, Url):
        return marketplace, as_git(typed._replace(url=stored.url))
    return marketplace, stored


def _is_present(catalog: CatalogFile, name: str, upstream: Remote, arguments: Arguments) -> bool:
    """Only --replace moves an entry, so that a repeated command changes nothing."""
    if not (entry := catalog.entries.get(name)):
        return False
    is_vendored = vendoring.is_vendored(name, entry)
    if not is_vendored and not isinstance(entry.written.get("source"), dict):
        message = f'"{name}" is a plugin of this repository. `mkt catalog remove {name}` frees it.'
        raise MktError("name_taken", message)
    if arguments.replace:
        return False
    note = entries.note_of(entry)
    if not note or place(note.upstream) != place(upstream):
        raise _listed_already(f'"{name}"', f"from {note.upstream}" if note else "by hand")
    if arguments.vendor and not is_vendored:
        raise _listed_already(f'"{name}"', "as a pointer")
    return not arguments.at


def _listed_already(what: str, how: str) -> MktError:
    return MktError("name_taken", f"{what} is listed already, {how}. --replace changes that.")


def _with_dependencies(
    catalog: CatalogFile,
    fetcher: Fetcher,
    marketplace: Marketplace,
    names: list[str],
    at: str | None,
) -> list[Package]:
    """A dependency that the catalog lists already stays as it is."""

    def fetch(name: str, asked: str | None) -> Package:
        if at and name in names:
            return fetcher.package_at(marketplace, name, at)
        package = fetcher.package(offer_in(marketplace, PluginId(name, marketplace.name)))
        if asked and ranges.is_range(asked) and not ranges.satisfies(package.release, asked):
            return fetcher.package_at(marketplace, name, asked)
        return package

    found: dict[str, Package] = {}
    due: dict[str, str | None] = dict.fromkeys(names)
    while due:
        listed = marketplace.catalog.entries
        fetcher.share_checkouts(listed[name].origin for name in due if name in listed)
        fetched = dict(zip(due, parallel(lambda item: fetch(*item), due.items()), strict=True))
        raise_all([got.about(name) for name, got in fetched.items() if isinstance(got, MktError)])
        found |= {name: got for name, got in fetched.items() if isinstance(got, Package)}
        needed = (need for name in due for need in found[name].needs)
        due = {
            plugin.name: asked
            for plugin, asked in needed
            if plugin.marketplace == marketplace.name
            and plugin.name not in found
            and plugin.name not in catalog.entries
        }
    return list(found.values())


def _require_own_folders(catalog: CatalogFile, names: list[str], *, vendor: bool) -> None:
    """Also on a disk that ignores case, which some of the catalog's users will have."""
    holders = {name.lower(): name for name in catalog.entries}
    for name in names:
        if name not in catalog.entries and holders.setdefault(name.lower(), name) != name:
            message = f'"{name}" differs only in case from "{holders[name.lower()]}".'
            raise MktError("name_taken", message)
        is_new_copy = vendor and not _is_vendored(catalog, name)
        if is_new_copy and os.path.lexists(folder := vendoring.folder_of(catalog.root, name)):
            raise MktError("conflict", f"{folder} is in the way of {name}. Move it first.")


def _is_vendored(catalog: CatalogFile, name: str) -> bool:
    return name in catalog.entries and vendoring.is_vendored(name, catalog.entries[name])


def _propose_all(
    catalog: CatalogFile, fetcher: Fetcher, taken: dict[str, _Taken], arguments: Arguments
) -> dict[str, Proposal]:
    written = {name: _entry(catalog, name, taken[name], vendor=arguments.vendor) for name in taken}
    fetcher.share_checkouts(Entry(entry).origin for entry in written.values())

    def propose(name: str) -> Proposal | None:
        package = taken[name].package
        if name in catalog.entries and not arguments.replace:
            if proposals.is_listed(catalog, fetcher, package, written[name]):
                return None
            raise _listed_already("It", "at another revision")
        proposal = proposals.propose(catalog, fetcher, package, written[name])
        if not arguments.allow_invalid:
            advice = "--allow-invalid adds it all the same, and `validate` will then say so too."
            proposals.require_valid(proposal, advice)
        return proposal

    got = dict(zip(taken, parallel(propose, taken), strict=True))
    raise_all([each.about(name) for name, each in got.items() if isinstance(each, MktError)])
    return {name: each for name, each in got.items() if isinstance(each, Proposal)}


def _entry(catalog: CatalogFile, name: str, taken: _Taken, *, vendor: bool) -> JsonObject:
    """One that is replaced keeps the curator's description, and stays vendored."""
    upstream, package = taken
    listed, declared = catalog.entries.get(name), entries.declared_by(package.offer, catalog.name)
    ours = listed.written if listed else entries.first_entry(package)
    entry = entries.merged(ours, declared, entries.digests(entries.followed(ours)))
    entry = entries.with_note(entry, upstream, declared, package)
    try:
        return proposals.entry_for(package, entry, vendor=vendor or _is_vendored(catalog, name))
    except MktError as error:
        raise error.about(name) from None
