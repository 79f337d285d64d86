"""Filling the submodules of a checkout, with either transport."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from marketplace.fetch.git import Checkout, Repository
from marketplace.fetch.transport import GitError
from marketplace.fetch.workspace import Workspace
from marketplace.model.address import github_url, is_git_address, parse_address
from marketplace.model.content import is_within
from marketplace.model.errors import MktError
from marketplace.model.sources import Git
from marketplace.system import trees

_MAX_DEPTH = 8


def fill(
    repository: Repository,
    checkout: Checkout,
    folders: Sequence[str],
    check_policy: Callable[[str, str | None], None],
    depth: int = 0,
) -> dict[str, MktError]:
    """Fill those that lie in one of `folders`, or hold one. Returns those that are out of reach.

    Publishers do keep private submodules that their plugins can do without.
    """
    if not (checkout.folder / ".gitmodules").is_file():
        return {}
    listed = repository.workspace.once(checkout, lambda: list(_listed(repository, checkout)))
    private: dict[str, MktError] = {}
    for path, declared_url, commit in listed:
        place = checkout.folder / path
        if not is_related(path, folders) or (place.is_dir() and any(place.iterdir())):
            continue
        url = _absolute(repository.url, declared_url)
        reads_this_machine = url.startswith("file:") and not repository.url.startswith("file:")
        if not is_git_address(url) or reads_this_machine or depth >= _MAX_DEPTH:
            raise MktError("error_validation", f"The submodule {path} cannot come from {url}.")
        check_policy(url, None)
        try:
            module, content = _check_out(repository.workspace, url, commit)
        except GitError as error:
            if error.code not in ("error_auth", "error_not_found"):
                raise
            private[path] = error
            continue
        within = fill(module, content, ["."], check_policy, depth + 1)
        private |= {f"{path}/{inner}": error for inner, error in within.items()}
        trees.make_folders(place.parent)
        if place.exists():
            place.rmdir()
        content.folder.rename(place)
    return private


def is_related(path: str, folders: Sequence[str]) -> bool:
    return any(f == "." or is_within(path, f) or is_within(f, path) for f in folders)


def _check_out(workspace: Workspace, url: str, commit: str) -> tuple[Repository, Checkout]:
    """Authors write github.com's ssh address for public repositories too, which need no key."""
    module = Repository(workspace, Git(url))
    try:
        return module, module.check_out(commit)
    except GitError:
        address = parse_address(url)
        if not address or address.is_http or address.folded_host != "github.com":
            raise
    module = Repository(workspace, Git(github_url(address.repository_path)))
    return module, module.check_out(commit)


def _listed(repository: Repository, checkout: Checkout) -> Iterator[tuple[str, str, str]]:
    """Only paths that the commit itself marks as submodules, so none can lead elsewhere."""
    from dulwich.config import ConfigFile, parse_submodules
    from dulwich.object_store import iter_tree_contents
    from dulwich.objects import S_ISGITLINK, Commit, ObjectID

    from marketplace.fetch.object_stores import opened

    try:
        config = ConfigFile.from_path(Path(checkout.folder, ".gitmodules"), expand_includes=False)
    except ValueError as error:
        raise MktError("error_validation", f".gitmodules of {repository}: {error}") from None
    urls = {
        path: url
        for path, url, name in parse_submodules(config)
        if dict(config.items((b"submodule", name))).get(b"update") != b"none"
    }
    with opened(checkout.objects, checkout.commit) as store:
        head = store[ObjectID(checkout.commit.encode())]
        assert isinstance(head, Commit)
        for entry in iter_tree_contents(store, head.tree):
            if S_ISGITLINK(entry.mode) and entry.path in urls:
                yield os.fsdecode(entry.path), os.fsdecode(urls[entry.path]), entry.sha.decode()


def _absolute(parent: str, url: str) -> str:
    """Git reads a relative address as if the parent's were a folder."""
    if not url.startswith(("./", "../")):
        return url
    if "://" not in parent:
        host, _, path = parent.partition(":")
        return f"{host}:{posixpath.normpath(f'{path}/{url}')}"
    scheme, _, host, *segments = parent.split("/")
    return f"{scheme}//{host}{posixpath.normpath('/'.join(['', *segments, url]))}"
