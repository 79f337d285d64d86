"""Putting packages into the cache and the records."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from marketplace.diagnose.pins import is_at_pin
from marketplace.edit.folders import replace_files, settle_files
from marketplace.edit.registering import fill_lean_copy
from marketplace.edit.removing import remove_record, retire_folder
from marketplace.fetch import npm
from marketplace.fetch.workspace import parallel
from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.model.ids import MANAGED, PluginId, Slot, folder_name
from marketplace.resolve.package import Package
from marketplace.resolve.session import Session
from marketplace.resolve.staging import package_hash, require_not_denied
from marketplace.state.receipts import receipt_of
from marketplace.state.records import Record
from marketplace.transaction.draft import Draft


def put(
    draft: Draft, session: Session, package: Package, slot: Slot, *, is_auto: bool = False
) -> None:
    """The slot's pins must be recorded first. `is_auto` counts only for a new record."""
    plugin, old, now = package.id, draft.records.find(package.id, slot), clock.timestamp()
    package = with_pin_of(draft, package, slot)
    is_pinned = bool(package.pin) and package.offer.can_be_held
    if old and not package.staged and (not is_pinned or _is_settled(draft, package, old)):
        _put_ahead(draft, old, is_pinned=is_pinned)
        return
    require_own_folder(draft, plugin)
    fill_lean_copy(draft, session, package.offer)
    folder, is_noted = settle_files(draft, session, package, old, is_pinned=is_pinned)
    program, revision = package.offer.origin.program, package.revision
    snapshot = package.offer.entry.snapshot(is_pinned=is_pinned)
    if old and old.snapshot and is_noted and old.folder == folder:
        # Claude Code respells a snapshot, which is no reason to write it again.
        is_alike = not package.offer.entry.folder or old.survives_reload == is_pinned
        is_alike |= draft.policy.vouches_for(plugin.marketplace, package.offer.marketplace.source)
        snapshot = old.snapshot if is_alike else snapshot
    record = (old or Record(plugin, slot, folder, "", now, now, is_auto=is_auto))._replace(
        folder=folder,
        version=package.version,
        commit=revision.commit,
        release=revision.release if revision.commit else None,
        snapshot=snapshot,
        command=program.remembered if program else None,
        producer=str(package.producer) if package.producer else None,
    )
    if record != old or record.damage or draft.is_placed(folder):
        draft.put_record(record._replace(installed_at=record.installed_at or now, last_updated=now))
    _put_ahead(draft, draft.records.find(plugin, slot) or record, is_pinned=is_pinned)
    if old:
        retire_folder(draft, old)


def with_pin_of(draft: Draft, package: Package, slot: Slot) -> Package:
    """A pin that still fits keeps its version and commit, and so must the record."""
    pin = draft.pins(slot).plugins.get(package.id)
    if not pin or package.offer.is_in_place:
        return package
    if package.pin:
        return package._replace(revision=pin.revision, pin=pin)
    if package_hash(draft, package) == pin.hash:
        return package._replace(version=pin.version, revision=pin.revision, pin=pin)
    return package


def _is_settled(draft: Draft, package: Package, record: Record) -> bool:
    if not package.pin or not is_at_pin(draft.places, record, package.pin):
        return False
    receipt = receipt_of(draft.places, record)
    return package.offer.is_installed or bool(
        receipt and receipt.declares == package.offer.entry.declares
    )


def _put_ahead(draft: Draft, record: Record, *, is_pinned: bool) -> None:
    """Claude Code loads the first record that applies, whatever its scope."""
    plugin, slot = record.plugin, record.slot
    if (slot == MANAGED and draft.policy.requires(plugin)) or draft.managed_pin(plugin):
        _keep_only_managed(draft, plugin)
        return
    if not slot.project:
        return
    rivals = draft.rivals(record)
    shared = Slot("project", slot.project)
    is_outranked = slot.scope == "local" and plugin in draft.pins(shared).plugins
    if not is_pinned or is_outranked:
        rivals = [rival for rival in rivals if not rival.slot.project]
    if not any(not rival.slot.project or rival.folder != record.folder for rival in rivals):
        return
    records = [other for other in draft.records.of(plugin) if other is not record]
    records.insert(records.index(rivals[0]), record)
    draft.set_records(plugin, records)


