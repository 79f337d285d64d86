"""What a git checkout's own files tell, without running git."""

import os
import re
from pathlib import Path

from marketplace.model.content import is_commit
from marketplace.system import files, native

COPY_NOTE = ".git/mkt-copy.json"
SNAPSHOT_STAMP = ".gcs-sha"


def checkout_root(folder: Path) -> Path | None:
    return next((f for f in (folder, *folder.parents) if os.path.exists(f / ".git")), None)


def main_checkout(folder: Path) -> Path:
    """The root of the repository's main worktree, or `folder` outside a repository."""
    root = checkout_root(folder)
    if not root or root == Path.home():
        return folder
    shared = _shared_git_dir(git_dir(root))
    return shared.parent if shared.name == ".git" else root


def repository_of(folder: Path) -> Path | None:
    """The same for every folder and worktree of one repository."""
    root = checkout_root(folder)
    return _shared_git_dir(git_dir(root)).resolve() if root else None


def head_commit(root: Path) -> str | None:
    """Claude Code may deliver a marketplace as plain files, with the commit beside them."""
    stamp = (
        None if os.path.exists(git_dir(root) / "HEAD") else files.read_text(root / SNAPSHOT_STAMP)
    )
    if stamp and is_commit(stamp.strip()):
        return stamp.strip()
    return commit_at_head(git_dir(root))


def commit_at_head(own: Path) -> str | None:
    """`own` is a git folder."""
    head = (files.read_text(own / "HEAD") or "").strip()
    if head.startswith("ref: "):
        ref, shared = head.removeprefix("ref: "), _shared_git_dir(own)
        packed = files.read_text(shared / "packed-refs") or ""
        listed = re.search(rf"^(\w+) {re.escape(ref)}$", packed, re.MULTILINE)
        head = (files.read_text(shared / ref) or (listed[1] if listed else "")).strip()
    return head if is_commit(head) else None


def is_untouched(root: Path) -> bool:
    """Whether nothing in a checkout is newer than the checkout itself."""
    made = max((stamp.stat().st_mtime_ns for stamp in _stamps(root)), default=0)
    folders = [native.long_path(root)]
    for folder in folders:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name == ".git":
                    continue
                if entry.stat(follow_symlinks=False).st_mtime_ns > made:
                    return False
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return root.stat().st_mtime_ns <= made


def mark_untouched(root: Path) -> None:
    for stamp in _stamps(root):
        os.utime(stamp)


def _stamps(root: Path) -> list[Path]:
    """`git status` writes the index anew, so mkt's own copies have a file that tells better."""
    names = [COPY_NOTE] if (root / COPY_NOTE).exists() else [".git/index", ".git/HEAD"]
    return [root / name for name in names if (root / name).exists()]


def git_dir(root: Path) -> Path:
    if not os.path.isfile(root / ".git"):
        return root / ".git"
    return root / (files.read_text(root / ".git") or "").removeprefix("gitdir:").strip()


def _shared_git_dir(own: Path) -> Path:
    shared = files.read_text(own / "commondir")
    return (own / shared.strip()).resolve() if shared else own
