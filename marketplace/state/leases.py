"""Whether a running Claude Code has a plugin's folder loaded."""

import os
import sys
from pathlib import Path

from marketplace.system import files


def is_in_use(folder: Path) -> bool:
    leases = (lease.name for lease in files.children(folder / ".in_use"))
    return any(is_running(int(name)) for name in leases if name.isdecimal())


def is_running(pid: int) -> bool:
    if sys.platform == "win32":
        return True  # os.kill would end the process there; sparing a folder is the safe side
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True
