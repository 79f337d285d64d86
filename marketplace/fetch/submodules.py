"""Filling the submodules of a checkout, with either transport."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from marketplace.fetch.git import Checkout, Repository
from marketplace.model.address import is_git_address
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
) -> None:
    """Fill those that lie in one of `folders`, or hold one."""
    if not (checkout.folder / ".gitmodules").is_file():
        return
    listed = repository.workspace.once(checkout, lambda: list(_listed(repository, checkout)))
    for path, declared_url, commit in listed:
        needed = any(
            f == "." or f"{path}/".startswith(f"{f}/") or f.startswith(f"{path}/") for f in folders
        )
        place = checkout.folder / path
        if not needed or (place.is_dir() and any(place.iterdir())):
            continue
        url = _absolute(repository.url, declared_url)
        reads_this_machine = url.startswith("file:") and not repository.url.startswith("file:")
        if not is_git_address(url) or reads_this_machine or depth >= _MAX_DEPTH:
            raise MktError("error_validation", f"The submodule {path} cannot come from {url}.")
        check_policy(url, None)
        module = Repository(repository.workspace, Git(url))
        content = module.check_out(commit)
        fill(module, content, ["."], check_policy, depth + 1)
        trees.make_folders(place.parent)
        if place.exists():
            place.rmdir()
        content.folder.rename(place)


def _listed(repository: Repository, checkout: Checkout) -> Iterator[tuple[str, str, str]]:
    """Only paths that the commit itself marks as submodules, so none can lead elsewhere."""
    from dulwich.config import ConfigFile, parse_submodules
    from dulwich.object_store import DiskObjectStore, iter_tree_contents
    from dulwich.objects import S_ISGITLINK, Commit, ObjectID

    try:
        config = ConfigFile.from_path(Path(checkout.folder, ".gitmodules"), expand_includes=False)
    except ValueError as error:
        raise MktError("error_validation", f".gitmodules of {repository}: {error}") from None
    urls = {path: url for path, url, _ in parse_submodules(config)}
    with closing(DiskObjectStore(checkout.objects)) as store:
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