def _keep_only_managed(draft: Draft, plugin: PluginId) -> None:
    """A start would fold the installs of a required plugin into the first, whatever that is."""
    if draft.records.find(plugin, MANAGED):
        for record in (r for r in draft.records.of(plugin) if r.slot != MANAGED):
            remove_record(draft, record, keep_data=True)


def restore(draft: Draft, session: Session, package: Package, slot: Slot) -> None:
    """Give an install its original files, even where it has others beside or in place of them."""
    require_not_denied(draft, package)
    record = draft.records.find(package.id, slot)
    if record and package.staged and record.folder.is_relative_to(draft.places.cache):
        replace_files(draft, session, package, record)
    put(draft, session, package, slot)
    install_node_packages(draft, session, slot, [package])


def put_all(
    draft: Draft,
    session: Session,
    slot: Slot,
    packages: Mapping[PluginId, Package],
    wanted: Collection[PluginId],
) -> None:
    """What is not `wanted` came as a dependency, and is switched on."""
    for plugin, package in packages.items():
        put(draft, session, package, slot, is_auto=plugin not in wanted)
        if plugin not in wanted and not draft.policy.requires(plugin):
            draft.set_enabled(draft.settings(slot.scope), plugin, True)
    _warn_of_other_checkouts(draft, slot, packages)
    install_node_packages(draft, session, slot, packages.values())


def _warn_of_other_checkouts(draft: Draft, slot: Slot, plugins: Iterable[PluginId]) -> None:
    """One repository runs one version of a plugin, in all its worktrees and folders."""
    for plugin in plugins if slot.project else ():
        records = draft.applying(draft.records.of(plugin))
        if not records or records[0].slot != slot or not draft.has_moved(plugin):
            continue
        others = {r.slot.project for r in records if not _is_alike(r, records[0])}
        for project in sorted(map(str, others - {None, slot.project})):
            subject = f"{plugin} {records[0].version}"
            draft.warn(f"{subject} now also runs in {project}. `mkt sync` there changes that.")


def _is_alike(one: Record, other: Record) -> bool:
    """A pin gives the same commit a folder of its own."""
    is_same_commit = one.commit and (one.commit, one.version) == (other.commit, other.version)
    return one.folder == other.folder or bool(is_same_commit)


def install_node_packages(
    draft: Draft, session: Session, slot: Slot, packages: Iterable[Package]
) -> None:
    """Into the staged folder, or beside an installed copy that is still without them."""
    due = {}
    for package in packages:
        record = draft.records.find(package.id, slot)
        if record and not package.offer.origin.is_linked and not package.offer.is_in_place:
            due[draft.readable(record.folder)] = package.id, record.folder
    for files_at, modules in node_packages(session, due).items():
        plugin, folder = due[files_at]
        if isinstance(modules, MktError):
            draft.warn(f"The Node packages of {plugin} are not installed. {modules.message}")
        elif files_at == folder:
            draft.place(modules, folder / "node_modules")
        else:
            modules.rename(files_at / "node_modules")


def node_packages(session: Session, folders: Iterable[Path]) -> dict[Path, Path | MktError]:
    """A staged node_modules for each plugin folder that lacks one. A preview installs none."""
    workspace = session.workspace
    having = (folder for folder in folders if (folder / "package.json").is_file())
    lacking = [f for f in having if not (f / "node_modules").exists() and not session.is_preview]

    def install(folder: Path) -> Path | None:
        return workspace.once(("node", folder), lambda: npm.install_packages(workspace, folder))

    return {f: got for f, got in zip(lacking, parallel(install, lacking), strict=True) if got}


def require_own_folder(draft: Draft, plugin: PluginId) -> None:
    ignores_case = draft.places.ignores_case

    def spelled(other: PluginId) -> str:
        name = folder_name(str(other))
        return name.lower() if ignores_case else name

    ours = spelled(plugin)
    for other in draft.records.plugins:
        if other != plugin and spelled(other) == ours:
            raise MktError("plugin_folder_held", f"{plugin} would share its folder with {other}.")
