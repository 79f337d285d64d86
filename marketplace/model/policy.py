"""An organization's managed settings, and their verdict on a source or a plugin."""

from collections.abc import Iterable
from typing import Any, Literal

from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.rules import SKILLS_FOLDERS, Pattern, Rule, admits, blocks, parse_rule
from marketplace.model.sources import Git, Source

ALLOWLIST = "strictKnownMarketplaces"
BLOCKLIST = "blockedMarketplaces"
DECLARATIONS = "extraKnownMarketplaces"
ENABLED = "enabledPlugins"
OPTIONS = "pluginConfigs"
NO_SIDELOADING = "disableSideloadFlags"
ALIASES = {ALLOWLIST: "allowedMarketplaces", DECLARATIONS: "additionalMarketplaces"}


def key_in_effect(document: JsonObject, key: str) -> str:
    """The canonical key wins over its alias unless it is null."""
    use_alias = document.get(key) is None and document.get(ALIASES[key]) is not None
    return ALIASES[key] if use_alias else key


def is_on(value: object) -> bool:
    """An array of strings also means "on"."""
    return value is True or isinstance(value, list)


def stopping_setting(plugin: PluginId | str) -> str:
    return f'To stop that, set "{plugin}": false in the managed {ENABLED}.'


def misspellings(document: JsonObject) -> dict[str, str]:
    """Keys that Claude Code ignores, each with the key that it looks meant to be."""
    import difflib

    lists = (ALLOWLIST, BLOCKLIST, ALIASES[ALLOWLIST], ENABLED, NO_SIDELOADING)
    close = {
        key: difflib.get_close_matches(key, lists, 1, 0.88) for key in document if key not in lists
    }
    return {key: matches[0] for key, matches in close.items() if matches}


class Policy:
    def __init__(self, documents: Iterable[JsonObject] = ()) -> None:
        """`documents` are the managed settings file and then its drop-ins."""
        self.allowlist: list[Rule] | None = None
        self.blocklist: list[Rule] = []
        self.declarations: JsonObject = {}
        self.switches: dict[PluginId, bool] = {}
        self._options: JsonObject = {}
        other: JsonObject = {}
        for document in documents:
            if (allowed := document.get(key_in_effect(document, ALLOWLIST))) is not None:
                self.allowlist = [*(self.allowlist or ()), *_rules(allowed)]
            self.blocklist += _rules(document.get(BLOCKLIST))
            self.declarations |= as_object(document.get(key_in_effect(document, DECLARATIONS)))
            for key, value in as_object(document.get(ENABLED)).items():
                if isinstance(value, bool | list):
                    self.switches[PluginId.parse(key)] = is_on(value)
            self._options |= as_object(document.get(OPTIONS))
            other |= {key: value for key, value in document.items() if value is not None}
        hooks_only = other.get("allowManagedHooksOnly", False)
        self.forbids_commands = other.get("disableCommandPluginSources", hooks_only) is not False
        self.may_be_sideloaded = other.get(NO_SIDELOADING) is not True
        self.has_helper = "policyHelper" in other

    @property
    def wanted(self) -> list[PluginId]:
        return [plugin for plugin, on in self.switches.items() if on and not plugin.is_internal]

    def options(self, plugin: PluginId) -> JsonObject:
        return as_object(as_object(self._options.get(str(plugin))).get("options"))

    def requires(self, plugin: PluginId) -> bool:
        return self.switches.get(plugin) is True

    def blocks(self, source: Source) -> bool:
        return any(blocks(rule, source) for rule in self.blocklist)

    def refusal(self, source: Source) -> Literal["blocklist", "allowlist"] | None:
        if self.blocks(source):
            return "blocklist"
        if self.allowlist is None or any(admits(rule, source) for rule in self.allowlist):
            return None
        return "allowlist"

    def vouches_for(self, name: str, source: Source) -> bool:
        """Each start then takes its plugins' entries from the copy, whatever their records say."""
        named = (rule for rule in self.allowlist or () if not isinstance(rule, Pattern))
        return name in self.declarations or any(admits(rule, source) for rule in named)

    def objection(self, plugin: PluginId, *, from_command: bool) -> str | None:
        """Why a plugin may not load, its marketplace aside."""
        if self.switches.get(plugin) is False:
            return "Managed settings turn it off."
        if from_command and self.forbids_commands:
            return "It is installed by running a command, which managed settings forbid."
        is_allowed = self.allowlist is None or SKILLS_FOLDERS in self.allowlist
        if plugin.is_in_skills_folder and (SKILLS_FOLDERS in self.blocklist or not is_allowed):
            return "Managed settings do not admit plugins from a skills folder."
        return None

    def origin_objection(self, source: Source) -> str | None:
        return f"It comes from {source}, which {BLOCKLIST} names." if self.blocks(source) else None

    def check(self, source: Source, code: str = "source_blocked_by_policy") -> None:
        if not (reason := self.refusal(source)):
            return
        if reason == "blocklist":
            detail = f"It matches an entry of {BLOCKLIST}."
        elif allowed := ", ".join(map(str, self.allowlist or ())):
            detail = f"It is not in the allowed marketplace list. Allowed sources: {allowed}."
        else:
            detail = "It is not in the allowed marketplace list. "
            detail += "No external marketplaces are allowed."
        message = f"Marketplace source '{source}' is blocked by enterprise policy. {detail}"
        raise MktError(code, f"{message} Your administrator can change that.", reason=reason)

    def check_plugin(self, plugin: PluginId, code: str = "plugin_policy_blocked") -> None:
        if self.switches.get(plugin) is False:
            message = f"{plugin} is turned off by managed settings. Ask your administrator."
            raise MktError(code, message)

    def check_optional(self, plugin: PluginId) -> None:
        if self.requires(plugin):
            message = f"Managed settings require {plugin}. Only your administrator can change that."
            raise MktError("managed_settings_override", message)

    def check_repository(self, url: str, ref: str | None) -> None:
        """The blocklist also covers where a plugin comes from."""
        if self.blocks(source := Git(url, ref=ref)):
            message = f"its repository {source} is blocked by enterprise policy."
            raise MktError("plugin_policy_blocked", message, reason="blocklist")


def _rules(value: Any) -> list[Rule]:
    return list(filter(None, map(parse_rule, value))) if isinstance(value, list) else []
