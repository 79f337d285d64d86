"""Times, in the forms that Claude Code writes."""

import time

KEEP_SECONDS = 14 * 24 * 3600  # how long set-aside data lasts


def timestamp(seconds: float | None = None) -> str:
    seconds = time.time() if seconds is None else seconds
    whole = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
    return f"{whole}.{int(seconds % 1 * 1000):03}Z"


def epoch_milliseconds() -> str:
    return str(time.time_ns() // 1_000_000)
