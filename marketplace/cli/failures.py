"""Turning whatever ends a command into a message, one JSON document and an exit status."""

import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

import click

from marketplace.cli import output
from marketplace.model.errors import MktError, from_os_error
from marketplace.model.text import redact

FAILED, UNUSABLE, INTERRUPTED = 1, 2, 130  # 2 is for wrong usage, and a check that could not run


class Context(NamedTuple):
    """What a failure says of its command."""

    as_json: bool
    command: str = "mkt"
    subject: Mapping[str, object] = {}
    is_check: bool = False


def command_name(ctx: click.Context) -> str:
    return "-".join(ctx.command_path.split()[1:]) or "mkt"


def exit_status(run: Callable[[], object], context: Context) -> int:
    try:
        returned = run()
        return returned if isinstance(returned, int) else 0
    except SystemExit as leaving:  # shell completion
        return leaving.code if isinstance(leaving.code, int) else FAILED
    except BrokenPipeError:  # whoever was reading has gone
        return FAILED
    except click.UsageError as usage:
        return _wrong_usage(usage, context)
    except (click.Abort, KeyboardInterrupt):
        _report(MktError("interrupted", "Interrupted. No change was left half done."), context)
        return INTERRUPTED
    except (MktError, OSError) as failure:
        _report(failure if isinstance(failure, MktError) else from_os_error(failure), context)
        return UNUSABLE if context.is_check else FAILED
    except Exception as bug:
        if os.environ.get("MKT_DEBUG"):
            raise
        message = f"This is a bug in mkt: {type(bug).__name__}: {bug}. MKT_DEBUG=1 shows where."
        _report(MktError("internal_error", message), context)
        return UNUSABLE if context.is_check else FAILED


def _wrong_usage(usage: click.UsageError, context: Context) -> int:
    if isinstance(usage, click.exceptions.NoArgsIsHelpError) and not context.as_json:
        usage.show()
        return UNUSABLE
    path = usage.ctx.command_path if usage.ctx else "mkt"
    error = MktError("usage", f"{usage.format_message()}\nSee `{path} --help`.")
    _report(error, context._replace(command=command_name(usage.ctx)) if usage.ctx else context)
    return UNUSABLE


def _report(error: MktError, context: Context) -> None:
    first, *rest = redact(error.message).split("\n")
    output.warn(error.fields.get("warnings", ()))
    output.complain("error:", "red", first)
    output.say((f"  {line}" for line in rest), err=True)
    if context.as_json:
        fields = {**context.subject, "message": error.message, **error.fields}
        output.say_json(output.envelope(context.command, fields, error.code))
