"""One marketplace with its catalog: as it lies on disk, or freshly fetched into staging."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from marketplace.fetch import git
from marketplace.fetch.transport import make_git_dir
from marketplace.fetch.workspace import short_hash
from marketplace.model import jsontext
from marketplace.model.catalog import Catalog
from marketplace.model.entries import plugin_source
from marketplace.model.errors import MktError
from marketplace.model.lockfile import MarketplacePin
from marketplace.model.policy import Policy
from marketplace.model.sources import CATALOG_PATH, Source
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.places import absolute
from marketplace.state.registry import Registry, head_commit, local_root, read_catalog
from marketplace.system import files


class Market(NamedTuple):
    name: str
    source: Source
    root: Path  # where its files can be read right now
    catalog: Catalog
    commit: str | None
    is_staged: bool = False

    @property
    def digest(self) -> str:
        return short_hash(self.catalog.text, 64)

    def pin(self, label: str) -> MarketplacePin:
        if self.source.is_local:
            return MarketplacePin(label)
        return MarketplacePin(label, self.commit if self.source.is_git else None, self.digest)

    def holds(self, name: str) -> bool:
        """Whether a plugin's files lie in the marketplace itself."""
        return isinstance(self.catalog.entries.get(name, {}).get("source"), str)

    def lacks(self, name: str) -> bool:
        """Whether Claude Code would find no entry for a plugin, or no folder behind it."""
        try:
            source = plugin_source(self.catalog.entries[name], self.catalog.plugin_root)
        except (KeyError, MktError):
            return True
        return source.kind == "relative" and not (self.root / source.path).is_dir()

    def is_at(self, pin: MarketplacePin) -> bool:
        """A stored copy's commit speaks for it; `verify` looks deeper."""
        if pin.commit and (pin.commit != self.commit or not self.is_staged):
            return pin.commit == self.commit
        return not pin.catalog or pin.catalog == self.digest


def local_source(text: str) -> Source:
    path = absolute(text)
    if not path.exists():
        raise MktError("invalid_source", f"Path does not exist: {path}")
    if not path.is_dir() and path.suffix != ".json":
        raise MktError("invalid_source", f"File path must point to a .json file: {path}")
    source = Source({"source": "directory" if path.is_dir() else "file", "path": str(path)})
    if path.is_dir() and not (path / CATALOG_PATH).exists():
        bare = f" To use it as a git repository, type {path.as_uri()}" * (path / "HEAD").exists()
        raise MktError(
            "manifest_missing", f"Marketplace file not found at {path / CATALOG_PATH}.{bare}"
        )
    return source


def read_market(name: str, source: Source, root: Path) -> Market:
    return Market(name, source, root, read_catalog(source, root), head_commit(root))


def repository(session: Session, source: Source) -> git.Repository:
    return git.Repository(session.workspace, source.url, shorthand=source.kind == "github")


def require_same_owner(session: Session, source: Source, copy: Path) -> None:
    """Claude Code's takeover guard, for a copy that is about to be replaced."""
    if (commit := head_commit(copy)) and (copy / ".git/shallow").exists():
        repository(session, source).require_same_owner(commit)


def require_on_ref(policy: Policy, remote: git.Repository, ref: str | None, commit: str) -> None:
    """A lock may hold a source back, but not lead it elsewhere.

    Servers hand out any commit by id, also of other branches and of strangers' forks. Telling
    those apart takes the ref's history, which is worth fetching where an allowlist depends on it.
    """
    if git.is_commit(ref):
        is_on_ref = commit == ref
    else:
        is_on_ref = (
            policy.allowlist is None or remote.workspace.offline or remote.leads_to(ref, commit)
        )
    if not is_on_ref:
        message = (
            f"The lock names commit {commit[:12]}, which is not of {ref or 'HEAD'} in {remote}."
        )
        raise MktError("lock_invalid", f"{message} Run `mkt lock --upgrade`.")


def fetch_market(
    config: Configuration, session: Session, source: Source, pin: MarketplacePin | None = None
) -> Market:
    """Named as its catalog names it. The caller has checked policy."""
    if source.is_local:
        market = read_market("", source, local_root(source))
        return market._replace(name=market.catalog.name)
    if source.kind == "npm" or not source.is_usable or (source.is_fetched and not source.address):
        raise MktError("invalid_source", f"Claude Code cannot use a marketplace from {source}.")

    def fetch() -> Market:
        if seeded := _from_seed(session, source, pin):
            return seeded
        if source.is_git:
            return _from_git(config.policy, session, source, (pin and pin.commit) or source.ref)
        return _from_url(config, session, source, pin) if source.url else _inline(session, source)

    key = "market", jsontext.canonical(source.fields), pin and pin[1:]
    return session.workspace.once(key, fetch)


