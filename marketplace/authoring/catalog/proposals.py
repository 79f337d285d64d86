"""From a plugin as upstream has it to a change of the catalog, ready for review."""

from typing import NamedTuple

from marketplace.authoring.catalog import pointers, vendoring
from marketplace.authoring.catalog.entries import followed, note_of, require_public
from marketplace.authoring.catalog.file import CatalogFile
from marketplace.authoring.catalog.vendoring import Vendored
from marketplace.authoring.validate.catalog import check_entry, check_fetched, is_anthropics_own
from marketplace.authoring.validate.checked import CheckedFile
from marketplace.authoring.validate.plugin import Listing
from marketplace.content.catalog import Entry
from marketplace.content.plugin import Plugin
from marketplace.model.errors import MktError
from marketplace.model.ids import Slot
from marketplace.model.jsontext import JsonObject, canonical, present
from marketplace.model.text import abridged
from marketplace.resolve.comparison import Before, Comparison, compare_packages, files_of
from marketplace.resolve.fetcher import Fetcher
from marketplace.resolve.package import Package
from marketplace.resolve.review import Review, review
from marketplace.transaction.draft import Draft

_SHOWN = 5
_NO_SLOT = Slot("catalog")
_GONE = ("error_not_found", "download_not_found", "hash_mismatch", "error_validation")
_BREAKS_LOADING = ("component_missing", "component_invalid")


class Proposal(NamedTuple):
    entry: JsonObject
    source: JsonObject  # pinned; the entry's own, unless the plugin is vendored
    review: Review
    faults: list[str]  # the errors of `validate` that the old state did not have
    vendored: Vendored | None  # staged

    @property
    def package(self) -> Package:
        return self.review.comparison.package

    @property
    def name(self) -> str:
        return self.package.id.name

    @property
    def before(self) -> Plugin | None:
        before = self.review.comparison.before
        return before.plugin if before else None

    @property
    def keeps_version(self) -> bool:
        """Claude Code updates a plugin only when its version is another."""
        is_declared = bool(self.package.plugin.manifest.version)
        return is_declared and self.review.comparison.status == "changed"


def entry_for(upstream: Package, entry: JsonObject, *, vendor: bool) -> JsonObject:
    """`entry`, leading to what `upstream` holds."""
    rest = {field: value for field, value in entry.items() if field != "headers"}
    if vendor:
        return rest | {"source": vendoring.source_for(upstream.id.name)}
    source = pointers.pinned(upstream.offer, upstream.revision)
    access = present(source=source, headers=upstream.offer.entry.written.get("headers"))
    if note_of(Entry(entry)):  # or else the curator wrote these
        pointers.require_public(access)
    return rest | access


def is_listed(
    catalog: CatalogFile, fetcher: Fetcher, upstream: Package, written: JsonObject
) -> bool:
    """Whether the catalog's entry installs and runs as `written` would."""
    name = upstream.id.name
    if not _declares_same(catalog.entries[name], written):
        return False
    if vendoring.is_vendored(name, catalog.entries[name]):
        wanted = vendoring.files_to_copy(upstream, Entry(written))
        return vendoring.read(catalog.root, name).plugin_files == wanted
    old = _listed_package(catalog, fetcher, name)
    return old is not None and files_of(old) == files_of(upstream)


def propose(
    catalog: CatalogFile, fetcher: Fetcher, upstream: Package, written: JsonObject
) -> Proposal:
    """`written` comes from `entry_for`."""
    name, entry = upstream.id.name, Entry(written)
    listed = catalog.entries.get(name)
    require_public(listed.written if listed else {}, written)
    old = _listed_package(catalog, fetcher, name) if listed else None
    if vendoring.is_vendored(name, entry):
        staged = vendoring.stage(fetcher, upstream, entry)
        new, source = staged.package(catalog.offer(name, entry)), staged.source
    else:
        staged = None
        new, source = _pointed(catalog, fetcher, upstream, written), written["source"]
    for package in (upstream, new):  # a rule can name either marketplace
        fetcher.require_not_denied(package)
    comparison = compare_packages(_NO_SLOT, old, new)
    if listed:
        comparison = _as_update(comparison, listed)
    known = _faults(old) if old else {}
    faults = [f"{where}: {what}" for where, what in _faults(new).items() if where not in known]
    return Proposal(written, source, review(comparison), faults, staged)


