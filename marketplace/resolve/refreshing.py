"""Moving a marketplace's stored copy to another state, at the cost of what differs."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from marketplace.content.marketplace import Marketplace, read_catalog
from marketplace.fetch import recipes
from marketplace.fetch.git import Repository
from marketplace.fetch.workspace import together
from marketplace.model import jsontext
from marketplace.model.content import is_commit
from marketplace.model.errors import MktError
from marketplace.model.lockfile import MarketplacePin, PluginPin
from marketplace.model.sources import Git, Source, require_usable
from marketplace.origins.base import inside_path
from marketplace.resolve.admission import admit_source
from marketplace.resolve.copier import Copier
from marketplace.resolve.fetching import fetch_marketplace, from_seed
from marketplace.resolve.session import Extent, Session
from marketplace.state.installation import Installation
from marketplace.state.records import Record
from marketplace.system.checkouts import head_commit


def is_current(session: Session, stored: Marketplace) -> bool:
    """Ask a git source. What is new comes with the answer, and so does the takeover guard."""
    source, copy, commit = stored.source, stored.root, stored.commit
    if not isinstance(source, Git) or not commit:
        return False
    remote = Repository(session.workspace, source)
    filtered = _is_lean(session, copy) or bool(source.sparse_paths)
    remote.shelf.adopt(copy / ".git/objects", commit)

    def ask() -> str:
        # With nothing to build on, a fetch would bring it all merely to learn that it is current.
        if not remote.shelf.find(commit, filtered=filtered) and remote.tip(source.ref) == commit:
            return commit
        after = commit if (copy / ".git/shallow").exists() else None
        return remote.fetch(source.ref, filtered=filtered, after=after).stem

    tip, is_sound = together(ask, partial(recipes.is_as_fetched, session.workspace, copy))
    is_scant = stored.lean_folders is not None or recipes.is_stub(copy)
    return tip == commit and is_sound and not (is_scant and session.extent is Extent.WHOLE)


def fetch_copy(
    installation: Installation,
    session: Session,
    name: str,
    source: Source,
    pin: MarketplacePin | None,
) -> Marketplace:
    """What is to become the copy of `name`. Its root may hold only the plugins in use."""
    if not isinstance(source, Git):
        return fetch_marketplace(installation, session, source, pin)
    require_usable(source)
    copy, ref = installation.places.marketplace(name), (pin and pin.commit) or source.ref
    copier, commit = Copier(session.workspace, installation.policy, source), head_commit(copy)
    is_lean, plugins = _is_lean(session, copy), _plugins_in_use(installation, name)

    def lean(at: str | None) -> Marketplace:
        return copier.lean(at, _likely_folders(installation, name, source, plugins), plugins)

    def fetch() -> Marketplace:
        if seeded := from_seed(session, source, pin):
            return seeded
        if commit and (known := installation.registry.find(name)) and known.source == source:
            copier.remote.shelf.adopt(copy / ".git/objects", commit)
        if not commit and not pin and (recorded := _recorded_commit(installation, name)):
            copier.remote.fetch(ref, filtered=is_lean or bool(source.sparse_paths), after=recorded)
        return lean(ref) if is_lean else copier.amended(copy, ref, lean) or copier.whole(ref)

    key = "copy", name, commit, jsontext.canonical(source.to_json()), pin and pin.state
    return session.workspace.once(key, fetch)


def fetch_holding(
    installation: Installation,
    session: Session,
    source: Source,
    pin: MarketplacePin | None,
    folders: Iterable[str] | None,
) -> Marketplace:
    """A lean copy with these plugins' folders; for None, a whole one."""
    if folders is None or not isinstance(source, Git):
        return fetch_marketplace(installation, session, source, pin)
    held, ref = tuple(sorted(folders)), (pin and pin.commit) or source.ref
    copier = Copier(session.workspace, installation.policy, source)
    return session.workspace.once(("lean", source, ref, held), partial(copier.lean, ref, held))


def remake(
    installation: Installation, session: Session, recipe: recipes.Recipe, copy: Path | None
) -> Marketplace:
    """The copy that a recipe describes; as an amendment to `copy`, where that can be."""
    copier = Copier(session.workspace, installation.policy, recipe.source)
    if not copier.remote.shelf.find(recipe.commit, filtered=not recipe.is_whole):
        admit_source(installation.policy, recipe.source)
    if recipe.folders is not None:
        return copier.lean(recipe.commit, recipe.folders)
    amended = copy and copier.amended(copy, recipe.commit, partial(copier.lean, folders=()))
    return amended or copier.whole(recipe.commit)


def _is_lean(session: Session, copy: Path) -> bool:
    if session.extent is Extent.LEAN:
        return not copy.exists() or recipes.lean_folders(copy) is not None
    return session.extent is Extent.READ


def _plugins_in_use(installation: Installation, name: str) -> set[str]:
    """In any project, since all share the copy."""
    plugins = installation.mentioned_plugins()
    if not installation.records.fault:
        plugins += installation.records.plugins
    if installation.baseline:
        plugins += installation.baseline.wanted
    return {plugin.name for plugin in plugins if plugin.marketplace == name}


def _likely_folders(
    installation: Installation, name: str, source: Git, plugins: set[str]
) -> set[str]:
    """Those that are known before the catalog is, and so can come in one request with it."""
    folders: set[str] = set()
    with suppress(MktError):
        entries = read_catalog(source, installation.places.marketplace(name)).entries
        folders.update(filter(None, (entries[p].folder for p in plugins if p in entries)))
        return folders
    with suppress(MktError):
        for scope in ("project", "user"):
            pins = installation.pins(installation.slot(scope)).plugins.items()
            labels = (pin.source for p, pin in pins if p.marketplace == name and _is_relative(pin))
            folders.update(map(inside_path, labels))
    return folders


def _recorded_commit(installation: Installation, name: str) -> str | None:
    """With the copy gone, its plugins' records still tell which repository it was."""
    if installation.records.fault or not installation.registry.find(name):
        return None

    def is_relative(record: Record) -> bool:
        pin = installation.pin_in_force(record)
        return _is_relative(pin) if pin else "relativeSource" in (record.snapshot or {})

    inside = filter(is_relative, installation.records.of_marketplace(name))
    newest = max(inside, key=lambda record: record.last_updated or "", default=None)
    return newest.commit if newest and is_commit(newest.commit) else None


def _is_relative(pin: PluginPin) -> bool:
    return pin.source.startswith("./")
