"""Finding the plugin that someone typed. Two matches are an error, never a guess."""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence

from marketplace.content.marketplace import Marketplace
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.ids import PluginId
from marketplace.model.sources import Source
from marketplace.model.text import abridged
from marketplace.model.typed import is_source
from marketplace.state.installation import Installation
from marketplace.state.records import Record

_CHOICES_SHOWN = 20


def parse_plugin(text: str) -> PluginId:
    message = f'"{text}" is not a plugin: type NAME or NAME@MARKETPLACE.'
    name, _, last = text.rpartition("@")
    if text.count("@") > 1 or (name and re.fullmatch(r"[\^~<>=].*|v?\d+(\.[\dx*]+)+\S*", last)):
        advice = f"For a version, use --at: `mkt install {name} --at {last}`."
        raise MktError("invalid_plugin_id", f"{message} {advice}")
    if not all(text.split("@")):
        raise MktError("invalid_plugin_id", message)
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


def pick_offered(text: str, offered: Collection[PluginId]) -> PluginId:
    """A full id needs no listing, as its catalog may have gained it since."""
    if (plugin := parse_plugin(text)).marketplace:
        return plugin
    if found := pick(text, offered):
        return found
    advice = did_you_mean(text, (known.name for known in offered))
    advice = advice or " `mkt marketplace add OWNER/REPO` adds another."
    if is_source(text):
        advice = f" For a source, `mkt install {shlex.quote(text)} --dry-run` shows what it brings."
    raise MktError("not_found", f'Plugin "{text}" not found in any added marketplace.{advice}')


def only_plugin(marketplace: Marketplace, typed: Source, advice: str) -> PluginId:
    """For a source that stands for a plugin. `advice` tells how to choose among several."""
    plugins = [PluginId(name, marketplace.name) for name in marketplace.catalog.entries]
    if not plugins:
        raise MktError("not_found", f"The catalog of {typed} lists no plugin.")
    if len(plugins) > 1:
        listed = abridged([plugin.name for plugin in plugins], _CHOICES_SHOWN)
        message = f"{typed} has {len(plugins):,} plugins: {listed}.\n{advice}"
        raise MktError("ambiguous_plugin", message, candidates=list(map(str, plugins)))
    return plugins[0]


def pick_from_skills(here: Installation, text: str) -> PluginId | None:
    if PluginId.parse(text).is_in_skills_folder:
        return PluginId.parse(text)
    from marketplace.diagnose.loading import plugins_here  # of no use to most commands that pick

    return pick(text, (state.id for state in plugins_here(here) if state.id.is_in_skills_folder))


def not_installed(here: Installation, text: str, known: Iterable[PluginId]) -> MktError:
    if plugin := pick_from_skills(here, text):
        message = f"{plugin} is not installed: Claude Code loads it from a skills folder."
        return MktError("directory_loaded", f"{message} Edit or delete that.")
    if cause := _why_absent(here, text):
        return MktError("not_installed", cause)
    spellings = [str(plugin) if "@" in text else plugin.name for plugin in known]
    advice = did_you_mean(text, spellings) or " `mkt list` shows what is."
    return MktError("not_installed", f'Plugin "{text}" is not installed.{advice}')


def _why_absent(here: Installation, text: str) -> str | None:
    """For a name that is no typo."""
    typed = PluginId.parse(text)
    records = [record for record in here.records.all() if typed.selects(record.plugin)]
    if applying := here.applying(records):
        plugin, scope = applying[0].plugin, applying[0].slot.scope
        return f"{plugin} is not installed at that scope. Use --scope {scope}."
    if declared := next(filter(typed.selects, unsynced(here)), None):
        return f"{declared} is declared but not installed. Run `mkt sync`."
    if records:
        plugin, slot = records[0].plugin, records[0].slot
        advice = f"Run this there, or `mkt install {plugin}` here."
        return f"{plugin} is not installed here; it is at the {slot}. {advice}"
    if text in here.marketplace_names():
        return f'"{text}" is a marketplace, and no installed plugin. See `mkt marketplace --help`.'
    return None


def unsynced(here: Installation) -> list[PluginId]:
    """Those that the settings enable, and that have no install here."""
    installed = {record.plugin for record in here.records_here()}
    absent = (p for p in here.mentioned_plugins() if p not in installed and not p.is_internal)
    return list(filter(here.is_enabled, absent))


def pick_record(here: Installation, text: str, scope: str | None = None) -> Record:
    records = here.records_here(scope)
    if plugin := pick(text, (record.plugin for record in records)):
        return next(record for record in records if record.plugin == plugin)
    if plugin := pick(text, here.records.plugins):
        others = here.records.of(plugin)
        other = (here.applying(others) or others)[0].slot
        message = not_installed(here, str(plugin), ()).message
        raise MktError("not_installed_at_scope", message, installedScope=other.scope)
    raise not_installed(here, text, here.records.plugins)


def pick_records(
    here: Installation, typed: Sequence[str], scope: str | None = None
) -> list[Record]:
    """With nothing typed, all that apply here."""
    return [pick_record(here, text, scope) for text in typed] or here.records_here(scope)
