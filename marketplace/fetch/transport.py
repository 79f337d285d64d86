"""What mkt needs of git, which the `git` program and dulwich each provide."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from marketplace.fetch.selection import Selection
from marketplace.model.content import is_sha256
from marketplace.model.errors import MktError
from marketplace.model.text import redact
from marketplace.system import files

SUBMODULE_MODE = 0o160000
_CAUSES = {
    "tls": ("error_network", "its certificate is not trusted; SSL_CERT_FILE can name a CA"),
    "denied": ("error_auth", "access was refused; check that `git clone` works on it"),
    "no-repository": ("error_not_found", "there is no such repository, or it is private"),
    "no-ref": ("error_not_found", "it has no such branch, tag or commit"),
    "timeout": ("clone_timed_out", "the server went silent"),
    "busy": ("error_network", "the server is busy or failing; try again later"),
    "network": ("error_network", "the connection failed"),
    "disk": ("error_io", "its files cannot be written; the disk may be out of space"),
    "other": ("error_unknown", "git failed"),
}


class Route(NamedTuple):
    """One way to reach a repository."""

    url: str
    login: tuple[str, str] | None = None

    @property
    def origin(self) -> str:
        """The server, to which alone a login may go."""
        return "/".join(self.url.split("/")[:3])


class Want(NamedTuple):
    name: str  # a full ref name or a commit id
    filtered: bool = False  # whether file contents stay on the server until they are read
    proof: str | None = None  # a commit that the server must have as well


class Changed(NamedTuple):
    path: str
    before: int  # its mode, or 0 where it is absent
    after: int


class GitError(MktError):
    def __init__(
        self, cause: str, route: Route, detail: str, retry_after: str | None = None
    ) -> None:
        code, reason = _CAUSES[cause]
        secret = route.login and (route.login[1] or route.login[0])
        detail = " ".join((detail.replace(secret, "***") if secret else detail).split())[:400]
        message = f"Cannot fetch {route.url}: {reason}."
        if detail:
            message += f" ({detail})"
        super().__init__(code, redact(message))
        self.cause = cause
        self.retry_after = retry_after


class Transport(Protocol):
    can_filter: bool  # whether it can leave file contents on the server until they are needed

    def rewritten(self, url: str) -> str:
        """The address after the user's `insteadOf` rules."""

    def refs(self, route: Route, names: Sequence[str]) -> dict[str, str]:
        """The commit of each ref with one of these full names; a name may end in `*`."""

    def fetch(self, route: Route, want: Want, git_dir: Path) -> tuple[str, str]:
        """Fetch what `git_dir` lacks, without history. Returns the commit and the ref's name."""

    def repack(self, git_dir: Path, kept: Sequence[str]) -> None:
        """Merge all packs but those named, and drop what HEAD does not need of them."""

    def history(self, route: Route, tip: str, git_dir: Path) -> set[str]:
        """A commit that a ref names, and all its ancestors."""

    def fetch_trees(self, route: Route, tip: str, git_dir: Path) -> None:
        """A commit and its ancestors, without the contents of files if those can be left out."""

    def fetch_blobs(self, route: Route, git_dir: Path, blobs: list[str]) -> None:
        """Contents that `fetch_trees` left out."""

    def check_out(
        self, route: Route | None, entry: Path, target: Path, index: Path, selection: Selection
    ) -> None:
        """Write the files of a store entry's commit, and an index. `route` supplies any missing."""

    def changes(self, objects: Path, commit: str, entry: Path) -> list[Changed]:
        """Each file and folder that differs from a commit in `objects` to a store entry's."""

    def write_files(self, entry: Path, target: Path, index: Path, paths: Sequence[str]) -> None:
        """Write only these files, and bring an older commit's index up to date."""


def make_git_dir(path: Path, commit: str | None = None) -> Path:
    """The least that git takes for a repository, without the cost of starting `git init`."""
    for folder in ("objects/pack", "refs/heads"):
        (path / folder).mkdir(parents=True)
    if commit:
        set_head(path, commit)
    (path / "HEAD").write_bytes(b"ref: refs/heads/main\n")
    return path


def set_head(git_dir: Path, commit: str) -> None:
    for name in ("shallow", "refs/heads/main"):
        (git_dir / name).write_bytes(f"{commit}\n".encode())
    if is_sha256(commit):
        use_sha256(git_dir)


def empty_git_dir(path: Path, like: str) -> Path:
    """For the objects of the repository that has the commit `like`."""
    make_git_dir(path)
    if is_sha256(like):
        use_sha256(path)
    return path


def use_sha256(git_dir: Path) -> None:
    config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
    (git_dir / "config").write_bytes(config.encode())


def head_of(git_dir: Path) -> str | None:
    return (files.read_text(git_dir / "refs/heads/main") or "").strip() or None


def peeled(refs: dict[str, str]) -> dict[str, str]:
    return {name: refs.get(f"{name}^{{}}", refs[name]) for name in refs if not name.endswith("^{}")}
