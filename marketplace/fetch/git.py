"""Git repositories, fetched into a store that holds one immutable folder for each commit."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from marketplace.fetch import modes
from marketplace.fetch.transport import GitError, Route, Transport, make_git_dir
from marketplace.fetch.workspace import Workspace, remove_tree
from marketplace.model.address import parse_address, split_login
from marketplace.model.content import is_commit, text_hash
from marketplace.model.errors import MktError
from marketplace.model.sources import Git
from marketplace.model.text import redact
from marketplace.system import files, process

if TYPE_CHECKING:
    from marketplace.fetch.history import History

R = TypeVar("R")


class Checkout(NamedTuple):
    folder: Path
    objects: Path  # its entry in the store

    @property
    def commit(self) -> str:
        return self.objects.stem


def remember_login(workspace: Workspace, url: str) -> None:
    """A typed password serves the whole run, for repositories on that same server."""
    bare, login = split_login(url)
    if login:
        workspace.logins[_origin(bare)] = login


def _origin(url: str) -> str:
    return "/".join(url.split("/")[:3])


class Repository:
    def __init__(self, workspace: Workspace, source: Git) -> None:
        self.workspace = workspace
        self.url, login = split_login(source.url)
        self._login = login or workspace.logins.get(_origin(self.url))
        self._shorthand = source.is_shorthand  # which may also be reached over ssh
        self._home = workspace.store / "git" / text_hash(self.url.removesuffix(".git"), 24)

    def __str__(self) -> str:
        return redact(self.url)

    def tip(self, ref: str | None) -> str:
        """The commit that a ref names now; offline, the one that it named last."""
        if ref and is_commit(ref):
            return ref
        if self.workspace.offline and (remembered := self._remembered(ref)):
            return remembered
        names = _full_names(ref)
        refs = self._refs(tuple(names))
        if not (commit := next((refs[name] for name in names if name in refs), None)):
            raise GitError("no-ref", Route(self.url), ref or "HEAD")
        return commit

    def tags(self, prefix: str) -> dict[str, str]:
        """The commit of each tag, by what follows `prefix` in its name."""
        start = f"refs/tags/{prefix}"
        refs = self._refs(("refs/tags/*",))
        return {n.removeprefix(start): commit for n, commit in refs.items() if n.startswith(start)}

    def fetch(self, ref: str | None, *, filtered: bool = False) -> Path:
        """A ref's entry in the store."""
        key = "objects", self.url, ref, filtered
        return self.workspace.once(key, partial(self._objects, ref, filtered))

    def check_out(self, ref: str | None, folders: Sequence[str] = ()) -> Checkout:
        """A new folder with all of a ref's files, or with those of `folders`."""
        folders = [] if "." in folders else folders
        filtered = bool(folders) and self._transport.can_filter
        objects = self.fetch(ref, filtered=filtered)
        try:
            return self._write(objects, folders)
        except GitError as error:
            if error.cause != "other" or self.workspace.offline:
                raise
            remove_tree(objects)  # the store is only a cache, and this entry may be damaged
            return self._write(self._fetch(objects.stem, filtered), folders)

    def leads_to(self, ref: str | None, commit: str) -> bool:
        """Whether a ref is at a commit, or has been."""

        def history(route: Route) -> set[str]:
            return self._transport.history(route, tip, make_git_dir(self.workspace.new_path()))

        tip = self.tip(ref)
        key = "history", self.url, tip
        return commit == tip or commit in self.workspace.once(key, partial(self._reach, history))

    def history_of(self, ref: str | None, paths: Sequence[str]) -> "History":
        from marketplace.fetch.history import read_history  # loads dulwich

        def fetch(route: Route) -> tuple[Route, Path]:
            git_dir = make_git_dir(self.workspace.new_path())
            self._transport.fetch_trees(route, tip, git_dir)
            return route, git_dir

        tip = self.tip(ref)
        route, git_dir = self.workspace.once(("trees", self.url, tip), partial(self._reach, fetch))
        return read_history(
            git_dir, tip, paths, partial(self._transport.fetch_blobs, route, git_dir)
        )

    def require_same_owner(self, commit: str) -> None:
        """A github.com name can pass to a stranger, whose repository lacks our commit."""
        address = parse_address(self._transport.rewritten(self.url))
        if self.workspace.offline or not address or address.folded_host != "github.com":
            return
        try:
            probe = partial(self._fetch, commit, self._transport.can_filter)
            self.workspace.once(("owner", self.url, commit), probe)
        except GitError as error:
            if error.cause != "no-ref":
                raise
            raise MktError(
                "error_unknown",
                f"{self} no longer has commit {commit[:12]}: this GitHub address may belong to "
                "somebody else now. If you trust it, run `mkt marketplace set-source`.",
                reason="takeover",
            ) from None

    @property
    def _transport(self) -> Transport:
        def choose() -> Transport:
            if program := process.which("git"):
                from marketplace.fetch.git_program import GitProgram

                return GitProgram(program, self.workspace)
            from marketplace.fetch.git_library import GitLibrary

            return GitLibrary(self.workspace)

        return self.workspace.once("transport", choose)

    def _refs(self, names: tuple[str, ...]) -> dict[str, str]:
        ask = partial(self._reach, lambda route: self._transport.refs(route, names))
        return self.workspace.once(("refs", self.url, names), ask)

    def _memo(self, ref: str | None) -> Path:
        return self._home / f"{text_hash(ref or 'HEAD', 24)}.ref"

    def _remembered(self, ref: str | None) -> str | None:
        try:
            commit = files.read_text(self._memo(ref))
        except OSError:
            return None
        return commit if is_commit(commit) else None

    def _stored(self, commit: str, filtered: bool) -> Path | None:
        whole, sparse = self._home / commit, self._home / f"{commit}.filtered"
        if os.access(whole, os.R_OK):
            return whole
        # A checkout adds to a filtered entry the files that it lacks.
        needed = os.R_OK if self.workspace.offline else os.W_OK
        return sparse if filtered and os.access(sparse, needed) else None

    def _objects(self, ref: str | None, filtered: bool) -> Path:
        # Asking first pays only where the answer may be a commit that the store has.
        asked = self.workspace.knows(("refs", self.url, tuple(_full_names(ref))))
        commit = self.tip(ref) if is_commit(ref) or asked or self._remembered(ref) else None
        objects = (commit and self._stored(commit, filtered)) or self._fetch(ref, filtered)
        if not is_commit(ref) and not self.workspace.offline:
            self.workspace.publish(self.workspace.new_file(objects.stem), self._memo(ref))
        return objects

    def _fetch(self, ref: str | None, filtered: bool) -> Path:
        def fetch(want: str, route: Route) -> Path:
            git_dir = make_git_dir(self.workspace.new_path())
            commit = self._transport.fetch(route, want, git_dir, filtered=filtered)
            entry = self._home / (f"{commit}.filtered" if filtered else commit)
            return self.workspace.publish(git_dir / "objects", entry)

        *likelier, last = _full_names(ref)
        for want in likelier:
            try:
                return self._reach(partial(fetch, want))
            except GitError as error:
                if error.cause != "no-ref":
                    raise
        return self._reach(partial(fetch, last))

    def _write(self, objects: Path, folders: Sequence[str]) -> Checkout:
        def write(route: Route | None) -> Checkout:
            target = self.workspace.new_folder()
            self._transport.check_out(route, objects, objects.stem, target, folders)
            modes.note_commit(target, objects, objects.stem)
            return Checkout(target, objects)

        if not objects.suffix:
            return write(None)
        try:
            return write(None) if self.workspace.offline else self._reach(write)
        except GitError:
            with self.workspace.fetching(str(self)):
                raise

    def _reach(self, request: Callable[[Route], R]) -> R:
        """Try each route in turn. The first one's failure is the one to report."""
        failures: list[GitError] = []
        with self.workspace.fetching(str(self)):
            for route in self._routes():
                try:
                    return request(route)
                except GitError as error:
                    if error.cause in ("no-ref", "timeout", "disk", "other"):
                        raise (
                            failures[0] if failures and error.cause != "no-ref" else error
                        ) from None
                    failures.append(error)
        raise failures[0]

    def _routes(self) -> list[Route]:
        routes = [Route(self.url, self._login)]
        address = parse_address(self.url)
        if address and address.origin == ("https", "github.com", None):
            if token := os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN"):
                routes.append(Route(self.url, ("x-access-token", token)))
            if self._shorthand and os.environ.get("CLAUDE_CODE_PLUGIN_PREFER_HTTPS", "0") in (
                "",
                "0",
            ):
                routes.append(Route(f"git@github.com:{address.repository_path}.git"))
        return routes


def _full_names(ref: str | None) -> list[str]:
    """A branch wins over a tag of the same name, as in `git clone --branch`."""
    if ref and re.search(r"[\x00-\x20\x7f~^:?*[\\]|\.\.", ref):
        raise MktError("error_not_found", f'"{ref}" is not the name of a branch, tag or commit.')
    if not ref or ref == "HEAD" or is_commit(ref) or ref.startswith("refs/"):
        return [ref or "HEAD"]
    return [f"refs/heads/{ref}", f"refs/tags/{ref}"]
