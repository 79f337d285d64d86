"""Finding the plugin that someone typed. Two matches are an error, never a guess."""

from collections.abc import Iterable

from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.ids import PluginId
from marketplace.state.configuration import Configuration
from marketplace.state.records import Record

_RANK = ("local", "project", "user", "managed")


def parse_plugin(text: str) -> PluginId:
    if text.count("@") > 1 or not all(text.split("@")):
        message = f'"{text}" is not a plugin: type NAME or NAME@MARKETPLACE.'
        pinning = " To hold a version, use `mkt lock` or a marketplace's #ref." * (
            text.count("@") > 1
        )
        raise MktError("invalid_plugin_id", message + pinning)
    return PluginId.parse(text)


def pick(text: str, candidates: Iterable[PluginId]) -> PluginId | None:
    known = list(dict.fromkeys(candidates))
    # What a file holds can be picked as it stands there, however malformed.
    exact = [plugin for plugin in known if str(plugin) == text and plugin.marketplace]
    matches = exact or [plugin for plugin in known if parse_plugin(text).selects(plugin)]
    if len(matches) > 1:
        listed = sorted(map(str, matches))
        message = f'"{text}" matches {" and ".join(listed)}. Type the one that you mean.'
        raise MktError("ambiguous_marketplace", message, candidates=listed)
    return matches[0] if matches else None


def not_installed(text: str, known: Iterable[PluginId]) -> MktError:
    spellings = [str(plugin) if "@" in text else plugin.name for plugin in known]
    advice = did_you_mean(text, spellings) or " `mkt list` shows what is."
    return MktError("not_installed", f'Plugin "{text}" is not installed.{advice}')


def records_here(config: Configuration, scope: str | None = None) -> list[Record]:
    """Those that apply in this project, the nearest scope first."""
    here = [r for r in config.records.all() if r.applies_in(config.places.project)]
    return [r for rank in _RANK for r in here if r.scope == rank and scope in (None, rank)]


def pick_record(config: Configuration, text: str, scope: str | None = None) -> Record:
    here = records_here(config, scope)
    if plugin := pick(text, (record.plugin for record in here)):
        return next(record for record in here if record.plugin == plugin)
    known = [record.plugin for record in config.records.all()]
    if plugin := pick(text, known):
        other = config.records.of(plugin)[0]
        message = f"{plugin} is not installed here; it is at the {other.where}."
        raise MktError("not_installed_at_scope", message, installedScope=other.scope)
    if PluginId.parse(text).marketplace == "skills-dir":
        raise MktError("directory_loaded", f"{text} is loaded from a skills folder, not installed.")
    raise not_installed(text, known)


def records_of(config: Configuration, marketplace: str) -> list[Record]:
    return [record for record in config.records.all() if record.plugin.marketplace == marketplace]
