"""With this folder on PYTHONPATH, FAULT=KIND:N strikes at mkt's Nth change to the disk.

The kinds are kill, error and interrupt. With N=0 each change is announced instead, and with
FAULT_IN_FOLDERS each file of a folder that is being removed counts as one. FAULT_AT=TEXT counts
only paths that end so. It listens to the interpreter's audit events, and knows none of mkt's code.
"""

import errno
import os
import signal
import sys

KIND, _, WHEN = os.environ.get("FAULT", ":0").partition(":")
EVENTS = ("os.rename", "open") if KIND == "error" else ("os.rename", "os.remove", "os.rmdir")
seen = 0


def paths_of(event, arguments):
    if event in ("os.remove", "os.rmdir") and arguments[1] >= 0 and os.getenv("FAULT_IN_FOLDERS"):
        return [f"{os.readlink(f'/proc/self/fd/{arguments[1]}')}/{arguments[0]}"]
    return map(str, arguments[: 2 if event == "os.rename" else 1])


def is_lasting(path):
    is_scratch = any(f"/{name}/" in path for name in ("staging", "store-v1", "__pycache__"))
    return path.startswith("/") and not is_scratch and path.endswith(os.getenv("FAULT_AT", ""))


def strike(event, arguments):
    global seen
    if event not in EVENTS:
        return
    if event == "open" and not (arguments[1] is None and arguments[2] & os.O_WRONLY):
        return
    lasting = list(filter(is_lasting, paths_of(event, arguments)))
    if not lasting or (event == "os.remove" and not os.path.lexists(lasting[0])):
        return
    seen += 1
    if WHEN == "0":
        os.write(2, b"STEP\n")
    elif seen == int(WHEN):
        os.write(2, b"STRUCK\n")
        if KIND == "error":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), lasting[-1])
        signal.raise_signal(signal.SIGKILL if KIND == "kill" else signal.SIGTERM)


sys.addaudithook(strike)
