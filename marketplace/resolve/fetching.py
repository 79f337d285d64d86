"""Bringing a marketplace into staging. The caller has admitted its source."""

from functools import partial
from pathlib import Path
from typing import assert_never

from marketplace.content.marketplace import Marketplace, read_catalog, read_marketplace
from marketplace.fetch import command, http
from marketplace.fetch.git import Repository
from marketplace.fetch.routes import remember_login
from marketplace.model import jsontext
from marketplace.model.content import is_commit
from marketplace.model.errors import MktError
from marketplace.model.lockfile import MarketplacePin
from marketplace.model.policy import Policy
from marketplace.model.sources import (
    Git,
    Inline,
    Local,
    Npm,
    Remote,
    Source,
    Url,
    place,
    public,
    require_usable,
    storable,
)
from marketplace.model.typed import as_git
from marketplace.origins.base import Program
from marketplace.resolve.admission import admit_source
from marketplace.resolve.copier import Copier, write_catalog
from marketplace.resolve.session import Extent, Session
from marketplace.state.installation import Installation
from marketplace.state.registry import Registry
from marketplace.system.checkouts import head_commit, mark_untouched

_NO_CATALOG = ("download_not_found", "manifest_invalid", "error_auth", "error_network")


def fetch_marketplace(
    installation: Installation, session: Session, source: Source, pin: MarketplacePin | None = None
) -> Marketplace:
    """Named as its catalog names it."""
    require_usable(source)
    key = "marketplace", jsontext.canonical(source.to_json()), pin and pin.state
    match source:
        case Git():
            ref = (pin and pin.commit) or source.ref
            fetch = partial(Copier(session.workspace, installation.policy, source).whole, ref)
        case Url():
            fetch = partial(_from_url, installation, session, source, pin)
        case Inline() | Npm():
            fetch = partial(_from_settings, session, source)
        case Local():
            return read_marketplace(source, source.root)
        case _:
            assert_never(source)
    return session.workspace.once(key, lambda: from_seed(session, source, pin) or fetch())


def fetch_typed(installation: Installation, session: Session, typed: Source) -> Marketplace:
    """A URL that serves no catalog may be a git repository. A typed password is not kept."""
    if session.extent is Extent.READ and isinstance(typed, Git):
        require_usable(typed)
        copier = Copier(session.workspace, installation.policy, typed)
        return _as_stored(installation, copier.lean(typed.ref, ()))
    try:
        marketplace = fetch_marketplace(installation, session, typed)
    except MktError as error:
        if not isinstance(typed, Url) or error.code not in _NO_CATALOG:
            raise
        marketplace = _as_repository(installation, session, typed, error)
    return _as_stored(installation, marketplace)


def catalog_first(installation: Installation, session: Session, source: Git) -> Marketplace:
    """Only the catalog is written. All is fetched, so the rest needs no second request."""
    copier = Copier(session.workspace, installation.policy, source)
    copier.remote.fetch(source.ref)
    return _as_stored(installation, copier.lean(source.ref, ()))


def _as_stored(installation: Installation, marketplace: Marketplace) -> Marketplace:
    fetched, stored = marketplace.source, storable(marketplace.source)
    if isinstance(fetched, Remote) and isinstance(stored, Remote) and fetched.url != stored.url:
        if any(d.source == fetched for d in installation.declarations(marketplace.name)):
            return marketplace
        installation.warn(
            f"The password in {fetched} served this run and is not stored. "
            "Later runs need a git credential helper or a .netrc entry."
        )
    return marketplace._replace(source=stored)


def use_typed_login(session: Session, typed: Source) -> None:
    if isinstance(typed, Remote):
        remember_login(session.workspace, typed.url)


def require_same_owner(session: Session, source: Git, copy: Path) -> None:
    """Claude Code's takeover guard, for a copy that is about to be replaced."""
    if (commit := head_commit(copy)) and (copy / ".git/shallow").exists():
        Repository(session.workspace, source).require_same_owner(commit)


