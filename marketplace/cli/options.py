"""The flags that many commands share, gathered into one object."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from marketplace.cli.output import Invocation
from marketplace.model.ids import SCOPES

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


class Flags(NamedTuple):
    json: bool = False
    dry_run: bool = False
    offline: bool = False
    yes: bool = False
    accept_command: str | None = None


def shared(*, changes: bool = False, fetches: bool = False) -> Decorator:
    """Add --json, and the flags that go with changing or fetching. They arrive as `flags`."""
    options = [click.option("--json", is_flag=True, help="Print one JSON document.")]
    if changes:
        options.append(
            click.option("--dry-run", is_flag=True, help="Show the plan; change nothing.")
        )
        options.append(
            click.option("-y", "--yes", is_flag=True, help="Answer yes to every question.")
        )
    if fetches:
        options.append(
            click.option("--offline", is_flag=True, help="Use only what is on this machine.")
        )
    if changes and fetches:
        described = "Consent to the one command that has this digest."
        options.append(click.option("--accept-command", metavar="SHA256", help=described))

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**given: Any) -> Any:
            flags = Flags(**{name: given.pop(name) for name in Flags._fields if name in given})
            Invocation.name = "-".join(click.get_current_context().command_path.split()[1:])
            if flags.yes and flags.accept_command:
                raise usage("--yes and --accept-command cannot be combined.")
            return command(flags, **given)

        decorated: Callable[..., Any] = gathered
        for option in options:
            decorated = option(decorated)
        return decorated

    return decorate


def scope(
    default: str | None, *, choices: tuple[str, ...] = SCOPES, help: str = "Whose settings."
) -> Decorator:
    return click.option(
        "-s", "--scope", type=click.Choice(choices), default=default, show_default=True, help=help
    )


def projects() -> Decorator:
    described = "Also cover this project, which has no install record. Repeatable."
    return click.option("--project", "projects", type=FOLDER, multiple=True, help=described)


def no_new_code() -> Decorator:
    return click.option(
        "--no-new-code", is_flag=True, help="Refuse new or changed hooks, servers and programs."
    )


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
