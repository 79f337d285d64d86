"""Where a catalog entry says its plugin comes from."""

import re

from marketplace.authoring.validate.checked import CheckedFile
from marketplace.authoring.validate.paths import climbs
from marketplace.content.catalog import Entry
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.origins.archive import ROUTING_HEADER
from marketplace.origins.git import GitOrigin
from marketplace.origins.relative import is_bare


def check_path(checked: CheckedFile, at: str, source: object) -> bool:
    """Whether any path in the source is one that can be followed."""
    subfolder = as_text(as_object(source).get("path")) or ""
    if is_bare(source):
        advice = "metadata.pluginRoot must name a folder inside the marketplace"
        checked.error(f"{at}.source", f'Write "./{source}". For a bare name, {advice}')
    elif isinstance(source, str) and climbs(source):
        advice = "Paths start at the folder that holds .claude-plugin"
        checked.error(f"{at}.source", f'"{source}" cannot hold "..". {advice}')
    elif climbs(subfolder) and as_object(source).get("source") == "git-subdir":
        checked.error(f"{at}.source.path", 'cannot hold ".."')
    else:
        return True
    return False


def check_installable(checked: CheckedFile, at: str, entry: JsonObject) -> None:
    """For a source of the right shape."""
    origin = Entry(entry).origin
    if isinstance(origin, MktError):
        checked.warn(f"{at}.source", origin.message, "source_refused")
    elif isinstance(origin, GitOrigin) and origin.has_ignored_path:
        advice = 'The whole repository is installed. For one folder, use "git-subdir"'
        checked.warn(f"{at}.source.path", f"This is ignored. {advice}", "path_ignored")


def check_headers(checked: CheckedFile, at: str, entry: JsonObject) -> None:
    """For an entry of the right shape."""
    source, has_helper = as_object(entry["source"]), "headersHelper" in entry
    if source.get("source") != "archive":
        if has_helper or "headers" in entry:
            field = "headersHelper" if has_helper else "headers"
            checked.warn(f"{at}.{field}", "This has an effect only on an archive source")
        return
    if has_helper and entry.get("strict", True):
        checked.error(f"{at}.headersHelper", 'This needs "strict": false')
    if has_helper and "sha256" not in source:
        checked.warn(f"{at}.source.sha256", "Pin the archive that a headersHelper gives access to")
    for name in entry.get("headers", ()):
        if re.match(ROUTING_HEADER, name):
            checked.warn(f"{at}.headers.{name}", "An entry may not set this header; it is dropped")
