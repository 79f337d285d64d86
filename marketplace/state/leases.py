"""Whether a running Claude Code has a plugin's folder loaded."""

from pathlib import Path

from marketplace.system import files, native


def is_in_use(folder: Path) -> bool:
    leases = (lease.name for lease in files.children(folder / ".in_use"))
    return any(native.is_running(int(name)) for name in leases if name.isdecimal())


def has_session(config: Path) -> bool:
    """Whether any Claude Code is running. It takes no lease on a plugin that loads in place."""
    names = (file.stem for file in files.children(config / "sessions") if file.suffix == ".json")
    return any(native.is_running(int(name)) for name in names if name.isdecimal())
