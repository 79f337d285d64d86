"""`diff`: two states of a plugin, or two states of a lock."""

from collections.abc import Sequence
from typing import NamedTuple

from marketplace.diagnose.marketplaces import offered
from marketplace.fetch.checkout import OwnCheckout
from marketplace.model.content import Revision
from marketplace.model.errors import MktError, raise_all
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock, PluginPin
from marketplace.resolve import versions
from marketplace.resolve.comparison import compare_packages, compare_with
from marketplace.resolve.freshness import OFFLINE_NOTE
from marketplace.resolve.marketplaces import Marketplaces, Refresh, Terms
from marketplace.resolve.package import Package
from marketplace.resolve.pinned import as_locked, compare_with_lock
from marketplace.resolve.plugins import Request, resolve
from marketplace.resolve.review import Review, review
from marketplace.resolve.selection import pick, pick_offered
from marketplace.resolve.session import Session
from marketplace.state.installation import Installation
from marketplace.state.places import Places


class Result(NamedTuple):
    reviews: Sequence[Review]
    removed: Sequence[tuple[PluginId, PluginPin]] = ()
    sources: Sequence[tuple[str, str | None, str | None]] = ()  # a marketplace's old and new one
    unread: Sequence[MktError] = ()


def diff_plugin(
    installation: Installation, session: Session, text: str, old: str | None, new: str | None
) -> Result:
    """From what is installed, else from what is locked, else from nothing."""
    slot = installation.slot("project")
    records, lock = installation.applying(installation.records.all()), installation.pins(slot)
    plugin = pick(text, [*(record.plugin for record in records), *lock.plugins])
    plugin = plugin or pick_offered(text, offered(installation))
    marketplaces = Marketplaces(installation, session)
    marketplaces.load_all({plugin.marketplace: Refresh.YES})
    raise_all(list(marketplaces.refresh_failures.values()))
    if session.workspace.offline:
        installation.warn(OFFLINE_NOTE)
    if new:
        package = versions.package_for(marketplaces, plugin, new)
    else:
        package = versions.package_at(marketplaces, plugin, Revision())
    record = next((record for record in records if record.plugin == plugin), None)
    if record and not old:
        return Result([review(compare_with(marketplaces, record.slot, record, package))])
    before: Package | None = versions.package_for(marketplaces, plugin, old) if old else None
    if not before and plugin in lock.plugins:
        request = Request([plugin], pins=lock.plugins, takes_denied=True)
        before = resolve(marketplaces, request).require_whole()[plugin]
    if not before:
        installation.warn(f"{plugin} is not installed here, so all of it is shown as new.")
    return Result([review(compare_packages(slot, before, package))])


def diff_lock(installation: Installation, session: Session, base: str) -> Result:
    """What this machine has installed or registered plays no part."""
    settings = installation.settings("project")
    settings.require_readable()
    git, earlier = OwnCheckout(installation.project), session.workspace.new_folder()
    commit = git.commit_of(base)
    for path in (settings.path, settings.lock_path):
        relative = path.relative_to(installation.project)
        if (text := git.text_at(commit, relative.as_posix())) is not None:
            (earlier / relative).parent.mkdir(exist_ok=True)
            (earlier / relative).write_text(text, "utf-8", "surrogateescape")
    empty = session.workspace.new_folder()
    then, now = (Installation(Places(empty, empty), at) for at in (earlier, installation.project))
    old, new = _lock_at(then, base), now.lock(now.settings("project")) or Lock()
    if not old.plugins and not settings.lock_path.exists():
        raise MktError("lock_missing", f"There is no lock at {settings.lock_path}, nor at {base}.")
    moved = [plugin for plugin, pin in new.plugins.items() if old.plugins.get(plugin) != pin]
    found = as_locked(_marketplaces(now, session, new), new, moved, {}).values()
    packages = [package for package in found if isinstance(package, Package)]
    slot = installation.slot("project")
    compared = compare_with_lock(_marketplaces(then, session, old), slot, old, packages)
    for warning in (*then.warnings, *now.warnings):
        installation.warn(warning)
    return Result(
        [review(each) for each in compared if each.status != "unchanged"],
        [(plugin, pin) for plugin, pin in old.plugins.items() if plugin not in new.plugins],
        _moved_sources(old, new),
        [error for error in found if isinstance(error, MktError)],
    )


def _lock_at(installation: Installation, base: str) -> Lock:
    try:
        return installation.lock(installation.settings("project")) or Lock()
    except MktError as error:
        raise error.about(f"At {base}") from None


def _marketplaces(installation: Installation, session: Session, lock: Lock) -> Marketplaces:
    return Marketplaces(installation, session, Terms(lock.marketplaces))


def _moved_sources(old: Lock, new: Lock) -> list[tuple[str, str | None, str | None]]:
    before, after = ({n: pin.source for n, pin in lock.marketplaces.items()} for lock in (old, new))
    names = (name for name in {**before, **after} if before.get(name) != after.get(name))
    return [(name, before.get(name), after.get(name)) for name in names]
