"""`configure`: showing and setting a plugin's options."""

from collections.abc import Mapping
from typing import NamedTuple

from marketplace.diagnose.dependents import installed_plugin
from marketplace.edit import options
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.manifest import Manifest
from marketplace.resolve.selection import pick_record
from marketplace.state.installation import Installation
from marketplace.transaction.draft import Draft


class Configured(NamedTuple):
    plugin: PluginId
    manifest: Manifest
    stored: JsonObject  # the values that are not secret
    unset: list[str]
    saved: list[str]


def show(installation: Installation, text: str) -> Configured:
    record = pick_record(installation, text)
    plugin, manifest = record.plugin, installed_plugin(installation, record).manifest
    unset = options.unset(installation, plugin, manifest.options)
    return Configured(plugin, manifest, installation.user.options(plugin), unset, [])


def configure(draft: Draft, text: str, values: Mapping[str, str]) -> Configured:
    plugin, manifest, *_ = show(draft, text)
    saved = []
    for key, value in values.items():
        option = manifest.options.get(key)
        if option and not value and option.is_secret:
            continue  # a blank leaves a secret as it is
        if option and not value and not option.is_required:
            options.forget(draft, plugin, key)
        else:
            options.save(draft, plugin, manifest.options, key, value)
        saved.append(key)
    return show(draft, text)._replace(saved=saved)
