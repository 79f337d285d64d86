"""`seed`: one relocatable folder from which Claude Code or `sync --offline` can install."""

import json
from pathlib import Path

from marketplace.content.marketplace import Marketplace
from marketplace.edit.placing import node_packages
from marketplace.fetch import recipes
from marketplace.model import clock
from marketplace.model.address import without_logins
from marketplace.model.errors import MktError, raise_all
from marketplace.model.lockfile import Lock, render_lock
from marketplace.model.sources import Git, Inline, Local, public
from marketplace.resolve.fetching import fetch_marketplace
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package
from marketplace.resolve.pins import pin_of
from marketplace.resolve.refreshing import fetch_holding
from marketplace.resolve.requirements import provide, requirements_of
from marketplace.resolve.session import Extent, Session
from marketplace.state.fingerprints import fingerprint_folder
from marketplace.state.places import Places
from marketplace.state.receipts import render_receipt
from marketplace.state.seeds import INDEX, is_seed
from marketplace.system import files
from marketplace.transaction.draft import Draft

_Held = dict[str, tuple[str, ...] | None]  # the plugins' folders in each copy that is lean


def seed(draft: Draft, session: Session, target: Path, scope: str) -> Lock:
    """Returns its index."""
    if target.exists() and not is_seed(target) and (target.is_file() or files.children(target)):
        raise MktError("conflict", f"{target} is neither empty nor an earlier seed.")
    [required] = requirements_of(draft, scope)
    locked = bool(draft.lock(required.settings))
    provision = provide(draft, session, [required], locked=locked, is_kept=lambda _: False)
    raise_all([refusal.error for refusal in provision.refusals])
    [(_, by_id)] = provision.packages
    packages = list(by_id.values())
    names = dict.fromkeys([*required.marketplaces, *(plugin.marketplace for plugin in by_id)])
    used = [_as_locked(provision.marketplaces, name) for name in names]
    index = Lock(
        {each.name: each.pin(str(public(each.source))) for each in used},
        {package.id: pin_of(draft, package) for package in packages},
    )
    text = render_lock(index)
    held = {each.name: _held_folders(session, each, packages) for each in used}
    earlier = Places(target, target)
    if draft.text(target / INDEX) != text or not _is_whole(earlier, used, held, packages):
        staged = session.workspace.new_folder()
        _add_marketplaces(draft, session, Places(staged, staged), target, used, held)
        _add_plugins(draft, session, Places(staged, staged), packages)
        (staged / INDEX).write_text(text, encoding="utf-8")
        draft.place(staged, target)
    return index


def _as_locked(marketplaces: Marketplaces, name: str) -> Marketplace:
    """The state that `sync --locked` asks a seed for, whatever this machine's copy is at."""
    pin, present = marketplaces.terms.pins.get(name), marketplaces.load(name)
    return marketplaces.load_at(name, pin) if pin and isinstance(present.source, Git) else present


def _held_folders(
    session: Session, marketplace: Marketplace, packages: list[Package]
) -> tuple[str, ...] | None:
    """None where the seed gets the whole copy."""
    source = marketplace.source
    if session.extent is Extent.WHOLE or not isinstance(source, Git) or source.sparse_paths:
        return None
    inside = (p.offer.entry.folder for p in packages if p.id.marketplace == marketplace.name)
    folders = sorted(set(filter(None, inside)))
    return None if "." in folders else tuple(folders)


def _add_marketplaces(
    draft: Draft, session: Session, seed: Places, target: Path, used: list[Marketplace], held: _Held
) -> None:
    registry = {}
    for marketplace in used:
        name, source, root = marketplace.name, marketplace.source, marketplace.root
        if isinstance(source, Local):
            draft.warn(f'"{name}" is a local folder, which the other machine needs as well.')
            continue
        # Seeds are baked into images, so nothing secret goes in, nor a stored copy, which may
        # have been edited or be a clone with a login.
        if isinstance(source, Inline):
            root = fetch_marketplace(draft, session, public(source)).root
        elif not marketplace.is_staged or marketplace.lean_folders != held[name]:
            root = fetch_holding(draft, session, source, marketplace.pin(), held[name]).root
        files.move(session.workspace.new_copy(root), seed.marketplace(name))
        if isinstance(source, Git):
            recipes.reduce_to_stub(seed.marketplace(name))
        registry[name] = {
            "source": public(source).to_json(),
            "installLocation": str(target / "marketplaces" / name),
            "lastUpdated": clock.timestamp(),
        }
    seed.registry.write_text(json.dumps(registry, indent=2), encoding="utf-8")


def _add_plugins(draft: Draft, session: Session, seed: Places, packages: list[Package]) -> None:
    folders = {seed.plugin(package.id, package.version): package for package in packages}
    for folder, package in folders.items():
        if package.offer.origin.is_linked:
            raise MktError("error_validation", f"{package.id} links to a folder of this machine.")
        files.move(session.workspace.new_copy(package.plugin.folder), folder)
        content, entry = package.staged.files if package.staged else {}, package.offer.entry
        listing = without_logins(entry.without("headers", "headersHelper").written)
        shipped = render_receipt(content, entry, package.revision, listing=listing)
        files.move(session.workspace.new_file(shipped), seed.receipt(folder))
    for folder, modules in node_packages(session, folders).items():
        if isinstance(modules, MktError):
            subject = f"The Node packages of {folders[folder].id}"
            draft.warn(f"{subject} are not in the seed. {modules.message}")
        else:
            modules.rename(folder / "node_modules")


def _is_whole(seed: Places, used: list[Marketplace], held: _Held, packages: list[Package]) -> bool:
    def is_intact(package: Package) -> bool:
        expected = package.staged.files if package.staged else {}
        return fingerprint_folder(seed.plugin(package.id, package.version), expected) == expected

    if any(recipes.lean_folders(seed.marketplace(name)) != held[name] for name in held):
        return False
    copies = [seed.marketplace(each.name) for each in used if not isinstance(each.source, Local)]
    return all(path.exists() for path in (seed.registry, *copies)) and all(map(is_intact, packages))
