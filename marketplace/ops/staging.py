"""Bringing a listed plugin into staging. A new type of plugin source goes here."""

import os
from collections.abc import Sequence
from pathlib import Path

from marketplace.fetch import git
from marketplace.fetch.folders import Copy, copy_plugin
from marketplace.fetch.workspace import short_hash
from marketplace.model.address import parse_address
from marketplace.model.content import content_hash
from marketplace.model.entries import archive_url_problem
from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_text
from marketplace.model.lockfile import PluginPin
from marketplace.ops.market import request_headers
from marketplace.ops.package import Listed, Package, Revision, command_text
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.plugin import Plugin
from marketplace.state.receipts import fingerprint_folder

_ROUTING_HEADERS = ("host", "cookie", "forwarded", "via", "connection", "proxy-", "x-forwarded-")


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
        message = f"It runs a command, so it is never installed as a dependency. Run `mkt install {listed.id}`."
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
        content = fingerprint_folder(staged, {})
        if content_hash(content) != pin.hash:  # its Node packages may be part of it
            content = fingerprint_folder(staged, {"node_modules": ""})
        copy = Copy(staged, content, [])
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

        copy, revision, fallback, producer = _stage(config, session, listed, wanted, neighbours)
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


def _stage(
    config: Configuration,
    session: Session,
    listed: Listed,
    wanted: Revision,
    neighbours: Sequence[str],
) -> tuple[Copy, Revision, str, Path | None]:
    """The copy, its revision, its version should it declare none, and a command's folder."""
    source, market, target = listed.source, listed.market, session.workspace.new_path()
    remote = listed.repository(session)
    if source.kind == "relative" and (not remote or wanted.commit in (None, market.commit)):
        if market.source.kind in ("url", "settings"):
            message = f"Its source is relative, but only the catalog of {market.source} is fetched."
            raise MktError("marketplace_entry_path_refused", message)
        if source.path in market.unfilled:
            raise MktError(
                "error_not_found", f"It needs a submodule. {market.unfilled[source.path]}"
            )
        copy = copy_plugin(_folder_in(market.root, listed), market.root, target)
        return (
            copy,
            Revision(market.commit, wanted.release if remote else None),
            (market.commit or "unknown")[:12],
            None,
        )
    if remote:
        ref, is_subdir = wanted.commit or source.ref, source.kind == "git-subdir"
        folders = tuple(sorted({source.path, *neighbours})) if is_subdir else ()
        checkout = session.workspace.once(
            ("checkout", remote.url, ref, folders, is_subdir or source.path),
            lambda: _check_out(config, remote, ref, folders, folders or [source.path]),
        )
        folder = _folder_in(checkout.folder, listed)
        copy = copy_plugin(folder, folder if is_subdir else checkout.folder, target)
        suffix = f"-{short_hash(source.path, 8)}" if is_subdir else ""
        return copy, Revision(checkout.commit, wanted.release), checkout.commit[:12] + suffix, None
    if source.kind == "command":
        from marketplace.fetch import command

        folder = command.produce(source.location, source.fields.get("timeout", 60))
        if source.fields.get("mode") == "link":
            copy = command.link_plugin(folder, target)
        else:
            copy = copy_plugin(folder, folder, target, (command.MAX_ENTRIES, command.MAX_BYTES))
        return copy, Revision(), content_hash(copy.files)[7:19], folder
    folder, revision = _unpack(config, session, listed, wanted)
    fallback = (
        revision.download[:12] if revision.download and source.kind == "archive" else "unknown"
    )
    return copy_plugin(folder, folder, target), revision, fallback, None


def _check_out(
    config: Configuration,
    remote: git.Repository,
    ref: str | None,
    folders: Sequence[str],
    used: Sequence[str],
) -> git.Checkout:
    checkout = remote.check_out(ref, folders)
    if (checkout.folder / ".gitmodules").exists():
        from marketplace.fetch import submodules

        submodules.fill(remote, checkout, used, config.policy.check_repository)
    return checkout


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


def _unpack(
    config: Configuration, session: Session, listed: Listed, wanted: Revision
) -> tuple[Path, Revision]:
    from marketplace.fetch import archive, http, npm

    workspace, source = session.workspace, listed.source
    expected = (
        source.fields.get("sha256") if source.kind == "archive" else None
    ) or wanted.download
    file, release = http.stored(workspace, expected), wanted.release
    if source.kind == "npm":
        if not file:
            version = release or source.fields.get("version") or "latest"
            file, release = npm.pack(
                workspace, source.location, version, source.fields.get("registry")
            )
        return archive.untar(file, workspace.new_folder()), Revision(None, release, file.name)
    if not file:
        headers = _archive_headers(config, session, listed)
        file = http.download(
            workspace, source.location, headers, archive.MAX_DOWNLOAD, archive_url_problem
        )
    if expected and file.name != expected.lower():
        raise MktError(
            "hash_mismatch", f"The SHA-256 of its archive is {file.name}, not {expected}."
        )
    return archive.unzip(file, workspace.new_folder()), Revision(download=file.name)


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
    return inherited | {k: v for k, v in own.items() if not k.lower().startswith(_ROUTING_HEADERS)}