def require_valid(proposal: Proposal, advice: str) -> None:
    if proposal.faults:
        found = abridged(proposal.faults, _SHOWN)
        raise MktError("error_validation", f"It does not validate ({found}). {advice}")


def carry_out(draft: Draft, catalog: CatalogFile, proposal: Proposal) -> None:
    catalog.put(proposal.name, proposal.entry)
    if not proposal.vendored:
        return
    staged, target = proposal.vendored.folder, vendoring.folder_of(catalog.root, proposal.name)
    draft.place(staged, target)
    if vendoring.lacks_licence(staged) and not vendoring.lacks_licence(target):
        named = proposal.package.plugin.manifest.license
        said = f'only says "{named}"' if named else "names no licence"
        draft.warn(f"{proposal.name} has no licence file and {said}. Check that you may copy it.")


def _declares_same(listed: Entry, written: JsonObject) -> bool:
    return canonical(followed(listed.written)) == canonical(followed(written))


def _listed_package(catalog: CatalogFile, fetcher: Fetcher, name: str) -> Package | None:
    """None if its pin leads to nothing that installs, which is all the more reason to move it."""
    entry = catalog.entries[name]
    if vendoring.is_vendored(name, entry):
        vendored = vendoring.read(catalog.root, name)
        vendored.require_unedited()
        return vendored.package(catalog.offer(name, entry))
    try:
        return fetcher.package(catalog.offer(name, entry))
    except MktError as error:
        if error.code not in _GONE:
            raise
        return None


def _pointed(
    catalog: CatalogFile, fetcher: Fetcher, upstream: Package, written: JsonObject
) -> Package:
    try:
        offer = catalog.offer(upstream.id.name, Entry(written))
        if not upstream.offer.entry.folder:
            plugin = Plugin.for_install(upstream.plugin.folder, offer.entry)
            version = plugin.manifest.version or upstream.version
            return upstream._replace(offer=offer, plugin=plugin, version=version)
        pointed = fetcher.package(offer)
    except MktError as error:
        if error.code not in (*_GONE, "marketplace_entry_path_refused", "error_unknown"):
            raise
        cause = f"A pointer to it would not install. {error.message.removesuffix('.')}"
        raise pointers.refusal(cause) from None
    pointers.require_faithful(upstream, pointed)
    return pointed


def _as_update(comparison: Comparison, listed: Entry) -> Comparison:
    if not (before := comparison.before):
        label = f"{pointers.pin_of(listed.written['source'])[:12]} (which does not install)"
        return comparison._replace(before=Before(label, label, None, {}, None), status="updated")
    written = comparison.package.offer.entry.written
    if comparison.status == "unchanged" and not _declares_same(listed, written):
        is_same_version = before.version == comparison.package.version
        return comparison._replace(status="changed" if is_same_version else "updated")
    return comparison


def _faults(package: Package) -> dict[str, str]:
    """By their place, as a message may hold a line number that moves."""
    checked, plugin = CheckedFile(package.plugin.folder, "plugin"), package.plugin
    listing = Listing(package.id.name, is_anthropics_own(package.id.marketplace))
    check_entry(checked, "", plugin.entry.written, is_official=listing.is_official)
    check_fetched(checked, "", plugin.entry.written, plugin.folder, listing)
    breaking = [remark for remark in checked.warnings if remark.code in _BREAKS_LOADING]
    return {where[1:]: what.rstrip(".") for where, what, _ in checked.errors + breaking}
