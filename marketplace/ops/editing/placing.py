"""Putting packages into the cache and the records."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from marketplace.fetch.workspace import parallel
from marketplace.model import clock
from marketplace.model.entries import entry_declarations
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId, folder_name
from marketplace.model.text import plural
from marketplace.ops.editing.removing import retire_folder
from marketplace.ops.resolving.package import Package, command_text
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.receipts import fingerprint_folder, read_receipt, render_receipt
from marketplace.state.records import Record
from marketplace.system import files
from marketplace.transaction.steps import WriteFile


def put(config: Configuration, session: Session, package: Package, slot: Record) -> None:
    """`slot` is the record to replace, or a new one that holds only scope and project."""
    if not package.copy:
        return
    listed, revision, now = package.listed, package.revision, clock.timestamp()
    folder = config.places.plugin(listed.id, package.version)
    require_own_folder(config, listed.id)
    replaced = _fill(config, package, folder, slot)
    record = slot.replace(
        installPath=str(folder),
        version=package.version,
        installedAt=slot.fields.get("installedAt", now),
        lastUpdated=slot.fields.get("lastUpdated", now),
        gitCommitSha=revision.commit,
        resolvedVersion=revision.release if revision.commit else None,
        entryDeclarations=entry_declarations(listed.entry, listed.source),
        sourceCommand=command_text(listed.source) if listed.source.kind == "command" else None,
        sourceProducerPath=str(package.producer) if package.producer else None,
    )
    receipt = read_receipt(config.places, record)
    # Claude Code respells the snapshot, which is no reason to write it again.
    if receipt and receipt.entry == listed.digest and "entryDeclarations" in slot.fields:
        record = record.replace(entryDeclarations=slot.fields["entryDeclarations"])
    if replaced or record != slot:
        config.records.put(record.replace(lastUpdated=now))
    for sharer in config.records.of(listed.id):
        if config.records.folder(sharer) == folder and sharer.commit != revision.commit:
            config.records.put(sharer.replace(gitCommitSha=revision.commit))
    if replaced or record != slot or not receipt or receipt.entry != listed.digest:
        text = render_receipt(package.copy.files, listed.digest, revision._asdict())
        config.place(session.workspace.new_file(text), config.places.receipt(folder))
    if "installPath" in slot.fields:
        retire_folder(config, slot)


def put_all(
    config: Configuration,
    session: Session,
    scope: str,
    packages: Mapping[PluginId, Package],
    wanted: Iterable[PluginId],
) -> None:
    """Install at one scope. What is not `wanted` came as a dependency, and is switched on."""
    project, explicit = config.project_for(scope), set(wanted)
    for plugin, package in packages.items():
        fields = {"scope": scope} | ({"projectPath": str(project)} if project else {})
        new = Record(plugin, fields).replace(auto=None if plugin in explicit else True)
        put(config, session, package, config.records.find(plugin, scope, project) or new)
        if plugin not in explicit and not config.policy.requires(plugin):
            config.settings(scope).set_enabled(plugin, True)


def install_node_packages(
    config: Configuration, session: Session, packages: Iterable[Package]
) -> None:
    """Into the staged folder, or beside an installed copy that is still without them."""
    due = {}
    for package in packages:
        folder = config.places.plugin(package.listed.id, package.version)
        files_at = config.readable(folder)
        linked = package.listed.source.fields.get("mode") == "link"
        lacking = (files_at / "package.json").is_file() and not (files_at / "node_modules").exists()
        if lacking and not linked and not package.listed.is_in_place and not session.previewing:
            due[files_at] = package.listed.id, folder
    if not due:
        return
    from marketplace.fetch import npm

    workspace = session.workspace

    def install(folder: Path) -> Path | None:
        return workspace.once(("node", folder), lambda: npm.install_packages(workspace, folder))

    for files_at, modules in zip(due, parallel(install, due), strict=True):
        plugin, folder = due[files_at]
        if isinstance(modules, MktError):
            config.warn(f"The Node packages of {plugin} are not installed. {modules.message}")
        elif modules and files_at == folder:
            config.place(modules, folder / "node_modules")
        elif modules:
            modules.rename(files_at / "node_modules")


def _fill(config: Configuration, package: Package, folder: Path, slot: Record) -> bool:
    """Plan the folder's content, unless it has that already."""
    assert package.copy
    plugin, content = package.listed.id, package.copy.files
    if folder in config.first:
        if fingerprint_folder(config.readable(folder), content) != content:
            message = f"Two scopes want different content for {plugin} {package.version}"
            raise MktError("pinned_elsewhere", f"{message}, and share one folder. Lock both alike.")
        return True
    config.last.pop(folder / ".orphaned_at", None)
    if folder.is_dir() and fingerprint_folder(folder, content) == content:
        if marker := files.read_text(folder / ".orphaned_at"):
            config.first[folder / ".orphaned_at"] = WriteFile(
                folder / ".orphaned_at", None, marker, True
            )
        return False
    if folder.is_dir():
        _require_unpinned(config, package, slot)
        sharers = [
            other.where
            for other in config.records.of(plugin)
            if config.records.folder(other) == folder and other.where != slot.where
        ]
        if sharers:
            config.warn(
                f"{plugin} {package.version} also changes for the {', the '.join(sharers)}."
            )
    if dropped := package.copy.dropped_links:
        config.warn(
            f"{plugin} lacks {plural(len(dropped), 'link')} leading outside it: "
            f"{', '.join(sorted(dropped)[:5])}."
        )
    if package.plugin.has_conflicting_manifests:
        config.warn(
            f'{plugin} will not load: it has a plugin.json, and its entry says "strict": false.'
        )
    config.place(package.copy.folder, folder)
    return True


def _require_unpinned(config: Configuration, package: Package, slot: Record) -> None:
    """All projects share a version's folder, so one must not overwrite what another has pinned."""
    assert package.copy
    plugin, subject = package.listed.id, f"{package.listed.id} {package.version} has other content"
    managed = config.records.find(plugin, "managed", None)
    if package.is_pinned and managed and managed.version == package.version:
        message = (
            f"{subject} in the lock than managed settings installed, and both share one folder."
        )
        raise MktError("managed_settings_override", message)
    for settings, lock in config.locks().items():
        pin = lock.plugins.get(str(plugin))
        if (
            not pin
            or package.listed.is_in_place
            or settings is config.settings(slot.scope, slot.project)
        ):
            continue
        is_installed = config.records.find(plugin, settings.scope, settings.project)
        if is_installed and pin.version == package.version and pin.hash != package.hash:
            raise MktError(
                "pinned_elsewhere",
                f"{subject} than {settings.lock_path} pins, and both share one folder. "
                "Upgrade that lock first, or ask the publisher for a new version.",
            )


def require_own_folder(config: Configuration, plugin: PluginId) -> None:
    def spelled(other: PluginId) -> str:
        name = folder_name(str(other))
        return name if sys.platform == "linux" else name.lower()

    ours = spelled(plugin)
    for key in config.records.section("plugins"):
        other = PluginId.parse(key)
        if other != plugin and spelled(other) == ours and config.records.of(other):
            raise MktError("plugin_folder_held", f"{plugin} would share its folder with {other}.")
