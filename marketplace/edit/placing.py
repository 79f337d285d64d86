"""Putting packages into the cache and the records."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from marketplace.diagnose.contents import load_problems
from marketplace.diagnose.problems import Effect
from marketplace.edit.removing import retire_folder
from marketplace.fetch import npm
from marketplace.fetch.folders import Copy
from marketplace.fetch.workspace import parallel
from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId, Slot, folder_name
from marketplace.model.text import abridged, plural
from marketplace.resolve.package import Package
from marketplace.resolve.session import Session
from marketplace.state.fingerprints import fingerprint_folder
from marketplace.state.receipts import receipt_of, render_receipt
from marketplace.state.records import Record
from marketplace.transaction.draft import Draft


def put(
    draft: Draft, session: Session, package: Package, slot: Slot, *, is_auto: bool = False
) -> None:
    """`is_auto` counts only for a new record."""
    if not (staged := package.staged):
        return
    (plugin, _, entry, origin), revision = package.offer, package.revision
    folder, now = draft.places.plugin(plugin, package.version), clock.timestamp()
    require_own_folder(draft, plugin)
    is_refilled = _fill(draft, package, staged, folder, slot)
    old = draft.records.find(plugin, slot)
    record = (old or Record(plugin, slot, folder, "", now, now, is_auto=is_auto))._replace(
        folder=folder,
        version=package.version,
        commit=revision.commit,
        release=revision.release if revision.commit else None,
        snapshot=entry.snapshot(),
        command=origin.program.remembered if origin.program else None,
        producer=str(package.producer) if package.producer else None,
    )
    receipt = receipt_of(draft.places, record)
    is_noted = receipt is not None and receipt.entry == entry.digest
    if is_noted and old and old.snapshot:  # Claude Code respells it, which is no change
        record = record._replace(snapshot=old.snapshot)
    is_new = is_refilled or record != old or bool(record.damage)
    if is_new:
        draft.put_record(record._replace(installed_at=record.installed_at or now, last_updated=now))
    for sharer in draft.records.of(plugin):
        if sharer.folder == folder and sharer.commit != revision.commit:
            draft.put_record(sharer._replace(commit=revision.commit))
    if is_new or not is_noted:
        text = render_receipt(staged.files, entry.digest, revision)
        draft.place(session.workspace.new_file(text), draft.places.receipt(folder))
    if old:
        retire_folder(draft, old)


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


def install_node_packages(draft: Draft, session: Session, packages: Iterable[Package]) -> None:
    """Into the staged folder, or beside an installed copy that is still without them."""
    due = {}
    for package in packages:
        if not package.offer.origin.is_linked and not package.offer.is_in_place:
            is_installed = isinstance(package.content, Record)
            folder = (
                package.plugin.folder
                if is_installed
                else draft.places.plugin(package.id, package.version)
            )
            due[draft.readable(folder)] = package.id, folder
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


def _fill(draft: Draft, package: Package, staged: Copy, folder: Path, slot: Slot) -> bool:
    """Plan the folder's content, unless it has that already."""
    plugin, subject = package.id, f"{package.id} {package.version}"
    is_same = fingerprint_folder(draft.readable(folder), staged.files) == staged.files
    if is_same:
        draft.unmark_orphaned(folder)
        return draft.is_placed(folder)
    if draft.is_placed(folder):
        message = f"Two scopes want different content for {subject}, and share one folder."
        raise MktError("pinned_elsewhere", f"{message} Lock both alike.")
    if folder.is_dir():
        _require_unpinned(draft, package, staged, slot)
        others = (r.slot for r in draft.records.of(plugin) if r.folder == folder and r.slot != slot)
        if sharers := ", the ".join(map(str, others)):
            draft.warn(f"{subject} also changes for the {sharers}.")
    if dropped := sorted(staged.dropped_links):
        count = plural(len(dropped), "link")
        draft.warn(f"{plugin} lacks {count} leading outside it: {abridged(dropped, 5)}.")
    for problem in load_problems(plugin, package.plugin):
        verdict = "will not load" if problem.effect is Effect.STOPS else "will load only in part"
        draft.warn(f"{plugin} {verdict}. {problem.message}")
    draft.place(staged.folder, folder)
    draft.unmark_orphaned(folder)
    return True


def _require_unpinned(draft: Draft, package: Package, staged: Copy, slot: Slot) -> None:
    """All projects share a version's folder, so one must not overwrite what another has pinned."""
    plugin, subject = package.id, f"{package.id} {package.version} has other content"
    managed = draft.records.find(plugin, Slot("managed"))
    if package.is_pinned and managed and managed.version == package.version:
        cause = "in the lock than managed settings installed, and both share one folder"
        raise MktError("managed_settings_override", f"{subject} {cause}.")
    for settings, lock in draft.locks().items():
        pin = lock.plugins.get(plugin)
        if not pin or package.offer.is_in_place or settings is draft.settings(*slot):
            continue
        is_installed = draft.records.find(plugin, Slot(settings.scope, settings.project))
        if (
            is_installed
            and pin.version == package.version
            and pin.hash != package.hash_of(staged.files)
        ):
            raise MktError(
                "pinned_elsewhere",
                f"{subject} than {settings.lock_path} pins, and both share one folder. "
                "Upgrade that lock first, or ask the publisher for a new version.",
            )
