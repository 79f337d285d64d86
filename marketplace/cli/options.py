"""The flags that many commands share. A command gets them gathered into one Call."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from marketplace.cli import failures
from marketplace.model.ids import SCOPES
from marketplace.model.jsontext import JsonObject, present
from marketplace.state import variables

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
Subject = Callable[[Mapping[str, Any]], JsonObject]  # a failure's fields, from the parameters
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
_JSON = click.option("--json", is_flag=True, help="Print one JSON document.")
_DRY_RUN = click.option("--dry-run", is_flag=True, help="Show the plan; change nothing.")
_YES = click.option("-y", "--yes", is_flag=True, help="Answer yes to every question.")
_OFFLINE = click.option("--offline", is_flag=True, help="Use only what is on this machine.")
_ACCEPT = click.option(
    "--accept-command", metavar="SHA256", help="Consent to the one command that has this digest."
)


class Call(NamedTuple):
    """Most fields are the option of that name, where a command has one."""

    command: str
    json: bool = False
    dry_run: bool = False
    check: bool = False
    repairs: bool = False
    offline: bool = False
    yes: bool = False
    accept_command: str | None = None
    no_new_code: bool = False
    baseline: Path | None = None
    projects: Sequence[Path] = ()
    seed: Path | None = None
    lean: bool = False
    seeks_lock: bool = False  # whether, in a subfolder, it works on the locked folder above

    @property
    def is_preview(self) -> bool:
        return self.dry_run or self.check


def shared(
    *,
    changes: bool = False,
    fetches: bool = False,
    checks: bool = False,
    seeks_lock: bool = False,
    subject: Subject | None = None,
) -> Decorator:
    """Add --json, and the flags that go with changing or fetching."""
    options = [_JSON]
    if changes:
        options += [_DRY_RUN, _YES]
    if fetches:
        options += [_OFFLINE, _ACCEPT] if changes else [_OFFLINE]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**given: Any) -> int:
            variables.adopt()
            name, fields = failures.command_name(click.get_current_context()), Call._fields
            call = Call(name, **{field: given.pop(field) for field in fields if field in given})
            call = call._replace(seeks_lock=seeks_lock)
            if call.yes and call.accept_command:
                raise usage("--yes and --accept-command cannot be combined.")
            is_check = call.check or (checks and not call.repairs)
            context = failures.Context(call.json, name, subject(given) if subject else {}, is_check)
            return failures.exit_status(partial(command, call, **given), context)

        decorated: Callable[..., Any] = gathered
        for option in options:
            decorated = option(decorated)
        return decorated

    return decorate


def plugin_and_scope(given: Mapping[str, Any]) -> JsonObject:
    typed = given["plugins"]
    return present(plugin=typed[0] if len(typed) == 1 else None, scope=given["scope"])


def marketplace_name(given: Mapping[str, Any]) -> JsonObject:
    return present(marketplace=given["name"])


def scope(
    default: str | None, *, choices: tuple[str, ...] = SCOPES, help: str = "Whose settings."
) -> Decorator:
    return click.option(
        "-s", "--scope", type=click.Choice(choices), default=default, show_default=True, help=help
    )


def projects(
    described: str = "Also cover this project, which has no install record. Repeatable.",
) -> Decorator:
    return click.option("--project", "projects", type=FOLDER, multiple=True, help=described)


def at(help: str) -> Decorator:
    forms = "a version, a range, a tag or a commit"

    def require_text(_: click.Context, __: click.Parameter, typed: str | None) -> str | None:
        if typed == "":
            raise usage(f"--at needs {forms}.")
        return typed

    return click.option("--at", metavar="REV", callback=require_text, help=f"{help}: {forms}.")


def no_new_code(verb: str = "Refuse") -> Decorator:
    return click.option(
        "--no-new-code", is_flag=True, help=f"{verb} new or changed hooks, servers and programs."
    )


def sparse(command: Callable[..., Any]) -> Callable[..., Any]:
    """Claude Code's --sparse takes all the words that follow it."""

    @click.argument("folders", nargs=-1, metavar="")
    @click.option("--sparse", metavar="DIR...", multiple=True, help="Check out only these folders.")
    @wraps(command)
    def joined(folders: tuple[str, ...], sparse: tuple[str, ...], **given: Any) -> Any:
        if folders and not sparse:
            raise usage(f"Got unexpected extra argument ({folders[0]}).")
        return command(sparse=(*sparse, *folders), **given)

    return joined


def usage(message: str) -> click.UsageError:
    return click.UsageError(message, click.get_current_context())


def pairs(texts: tuple[str, ...], form: str) -> dict[str, str]:
    """The texts are not repeated in the error, as one may hold a secret."""
    split = [text.partition("=") for text in texts]
    if not all(key and equals for key, equals, _ in split):
        raise usage(f"Each value must have the form {form}.")
    found = {key: value for key, _, value in split}
    if len(found) < len(set(texts)):
        raise usage(f"A {form.partition('=')[0]} is given twice, with different values.")
    return found
