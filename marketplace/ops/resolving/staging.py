"""Bringing a listed plugin into staging. A new type of plugin source goes here."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from marketplace.fetch import git
from marketplace.fetch.folders import Copy, copy_plugin
from marketplace.fetch.workspace import short_hash
from marketplace.model.address import parse_address
from marketplace.model.content import content_hash
from marketplace.model.entries import ROUTING_HEADER, PluginSource, archive_url_problem
from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_object, as_text
from marketplace.model.lockfile import PluginPin
from marketplace.model.sources import CATALOG_PATH
from marketplace.ops.resolving.market import request_headers
from marketplace.ops.resolving.package import Listed, Package, Revision, command_text
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.plugin import Plugin
from marketplace.state.receipts import fingerprint_folder
from marketplace.state.registry import is_untouched
from marketplace.system import files


class _Staged(NamedTuple):
    copy: Copy
    revision: Revision
    fallback_version: str  # for a plugin that declares none
    producer: Path | None = None


def require_permission(
    config: Configuration, session: Session, listed: Listed, *, is_dependency: bool
) -> None:
    """Policy and consent, settled before anything is fetched or run."""
    from marketplace.model import schema

    source, helper = listed.source, listed.entry.get("headersHelper")
    schema.check_entry(listed.entry)
    if source.is_git:
        config.policy.check_repository(source.location, source.ref)
    if source.kind == "command":
        shown = {"kind": "command_source", "command": source.location}
        shown["mode"] = source.fields.get("mode", "copy")
    elif source.kind == "archive" and helper:
        if listed.entry.get("strict", True):
            raise MktError(
                "error_validation", 'An entry with a headersHelper needs "strict": false.'
            )
        shown = {"kind": "headers_helper", "command": helper, "url": str(source)}
    else:
        return
    if is_dependency:
        message = (
            "It runs a command, so it is never installed as a dependency. "
            f"Run `mkt install {listed.id}`."
        )
        raise MktError("dependency_resolution_failed", message)
    accepted = [record.fields.get("sourceCommand") for record in config.records.of(listed.id)]
    if (
        source.kind == "command"
        and command_text(source) in accepted
        and not config.policy.forbids_commands
    ):
        return
    revision = f"git:{listed.market.commit}" if listed.market.commit else "local"
    shown |= {"pluginId": str(listed.id), "catalogRevision": revision}
    shown |= {"previousAcceptance": "changed"} if any(accepted) else {}
    session.require_consent(config.policy, "It", shown)


def from_seed(session: Session, listed: Listed, pin: PluginPin) -> Package | None:
    seed = session.seed
    if not seed or listed.is_in_place:
        return None
    folder = seed.places.plugin(listed.id, pin.version)
    if not folder.is_dir() or seed.lock.plugins.get(str(listed.id)) != pin:
        return None

    def stage() -> Package:
        staged = session.staged_copy(folder)
        receipt = files.read_object(seed.places.receipt(folder), "error_validation") or {}
        copy = Copy(staged, fingerprint_folder(staged, as_object(receipt.get("files"))), [])
        return Package(
            listed, Plugin(staged, listed.entry), pin.version, Revision.of_pin(pin), copy
        )

    return session.workspace.once(("seeded", listed.id, pin), stage)


def fetch_package(
    config: Configuration,
    session: Session,
    listed: Listed,
    wanted: Revision,
    neighbours: Sequence[str] = (),
) -> Package:
    """`neighbours` are other folders that the run needs of the same repository."""

    def fetch() -> Package:
        from marketplace.model import schema

        if listed.source.kind == "relative":
            staged = _from_marketplace(config, session, listed, wanted)
        elif listed.source.is_git:
            staged = _from_repository(config, session, listed, wanted, neighbours)
        elif listed.source.kind == "command":
            staged = _from_command(config, session, listed.source)
        else:
            staged = _from_download(config, session, listed, wanted)
        copy, revision, fallback, producer = staged
        plugin = Plugin(copy.folder, listed.entry)
        if plugin.own_manifest is not None:
            schema.check_manifest(plugin.own_manifest)
        version = plugin.version or fallback
        if revision.release and revision.commit:
            version = f"{revision.release}-{revision.commit[:12]}"
        elif producer:
            declared = as_text((plugin.own_manifest or {}).get("version"))
            version = f"{declared}-{fallback}" if declared else fallback
        return Package(listed, plugin, version, revision, copy, producer)

    market = listed.market
    key = "package", listed.id, repr(listed.entry), market.root, market.commit, wanted
    return session.workspace.once(key, fetch)._replace(listed=listed)


def _from_marketplace(
    config: Configuration, session: Session, listed: Listed, wanted: Revision
) -> _Staged:
    market = listed.market
    if market.source.kind in ("url", "settings"):
        message = f"Its source is relative, but only the catalog of {market.source} is fetched."
        raise MktError("marketplace_entry_path_refused", message)
    if not market.source.is_git:
        wanted = Revision()
    elif wanted.commit not in (None, market.commit):
        return _from_repository(config, session, listed, wanted)
    elif market.commit and (flaw := _flaw_of_copy(session, listed)):
        try:
            return _from_repository(config, session, listed, wanted._replace(commit=market.commit))
        except MktError as error:
            # Publishers do keep private submodules that their plugins can do without.
            if error.code not in ("error_auth", "error_not_found", "offline"):
                raise
            config.warn(f"{listed.id} is installed from a copy that {flaw}. {error.message}")
    folder, target = _folder_in(market.root, listed), session.workspace.new_path()
    copy = copy_plugin(folder, market.root, target, private=config.places.private)
    return _Staged(copy, Revision(market.commit, wanted.release), (market.commit or "unknown")[:12])


def _flaw_of_copy(session: Session, listed: Listed) -> str | None:
    root, folder = listed.market.root, listed.market.root / listed.source.path
    for path in re.findall(
        r"(?m)^\s*path\s*=\s*(.*\S)", files.read_text(root / ".gitmodules") or ""
    ):
        module = root / path
        related = module.is_relative_to(folder) or folder.is_relative_to(module)
        if related and module.is_dir() and not files.children(module):
            return f"lacks the submodule {path}"
    if (root / ".git/index").exists() and b"\r\n" in (files.read_bytes(root / CATALOG_PATH) or b""):
        return "Claude Code checked out with converted line ends"
    if listed.market.is_staged or session.workspace.once(
        ("untouched", root), lambda: is_untouched(root)
    ):
        return None
    return "may have been edited"


def _from_repository(
    config: Configuration,
    session: Session,
    listed: Listed,
    wanted: Revision,
    neighbours: Sequence[str] = (),
) -> _Staged:
    source, remote = listed.source, listed.repository(session)
    assert remote
    ref, is_subdir = wanted.commit or source.ref, source.kind == "git-subdir"
    used = tuple(sorted({source.path, *neighbours}))

    def check_out() -> git.Checkout:
        checkout = remote.check_out(ref, used if is_subdir else ())
        if (checkout.folder / ".gitmodules").exists():
            from marketplace.fetch import submodules

            submodules.fill(remote, checkout, used, config.policy.check_repository)
        return checkout

    checkout = session.workspace.once(("checkout", remote.url, ref, used, is_subdir), check_out)
    folder = _folder_in(checkout.folder, listed)
    copy = copy_plugin(
        folder, folder if is_subdir else checkout.folder, session.workspace.new_path()
    )
    suffix = f"-{short_hash(source.path, 8)}" if is_subdir else ""
    return _Staged(copy, Revision(checkout.commit, wanted.release), checkout.commit[:12] + suffix)


def _from_command(config: Configuration, session: Session, source: PluginSource) -> _Staged:
    from marketplace.fetch import command

    folder = command.produce(source.location, source.fields.get("timeout", 60))
    target = session.workspace.new_path()
    if source.fields.get("mode") == "link":
        copy = command.link_plugin(folder, target)
    else:
        limits = command.MAX_ENTRIES, command.MAX_BYTES
        copy = copy_plugin(folder, folder, target, limits, config.places.private)
    return _Staged(copy, Revision(), content_hash(copy.files).removeprefix("sha256:")[:12], folder)


def _folder_in(root: Path, listed: Listed) -> Path:
    folder, path = root / listed.source.path, listed.source.path
    if not Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(root)):
        raise MktError(
            "marketplace_entry_path_refused", f"Its folder {path} is a link that leads out."
        )
    if not folder.is_dir():
        if listed.source.is_git:
            raise MktError(
                "error_not_found", f"There is no folder {path} in {listed.source.location}."
            )
        sparse = ", or lies outside the sparse folders" * bool(listed.market.source.sparse_paths)
        raise MktError("source_missing", f"Its folder {path} is not in the marketplace{sparse}.")
    return folder


def _from_download(
    config: Configuration, session: Session, listed: Listed, wanted: Revision
) -> _Staged:
    from marketplace.fetch import archive, http, npm

    workspace, source, release = session.workspace, listed.source, wanted.release
    if source.kind == "npm":
        if not (file := http.stored(workspace, wanted.download)):
            version = release or source.fields.get("version") or "latest"
            file, release = npm.pack(
                workspace, source.location, version, source.fields.get("registry")
            )
        folder, fallback = archive.untar(file, workspace.new_folder()), "unknown"
    else:
        expected = source.fields.get("sha256") or wanted.download
        if not (file := http.stored(workspace, expected)):
            headers = _archive_headers(config, session, listed)
            file = http.download(
                workspace, source.location, headers, archive.MAX_DOWNLOAD, archive_url_problem
            )
        if expected and file.name != expected.lower():
            raise MktError(
                "hash_mismatch", f"The SHA-256 of its archive is {file.name}, not {expected}."
            )
        folder, fallback = archive.unzip(file, workspace.new_folder()), file.name[:12]
    return _Staged(
        copy_plugin(folder, folder, workspace.new_path()),
        Revision(None, release, file.name),
        fallback,
    )


def _archive_headers(config: Configuration, session: Session, listed: Listed) -> dict[str, str]:
    from marketplace.fetch import command

    catalog, url = listed.market.source, listed.source.location
    address, own = parse_address(url), dict(listed.entry.get("headers", {}))
    same_origin = (
        catalog.kind == "url"
        and catalog.address
        and address
        and catalog.address.origin == address.origin
    )
    if (helper := listed.entry.get("headersHelper")) and not session.workspace.offline:
        variables = {
            "CLAUDE_CODE_PLUGIN_NAME": listed.id.name,
            "CLAUDE_CODE_PLUGIN_ARCHIVE_URL": url,
        }
        own |= command.helper_headers(helper, config.places.config, variables, trusted=False)
    inherited = request_headers(config, session, catalog) if same_origin else {}
    return inherited | {k: v for k, v in own.items() if not re.match(ROUTING_HEADER, k)}
