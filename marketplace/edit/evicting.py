"""Taking a plugin off a machine, in every project. Its data stays, and so do committed files."""

from collections.abc import Sequence

from marketplace.edit.removing import remove_record, remove_switch
from marketplace.fetch.ignored import is_tracked
from marketplace.model.ids import PluginId
from marketplace.model.policy import stopping_setting
from marketplace.state.installation import Installation
from marketplace.state.records import Record
from marketplace.state.settings import Settings
from marketplace.system import files
from marketplace.transaction.draft import Draft


def evict(draft: Draft, record: Record, everywhere: Sequence[Settings], *, is_denied: bool) -> None:
    """`everywhere` is read beforehand, since a project is known only by its records."""
    remove_record(draft, record, keep_data=True)
    is_shared = any(other.folder == record.folder for other in draft.records.of(record.plugin))
    if is_denied and not is_shared and record.folder.is_relative_to(draft.places.cache):
        draft.set_aside(record.folder)  # even from under a session, whose hooks would run on
    switch_off(draft, record.plugin, everywhere)


def switch_off(draft: Draft, plugin: PluginId, everywhere: Sequence[Settings]) -> None:
    """Where the user's own settings enable a plugin, a start of Claude Code installs it again."""
    for settings in _enabling(draft, plugin, everywhere):
        is_own = settings.scope == "user" or (
            settings.scope == "local" and not is_tracked(settings.path)
        )
        if is_own and files.is_writable(settings.path):
            remove_switch(draft, settings, plugin)


def warn_if_enabled(draft: Draft, plugin: PluginId, everywhere: Sequence[Settings]) -> None:
    if draft.policy.switches.get(plugin) is False:
        return
    for settings in _enabling(draft, plugin, [draft.managed, *everywhere]):
        draft.warn(
            f"{settings.path} still enables {plugin}, so Claude Code may install it again. "
            f"{stopping_setting(plugin)}"
        )


def _enabling(
    installation: Installation, plugin: PluginId, everywhere: Sequence[Settings]
) -> list[Settings]:
    """Those that enable it, and that no install of it serves."""
    records, nowhere = installation.records.of(plugin), installation.places.root
    return [
        settings
        for settings in everywhere
        if settings.switch(plugin)
        and not installation.in_project(settings.project or nowhere).applying(records)
    ]
