"""Git LFS keeps large files on a server of its own, which neither mkt nor Claude Code asks."""

from pathlib import Path

from marketplace.system import trees

_START = b"version https://git-lfs.github.com/spec/v1\n"
_POINTER_BYTES = range(120, 1024)


def pointers_in(folder: Path) -> list[str]:
    """The files that hold a pointer in place of their content."""
    found = []
    for entry in trees.walk(folder):
        if entry.is_file(follow_symlinks=False) and entry.stat().st_size in _POINTER_BYTES:
            with open(entry, "rb") as file:
                if file.read(len(_START)) == _START:
                    found.append(Path(entry).relative_to(folder).as_posix())
    return sorted(found)
