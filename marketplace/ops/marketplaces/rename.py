"""`marketplace rename`."""

from collections.abc import Sequence
from pathlib import Path

from marketplace.ops.change import Result
from marketplace.ops.editing import renaming
from marketplace.ops.lookup.mentions import known_source
from marketplace.ops.marketplaces import managed_rename
from marketplace.ops.resolving.markets import not_configured
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration


def rename(
    config: Configuration,
    session: Session,
    old: str,
    new: str,
    projects: Sequence[Path],
    copies: Sequence[Path],
) -> Result:
    """`copies` are an administrator's own copies of managed settings."""
    fields = {"marketplace": new, "oldName": old}
    managed_copies = [config.settings_file(path, "managed") for path in copies]
    declared = (settings.declaration(old) for settings in managed_copies)
    source = known_source(config, old, projects)
    origin = source or next((d.source for d in declared if d), None)
    if not origin or old == new:
        if not copies and not known_source(config, new, projects):
            raise not_configured(config, old)
        market = None
    else:
        market = renaming.renamed_market(config, session, old, new, origin, projects)
    lines = [managed_rename.rename_copy(settings, old, new) for settings in managed_copies]
    if copies and managed_rename.edits(config, old, new):
        config.warn(f"Once that is deployed, `mkt migrate` moves each user's plugins to {new}.")
    elif market and source:
        managed_rename.require_unmanaged(config, old, new)
        lines.append(renaming.carry(config, session, old, market, projects))
    return Result(lines or [f'The marketplace is already called "{new}".'], fields)
