"""What is wrong with the state files, the settings, the locks and single records."""

from collections.abc import Iterator

from marketplace.diagnose.problems import DOCTOR, Effect, Problem, SettingsKey, of_plugin
from marketplace.model.address import without_logins
from marketplace.model.errors import MktError
from marketplace.model.sources import Source
from marketplace.state.document import Document
from marketplace.state.installation import Installation
from marketplace.state.records import Record
from marketplace.state.settings import Declaration, Settings

USE_HELPER = "A git credential helper can hold it instead."


def state_problems(installation: Installation) -> Iterator[Problem]:
    records, pending = installation.records, installation.places.own / "pending.json"
    if pending.exists():
        cause = "A change is under way, or was interrupted."
        yield Problem("interrupted", "", pending, cause, DOCTOR, Effect.NONE, target=records)
    for document in (records, installation.registry):
        if document.fault:
            yield _unreadable("state-damaged", document)
    if records.is_version_1 and not records.fault:
        cause = "The install records have the old format."
        yield Problem(
            "records-old",
            "",
            records.path,
            cause,
            "Run `mkt migrate`.",
            Effect.NONE,
            target=records,
        )
    for plugin in records.malformed:
        cause = "Its records are not an array of objects, so Claude Code reads no record at all."
        yield of_plugin(plugin, "record-damaged", records.path, cause, DOCTOR)._replace(
            target=records
        )


def credentials_problems(installation: Installation) -> Iterator[Problem]:
    if installation.credentials.fault:
        yield _unreadable("settings-unreadable", installation.credentials)


def settings_problems(settings: Settings) -> Iterator[Problem]:
    path = settings.path
    if not settings.is_heeded:
        yield ignored_settings(settings)
    for declared in settings.declarations:
        name, source = declared.name, declared.source
        if declared.flaw or not source:
            yield declaration_problem(declared)._replace(effect=Effect.NONE)
        elif stores_password(source):
            cause = f'"{name}" in {path} has a password in a URL. {USE_HELPER}'
            target = SettingsKey(settings, name)
            yield Problem("password-stored", name, path, cause, "", Effect.NONE, target=target)


def ignored_settings(settings: Settings) -> Problem:
    code = "settings-unreadable" if settings.fault else "settings-invalid"
    return Problem(code, "", settings.path, settings.why_ignored, plugins=tuple(settings.wanted))


def declaration_problem(declared: Declaration) -> Problem:
    cause = f'Claude Code ignores "{declared.name}" in {declared.file}. {declared.flaw}'
    return Problem("declaration-invalid", declared.name, declared.file, cause)


def lock_problems(installation: Installation, settings: Settings) -> Iterator[Problem]:
    try:
        installation.lock(settings)
    except MktError as error:
        yield Problem("lock-damaged", "", settings.lock_path, error.message, effect=Effect.NONE)


def record_problems(installation: Installation, record: Record) -> Iterator[Problem]:
    def problem(code: str, cause: str, effect: Effect) -> Problem:
        found = of_plugin(record.plugin, code, installation.records.path, cause, DOCTOR)
        return found._replace(effect=effect, target=record)

    project = record.slot.project
    if record.damage:
        cause = f"Its record is damaged, so Claude Code reads no record at all: {record.damage}."
        yield problem("record-damaged", cause, Effect.STOPS)
    elif project and not project.is_dir():
        yield problem("project-gone", f"Its project {project} is gone.", Effect.STOPS)
    elif record.recorded_path != str(record.folder):
        cause = f"Its record points at {record.recorded_path}, not {record.folder}."
        yield problem("path-moved", cause, Effect.NONE)


def stores_password(source: Source) -> bool:
    return bool(without_logins(source.to_json()) != source.to_json())


def _unreadable(code: str, document: Document) -> Problem:
    return Problem(code, "", document.path, str(document.fault), document.advice, target=document)
