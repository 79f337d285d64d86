"""Root works on a user's files as that user, so that all it makes is theirs, even after a kill."""

import os
from pathlib import Path

from marketplace.model.errors import MktError
from marketplace.system import native


def become_owner(*folders: Path) -> bool:
    """As root, turn for good into the first other user who owns one of these, or would."""
    if theirs := other_users(*folders):
        _become(theirs)
    return theirs is not None


def other_users(*paths: Path) -> Path | None:
    """For root, the first of these that another user owns, or else its nearest parent."""
    if not native.is_root():
        return None
    nearest = (next(filter(os.path.exists, (path, *path.parents))) for path in paths)
    return next((path for path in nearest if path.stat().st_uid != 0), None)


def _become(folder: Path) -> None:
    uid, gid = folder.stat().st_uid, folder.stat().st_gid
    name, home, groups = native.find_user(uid) or (f"user {uid}", str(folder), [gid])
    try:
        native.switch_user(uid, groups)
    except OSError as error:
        raise _refusal(folder, name, f"root cannot become them ({error.strerror})") from None
    for needed in (folder, Path(__file__), Path(os.__file__)):  # modules are loaded late
        if not os.access(needed, os.R_OK):
            raise _refusal(folder, name, f"they cannot read {needed}")
    if not os.access(Path.home(), os.X_OK):
        os.environ["HOME"] = home


def _refusal(folder: Path, name: str, cause: str) -> MktError:
    return MktError(
        "error_io",
        f"{folder} belongs to {name}, and files made by root would lock them out. mkt would work "
        f"as that user, but {cause}. Install mkt for all users, or run it as that user.",
    )
