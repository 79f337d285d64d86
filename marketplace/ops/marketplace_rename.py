"""`marketplace rename`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from marketplace.edit import managed_names, renaming
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


class Result(NamedTuple):
    renamed: renaming.Renamed | None
    policies: dict[Path, bool]  # whether each used the name


def rename(draft: Draft, session: Session, old: str, new: str, policies: Sequence[Path]) -> Result:
    """`policies` are an administrator's own copies of managed settings."""
    copies = [draft.settings_file(path, "managed") for path in policies]
    declared = filter(None, (settings.declaration(old) for settings in copies))
    own = draft.known_source(old)
    source, marketplace = own or next((declaration.source for declaration in declared), None), None
    if source and old != new:
        marketplace = renaming.under_new_name(draft, session, old, new, source)
    elif not copies and not draft.known_source(new):
        raise draft.not_configured(old)
    for settings in copies:
        managed_names.rename_in_policy(settings, draft.edit(settings), old, new)
    used = {settings.path: bool(draft.edit(settings).steps()) for settings in copies}
    if copies and managed_names.edits(draft, old, new):
        draft.warn(f"Once that is deployed, `mkt migrate` moves each user's plugins to {new}.")
    elif marketplace and own:
        managed_names.require_unmanaged(draft, old, new)
        return Result(renaming.carry(draft, session, old, marketplace), used)
    return Result(None, used)
