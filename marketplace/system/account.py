"""Root works on a user's files as that user, so that all it makes is theirs, even after a kill."""

import os
import sys
from pathlib import Path

from marketplace.model.errors import MktError


def become_owner(*folders: Path) -> None:
    """As root, turn for good into the first other user who owns one of these, or would."""
    if sys.platform == "win32" or os.geteuid() != 0:
        return
    for folder in folders:
        nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if (status := nearest.stat()).st_uid != 0:
            _become(status.st_uid, status.st_gid, nearest)
            break


def _become(uid: int, gid: int, folder: Path) -> None:
    assert sys.platform != "win32"
    import pwd

    try:
        user = pwd.getpwuid(uid)
        name, gid, home = user.pw_name, user.pw_gid, user.pw_dir
        groups = os.getgrouplist(name, gid)
    except KeyError:
        name, home, groups = f"user {uid}", str(folder), [gid]
    try:
        os.setgroups(groups)
        os.setgid(gid)
        os.setuid(uid)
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
