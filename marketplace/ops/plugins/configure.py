"""A plugin's options: plain ones in user settings, sensitive ones with the credentials."""

import json
import sys
from collections.abc import Mapping

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.options import parse_value
from marketplace.model.text import plural
from marketplace.ops.change import Result
from marketplace.ops.lookup.selection import pick_record
from marketplace.state.configuration import Configuration
from marketplace.state.plugin import Plugin
from marketplace.state.settings import OPTIONS


def configure(config: Configuration, text: str, values: Mapping[str, str] | None) -> Result:
    """Without values, show the options."""
    record = pick_record(config, text)
    plugin = record.plugin
    read = Plugin(config.records.folder(record), record.entry_as_installed({}))
    schema = read.options
    fields = {"pluginId": str(plugin), "displayName": read.manifest.get("displayName", plugin.name)}
    if values is not None:
        saved = _save(config, plugin, schema, values, may_blank=True)
        line = (
            f"Saved {', '.join(saved)} for {plugin}." if saved else f"Nothing to save for {plugin}."
        )
        return Result(
            [line], fields | {"saved": saved, "unconfigured": _unset(config, plugin, schema)}
        )
    stored, unset = (
        config.user.section(OPTIONS, str(plugin), "options"),
        _unset(config, plugin, schema),
    )
    choices = {
        key: ["true", "false"] if option.get("type") == "boolean" else option["options"]
        for key, option in schema.items()
        if option.get("type") == "boolean" or option.get("options")
    }
    inputs, lines = {}, []
    for key, option in schema.items():
        first_choice = False if option.get("type") == "boolean" else choices.get(key, [""])[0]
        value = (
            "" if option.get("sensitive") else stored.get(key, option.get("default", first_choice))
        )
        inputs[key] = value if isinstance(value, str) else json.dumps(value)
        shown = "(secret)" if option.get("sensitive") else inputs[key]
        state = "not set" + ", required" * bool(option.get("required")) if key in unset else shown
        lines.append(f"{key} ({option.get('type')}): {state} — {option.get('description')}")
    fields |= {"schema": schema, "inputs": inputs, "choices": choices}
    fields |= {"configured": [key for key in schema if key not in unset], "unconfigured": unset}
    return Result(lines or [f"{plugin} has no options."], fields)


def apply_on_install(
    config: Configuration, plugin: PluginId, read: Plugin, values: Mapping[str, str]
) -> JsonObject:
    _save(config, plugin, read.options, values, may_blank=False)
    fields: JsonObject = {"configApplied": True} if values else {}
    if unset := _unset(config, plugin, read.options):
        fields["unsetOptionCount"] = len(unset)
        if required := [key for key in unset if read.options[key].get("required")]:
            count = plural(len(required), "required option")
            config.warn(f"{plugin} lacks {count}: `mkt configure {plugin} {required[0]}=VALUE`.")
    return fields


def _save(
    config: Configuration,
    plugin: PluginId,
    schema: JsonObject,
    values: Mapping[str, str],
    *,
    may_blank: bool,
) -> list[str]:
    saved = []
    for key, text in values.items():
        option = schema.get(key, {})
        is_secret = option.get("sensitive")
        if may_blank and option and not text and (is_secret or not option.get("required")):
            if not is_secret:  # a blank leaves a secret as it is
                config.user.delete(OPTIONS, str(plugin), "options", key)
                saved.append(key)
            continue
        value = parse_value(schema, key, text)
        if is_secret and sys.platform == "darwin":
            message = (
                f'"{key}" belongs in the Keychain, which mkt cannot write. '
                "Use `claude plugin configure`."
            )
            raise MktError("invalid_option", message, refused={"option": key, "message": message})
        if is_secret:
            config.credentials.set("pluginSecrets", str(plugin), key, value=value)
            config.user.delete(OPTIONS, str(plugin), "options", key)
        else:
            config.user.set(OPTIONS, str(plugin), "options", key, value=value)
        saved.append(key)
    return saved


def _unset(config: Configuration, plugin: PluginId, schema: JsonObject) -> list[str]:
    if not schema:
        return []
    managed = as_object(as_object(config.policy.plugin_configs.get(str(plugin))).get("options"))
    stored = config.user.section(OPTIONS, str(plugin), "options") | managed
    if any(option.get("sensitive") for option in schema.values()):
        stored |= config.credentials.secrets(plugin)
    return [key for key in schema if stored.get(key, "") == ""]
