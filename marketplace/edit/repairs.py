"""The repair for each Problem that has one."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from marketplace.diagnose.problems import Problem, SettingsKey
from marketplace.edit import evicting, following, placing, registering
from marketplace.edit.rebuilding import rebuild_records, rebuild_registry
from marketplace.edit.removing import remove_record, remove_switch
from marketplace.model.address import without_logins
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.sources import CATALOG_PATH, Inline, Local
from marketplace.resolve.marketplaces import Marketplaces, Refresh
from marketplace.resolve.plugins import as_pinned_or_installed
from marketplace.resolve.session import Session
from marketplace.state.records import Record, Records
from marketplace.state.registry import Registration, Registry
from marketplace.transaction.draft import Draft


class Repair(NamedTuple):
    run: Callable[[], object]
    fetches: bool = False


def repair_for(draft: Draft, session: Session, problem: Problem) -> Repair | None:
    """None where a person has to act."""
    match problem.target:
        case Records() | Registry():
            return _of_state(draft, problem)
        case Registration() as known:
            return _of_registration(draft, session, problem.code, known)
        case Record() as record:
            return _of_record(draft, session, problem.code, record)
        case SettingsKey() as key:
            return _of_key(draft, session, problem.code, key)
    if problem.code == "marketplace-unregistered" and draft.records.of_marketplace(problem.subject):
        return Repair(partial(_fetch_again, draft, session, problem.subject), fetches=True)
    return None


def _of_state(draft: Draft, problem: Problem) -> Repair | None:
    records = draft.records
    match problem.code:
        case "interrupted":
            return Repair(lambda: None)  # every change begins by settling that
        case "records-old":
            return Repair(draft.upgrade_records)
        case "record-damaged":
            [plugin] = problem.plugins
            return Repair(partial(draft.set_records, plugin, records.of(plugin)))
    if problem.target is draft.registry:
        return Repair(partial(rebuild_registry, draft)) if draft.registry.raw is not None else None
    is_hopeless = records.raw is None or records.is_too_new
    return None if is_hopeless else Repair(partial(rebuild_records, draft))


def _of_registration(
    draft: Draft, session: Session, code: str, known: Registration
) -> Repair | None:
    name, registry = known.name, draft.edit(draft.registry)
    match code:
        case "registration-damaged" if source := draft.known_source(name):
            return Repair(partial(registering.write_registration, draft, name, source))
        case "registration-damaged":
            return Repair(partial(registry.delete, name))
        case "path-moved":
            return Repair(partial(registry.set, name, "installLocation", value=str(known.location)))
        case "password-stored":
            return Repair(partial(_forget_password, draft, known))
        case "registration-hidden":
            return Repair(partial(following.unhide, draft, session, known), fetches=True)
        case "folder-missing" | "catalog-unreadable" if not isinstance(known.source, Local):
            return Repair(partial(_fetch_again, draft, session, name), fetches=True)
    return None


def _of_record(draft: Draft, session: Session, code: str, record: Record) -> Repair:
    match code:
        case "project-gone":
            return Repair(partial(remove_record, draft, record, keep_data=True))
        case "plugin-denied":
            everywhere = draft.every_settings()
            return Repair(partial(evicting.evict, draft, record, everywhere, is_denied=True))
        case "folder-missing" | "content-modified":
            return Repair(partial(_reinstall, draft, session, record), fetches=True)
    return Repair(partial(_rewrite, draft, record))


def _of_key(draft: Draft, session: Session, code: str, key: SettingsKey) -> Repair:
    settings, plugin = key.settings, PluginId.parse(key.key)
    if code == "password-stored":
        path = settings.declarations_key, key.key, "source"
        bare = without_logins(settings.get(*path))
        return Repair(partial(draft.edit(settings).set, *path, value=bare))
    if draft.registry.find(plugin.marketplace):
        return Repair(partial(_drop_unlisted, draft, session, key), fetches=True)
    return Repair(partial(remove_switch, draft, settings, plugin))


def _rewrite(draft: Draft, record: Record) -> None:
    records = draft.records.of(record.plugin)
    draft.set_records(record.plugin, [r.rewritten() if r is record else r for r in records])


def _fetch_again(draft: Draft, session: Session, name: str) -> None:
    registering.register_all(draft, [Marketplaces(draft, session).load(name)])


def _forget_password(draft: Draft, known: Registration) -> None:
    bare = without_logins(draft.registry.get(known.name, "source"))
    draft.edit(draft.registry).set(known.name, "source", value=bare)
    copy = known.location / (CATALOG_PATH if isinstance(known.source, Inline) else ".git/config")
    if text := draft.text(copy):
        draft.write_first(copy, without_logins(text))


def _reinstall(draft: Draft, session: Session, record: Record) -> None:
    marketplaces = Marketplaces(draft, session)
    placing.restore(draft, session, as_pinned_or_installed(marketplaces, record), record.slot)


def _drop_unlisted(draft: Draft, session: Session, key: SettingsKey) -> None:
    """A teammate may have enabled a plugin that is newer than our copy of the catalog."""
    plugin, fresh = PluginId.parse(key.key), Marketplaces(draft, session)
    fresh.load_all({plugin.marketplace: Refresh.YES})
    if plugin.name in fresh.load(plugin.marketplace).catalog.entries:
        raise MktError("not_installed", "It is new in the catalog. Run `mkt sync`.")
    if error := fresh.refresh_failures.get(plugin.marketplace):
        raise error
    remove_switch(draft, key.settings, plugin)
