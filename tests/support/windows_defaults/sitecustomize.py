"""Two things that a new Windows refuses, and Wine lets through: links, and plain long paths."""

import os
import sys

_PATH_COUNTS = {"os.rename": 2} | dict.fromkeys(
    ("open", "os.chmod", "os.listdir", "os.mkdir", "os.remove", "os.rmdir", "os.scandir"), 1
)


def refuse(event, arguments):
    if event == "os.symlink":
        raise OSError(0, "A required privilege is not held by the client", arguments[1], 1314)
    for path in map(str, arguments[: _PATH_COUNTS.get(event, 0)]):
        if path.startswith("\\\\?\\"):
            is_refused = "/" in path
        else:
            is_refused = len(os.path.abspath(path)) >= (248 if event == "os.mkdir" else 260)
        if is_refused:
            raise OSError(0, "The system cannot find the path specified", path, 3)


sys.addaudithook(refuse)
