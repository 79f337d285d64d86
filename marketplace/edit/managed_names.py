"""The administrator's half of a rename. mkt never edits the managed settings in force."""

import json

from marketplace.edit.moving import rename_keys
from marketplace.edit.reach import of_marketplace
from marketplace.edit.renaming import rename_declarations, rename_in_sources
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import as_list, dotted
from marketplace.model.policy import ALLOWLIST, ENABLED, OPTIONS, key_in_effect
from marketplace.state.installation import Installation
from marketplace.state.settings import Settings
from marketplace.transaction.editor import Editor
from marketplace.transaction.steps import CopyKey, SetKey


def require_unmanaged(installation: Installation, old: str, new: str) -> None:
    if needed := edits(installation, old, new):
        lines = [
            f'Managed settings use "{old}", so it was not renamed. An administrator must edit:',
            *(f"- {edit}" for edit in needed),
            f"`mkt marketplace rename {old} {new} --file PATH` makes that edit in their own copy.",
        ]
        raise MktError("managed_settings_override", "\n".join(lines), edits=needed)


def edits(installation: Installation, old: str, new: str) -> list[str]:
    """What `rename_in_policy` would do to this machine's managed settings, in words."""
    found = []
    for path, document in installation.managed_documents.items():
        settings = Settings(path, "managed", text=json.dumps(document))
        rename_in_policy(settings, editor := Editor(settings), old, new)
        for step in editor.steps():
            if isinstance(step, CopyKey):
                where = f'in "{dotted(step.key[:-1])}"'
                found.append(f'{path}: {where}, rename the key "{step.key[-1]}" to "{step.to}"')
            elif isinstance(step, SetKey):
                found.append(f'{path}: set "{dotted(step.key)}" to {json.dumps(step.value)}')
    return found


def rename_in_policy(settings: Settings, editor: Editor, old: str, new: str) -> None:
    for plugin in of_marketplace([*settings.switches, *settings.configured], old):
        successor = PluginId(plugin.name, new)
        if settings.switch(plugin) is False:  # users have the old name until each one migrates
            editor.set(ENABLED, str(successor), value=False)
            editor.merge(OPTIONS, str(plugin), into=str(successor))
        else:
            rename_keys(editor, plugin, successor)
    rename_declarations(editor, old, new)
    rename_in_sources(as_list(settings.get(key_in_effect(settings.view, ALLOWLIST))), old, new)
