"""`catalog remove`."""

from collections.abc import Sequence
from typing import NamedTuple

from marketplace.authoring.catalog import needs, vendoring
from marketplace.authoring.catalog.file import CatalogFile
from marketplace.model.errors import MktError, attempt, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.text import abridged
from marketplace.resolve.fetcher import Fetcher
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft

_SHOWN = 10


class Result(NamedTuple):
    catalog: str
    removed: list[str]


def remove(draft: Draft, session: Session, names: Sequence[str]) -> Result:
    catalog, fetcher = CatalogFile(draft), Fetcher(draft, session)
    leaving = {name: catalog.require_entry(name) for name in names}
    dependents: dict[PluginId, list[str]] = {}
    for dependent, found in needs.listed_needs(draft, catalog, fetcher, leaving).items():
        for needed in dict.fromkeys(need.plugin for need in found):
            dependents.setdefault(needed, []).append(dependent)
    plugins = (PluginId(name, catalog.name) for name in leaving)
    raise_all(
        [_needed(plugin.name, dependents[plugin]) for plugin in plugins if plugin in dependents]
    )
    for name, entry in leaving.items():
        catalog.remove(name)
        if vendoring.is_vendored(name, entry):
            draft.set_aside(vendoring.folder_of(catalog.root, name))
            _warn_of_edits(draft, catalog, name)
    catalog.save()
    return Result(catalog.name, list(leaving))


def _needed(name: str, dependents: list[str]) -> MktError:
    message = f"{name} is needed by {abridged(dependents, _SHOWN)}. Remove them together."
    return MktError("required_by_dependents", message, reverseDependents=dependents)


def _warn_of_edits(draft: Draft, catalog: CatalogFile, name: str) -> None:
    edits = attempt(lambda: vendoring.read(catalog.root, name).edits())
    if isinstance(edits, list) and edits:
        cause = f"The local edits of {name} go with it: {abridged(edits, _SHOWN)}."
        draft.warn(f"{cause} `mkt undo` brings them back.")
