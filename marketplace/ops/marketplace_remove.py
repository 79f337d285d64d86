"""`marketplace remove`: with its installs, in every project that mkt knows."""

from pathlib import Path
from typing import NamedTuple

from marketplace.diagnose.dependents import warn_of_dependents
from marketplace.edit.reach import of_marketplace, settings_about
from marketplace.edit.removing import Removal, remove_record, unregister
from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.policy import ENABLED
from marketplace.model.sources import Inline
from marketplace.state.settings import Settings
from marketplace.transaction.draft import Draft


class Undeclared(NamedTuple):
    """Only one declaration went."""

    still_in: list[Path]


class Removed(NamedTuple):
    removals: list[Removal]
    declared_in: list[Path]
    left_alone: list[Path]  # other projects' committed settings that still name it
    was_inline: bool


def remove(
    draft: Draft, name: str, scope: str | None, *, keep_data: bool, edits_all: bool
) -> Removed | Undeclared:
    """Without `edits_all`, committed files are edited only in this project and the named ones."""
    known, source = draft.registry.find(name), draft.known_source(name)
    everywhere, records = settings_about(draft, name), draft.records.of_marketplace(name)
    declaring = [settings for settings in everywhere if name in settings.declared_names]
    if scope and (undeclared := _undeclare(draft, name, draft.settings(scope), declaring)):
        return undeclared
    if name in draft.policy.declarations:
        message = f'Managed settings declare "{name}". Only your administrator can change that.'
        raise MktError("managed_settings_override", message)
    if not (known or declaring or records):
        raise draft.not_configured(name)
    for plugin in of_marketplace(draft.policy.switches, name):
        draft.policy.check_optional(plugin)
    if isinstance(source, Inline) and names.refusal(name, source):
        draft.warn(
            f'If "{name}" is going only because its name is refused, `mkt migrate` '
            "renames it and loses nothing. After a removal, run `mkt undo` first."
        )
    removals = [remove_record(draft, record, keep_data=keep_data) for record in records]
    edited = [settings for settings in everywhere if edits_all or _is_ours(draft, settings)]
    for settings in edited:
        _forget(draft, settings, name)
    draft.edit_pins(edited, lambda lock: lock.of_marketplaces(lambda other: other != name))
    warn_of_dependents(draft, name, "which is removed")
    if known:
        unregister(draft, known)
    declared_in = [settings.path for settings in declaring if settings in edited]
    left_alone = [s.path for s in everywhere if s not in edited and _names(s, name)]
    return Removed(removals, declared_in, left_alone, isinstance(source, Inline))


def _is_ours(draft: Draft, settings: Settings) -> bool:
    return settings.scope != "project" or settings.project in (draft.project, *draft.other_projects)


def _names(settings: Settings, name: str) -> bool:
    return name in settings.declared_names or bool(of_marketplace(settings.switches, name))


def _undeclare(
    draft: Draft, name: str, settings: Settings, declaring: list[Settings]
) -> Undeclared | None:
    """None if this is the last declaration, which takes the marketplace with it."""
    settings.require_readable()
    if name not in settings.declared_names:
        raise MktError("not_configured", f'"{name}" is not declared in {settings.path}.')
    others = [other.path for other in declaring if other is not settings]
    is_stranger = draft.registry.find(name) and settings not in declaring
    if not others and name not in draft.policy.declarations and not is_stranger:
        return None
    draft.edit(settings).delete(settings.declarations_key, name)
    return Undeclared(others)


def _forget(draft: Draft, settings: Settings, name: str) -> None:
    editor = draft.edit(settings)
    editor.delete(settings.declarations_key, name)
    for plugin in of_marketplace(settings.switches, name):
        editor.delete(ENABLED, str(plugin))
