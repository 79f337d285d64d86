"""With this folder on PYTHONPATH, FAULT=kill:N or error:N strikes at mkt's Nth change to the disk.

It listens to the interpreter's audit events, so it knows nothing of mkt's code.
"""

import errno
import os
import signal
import sys

KIND, _, WHEN = os.environ.get("FAULT", ":0").partition(":")
EVENTS = ("os.rename", "os.remove", "os.rmdir") if KIND == "kill" else ("os.rename", "open")
seen = 0


def strike(event, arguments):
    global seen
    if event not in EVENTS:
        return
    if event == "open" and not (arguments[1] is None and arguments[2] & os.O_WRONLY):
        return
    paths = map(str, arguments[: 2 if event == "os.rename" else 1])
    lasting = [
        p for p in paths if p.startswith("/") and "/staging/" not in p and "/store-v1/" not in p
    ]
    if not lasting or (event == "os.remove" and not os.path.lexists(lasting[0])):
        return
    seen += 1
    if seen == int(WHEN):
        os.write(2, b"STRUCK\n")
        if KIND == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), lasting[-1])


sys.addaudithook(strike)
