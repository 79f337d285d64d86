"""Bringing an offered plugin into staging."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from marketplace.content.catalog import Entry
from marketplace.content.plugin import Plugin
from marketplace.fetch.folders import Copy
from marketplace.model.content import Revision
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import PluginPin
from marketplace.origins.base import Order, Origin
from marketplace.resolve.fetching import request_headers
from marketplace.resolve.package import Offer, Package
from marketplace.resolve.session import Session
from marketplace.state.fingerprints import fingerprint_folder
from marketplace.state.installation import Installation
from marketplace.state.receipts import installed_hash, read_receipt, record_hashes


def require_permission(installation: Installation, session: Session, offer: Offer) -> None:
    """Policy and consent, settled before anything is fetched or run."""
    policy, repository, program = installation.policy, offer.origin.repository, offer.origin.program
    offer.entry.require_valid()
    if repository:
        policy.check_repository(repository.url, repository.ref)
    if folder := installation.places.wrapped(offer.marketplace.source, offer.marketplace.root):
        policy.check(folder, "plugin_policy_blocked")
    if not program:
        return
    accepted = [record.command for record in installation.records.of(offer.id) if record.command]
    if program.remembered in accepted and not policy.forbids_commands:
        return
    commit = offer.marketplace.commit
    shown = {"pluginId": str(offer.id), "catalogRevision": f"git:{commit}" if commit else "local"}
    if accepted:
        shown["previousAcceptance"] = "changed"
    session.require_consent(policy, "It", program._replace(shown=program.shown | shown))


def fetch_package(
    installation: Installation,
    session: Session,
    offer: Offer,
    revision: Revision,
    others: Sequence[Origin] = (),
) -> Package:
    """The caller has permission. `others` are being fetched too, and may share a checkout."""
    marketplace, workspace = offer.marketplace, session.workspace
    headers = partial(request_headers, installation, session, marketplace.source)
    policy, places = installation.policy, installation.places
    order = Order(
        offer.id,
        revision,
        marketplace,
        others,
        workspace,
        policy,
        places.config,
        places.private,
        headers,
        places.is_wrapper(marketplace.source),
    )
    key = "plugin", offer.id, repr(offer.entry.written), marketplace.root, marketplace.commit
    copy, got, version, producer, caveat = workspace.once(
        (*key, revision), partial(offer.origin.fetch, order)
    )
    if caveat:
        installation.warn(caveat)
    plugin = Plugin.for_install(copy.folder, offer.entry)
    plugin.require_valid()
    if got.release and got.commit:
        version = f"{got.release}-{got.commit[:12]}"
    elif not producer:
        version = plugin.manifest.version or version
    elif plugin.own and plugin.own.version:
        version = f"{plugin.own.version}-{version}"
    return Package(offer, plugin, version, got, copy, producer)


def seeded_entry(session: Session, plugin: PluginId, pin: PluginPin) -> Entry | None:
    folder = _seeded_folder(session, plugin, pin)
    receipt = read_receipt(session.seed.places, folder) if session.seed and folder else None
    return Entry(receipt.listing) if receipt and receipt.listing else None


def _seeded_folder(session: Session, plugin: PluginId, pin: PluginPin) -> Path | None:
    seeded = session.seed.lock.plugins.get(plugin) if session.seed else None
    if not session.seed or not seeded or (seeded.version, seeded.hash) != (pin.version, pin.hash):
        return None
    folder = session.seed.places.plugin(plugin, pin.version)
    return folder if folder.is_dir() else None


def from_seed(session: Session, offer: Offer, pin: PluginPin) -> Package | None:
    seed, folder = session.seed, _seeded_folder(session, offer.id, pin)
    if not seed or not folder or offer.is_in_place:
        return None

    def stage() -> Copy:
        staged, receipt = session.workspace.new_copy(folder), read_receipt(seed.places, folder)
        return Copy(staged, fingerprint_folder(staged, receipt.files if receipt else {}), [])

    copy = session.workspace.once(("seeded", offer.id, pin), stage)
    return Package(
        offer, Plugin.for_install(copy.folder, offer.entry), pin.version, pin.revision, copy
    )


def package_hash(installation: Installation, package: Package) -> str:
    if isinstance(package.content, Copy):
        return package.hash_of(package.content.files)
    return installed_hash(installation.places, package.content)


def require_not_denied(installation: Installation, package: Package) -> None:
    def hashes() -> list[str]:
        if isinstance(package.content, Copy):
            return [package.hash_of(package.content.files)]
        return record_hashes(installation.places, package.content)

    installation.check_content(package.id, package.version, hashes)