def require_on_ref(policy: Policy, remote: Repository, ref: str | None, commit: str) -> None:
    """A lock may hold a source back, but not lead it elsewhere.

    Servers hand out any commit by id, also of other branches and of strangers' forks. Telling
    those apart takes the ref's history, which is worth fetching where an allowlist depends on it.
    """
    if is_commit(ref):
        is_on_ref = commit == ref
    else:
        is_unchecked = policy.allowlist is None or remote.workspace.offline
        is_on_ref = is_unchecked or remote.leads_to(ref, commit)
    if not is_on_ref:
        cause = f"The lock names commit {commit[:12]}, which is not of {ref or 'HEAD'} in {remote}."
        raise MktError("lock_invalid", cause)


def request_headers(installation: Installation, session: Session, source: Source) -> dict[str, str]:
    """A helper that the user or their administrator declared runs; any other needs consent."""
    if not isinstance(source, Url):
        return {}
    headers, helper, policy = source.headers or {}, source.headers_helper, installation.policy
    if not helper or session.workspace.offline:
        return headers
    if not source.url.startswith("https://"):
        raise MktError("invalid_source", f"{source} has a headersHelper, so it must be https.")
    every = (d for name in installation.declared_names() for d in installation.declarations(name))
    declared = {d.scope: d.name for d in every if d.source == source}
    is_trusted = "managed" in declared or ("user" in declared and not policy.forbids_commands)
    if not is_trusted:
        program = Program(helper, {"kind": "headers_helper", "url": str(source)})
        session.require_consent(policy, f"The marketplace at {source}", program)
    variables = {
        "CLAUDE_CODE_MARKETPLACE_URL": source.url,
        "CLAUDE_CODE_MARKETPLACE_NAME": next(iter(declared.values()), ""),
    }
    config = installation.places.config
    return headers | session.workspace.once(
        ("helper", source.url, helper),
        lambda: command.helper_headers(helper, config, variables, trusted=is_trusted),
    )


def _as_repository(
    installation: Installation, session: Session, typed: Url, first: MktError
) -> Marketplace:
    if typed.headers or typed.headers_helper or typed.url.split("?")[0].endswith(".json"):
        raise first
    admit_source(installation.policy, repository := as_git(typed))
    try:
        return fetch_marketplace(installation, session, repository)
    except MktError as second:
        if second.code.startswith("manifest_"):
            raise
        message = f"{first.message} Nor is it a git repository: {second.message}"
        raise MktError(first.code, message) from None


def _from_url(
    installation: Installation, session: Session, source: Url, pin: MarketplacePin | None
) -> Marketplace:
    workspace = session.workspace
    file = http.stored(workspace, pin and pin.catalog) or http.download(
        workspace, source.url, request_headers(installation, session, source), jsontext.MAX_BYTES
    )
    catalog = read_catalog(source, file)
    http.store(workspace, workspace.new_file(catalog.text))
    root = workspace.new_file(catalog.text)
    return Marketplace(catalog.name, source, root, catalog, None, is_staged=True)


def _from_settings(session: Session, source: Source) -> Marketplace:
    root = session.workspace.new_folder()
    catalog = read_catalog(source, root)
    write_catalog(session.workspace, catalog, root)
    return Marketplace(catalog.name, source, root, catalog, None, is_staged=True)


def from_seed(session: Session, source: Source, pin: MarketplacePin | None) -> Marketplace | None:
    if not session.seed or not isinstance(source, Remote):
        return None
    for seeded in Registry(session.seed.places).all():
        if seeded.source and place(seeded.source) == place(public(source)):
            marketplace = read_marketplace(source, seeded.location)
            if not pin or marketplace.is_at(pin):
                root = session.workspace.new_copy(marketplace.root)
                if marketplace.commit:
                    mark_untouched(root)
                return marketplace._replace(root=root, is_staged=True)
    return None
