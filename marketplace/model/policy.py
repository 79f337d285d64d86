"""An organization's managed settings, and their verdict on a source."""

import os.path
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from marketplace.model.address import Address
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.model.sources import Source

ALLOWLIST = "strictKnownMarketplaces"
BLOCKLIST = "blockedMarketplaces"
DECLARATIONS = "extraKnownMarketplaces"
ALIASES = {ALLOWLIST: "allowedMarketplaces", DECLARATIONS: "additionalMarketplaces"}
PATTERNS = ("hostPattern", "pathPattern")
_MAX_SUBJECT = 4096  # the pattern engine backtracks and has no time limit


def key_in_effect(document: JsonObject, key: str) -> str:
    """The canonical key wins over its alias unless it is null."""
    use_alias = document.get(key) is None and document.get(ALIASES[key]) is not None
    return ALIASES[key] if use_alias else key


def misspellings(document: JsonObject) -> dict[str, str]:
    """Keys that Claude Code ignores, each with the list that it looks meant to be."""
    import difflib

    lists = (ALLOWLIST, BLOCKLIST, ALIASES[ALLOWLIST])
    close = {
        key: difflib.get_close_matches(key, lists, 1, 0.88) for key in document if key not in lists
    }
    return {key: matches[0] for key, matches in close.items() if matches}


def parse_entry(value: Any) -> Source | None:
    """None for an entry that Claude Code drops."""
    kind = as_object(value).get("source")
    if kind in PATTERNS:
        pattern = value.get(kind)
        return Source({"source": kind, kind: pattern}) if isinstance(pattern, str) else None
    if kind == "skills-dir":
        return Source({"source": kind})
    try:
        return Source.from_json(value)
    except MktError:
        return None


@cache
def compile_pattern(pattern: str) -> Any:
    """A JavaScript regular expression, or None where JavaScript refuses it."""
    import regress

    try:
        return regress.Regex(pattern)
    except (regress.RegressError, UnicodeError):
        return None


class Policy:
    def __init__(self, documents: Iterable[JsonObject] = ()) -> None:
        """`documents` are the managed settings file and then its drop-ins."""
        self.allowlist: list[Source] | None = None
        self.blocklist: list[Source] = []
        self.declarations: JsonObject = {}
        self.enabled_plugins: JsonObject = {}
        self.plugin_configs: JsonObject = {}
        self.other: JsonObject = {}
        for document in documents:
            if (allowed := document.get(key_in_effect(document, ALLOWLIST))) is not None:
                self.allowlist = [*(self.allowlist or ()), *_entries(allowed)]
            self.blocklist += _entries(document.get(BLOCKLIST))
            self.declarations |= as_object(document.get(key_in_effect(document, DECLARATIONS)))
            self.enabled_plugins |= as_object(document.get("enabledPlugins"))
            self.plugin_configs |= as_object(document.get("pluginConfigs"))
            self.other |= {key: value for key, value in document.items() if value is not None}

    @property
    def forbids_commands(self) -> bool:
        default = self.other.get("allowManagedHooksOnly", False)
        return self.other.get("disableCommandPluginSources", default) is not False

    def blocks(self, source: Source) -> bool:
        return any(_blocks(entry, source) for entry in self.blocklist)

    def refusal(self, source: Source) -> str | None:
        """The list that refuses a marketplace: "blocklist" or "allowlist"."""
        if self.blocks(source):
            return "blocklist"
        if self.allowlist is None or any(admits(entry, source) for entry in self.allowlist):
            return None
        return "allowlist"

    def check(self, source: Source, code: str = "source_blocked_by_policy") -> None:
        if not (reason := self.refusal(source)):
            return
        detail = f"It matches an entry of {BLOCKLIST}."
        if reason == "allowlist":
            allowed = ", ".join(map(describe_entry, self.allowlist or ()))
            detail = "It is not in the allowed marketplace list. " + (
                f"Allowed sources: {allowed}."
                if allowed
                else "No external marketplaces are allowed."
            )
        message = f"Marketplace source '{source}' is blocked by enterprise policy. {detail}"
        raise MktError(code, f"{message} Your administrator can change that.", reason=reason)

    def check_plugin(self, plugin: PluginId, code: str = "plugin_policy_blocked") -> None:
        if self.enabled_plugins.get(str(plugin)) is False:
            message = f"{plugin} is turned off by managed settings. Ask your administrator."
            raise MktError(code, message)

    def check_repository(self, url: str, ref: str | None) -> None:
        """The blocklist also covers where a plugin comes from."""
        source = Source({"source": "git", "url": url, "ref": ref})
        if self.blocks(source):
            message = f"its repository {source} is blocked by enterprise policy."
            raise MktError("plugin_policy_blocked", message, reason="blocklist")

    def requires(self, plugin: PluginId) -> bool:
        return self.enabled_plugins.get(str(plugin)) is True


