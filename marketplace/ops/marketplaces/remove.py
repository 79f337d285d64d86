"""`marketplace remove`: with its plugins, in every project that mkt knows."""

from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock
from marketplace.ops.change import Result
from marketplace.ops.editing.removing import remove_record, require_optional
from marketplace.ops.lookup.dependents import warn_of_dependents
from marketplace.ops.lookup.mentions import ids_in, known_source, settings_about
from marketplace.ops.lookup.selection import records_of
from marketplace.ops.resolving.markets import not_configured
from marketplace.state.configuration import Configuration
from marketplace.state.settings import ENABLED, Settings


def remove(config: Configuration, name: str, scope: str | None, *, keep_data: bool) -> Result:
    known, source = config.registry.find(name), known_source(config, name)
    everywhere, records = settings_about(config, name), records_of(config, name)
    declaring = [settings for settings in everywhere if name in settings.declared_names]
    fields = {"marketplace": name, "keptData": keep_data}
    if scope:
        settings = config.settings(scope)
        settings.require_readable()
        if name not in settings.declared_names:
            raise MktError("not_configured", f'"{name}" is not declared in {settings.path}.')
        others = [str(other.path) for other in declaring if other is not settings]
        if others or name in config.policy.declarations or (known and settings not in declaring):
            settings.delete(settings.declarations_key, name)
            line = (
                f"Removed {name} from {scope} settings. It stays, "
                f"as {', '.join(others) or 'the machine'} still has it."
            )
            return Result([line], fields | {"scope": scope, "uninstalled": []})
    if name in config.policy.declarations:
        message = f'Managed settings declare "{name}". Only your administrator can change that.'
        raise MktError("managed_settings_override", message)
    if not (known or declaring or records):
        raise not_configured(config, name)
    for plugin in ids_in(config.policy.enabled_plugins, name):
        require_optional(config, plugin)
    lines, question = [f"Successfully removed marketplace: {name}"], None
    if source and source.is_inline:
        lines.append("  its catalog, which only the settings hold")
        question = f"Remove {name}?"
        if names.refusal(name, source):
            config.warn(
                f'If "{name}" is going only because its name is refused, `mkt migrate` '
                "renames it and loses nothing. After a removal, run `mkt undo` first."
            )
    for record in records:
        gone = remove_record(config, record, keep_data=keep_data)
        lines.append(
            f"  {record.plugin} ({record.where})" + f", with its {', '.join(gone)}" * bool(gone)
        )
        question = f"Remove {name}?" if gone else question
    for settings in everywhere:
        _forget(config, settings, name)
    lines += [f"  its declaration in {settings.path}" for settings in declaring]
    warn_of_dependents(config, name, "which is removed")
    if known:
        config.registry.delete(name)
        config.set_copy_aside(known)
    uninstalled = [
        {"pluginId": str(r.plugin), "scope": r.scope}
        | ({"projectPath": str(r.project)} if r.project else {})
        for r in records
    ]
    return Result(lines, fields | {"uninstalled": uninstalled}, question)


def _forget(config: Configuration, settings: Settings, name: str) -> None:
    settings.delete(settings.declarations_key, name)
    for plugin in ids_in(settings.enabled, name):
        settings.delete(ENABLED, str(plugin))
    if lock := config.lock(settings):
        marketplaces = {key: pin for key, pin in lock.marketplaces.items() if key != name}
        plugins = {
            k: pin for k, pin in lock.plugins.items() if PluginId.parse(k).marketplace != name
        }
        config.set_lock(settings, Lock(marketplaces, plugins))
