"""Putting marketplaces into the registry and the settings, and taking them out."""

import os.path
from collections.abc import Iterable
from pathlib import Path

from marketplace.content.marketplace import Marketplace
from marketplace.fetch import recipes
from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.model.lockfile import MarketplacePin
from marketplace.model.sources import Git, Local, Source, has_secret, place, storable
from marketplace.resolve.admission import admit_name
from marketplace.resolve.package import Offer
from marketplace.resolve.refreshing import fetch_holding
from marketplace.resolve.session import Extent, Session
from marketplace.state.settings import Settings
from marketplace.system.checkouts import checkout_root, main_checkout
from marketplace.transaction.draft import Draft


def register_all(draft: Draft, marketplaces: Iterable[Marketplace]) -> None:
    for marketplace in marketplaces:
        if not draft.registry.find(name := marketplace.name):  # two new ones may clash
            admit_name(draft, name, marketplace.source, succeeding=name)
        register(draft, marketplace)


def register(draft: Draft, marketplace: Marketplace) -> None:
    """Make it the marketplace of its name. With nothing new in it, this changes nothing."""
    name, known = marketplace.name, draft.registry.find(marketplace.name)
    if marketplace.is_staged:
        target = _location(draft, name, marketplace.source)
        own = draft.registry.local_within(target)
        if own and not draft.places.is_wrapper(own.source):
            message = f'The folder of "{own.name}" is in the way: {own.location}.'
            raise MktError("conflict", f"{message} Move it out of {target.parent} first.")
        draft.place_copy(marketplace, target)
    is_sound = known and known.source == marketplace.source and not (known.damage or known.is_lost)
    if marketplace.is_staged or not is_sound:
        write_registration(draft, name, marketplace.source)


def fill_lean_copy(draft: Draft, session: Session, offer: Offer) -> None:
    """Claude Code's `list` and reload read a plugin from the copy. `--lean` adds only that one."""
    copy, folder = draft.places.marketplace(offer.id.marketplace), offer.entry.folder
    if not folder or not isinstance(source := offer.marketplace.source, Git):
        return
    recipe = None if draft.is_amended(copy) else recipes.recipe_of(draft.readable(copy))
    if not recipe or not recipe.leaves_out(folder):
        return
    stays_lean = session.extent is not Extent.WHOLE or session.workspace.offline or session.seed
    folders = [*(recipe.folders or ()), folder] if stays_lean else None
    pin = MarketplacePin("", recipe.commit)
    draft.place(fetch_holding(draft, session, source, pin, folders).root, copy)


def write_registration(draft: Draft, name: str, source: Source) -> None:
    entry = draft.registry.section(name) | {
        "source": source.to_json(),
        "installLocation": str(_location(draft, name, source)),
        "lastUpdated": clock.timestamp(),
    }
    if not isinstance(entry.get("autoUpdate", False), bool):
        del entry["autoUpdate"]
    if name in draft.policy.declarations:
        entry["declaredByManagedSettings"] = True
    draft.edit(draft.registry).set(name, value=entry)


def ensure_declared(draft: Draft, settings: Settings, name: str, source: Source) -> None:
    """In a file that others share, any spelling will do, and the team has chosen one."""
    if settings is not draft.user and settings.scope != "local":
        current = settings.declaration(name)
        if current and current.source and place(current.source) == place(source):
            return
        source = storable(source)
    declare(draft, settings, name, source)


def declare(draft: Draft, settings: Settings, name: str, source: Source) -> None:
    """A project's shared file gets no secret, and no path that holds on one machine only."""
    editor, current = draft.edit(settings), settings.declaration(name)
    if not settings.can_share(source):
        draft.warn(f"{source} lies outside the project, so teammates may not have it.")
    if current and current.source == source:
        return
    if settings.scope == "project" and settings.project:
        if has_secret(source):
            message = f"{source} holds a secret, and teams commit {settings.path}."
            raise MktError("secret_in_source", f"{message} Declare it at user or local scope.")
        if isinstance(source, Local):
            source = source._replace(path=_shared_path(Path(source.path), settings.project))
    editor.set(settings.declarations_key, name, "source", value=source.to_json())


def _location(draft: Draft, name: str, source: Source) -> Path:
    return source.root if isinstance(source, Local) else draft.places.marketplace(name)


def _shared_path(path: Path, project: Path) -> str:
    """Claude Code resolves it from the repository's main checkout."""
    main, checkout = main_checkout(project), checkout_root(project)
    if checkout and checkout not in (main, Path.home()) and path.is_relative_to(checkout):
        message = f"{path} lies in a linked worktree, which teammates lack."
        raise MktError("invalid_source", f"{message} Add {main / path.relative_to(checkout)}.")
    relative = Path(os.path.relpath(path, main))
    return relative.as_posix() if ".." in relative.parts else f"./{relative.as_posix()}"
