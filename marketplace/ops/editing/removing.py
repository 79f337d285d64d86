"""Taking a plugin out of the records. Whatever goes is set aside, so `mkt undo` can return it."""

import sys

from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock
from marketplace.state.configuration import Configuration
from marketplace.state.records import Record
from marketplace.state.settings import ENABLED, OPTIONS, Settings
from marketplace.transaction.steps import WriteFile


def require_optional(config: Configuration, plugin: PluginId) -> None:
    if config.policy.requires(plugin):
        message = f"Managed settings require {plugin}. Only your administrator can change that."
        raise MktError("managed_settings_override", message)


def remove_record(config: Configuration, record: Record, *, keep_data: bool) -> list[str]:
    """Returns the kinds of saved things that go with the plugin's last record."""
    config.records.remove(record)
    retire_folder(config, record)
    if keep_data or config.records.has(record.plugin):
        return []
    return _remove_saved(config, record.plugin)


def remove_key(config: Configuration, settings: Settings, plugin: PluginId) -> None:
    settings.delete(ENABLED, str(plugin))
    if (lock := config.lock(settings)) and str(plugin) in lock.plugins:
        plugins = {key: pin for key, pin in lock.plugins.items() if key != str(plugin)}
        config.set_lock(settings, in_use(settings, Lock(lock.marketplaces, plugins)))


def in_use(settings: Settings, lock: Lock) -> Lock:
    """Without the marketplaces that are neither declared nor used."""
    used = {PluginId.parse(key).marketplace for key in lock.plugins} | set(settings.declared_names)
    return Lock({n: pin for n, pin in lock.marketplaces.items() if n in used}, lock.plugins)


def retire_folder(config: Configuration, record: Record) -> None:
    """Mark a folder that no record uses. It stays, since a running session may have it loaded."""
    folder = config.records.folder(record)
    marker = folder / ".orphaned_at"
    used = any(
        config.records.folder(other) == folder for other in config.records.each(record.plugin)
    )
    if not used and folder.is_dir() and not marker.exists() and folder not in config.first:
        config.last[marker] = WriteFile(marker, clock.epoch_milliseconds(), None, optional=True)


def note_keychain(config: Configuration, plugin: PluginId, consequence: str) -> None:
    if sys.platform == "darwin" and not config.credentials.secrets(plugin):
        config.warn(f"mkt cannot reach the Keychain: any secrets of {plugin} there {consequence}.")


def _remove_saved(config: Configuration, plugin: PluginId) -> list[str]:
    gone, data = [], config.places.data(plugin)
    others = (PluginId.parse(key) for key in config.records.section("plugins"))
    if data.exists() and all(config.places.data(other) != data for other in others):
        config.set_aside(data)
        gone.append("data")
    if str(plugin) in config.user.section(OPTIONS):
        config.user.delete(OPTIONS, str(plugin))
        gone.append("options")
    config.credentials.require_readable()
    if str(plugin) in config.credentials.section("pluginSecrets"):
        config.credentials.delete("pluginSecrets", str(plugin))
        gone.append("secrets")
    return gone
