"""Opening git objects with dulwich, whether their ids are SHA-1 or SHA-256."""

from contextlib import closing
from pathlib import Path

from dulwich.object_format import SHA1, SHA256, ObjectFormat
from dulwich.object_store import DiskObjectStore

from marketplace.model.content import is_sha256


def format_of(commit: str) -> ObjectFormat:
    return SHA256 if is_sha256(commit) else SHA1


def opened(objects: Path, commit: str) -> closing[DiskObjectStore]:
    """`commit` is any of that repository's."""
    return closing(DiskObjectStore(objects, object_format=format_of(commit)))
