"""Each thing that can be wrong with a configuration, with its repair where there is one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from marketplace.model.address import without_logins
from marketplace.model.errors import MktError
from marketplace.model.ids import SCOPES, PluginId
from marketplace.model.names import OFFICIAL
from marketplace.model.sources import CATALOG_PATH, Source
from marketplace.ops.editing import placing
from marketplace.ops.editing.removing import remove_key, remove_record
from marketplace.ops.lookup.health import hiding_declaration, refusal, standing
from marketplace.ops.lookup.mentions import known_source
from marketplace.ops.plugins.listing import list_plugins
from marketplace.ops.repair.rebuild import rebuild_records, rebuild_registry
from marketplace.ops.resolving.market import fetch_market
from marketplace.ops.resolving.markets import Markets, Refresh
from marketplace.ops.resolving.restore import as_installed
from marketplace.state.configuration import Configuration
from marketplace.state.records import FIELD_TYPES, Record
from marketplace.state.registry import Registration, head_commit
from marketplace.state.settings import Settings
from marketplace.transaction import journal
from marketplace.transaction.steps import WriteFile

_ADD_IT = "Run `mkt marketplace add`, or `mkt uninstall`."
_USE_HELPER = "A git credential helper can hold it instead."
_LOAD_ERRORS = (
    "dependency-unsatisfied",
    "dependency-version-unsatisfied",
    "plugin-not-found",
    "source-missing",
)


class Problem(NamedTuple):
    code: str
    message: str
    repair: Callable[[], object] | None = None  # None where a person has to act
    fetches: bool = False


def problems(markets: Markets) -> Iterator[Problem]:
    """A generator, so that each check sees the repairs that were made before it."""
    config = markets.config
    if journal.pending_path(config.places).exists():
        yield Problem("interrupted", "A change was interrupted.", lambda: None)
    for document, rebuild in (config.records, rebuild_records), (config.registry, rebuild_registry):
        if document.problem:
            cause = document.problem.message.removesuffix(document.advice).strip()
            hopeless = document.raw is None or (
                document is config.records and config.records.is_too_new
            )
            yield Problem("state-damaged", cause, None if hopeless else partial(rebuild, config))
    if config.records.problem or config.registry.problem:
        return
    if config.credentials.problem:
        yield Problem("settings-unreadable", config.credentials.problem.message)
    if config.records.is_version_1:
        yield Problem("records-old", "The install records have version 1.", config.records.upgrade)
    for key, stored in list(config.records.section("plugins").items()):
        plugin = PluginId.parse(key)
        real = [record for record in config.records.each(plugin) if record.fields]
        if stored != [record.fields for record in real] and not config.records.is_version_1:
            repair = partial(config.records.replace_all, plugin, real)
            yield Problem(
                "record-damaged", f"The records of {key} are not an array of objects.", repair
            )
    everywhere = config.every_settings()
    for settings in everywhere:
        yield from _in_settings(config, settings)
    for known in config.registry.all():
        yield from _in_marketplace(markets, known)
    for record in config.records.all():
        yield from _in_record(markets, record)
    all_readable = not any(settings.problem for settings in everywhere)
    for settings in everywhere:
        for plugin in settings.plugins:
            if not plugin.is_internal and not config.records.has(plugin):
                yield from _in_key(markets, settings, plugin, all_readable)
    yield from dict.fromkeys(
        Problem(detail["type"], f"{row['id']}: {message}")
        for row in list_plugins(config)
        for message, detail in zip(row.get("errors", ()), row.get("errorDetails", ()), strict=True)
        if detail["type"] in _LOAD_ERRORS
    )


def _in_settings(config: Configuration, settings: Settings) -> Iterator[Problem]:
    if settings.problem:
        yield Problem("settings-unreadable", settings.problem.message)
    yield from (Problem("settings-invalid", flaw) for flaw in settings.flaws())
    for declared in filter(None, map(settings.declaration, settings.declared_names)):
        name, source = declared.name, declared.source
        subject = f'"{name}" in {settings.path}'
        if declared.problem or not source:
            yield Problem(
                "declaration-invalid", f"Claude Code ignores {subject}. {declared.problem}"
            )
        elif (bare := without_logins(source.fields)) != source.fields:
            repair = partial(settings.set, settings.declarations_key, name, "source", value=bare)
            yield Problem(
                "password-stored", f"{subject} has a password in a URL. {_USE_HELPER}", repair
            )
        elif not config.registry.find(name) and (refused := refusal(config, name, name, source)):
            yield Problem(f"marketplace-{refused[0]}", refused[1])


def _in_marketplace(markets: Markets, known: Registration) -> Iterator[Problem]:
    config, registry, name = markets.config, markets.config.registry, known.name
    subject, stored_at = f'The registration of "{name}"', known.fields.get("installLocation")
    if not (source := known_source(config, name)):
        yield Problem(
            "registration-damaged", f"{subject} has no source.", partial(registry.delete, name)
        )
        return
    if known.problem:
        repair = partial(registry.register, name, source)
        yield Problem("registration-damaged", f"{subject} is damaged. {known.problem}", repair)
    elif stored_at != str(known.location):
        repair = partial(registry.set, name, "installLocation", value=str(known.location))
        yield Problem(
            "path-moved", f"{subject} points at {stored_at}, not {known.location}.", repair
        )
    if without_logins(source.fields) != source.fields:
        forget = partial(_forget_password, markets, known, Source(without_logins(source.fields)))
        yield Problem(
            "password-stored", f"{subject} has a password in a URL. {_USE_HELPER}", forget
        )
    known = registry.find(name) or known
    _, status, reason = standing(config, known)
    if status == "hidden":
        message = f'"{name}": {reason}'.removesuffix(" Run `mkt doctor`.")
        yield Problem(
            "registration-hidden", message, partial(_unhide, markets, known), fetches=True
        )
    elif status == "missing" and not source.is_local:
        message = f'The copy of "{name}" is missing or unreadable.'
        yield Problem("folder-missing", message, lambda: markets[name], fetches=True)
    elif reason:
        yield Problem(f"marketplace-{status}", reason)


def _in_record(markets: Markets, record: Record) -> Iterator[Problem]:
    config, name = markets.config, record.plugin.marketplace
    subject, folder = f"{record.plugin} ({record.where})", config.records.folder(record)
    if record.project and not record.project.is_dir():
        drop = partial(remove_record, config, record, keep_data=True)
        yield Problem("project-gone", f"The project of {subject} is gone.", drop)
        return
    sound = {k: v for k, v in record.fields.items() if type(v) is FIELD_TYPES.get(k, type(v))}
    scope = record.scope if record.scope in (*SCOPES, "managed") else "user"
    mended = Record(record.plugin, sound).replace(scope=scope, installPath=str(folder))
    if mended != record:
        cause = record.problem or f"it points at {record.fields['installPath']}, not {folder}"
        code, mend = "record-damaged" if record.problem else "path-moved", config.records.swap
        yield Problem(code, f"The record of {subject}: {cause}.", partial(mend, record, mended))
    if name not in config.registry.view:
        if not known_source(config, name):
            yield Problem(
                "marketplace-unknown", f"The marketplace of {subject} is unknown. {_ADD_IT}"
            )
            return
        message = f"The marketplace of {subject} is declared, but not registered."
        yield Problem("marketplace-unregistered", message, lambda: markets[name], fetches=True)
    if not config.readable(folder).is_dir():
        message = f"The folder of {subject} is missing."
        yield Problem("folder-missing", message, partial(_refetch, markets, mended), fetches=True)


def _in_key(
    markets: Markets, settings: Settings, plugin: PluginId, all_readable: bool
) -> Iterator[Problem]:
    config, subject = markets.config, f"{settings.path} names {plugin}"
    known = config.registry.find(plugin.marketplace)
    catalog = standing(config, known).catalog if known else None
    if not known_source(config, plugin.marketplace) and plugin.marketplace != OFFICIAL:
        # The key is good if a teammate, or a file that cannot be read, has its marketplace.
        is_dead = all_readable and settings.scope != "project"
        drop = partial(remove_key, config, settings, plugin) if is_dead else None
        yield Problem("key-dangling", f"{subject}, whose marketplace is unknown. {_ADD_IT}", drop)
    elif catalog and catalog.successor(plugin.name) != plugin.name:
        yield Problem(
            "plugin-renamed", f"{subject}, which was renamed or withdrawn. Run `mkt migrate`."
        )
    elif catalog and plugin.name not in catalog.entries:
        drop = partial(_drop_unlisted, markets, settings, plugin)
        yield Problem("key-dangling", f"{subject}, which its catalog lacks.", drop, fetches=True)
    elif plugin in settings.wanted:
        yield Problem("not-installed", f"{subject}, which is not installed. Run `mkt sync`.")


def _forget_password(markets: Markets, known: Registration, bare: Source) -> None:
    config = markets.config
    config.registry.set(known.name, "source", value=bare.fields)
    copy = known.location / (CATALOG_PATH if bare.is_inline else ".git/config")
    if text := config.text(copy):
        config.first[copy] = WriteFile(copy, without_logins(text), text)


def _unhide(markets: Markets, known: Registration) -> None:
    """The user's or the administrator's declaration is the one that counts."""
    config, declared = markets.config, hiding_declaration(markets.config, known)
    assert declared and declared.source and known.source
    config.policy.check(declared.source)
    if declared.source.place == known.source.place and head_commit(known.location):
        config.registry.register(known.name, declared.source)
        return
    market = fetch_market(config, markets.session, declared.source)
    if market.name != known.name:
        raise MktError(
            "name_mismatch", f'The catalog of {declared.source} is named "{market.name}".'
        )
    markets.check_new(market.name, market.source)
    markets.adopt(market)


def _refetch(markets: Markets, record: Record) -> None:
    package = as_installed(markets, record)
    placing.put(markets.config, markets.session, package, record)
    placing.install_node_packages(markets.config, markets.session, [package])


def _drop_unlisted(markets: Markets, settings: Settings, plugin: PluginId) -> None:
    """A teammate may have enabled a plugin that is newer than our copy of the catalog."""
    fresh = Markets(markets.config, markets.session, register=False)
    fresh.open({plugin.marketplace: Refresh.YES})
    if plugin.name in fresh[plugin.marketplace].catalog.entries:
        raise MktError("not_installed", "It is new in the catalog. Run `mkt sync`.")
    if error := fresh.refresh_failures.get(plugin.marketplace):
        raise error
    remove_key(markets.config, settings, plugin)
