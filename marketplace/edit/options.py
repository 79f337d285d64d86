"""A plugin's options: plain ones in user settings, sensitive ones with the credentials."""

from collections.abc import Mapping

from marketplace.model.ids import PluginId
from marketplace.model.options import Option, parse_value, refused
from marketplace.model.policy import OPTIONS
from marketplace.state.document import SECRETS
from marketplace.state.installation import Installation
from marketplace.system import native
from marketplace.transaction.draft import Draft


def save(
    draft: Draft, plugin: PluginId, options: Mapping[str, Option], key: str, text: str
) -> None:
    value = parse_value(options, key, text)
    if not options[key].is_secret:
        draft.edit(draft.user).set(OPTIONS, str(plugin), "options", key, value=value)
        return
    if native.HAS_KEYCHAIN:
        cause = "belongs in the Keychain, which mkt cannot write."
        raise refused(key, f"{cause} Use `claude plugin configure`.")
    draft.edit(draft.credentials).set(SECRETS, str(plugin), key, value=value)
    forget(draft, plugin, key)


def forget(draft: Draft, plugin: PluginId, key: str) -> None:
    draft.edit(draft.user).delete(OPTIONS, str(plugin), "options", key)


def unset(installation: Installation, plugin: PluginId, options: Mapping[str, Option]) -> list[str]:
    stored = installation.user.options(plugin) | installation.policy.options(plugin)
    if any(option.is_secret for option in options.values()):
        stored |= installation.credentials.secrets(plugin)
    return [key for key in options if stored.get(key, "") == ""]
