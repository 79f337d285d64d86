"""Showing a command's result, as text or as JSON."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from marketplace.cli import failures, output
from marketplace.cli.options import Call
from marketplace.model.jsontext import JsonObject
from marketplace.model.text import plural
from marketplace.state.installation import Installation
from marketplace.state.places import Places, locked_project

if TYPE_CHECKING:
    from marketplace.resolve.comparison import Comparison

View = TypeVar("View", bound=Installation)


class Wording(NamedTuple):
    lines: list[str]
    fields: JsonObject
    question: str | None = None  # what a person should be asked before the plan is applied
    failure: str | None = None  # a failure code, for what was found or is left undone
    is_fresh: bool = True  # false if a source could not be asked
    tells_settings: bool = False  # whether to name each edit of a settings file
    compared: Sequence["Comparison"] = ()  # what the question offers to show as text
    show: Callable[[Sequence[str]], None] | None = None  # prints in place of lines; gets warnings


def installation_for(call: Call) -> Installation:
    return opened(Installation, call)


def opened(kind: type[View], call: Call) -> View:
    project = locked_project(Path.cwd()) if call.seeks_lock else Path.cwd()
    places = Places.from_environment()
    installation = kind(places, project, baseline=call.baseline, other_projects=call.projects)
    if project != Path.cwd():
        installation.warn(
            f"This folder has no settings, so those of {project} are used, with its lock."
        )
    return installation


def did(is_done: bool, verb: str) -> str:
    """A regular verb, to start a sentence: Removed, or Would remove."""
    return f"{verb.removesuffix('e').capitalize()}ed" if is_done else f"Would {verb}"


def succeeded(is_done: bool, verb: str, what: str) -> str:
    """In Claude Code's words, once it is done."""
    told = did(is_done, verb)
    return f"Successfully {told.lower()} {what}" if is_done else f"{told} {what}"


def renamed_line(old: str, new: str, installs: int, *, is_done: bool) -> str:
    return f"{did(is_done, 'rename')} {old} to {new}, with {plural(installs, 'install')}."


def one_or_many(results: list[JsonObject], **common: object) -> JsonObject:
    return results[0] if len(results) == 1 else common | {"results": results}


def report(call: Call, wording: Wording, warnings: Sequence[str] = ()) -> int:
    if call.json:
        fields = wording.fields | {"message": "\n".join(wording.lines), "warnings": warnings}
        if not wording.is_fresh:
            fields["refreshFailed"] = True
        if call.is_preview:
            fields["dryRun"] = True
        output.say_json(output.envelope(call.command, fields, wording.failure))
    elif wording.show:
        wording.show(warnings)
        output.warn(warnings)
    else:
        output.say(wording.lines)
        output.warn(warnings)
    if wording.failure == "check_incomplete":
        return failures.UNUSABLE
    return failures.FAILED if wording.failure else 0
