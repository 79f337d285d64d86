"""The plugins that a catalog only points to."""

from functools import partial
from pathlib import Path

from marketplace.authoring.validate import catalog, plugin
from marketplace.authoring.validate.checked import CheckedFile
from marketplace.authoring.validate.run import root_of
from marketplace.content.catalog import Catalog, Entry
from marketplace.content.marketplace import Marketplace
from marketplace.content.plugin import Plugin
from marketplace.fetch.workspace import Workspace, parallel
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import as_object
from marketplace.model.sources import Local
from marketplace.resolve.fetcher import NO_VERDICT, Fetcher
from marketplace.resolve.package import Offer
from marketplace.resolve.session import Session
from marketplace.state.fingerprints import source_hashes
from marketplace.state.installation import Installation


def check(installation: Installation, session: Session, checked: CheckedFile) -> list[str]:
    """Adds to a catalog's report. Returns the plugins that could not be checked."""
    usual = session.workspace
    # The usual store would answer for a commit that its server has lost.
    store = usual.store if usual.offline else usual.new_path()
    with Workspace(usual.new_path(), store, usual.on_progress, offline=usual.offline) as workspace:
        unchecked = _check(Fetcher(installation, session._replace(workspace=workspace)), checked)
    _check_own(installation, checked)
    if usual.offline:
        installation.warn("Offline: stored copies were checked, and no server was asked.")
    for warning in installation.warnings:
        checked.warn("plugins", warning, "fetch_limited")
    return unchecked


def _check_own(installation: Installation, checked: CheckedFile) -> None:
    """A vendored plugin is as denied as a pointer to it."""
    data, root = as_object(CheckedFile(checked.path, "").read_json()), root_of(Path(checked.path))
    for index, written in enumerate(catalog.listed_entries(data) if installation.rules else ()):
        if not catalog.is_sound(written) or not (entry := Entry(written)).folder:
            continue
        folder, plugin_id = root / entry.folder, PluginId(written["name"], str(data.get("name")))
        if not folder.is_dir():  # which has its own remark
            continue
        try:
            version = Plugin.for_install(folder, entry).manifest.version
            installation.check_content(plugin_id, version, partial(source_hashes, folder, root))
        except (MktError, OSError) as error:
            cause = f'"{plugin_id.name}" cannot be installed: {error}'
            checked.error(f"plugins[{index}].source", cause)


def _check(fetcher: Fetcher, checked: CheckedFile) -> list[str]:
    data = as_object(CheckedFile(checked.path, "").read_json())
    entries = {
        f"plugins[{index}]": Entry(entry)
        for index, entry in enumerate(catalog.listed_entries(data))
        if catalog.is_sound(entry) and isinstance(entry["source"], dict)
    }
    # The catalog's own fields may be at fault, and a remote plugin needs none of them.
    source = Local(checked.path, is_file=True)
    stand_in = Catalog({"name": "", "owner": {"name": "mkt"}, "plugins": []}, source)
    marketplace = Marketplace("", source, Path(checked.path).parent, stand_in, None)
    fetcher.share_checkouts(entry.origin for entry in entries.values())

    def fetch_and_check(at: str) -> CheckedFile:
        entry, own = entries[at], CheckedFile(checked.path, checked.kind)
        name = entry.written["name"]
        plugin_id = PluginId(name, str(data.get("name")))
        package = fetcher.package(Offer(plugin_id, marketplace, entry, entry.require_origin()))
        fetcher.require_not_denied(package)
        listing = plugin.Listing(name, catalog.is_anthropics_own(data.get("name")))
        catalog.check_fetched(own, at, entry.written, package.plugin.folder, listing)
        return own

    unchecked = []
    for at, found in zip(entries, parallel(fetch_and_check, entries), strict=True):
        name = entries[at].written["name"]
        if isinstance(found, CheckedFile):
            checked.absorb(found, "")
        elif found.code in NO_VERDICT:
            checked.warn(f"{at}.source", f'"{name}" was not checked. {found}', "not_fetched")
            unchecked.append(name)
        else:
            checked.error(f"{at}.source", f'"{name}" cannot be installed: {found}')
    return unchecked