def _from_git(policy: Policy, session: Session, source: Source, ref: str | None) -> Market:
    remote = repository(session, source)
    folders = [folder.removeprefix("./").strip("/") or "." for folder in source.sparse_paths]
    checkout = remote.check_out(ref, folders)
    root = checkout.folder
    catalog = read_catalog(source, root)
    if (root / ".gitmodules").exists():
        from marketplace.fetch import submodules

        for folder in _plugin_folders(catalog):
            with suppress(MktError):  # only the install of that plugin has to answer for it
                submodules.fill(remote, checkout, [folder], policy.check_repository)
    if source.path and not (root / CATALOG_PATH).parent.is_symlink():
        # Claude Code loads plugins by the catalog in the usual place, whatever `path` says.
        (root / CATALOG_PATH).parent.mkdir(exist_ok=True)
        session.workspace.new_file(catalog.text).replace(root / CATALOG_PATH)
    # Claude Code needs no objects here: HEAD gives versions, and `shallow` arms its takeover guard.
    git_dir = root / ".git"
    git_dir.mkdir()
    sparse = json.dumps({"sparsePaths": source.sparse_paths})
    (git_dir / "claude-code-sparse-paths.json").write_text(sparse)
    make_git_dir(git_dir, checkout.commit)
    return Market(catalog.name, source, root, catalog, checkout.commit, True)


def _plugin_folders(catalog: Catalog) -> set[str]:
    folders = set()
    for entry in catalog.entries.values():
        if isinstance(entry.get("source"), str):
            with suppress(MktError):
                folders.add(plugin_source(entry, catalog.plugin_root).path)
    return folders


def _from_url(
    config: Configuration, session: Session, source: Source, pin: MarketplacePin | None
) -> Market:
    from marketplace.fetch import http

    workspace = session.workspace
    file = http.stored(workspace, pin and pin.catalog) or http.download(
        workspace, source.url, request_headers(config, session, source), jsontext.MAX_BYTES
    )
    catalog = read_catalog(source, file)
    http.store(workspace, workspace.new_file(catalog.text))
    return Market(catalog.name, source, workspace.new_file(catalog.text), catalog, None, True)


def request_headers(config: Configuration, session: Session, source: Source) -> dict[str, str]:
    """A helper that the user or their administrator declared runs; any other needs consent."""
    helper = source.fields.get("headersHelper")
    if not helper or session.workspace.offline:
        return source.headers
    if not source.url.startswith("https://"):
        raise MktError("invalid_source", f"{source} has a headersHelper, so it must be https.")
    from marketplace.fetch import command

    declared = [
        declaration
        for name in config.declared_names()
        for declaration in config.declarations(name)
        if declaration.source and declaration.source.fields == source.fields
    ]
    scopes = {declaration.scope for declaration in declared}
    trusted = "managed" in scopes or ("user" in scopes and not config.policy.forbids_commands)
    if not trusted:
        shown = {"kind": "headers_helper", "url": str(source), "command": helper}
        session.require_consent(config.policy, f"The marketplace at {source}", shown)
    variables = {
        "CLAUDE_CODE_MARKETPLACE_URL": source.url,
        "CLAUDE_CODE_MARKETPLACE_NAME": declared[0].name if declared else "",
    }
    return source.headers | session.workspace.once(
        ("helper", source.url, helper),
        lambda: command.helper_headers(helper, config.places.config, variables, trusted=trusted),
    )


def _inline(session: Session, source: Source) -> Market:
    root = session.workspace.new_folder()
    catalog = read_catalog(source, root)
    (root / CATALOG_PATH).parent.mkdir()
    session.workspace.new_file(catalog.text).rename(root / CATALOG_PATH)
    return Market(catalog.name, source, root, catalog, None, True)


def _from_seed(session: Session, source: Source, pin: MarketplacePin | None) -> Market | None:
    for seeded in Registry(session.seed.places).all() if session.seed else ():
        if source.is_fetched and seeded.source and seeded.source.place == source.public().place:
            market = read_market(seeded.name, source, seeded.location)
            if not pin or market.is_at(pin):
                root = session.staged_copy(market.root)
                if files.read_bytes(root / ".git/HEAD"):
                    os.utime(root / ".git/HEAD")  # the time of the checkout
                return market._replace(name=market.catalog.name, root=root, is_staged=True)
    return None