def describe_entry(entry: Source) -> str:
    if entry.kind in PATTERNS:
        return f"{entry.kind}:{entry.fields[entry.kind]}"
    return entry.kind if entry.kind == "skills-dir" else str(entry)


def admits(entry: Source, source: Source) -> bool:
    """The allowlist's rule, which is narrow."""
    if entry.kind in PATTERNS:
        return _pattern_matches(entry, source, fold=False)
    if entry.kind != source.kind or entry.kind == "npm":
        return False
    if entry.is_local:
        return entry.path == source.path
    if entry.is_inline:
        return all(entry.fields[key] == source.fields[key] for key in ("name", "plugins"))
    if entry.ref != source.ref:
        return False
    if entry.kind == "github":
        owner, _, name = source.fields["repo"].partition("/")
        if wildcard := _wildcard_owner(entry):
            named = name not in ("", ".", "..") and "/" not in name
            return owner == wildcard and named and entry.path in (None, source.path)
        same = entry.fields["repo"].lower() == source.fields["repo"].lower()
        return same and entry.path == source.path
    ours, theirs = entry.address, source.address
    if not ours or not theirs or entry.path != source.path:
        return False
    if entry.kind == "git" and ours.is_http:
        theirs = theirs._replace(userinfo=ours.userinfo)
    return ours == theirs


def _blocks(entry: Source, source: Source) -> bool:
    """The blocklist's rule, which is wide."""
    if entry.kind in PATTERNS:
        return _pattern_matches(entry, source, fold=True)
    if entry.is_local and entry.kind == source.kind:
        return os.path.normpath(entry.path or "") == os.path.normpath(source.path or "")
    if entry.is_inline and source.is_inline:
        return bool(entry.fields["name"] == source.fields["name"])
    if not entry.address or not source.address:
        return False
    if entry.kind == "url" and admits(entry, source):
        return True
    if entry.ref not in (None, source.ref) or entry.path not in (None, source.path):
        return False
    ours, theirs = _identity(entry.address), _identity(source.address)
    if source.kind == "url":
        on_github = source.address.folded_host in ("github.com", "raw.githubusercontent.com")
        repository = "/".join(source.address.segments[:2]).lower().removesuffix(".git")
        theirs = f"github.com/{repository}" if on_github else None
    if ours and theirs:
        if wildcard := _wildcard_owner(entry):
            return theirs.rpartition("/")[0] == f"github.com/{wildcard.lower()}"
        return ours == theirs
    if source.kind != "git":
        return False
    suffix = ".git" if entry.kind == "url" else ""
    return _loosely(entry.address, suffix) == _loosely(source.address, suffix)


def _entries(value: Any) -> list[Source]:
    parsed = map(parse_entry, value) if isinstance(value, list) else ()
    return [entry for entry in parsed if entry]


def _pattern_matches(entry: Source, source: Source, *, fold: bool) -> bool:
    subjects = set()
    if entry.kind == "pathPattern" and source.is_local:
        subjects = {source.path or ""}
    elif entry.kind == "hostPattern" and source.address and source.address.host:
        subjects = {
            source.address.host,
            source.address.folded_host if fold else source.address.host,
        }
    pattern = compile_pattern(entry.fields[entry.kind]) if subjects else None
    texts = (subject[:_MAX_SUBJECT].encode(errors="replace").decode() for subject in subjects)
    return pattern is not None and any(pattern.find(text) for text in texts)


def _wildcard_owner(entry: Source) -> str | None:
    match = re.fullmatch(r"([^/*]+)/\*", entry.fields.get("repo", ""))
    return match[1] if match else None


def _identity(address: Address) -> str | None:
    if address.folded_host not in ("github.com", "gitlab.com"):
        return None
    return f"{address.folded_host}/{address.path.lower().strip('/').removesuffix('.git')}"


def _loosely(address: Address, suffix: str) -> Address:
    path = address.path if address.scheme == "scp" else address.path.rstrip("/")
    return address._replace(userinfo="", path=path.removesuffix(suffix))
