"""A plugin's content as a table of fingerprints, which decides whether it changed."""

from typing import NamedTuple

# Relative path -> "file:<sha256>", "exec:<sha256>" or "link:<target>".
Files = dict[str, str]

MARKERS = (".in_use", ".orphaned_at", ".git")


class Difference(NamedTuple):
    changed: list[str]
    added: list[str]
    missing: list[str]

    def __bool__(self) -> bool:
        return bool(self.changed or self.added or self.missing)


def fingerprint(sha256: str, mode: int) -> str:
    return f"{'exec' if mode & 0o100 else 'file'}:{sha256}"


def content_hash(files: Files) -> str:
    import hashlib

    table = "".join(f"{path}\0{files[path]}\0" for path in sorted(files))
    return "sha256:" + hashlib.sha256(table.encode(errors="surrogateescape")).hexdigest()


def compare(expected: Files, actual: Files) -> Difference:
    return Difference(
        sorted(path for path in expected if actual.get(path, expected[path]) != expected[path]),
        sorted(actual.keys() - expected.keys()),
        sorted(expected.keys() - actual.keys()),
    )
