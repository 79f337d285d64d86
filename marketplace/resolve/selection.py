"""Finding the plugin that someone typed. Two matches are an error, never a guess."""

import re
from collections.abc import Collection, Iterable, Sequence

from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.ids import PluginId
from marketplace.state.installation import Installation
from marketplace.state.records import Record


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
    raise MktError("not_found", f'Plugin "{text}" not found in any added marketplace.{advice}')


def pick_from_skills(here: Installation, text: str) -> PluginId | None:
    if PluginId.parse(text).is_in_skills_folder:
        return PluginId.parse(text)
    from marketplace.diagnose.loading import plugins_here  # of no use to most commands that pick

    return pick(text, (state.id for state in plugins_here(here) if state.id.is_in_skills_folder))


def not_installed(here: Installation, text: str, known: Iterable[PluginId]) -> MktError:
    if plugin := pick_from_skills(here, text):
        message = f"{plugin} is not installed: Claude Code loads it from a skills folder."
        return MktError("directory_loaded", f"{message} Edit or delete that.")
    spellings = [str(plugin) if "@" in text else plugin.name for plugin in known]
    advice = did_you_mean(text, spellings) or " `mkt list` shows what is."
    return MktError("not_installed", f'Plugin "{text}" is not installed.{advice}')


def pick_record(here: Installation, text: str, scope: str | None = None) -> Record:
    records = here.records_here(scope)
    if plugin := pick(text, (record.plugin for record in records)):
        return next(record for record in records if record.plugin == plugin)
    if plugin := pick(text, here.records.plugins):
        other = here.records.of(plugin)[0].slot
        message = f"{plugin} is not installed here; it is at the {other}."
        raise MktError("not_installed_at_scope", message, installedScope=other.scope)
    raise not_installed(here, text, here.records.plugins)


def pick_records(
    here: Installation, typed: Sequence[str], scope: str | None = None
) -> list[Record]:
    """With nothing typed, all that apply here."""
    return [pick_record(here, text, scope) for text in typed] or here.records_here(scope)
