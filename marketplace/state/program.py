"""The `claude` program on PATH, which mkt needs only to learn its version."""

import re
from functools import cache
from pathlib import Path

from marketplace.system import process


@cache
def claude_version() -> str | None:
    program = process.which("claude")
    done = program and process.run([program, "--version"], cwd=Path.cwd(), timeout=20)
    found = re.search(r"\d+\.\d+\.\d+", done.output) if done and done.ok else None
    return found[0] if found else None
