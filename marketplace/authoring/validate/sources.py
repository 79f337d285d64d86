"""Where a catalog entry says its plugin comes from."""

import re
from collections.abc import Sequence
from typing import Any

from marketplace.authoring.validate.paths import climbs
from marketplace.authoring.validate.report import Report
from marketplace.model import entries, schema, shapes
from marketplace.model.entries import ROUTING_HEADER
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.model.schema import TEXT
from marketplace.model.shapes import STRING, Fault, matching, record, where

_GIT = {"ref": STRING, "sha": matching("[0-9a-f]{40}", "must be 40 lower-case hex digits")}


def _archive_url(url: Any) -> Sequence[Fault]:
    return STRING(url) or _as_faults(entries.archive_url_problem(url))


def _command(command: Any) -> Sequence[Fault]:
    return TEXT(command) or _as_faults(entries.command_problem(command))


def _package(name: Any) -> Sequence[Fault]:
    return TEXT(name) or [Fault((), 'cannot hold ".."', True)] * (".." in name)


def _as_faults(problem: str | None) -> list[Fault]:
    return [Fault((), problem)] if problem else []


_NPM = {
    "package": _package,
    "version": STRING,
    "registry": matching("https?://.+", "must be an http or https URL"),
}
_ARCHIVE = {"url": _archive_url, "sha256": matching("[0-9a-fA-F]{64}", "must be 64 hex digits")}
_COMMAND = {
    "command": _command,
    "timeout": where(schema.NUMBER, lambda n: n in range(1, 601), "must be 1 to 600 seconds"),
    "mode": shapes.one_of("copy", "link"),
}
_TYPES = {
    "github": record(_GIT | {"repo": STRING}, "repo"),
    "url": record(_GIT | {"url": STRING}, "url"),
    "git-subdir": record(_GIT | {"url": STRING, "path": TEXT}, "url", "path"),
    "npm": record(_NPM, "package"),
    "archive": record(_ARCHIVE, "url"),
    "command": record(_COMMAND, "command"),
}
SHAPE = shapes.either(
    shapes.tagged("source", _TYPES), matching(r"\.(/.*)?", 'must start with "./"')
)


def is_bare(source: object) -> bool:
    """A folder's name alone, which stands for that folder under metadata.pluginRoot."""
    return isinstance(source, str) and bool(re.fullmatch(r"\w[\w.-]*", source))


def check_path(report: Report, at: str, source: object) -> bool:
    """Whether any path in the source is one that can be followed."""
    subfolder = as_text(as_object(source).get("path")) or ""
    if is_bare(source):
        advice = "metadata.pluginRoot must name a folder inside the marketplace"
        report.error(f"{at}.source", f'Write "./{source}". For a bare name, {advice}')
    elif isinstance(source, str) and climbs(source):
        advice = "Paths start at the folder that holds .claude-plugin"
        report.error(f"{at}.source", f'"{source}" cannot hold "..". {advice}')
    elif climbs(subfolder) and as_object(source).get("source") == "git-subdir":
        report.error(f"{at}.source.path", 'cannot hold ".."')
    else:
        return True
    return False


def check_installable(report: Report, at: str, entry: JsonObject) -> None:
    """For a source of the right shape."""
    try:
        source = entries.plugin_source(entry)
    except MktError as error:
        report.warn(f"{at}.source", error.message, "source_refused")
        return
    if source.kind in ("github", "url") and "path" in source.fields:
        advice = 'The whole repository is installed. For one folder, use "git-subdir"'
        report.warn(f"{at}.source.path", f"This is ignored. {advice}", "path_ignored")


def check_headers(report: Report, at: str, entry: JsonObject) -> None:
    """For an entry of the right shape."""
    source, has_helper = as_object(entry["source"]), "headersHelper" in entry
    if source.get("source") != "archive":
        if has_helper or "headers" in entry:
            field = "headersHelper" if has_helper else "headers"
            report.warn(f"{at}.{field}", "This has an effect only on an archive source")
        return
    if has_helper and entry.get("strict", True):
        report.error(f"{at}.headersHelper", 'This needs "strict": false')
    if has_helper and "sha256" not in source:
        report.warn(f"{at}.source.sha256", "Pin the archive that a headersHelper gives access to")
    for name in entry.get("headers", ()):
        if re.match(ROUTING_HEADER, name):
            report.warn(f"{at}.headers.{name}", "An entry may not set this header; it is dropped")
