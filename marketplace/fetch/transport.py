"""What mkt needs of git, which the `git` program and dulwich each provide."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from marketplace.model.errors import MktError
from marketplace.model.text import redact

_CAUSES = {
    "tls": ("error_network", "its certificate is not trusted; SSL_CERT_FILE can name a CA"),
    "denied": ("error_auth", "access was refused; check that `git clone` works on it"),
    "no-repository": ("error_not_found", "there is no such repository, or it is private"),
    "no-ref": ("error_not_found", "it has no such branch, tag or commit"),
    "timeout": ("clone_timed_out", "the server went silent"),
    "network": ("error_network", "the connection failed"),
    "disk": ("error_io", "its files cannot be written; the disk may be out of space"),
    "other": ("error_unknown", "git failed"),
}


class Route(NamedTuple):
    """One way to reach a repository."""

    url: str
    login: tuple[str, str] | None = None


class GitError(MktError):
    def __init__(self, cause: str, route: Route, detail: str) -> None:
        code, reason = _CAUSES[cause]
        secret = route.login and (route.login[1] or route.login[0])
        detail = " ".join((detail.replace(secret, "***") if secret else detail).split())[:400]
        message = f"Cannot fetch {route.url}: {reason}." + f" ({detail})" * bool(detail)
        super().__init__(code, redact(message))
        self.cause = cause


class Transport(Protocol):
    can_filter: bool  # whether it can leave file contents on the server until they are needed

    def rewritten(self, url: str) -> str:
        """The address after the user's `insteadOf` rules."""

    def refs(self, route: Route, names: Sequence[str]) -> dict[str, str]:
        """The commit of each ref with one of these full names; a name may end in `*`."""

    def fetch(self, route: Route, want: str, git_dir: Path, *, filtered: bool) -> str:
        """Fetch a full ref name or a commit id, without history. Returns the commit."""

    def history(self, route: Route, tip: str, git_dir: Path) -> set[str]:
        """A commit that a ref names, and all its ancestors."""

    def fetch_trees(self, route: Route, tip: str, git_dir: Path) -> None:
        """A commit and its ancestors, without the contents of files if those can be left out."""

    def fetch_blobs(self, route: Route, git_dir: Path, blobs: list[str]) -> None:
        """Contents that `fetch_trees` left out."""

    def check_out(
        self, route: Route | None, objects: Path, commit: str, target: Path, folders: Sequence[str]
    ) -> None:
        """Write the files of `folders` and their parents, or all. `route` supplies missing ones."""


def make_git_dir(path: Path, commit: str | None = None) -> Path:
    """The least that git takes for a repository, without the cost of starting `git init`."""
    for folder in ("objects/pack", "refs"):
        (path / folder).mkdir(parents=True)
    if commit:
        (path / "shallow").write_bytes(f"{commit}\n".encode())
    (path / "HEAD").write_bytes(f"{commit or 'ref: refs/heads/main'}\n".encode())
    return path


def peeled(refs: dict[str, str]) -> dict[str, str]:
    return {name: refs.get(f"{name}^{{}}", refs[name]) for name in refs if not name.endswith("^{}")}
