"""The one kind of failure that users are shown."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

R = TypeVar("R")


class MktError(Exception):
    """`code` becomes the JSON `failureCode`, and `fields` go beside it."""

    def __init__(self, code: str, message: str, **fields: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.fields = fields

    def about(self, subject: str) -> "MktError":
        return MktError(self.code, f"{subject}: {self.message}", **self.fields)


def from_os_error(error: OSError) -> MktError:
    path = error.filename2 or error.filename
    cause = error.strerror or str(error)
    return MktError("error_io", f"{path}: {cause}" if path else cause)


def attempt(work: Callable[[], R]) -> R | MktError:
    try:
        return work()
    except MktError as error:
        return error
    except OSError as error:
        return from_os_error(error)


def raise_all(errors: Sequence[MktError]) -> None:
    """Fail with every distinct cause, under the first one's code."""
    causes = list({error.message: error for error in errors}.values())
    if len(causes) == 1:
        raise causes[0]
    if causes:
        raise MktError(
            causes[0].code,
            "\n".join([f"{len(causes)} problems:", *(f"- {cause.message}" for cause in causes)]),
            errors=[{"failureCode": c.code, "message": c.message, **c.fields} for c in causes],
        )


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    import difflib

    by_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(typed.lower(), by_case, n=3, cutoff=0.7)
    return f" Did you mean {' or '.join(by_case[name] for name in close)}?" if close else ""
