"""The administrator's half of a rename. mkt never edits the managed settings in force."""

import json

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import as_list, dotted
from marketplace.model.policy import ALLOWLIST, key_in_effect
from marketplace.ops.editing import moving
from marketplace.ops.editing.renaming import rename_declarations
from marketplace.ops.lookup.mentions import ids_in
from marketplace.state.configuration import Configuration
from marketplace.state.settings import OPTIONS, Settings
from marketplace.transaction.steps import CopyKey, SetKey


def require_unmanaged(config: Configuration, old: str, new: str) -> None:
    if needed := edits(config, old, new):
        lines = [
            f'Managed settings use "{old}", so it was not renamed. An administrator must edit:',
            *(f"- {edit}" for edit in needed),
            f"`mkt marketplace rename {old} {new} --file PATH` makes that edit in their own copy.",
        ]
        raise MktError("managed_settings_override", "\n".join(lines), edits=needed)


def edits(config: Configuration, old: str, new: str) -> list[str]:
    """What `rename_copy` would do to this machine's managed settings, in words."""
    found = []
    for path, document in config.managed_documents.items():
        settings = Settings(path, "managed")
        settings.rebuild(json.dumps(document))
        rename_copy(settings, old, new)
        for step in settings.steps():
            if isinstance(step, CopyKey):
                where = dotted(step.key[:-1])
                found.append(
                    f'{path}: in "{where}", rename the key "{step.key[-1]}" to "{step.to}"'
                )
            elif isinstance(step, SetKey):
                found.append(f'{path}: set "{dotted(step.key)}" to {json.dumps(step.value)}')
    return found


def rename_copy(settings: Settings, old: str, new: str) -> str:
    settings.require_readable()
    for plugin in ids_in([*settings.enabled, *settings.section(OPTIONS)], old):
        moving.rename_keys(settings, plugin, PluginId(plugin.name, new))
    rename_declarations(settings, old, new)
    for entry in as_list(settings.get(key_in_effect(settings.view, ALLOWLIST))):
        moving.rename_inline(entry, old, new)
    if settings.steps():
        return f"Renamed {old} to {new} in {settings.path}."
    return f"{settings.path} does not use {old}."
