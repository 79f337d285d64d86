"""A marketplace of one plugin, for a repository or folder that has no catalog.

Claude Code installs only from marketplaces. So a repository gets an inline catalog, and a folder
gets one in a folder of mkt's, beside a link through which it loads in place. Either is named after
the plugin, and policy must admit both it and what it wraps.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

from marketplace.content.catalog import Catalog, Entry
from marketplace.content.marketplace import Marketplace
from marketplace.content.plugin import Plugin
from marketplace.fetch.git import Repository
from marketplace.fetch.workspace import Workspace
from marketplace.model import names
from marketplace.model.content import is_commit
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, present
from marketplace.model.manifest import AGENTS, COMMANDS, MANIFEST, SKILLS
from marketplace.model.sources import CATALOG_PATH, Git, Inline, Local, Source, Url, place, storable
from marketplace.model.typed import as_git
from marketplace.origins.git import GitOrigin
from marketplace.resolve import fetching
from marketplace.resolve.admission import admit_name, admit_source
from marketplace.resolve.copier import write_catalog
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.state.installation import Installation
from marketplace.state.places import WRAPPER_LINK

_SIGNS_OF_A_PLUGIN = (MANIFEST, "SKILL.md", SKILLS.default, COMMANDS.default, AGENTS.default)


def load_or_wrap(
    marketplaces: Marketplaces, typed: Source, vet: Callable[[Marketplace], object]
) -> Marketplace:
    """The source's own marketplace, or else a wrapper. `vet` is as for `load_typed`."""
    installation = marketplaces.installation
    admit_source(installation.policy, typed)
    if isinstance(typed, Local) and not (typed.is_file or (typed.root / CATALOG_PATH).exists()):
        return _wrap_folder(marketplaces, typed)
    repository = as_git(typed) if isinstance(typed, Url) else typed
    if not isinstance(repository, Git) or repository.path:
        return marketplaces.load_typed(typed)
    if name := _wrapper_of(installation, repository):
        fetching.use_typed_login(marketplaces.session, typed)
        return marketplaces.load(name)
    try:
        return marketplaces.load_typed(typed, vet)
    except MktError as error:
        if error.code != "manifest_missing":
            raise
    return _wrap_repository(marketplaces, repository)


def _wrapper_of(installation: Installation, repository: Git) -> str | None:
    for name in installation.marketplace_names():
        source = installation.known_source(name)
        entries = source.plugins if isinstance(source, Inline) else []
        if len(entries) == 1 and _is_whole_of(Entry(as_object(entries[0])), repository):
            return name
    return None


def _is_whole_of(entry: Entry, repository: Git) -> bool:
    origin = entry.origin
    if not isinstance(origin, GitOrigin) or origin.subfolder:
        return False
    return place(origin.repository) == place(storable(repository))


def _wrap_repository(marketplaces: Marketplaces, repository: Git) -> Marketplace:
    installation, session = marketplaces.installation, marketplaces.session
    source = inline_wrapper(session.workspace, repository)
    _require_usable_name(source.name, repository)
    _admit(installation, source.name, source, repository)
    return marketplaces.adopt(fetching.fetch_marketplace(installation, session, source))


def inline_wrapper(workspace: Workspace, repository: Git) -> Inline:
    folder = Repository(workspace, repository).check_out(repository.ref).folder
    unnamed = re.split("[/:]", repository.url.rstrip("/"))[-1].removesuffix(".git")
    name = _plugin_name(folder, repository, unnamed)
    return Inline(name, [{"name": name, "source": origin_of(repository)}])


def origin_of(repository: Git) -> JsonObject:
    stored = storable(repository).to_json()
    tag = "github" if repository.is_shorthand else "url"
    revision = {"sha" if is_commit(repository.ref) else "ref": repository.ref}
    return present(source=tag, repo=stored.get("repo"), url=stored.get("url"), **revision)


def _wrap_folder(marketplaces: Marketplaces, folder: Local) -> Marketplace:
    installation = marketplaces.installation
    name = _plugin_name(folder.root, folder, folder.root.name)
    _require_usable_name(name, folder)
    source = Local(str(installation.places.wrappers / name))
    link = installation.readable(source.root) / WRAPPER_LINK
    is_registered = installation.registry.sources().get(name) == source
    if is_registered and link.is_symlink():
        if os.path.realpath(link) != os.path.realpath(folder.root):
            raise _taken(name, os.readlink(link), folder)
        return marketplaces.load(name)
    _admit(installation, name, source, folder)
    entries = [{"name": name, "source": f"./{WRAPPER_LINK}"}]
    catalog = Catalog({"name": name, "owner": {"name": "mkt"}, "plugins": entries}, folder)
    staged = marketplaces.session.workspace.new_folder()
    write_catalog(marketplaces.session.workspace, catalog, staged)
    (staged / WRAPPER_LINK).symlink_to(folder.root, target_is_directory=True)
    return marketplaces.adopt(Marketplace(name, source, staged, catalog, None, is_staged=True))


def _plugin_name(folder: Path, source: Source, unnamed: str) -> str:
    if not any(os.path.exists(folder / sign) for sign in _SIGNS_OF_A_PLUGIN):
        message = f"{source} holds neither a catalog ({CATALOG_PATH}) nor a plugin ({MANIFEST})."
        raise MktError("manifest_missing", message)
    try:
        plugin = Plugin(folder)
        plugin.require_valid()
    except MktError as error:
        raise error.about(str(source)) from None
    return plugin.manifest.name or unnamed


def _require_usable_name(name: str, source: Source) -> None:
    if refused := names.refusal(name, Inline(name, [])):
        cause = f"{source} has no catalog, so its marketplace takes the plugin's name. {refused}"
        advice = f'Its author can set another "name" in {MANIFEST}, or add a catalog.'
        raise MktError(refused.error(source).code, f"{cause} {advice}", reason=refused.reason)


def _admit(installation: Installation, name: str, wrapper: Source, wrapped: Source) -> None:
    try:
        admit_source(installation.policy, wrapper)
    except MktError as error:
        raise error.about(f"{wrapped} has no catalog, and needs a marketplace of its own") from None
    others = [installation.registry.sources().get(name)]
    others += (declaration.source for declaration in installation.declarations(name))
    if other := next((other for other in others if other and other != wrapper), None):
        raise _taken(name, other, wrapped)
    admit_name(installation, name, wrapper, succeeding=name)


def _taken(name: str, holder: object, wrapped: Source) -> MktError:
    cause = f'{wrapped} has no catalog, and the marketplace name "{name}" is taken by {holder}.'
    return MktError("name_taken", f"{cause} `mkt marketplace remove {name}` frees it.")
