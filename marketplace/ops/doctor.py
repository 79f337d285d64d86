"""`doctor`: each thing that is wrong with a configuration, and one plan that repairs them."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from marketplace.model import clock, jsontext
from marketplace.model.address import split_login
from marketplace.model.errors import MktError
from marketplace.model.ids import SCOPES, PluginId
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.steps import WriteFile
from marketplace.model.text import plural
from marketplace.ops import placing
from marketplace.ops.change import Result
from marketplace.ops.health import hiding_declaration, refusal, standing
from marketplace.ops.market import fetch_market
from marketplace.ops.markets import OFFICIAL, Markets, Refresh
from marketplace.ops.mentions import known_source
from marketplace.ops.removing import remove_key, remove_record
from marketplace.ops.restore import as_installed
from marketplace.ops.session import Session
from marketplace.state import files, journal
from marketplace.state.configuration import Configuration
from marketplace.state.document import Document
from marketplace.state.records import FIELD_TYPES, Record
from marketplace.state.registry import Registration, head_commit
from marketplace.state.settings import Settings


class Problem(NamedTuple):
    code: str
    message: str
    repair: Callable[[], object] | None = None  # None where a person has to act
    fetches: bool = False


def doctor(config: Configuration, session: Session, *, fix: bool) -> Result:
    """Repairs are made in memory even without `fix`, so later checks see past earlier faults."""
    markets = Markets(config, session)
    markets.heeds_project = False
    rows: list[JsonObject] = []
    for code, message, repair, fetches in _problems(config, markets):
        row = {"code": code, "message": message, "fixable": bool(repair), "fixed": False}
        if repair and (fix or not fetches):
            try:
                repair()
                row["fixed"] = fix
            except MktError as error:
                row |= {
                    "message": f"{message} The repair failed: {error.message}",
                    "fixable": False,
                }
        rows.append(row)
    lines = [f"{'fixed' if row['fixed'] else row['code']}: {row['message']}" for row in rows]
    left = [row for row in rows if not row["fixed"]]
    if fixable := sum(bool(row["fixable"]) for row in left):
        lines.append(f"`mkt doctor --fix` repairs {fixable} of {plural(len(left), 'problem')}.")
    return Result(
        lines or ["No problems found."],
        {"problems": rows},
        failure="problems_found" if left else None,
    )


def _problems(config: Configuration, markets: Markets) -> Iterator[Problem]:
    if journal.pending_path(config.places).exists():
        yield Problem(
            "interrupted", "A change was interrupted, and is not yet rolled back.", lambda: None
        )
    for document, recover in (
        (config.records, _recover_records),
        (config.registry, _recover_registry),
    ):
        if document.problem:
            repairable = document.raw is not None and not getattr(document, "is_too_new", False)
            cause = document.problem.message.removesuffix(document.advice).strip()
            yield Problem(
                "state-damaged",
                cause,
                partial(_rebuild, config, document, recover) if repairable else None,
            )
    if config.records.problem or config.registry.problem:
        return
    if config.credentials.problem:
        yield Problem("settings-unreadable", config.credentials.problem.message)
    if config.records.is_version_1:
        yield Problem("records-old", "The install records have version 1.", config.records.upgrade)
    for settings in config.every_settings():
        yield from _settings_problems(config, settings)
    for known in config.registry.all():
        yield from _marketplace_problems(config, markets, known)
    for record in config.records.all():
        yield from _record_problems(config, markets, record)
    for settings in config.every_settings():
        yield from _key_problems(config, markets, settings)


def _rebuild(
    config: Configuration, document: Document, recover: Callable[[Configuration], None]
) -> None:
    """The damaged file is kept beside the new one, which starts with all that can be read of it."""
    text = config.text(document.path) or ""
    kept = document.path.with_suffix(f".unreadable.{clock.epoch_milliseconds()}.kept")
    config.first[kept] = WriteFile(kept, text, None)
    document.rebuild()
    salvaged = jsontext.salvage(text)
    if document is config.records:
        plugins = as_object(salvaged.get("plugins"))
        document.set("plugins", value={k: v for k, v in plugins.items() if isinstance(v, list)})
    else:
        document.view.update({k: v for k, v in salvaged.items() if "source" in as_object(v)})
    recover(config)


def _recover_registry(config: Configuration) -> None:
    used = [PluginId.parse(key).marketplace for key in config.records.section("plugins")]
    for name in dict.fromkeys([*config.declared_names(), *used]):
        source = None if config.records.problem else known_source(config, name)
        was_fetched = name in used or config.places.marketplace(name).exists()
        if source and not config.registry.find(name) and (was_fetched or source.is_local):
            config.registry.register(name, source)


def _recover_records(config: Configuration) -> None:
    """A plugin that settings name, and whose folder is in the cache, was installed."""
    for settings in config.every_settings():
        for plugin in settings.plugins:
            folders = [
                f
                for f in files.children(config.places.versions(plugin))
                if not (f / ".orphaned_at").exists()
            ]
            if folders and not config.records.find(plugin, settings.scope, settings.project):
                folder, now = max(folders, key=lambda f: f.stat().st_mtime), clock.timestamp()
                receipt = jsontext.salvage(files.read_text(config.places.receipt(folder)) or "")
                record = Record(plugin, {"scope": settings.scope}).replace(
                    projectPath=settings.project and str(settings.project),
                    installPath=str(folder),
                    version=folder.name,
                    installedAt=now,
                    lastUpdated=now,
                    gitCommitSha=receipt.get("commit"),
                )
                config.records.put(record)


def _settings_problems(config: Configuration, settings: Settings) -> Iterator[Problem]:
    if settings.problem:
        yield Problem(
            "settings-unreadable", f"{settings.problem.message} Claude Code ignores the file."
        )
    for key, value in settings.enabled.items():
        if not isinstance(value, bool | list):
            yield Problem("settings-invalid", f'"{key}" in {settings.path} must be true or false.')
    for declared in filter(None, map(settings.declaration, settings.declared_names)):
        name, source = declared.name, declared.source
        if declared.problem or not source:
            yield Problem(
                "declaration-invalid",
                f'Claude Code ignores "{name}" in {settings.path}. {declared.problem}',
            )
        elif split_login(source.url)[1]:
            message = (
                f'{settings.path} stores a password in the URL of "{name}". '
                "Use a git credential helper."
            )
            yield Problem(
                "password-stored", message, partial(settings.declare, name, source.storable())
            )
        elif not config.registry.find(name) and (refused := refusal(config, name, name, source)):
            yield Problem(f"marketplace-{refused[0]}", refused[1])


def _marketplace_problems(
    config: Configuration, markets: Markets, known: Registration
) -> Iterator[Problem]:
    name, source, registry = (
        known.name,
        known.source or known_source(config, known.name),
        config.registry,
    )
    if not source:
        yield Problem(
            "registration-damaged",
            f'"{name}" has no usable source.',
            partial(registry.delete, name),
        )
        return
    if known.problem:
        yield Problem(
            "registration-damaged",
            f'The registration of "{name}" is incomplete. {known.problem}',
            partial(registry.register, name, source),
        )
    elif known.fields["installLocation"] != str(known.location):
        message = (
            f'"{name}" is recorded at {known.fields["installLocation"]}, not at {known.location}.'
        )
        yield Problem(
            "path-moved",
            message,
            partial(registry.set, name, "installLocation", value=str(known.location)),
        )
    if split_login(source.url)[1]:
        message = f'The registration of "{name}" stores a password in its URL.'
        yield Problem("password-stored", message, partial(_forget_password, config, known))
    known = registry.find(name) or known
    _, status, reason = standing(config, known)
    if status == "hidden":
        message = (reason or "").removesuffix(" Run `mkt doctor`.")
        yield Problem(
            "registration-hidden", f'"{name}": {message}', partial(_unhide, markets, known), True
        )
    elif status == "missing" and not source.is_local:
        yield Problem(
            "folder-missing",
            f'The copy of "{name}" is missing or unreadable.',
            partial(markets.__getitem__, name),
            True,
        )
    elif reason:
        yield Problem(f"marketplace-{status}", reason)


def _forget_password(config: Configuration, known: Registration) -> None:
    assert known.source
    bare, git_config = known.source.storable(), known.location / ".git/config"
    config.registry.set(known.name, "source", value=bare.fields)
    if text := config.text(git_config):
        cleaned = re.sub(r"https?://\S+", lambda url: split_login(url[0])[0], text)
        config.first[git_config] = WriteFile(git_config, cleaned, text)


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


def _record_problems(config: Configuration, markets: Markets, record: Record) -> Iterator[Problem]:
    subject, folder = f"{record.plugin} ({record.where})", config.records.folder(record)
    if record.project and not record.project.is_dir():
        yield Problem(
            "project-gone",
            f"The project of {subject} is gone.",
            partial(remove_record, config, record, keep_data=True),
        )
        return
    sound = {
        k: v
        for k, v in record.fields.items()
        if v is not None and type(v) is FIELD_TYPES.get(k, type(v))
    }
    scope = record.scope if record.scope in (*SCOPES, "managed") else "user"
    mended = Record(record.plugin, sound).replace(scope=scope, installPath=str(folder))
    if mended != record:
        cause = record.problem or f"it points at {record.fields['installPath']}, not at {folder}"
        code = "record-damaged" if record.problem else "path-moved"
        records = [
            mended if other == record else other for other in config.records.of(record.plugin)
        ]
        yield Problem(
            code,
            f"The record of {subject}: {cause}.",
            partial(config.records.replace_all, record.plugin, records),
        )
    if not config.registry.find(record.plugin.marketplace):
        if known_source(config, record.plugin.marketplace):
            yield Problem(
                "marketplace-unregistered",
                f"The marketplace of {subject} is declared, but not registered.",
                partial(markets.__getitem__, record.plugin.marketplace),
                True,
            )
        else:
            yield Problem(
                "marketplace-unknown",
                f"The marketplace of {subject} is unknown. Add it again, or uninstall the plugin.",
            )
            return
    if not folder.is_dir() and folder not in config.first:
        yield Problem(
            "folder-missing",
            f"The folder of {subject} is missing.",
            partial(_refetch, markets, mended),
            True,
        )


def _refetch(markets: Markets, record: Record) -> None:
    package = as_installed(markets, record)
    placing.put(markets.config, markets.session, package, record)
    placing.install_node_packages(markets.config, markets.session, [package])


def _key_problems(config: Configuration, markets: Markets, settings: Settings) -> Iterator[Problem]:
    for plugin in settings.plugins:
        if plugin.is_internal or config.records.of(plugin):
            continue
        subject, known = f"{settings.path} names {plugin}", config.registry.find(plugin.marketplace)
        catalog = standing(config, known).catalog if known else None
        if (
            not known
            and not known_source(config, plugin.marketplace)
            and plugin.marketplace != OFFICIAL
        ):
            yield Problem(
                "key-dangling",
                f"{subject}, whose marketplace is unknown.",
                partial(remove_key, config, settings, plugin),
            )
        elif catalog and catalog.successor(plugin.name) != plugin.name:
            yield Problem(
                "plugin-renamed", f"{subject}, which was renamed or withdrawn. Run `mkt migrate`."
            )
        elif catalog and plugin.name not in catalog.entries:
            yield Problem(
                "key-dangling",
                f"{subject}, which its catalog does not list.",
                partial(_drop_unlisted, markets, settings, plugin),
                True,
            )
        elif plugin in settings.wanted:
            yield Problem("not-installed", f"{subject}, which is not installed. Run `mkt sync`.")


def _drop_unlisted(markets: Markets, settings: Settings, plugin: PluginId) -> None:
    """A teammate may have enabled a plugin that is newer than our copy of the catalog."""
    fresh = Markets(markets.config, markets.session, register=False)
    fresh.open({plugin.marketplace: Refresh.YES})
    if plugin.name in fresh[plugin.marketplace].catalog.entries:
        raise MktError("not_installed", "It is new in the catalog. Run `mkt sync`.")
    if error := fresh.refresh_failures.get(plugin.marketplace):
        raise error
    remove_key(markets.config, settings, plugin)
