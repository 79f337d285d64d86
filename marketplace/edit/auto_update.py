"""Claude Code's auto-update, which would replace a pinned plugin."""

from marketplace.content.marketplace import Marketplace
from marketplace.edit.registering import declare, ensure_declared
from marketplace.model.errors import MktError
from marketplace.model.jsontext import as_object
from marketplace.model.names import OFFICIAL
from marketplace.model.policy import DECLARATIONS
from marketplace.model.sources import Local
from marketplace.state.settings import Settings
from marketplace.transaction.draft import Draft


def turn_off(draft: Draft, settings: Settings, marketplace: Marketplace) -> None:
    """A file can say so only beside its own declaration of the marketplace."""
    name = marketplace.name
    if settings.scope == "managed":
        _ask_administrator(draft, marketplace)
        return
    if not settings.declaration(name):
        ensure_declared(draft, settings, name, marketplace.source)
    if isinstance(marketplace.source, Local) or settings.auto_update(name) is False:
        return
    draft.edit(settings).set(settings.declarations_key, name, "autoUpdate", value=False)
    if as_object(draft.policy.declarations.get(name)).get("autoUpdate") is True:
        draft.warn(f'Managed settings keep auto-update on for "{name}", which may undo its pins.')
    if settings.project:
        keep_on_elsewhere(draft, name)


def _ask_administrator(draft: Draft, marketplace: Marketplace) -> None:
    """mkt never edits the managed settings."""
    name = marketplace.name
    if not draft.managed.declaration(name):
        message = f'To lock its plugins, declare "{name}" in the managed {DECLARATIONS}.'
        raise MktError("not_configured", message)
    if not isinstance(marketplace.source, Local) and draft.managed.auto_update(name) is not False:
        draft.warn(f'Give "{name}" "autoUpdate": false in managed settings, or that may undo pins.')


def keep_on_elsewhere(draft: Draft, name: str) -> None:
    """A start copies a project's "off" into the registry. Only the user's "on" outranks that."""
    known, user = draft.registry.find(name), draft.user
    if not known or not known.source or user.auto_update(name) is not None or not user.is_heeded:
        return
    is_on = name == OFFICIAL if known.auto_update is None else known.auto_update
    if is_on and name not in draft.policy.declarations:
        if not user.declaration(name):
            declare(draft, user, name, known.source)
        draft.edit(user).set(user.declarations_key, name, "autoUpdate", value=True)
