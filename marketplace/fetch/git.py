"""Git repositories: fetching what the store lacks of a commit, and writing its files."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from marketplace.fetch import modes, store
from marketplace.fetch.routes import reach, routes_to
from marketplace.fetch.selection import Selection
from marketplace.fetch.transport import (
    GitError,
    Route,
    Transport,
    Want,
    empty_git_dir,
    make_git_dir,
    set_head,
    use_sha256,
)
from marketplace.fetch.workspace import Workspace, remove_tree
from marketplace.model.address import parse_address, split_login
from marketplace.model.content import is_commit, is_sha256
from marketplace.model.errors import MktError
from marketplace.model.sources import Git
from marketplace.model.text import redact

if TYPE_CHECKING:
    from marketplace.fetch.history import History

R = TypeVar("R")
_MAX_LINK_ROUNDS = 8


class Checkout(NamedTuple):
    folder: Path
    objects: Path  # its entry in the store
    index_file: Path  # git's record of what was written
    selection: Selection

    @property
    def commit(self) -> str:
        return self.objects.stem


class Repository:
    def __init__(self, workspace: Workspace, source: Git) -> None:
        self.workspace = workspace
        self.url, _ = split_login(source.url)
        self.shelf = store.Shelf(workspace, self.url)
        self._source = source

    def __str__(self) -> str:
        return redact(self.url)

    def tip(self, ref: str | None) -> str:
        """The commit that a ref names now; offline, the one that it named last."""
        if ref and is_commit(ref):
            return ref
        if self.workspace.offline and (remembered := self.shelf.commit_of(ref)):
            return remembered
        return self.workspace.once(("tip", self.url, ref), partial(self._ask_for_tip, ref))

    def tags(self, prefix: str) -> dict[str, str]:
        """The commit of each tag, by what follows `prefix` in its name."""
        start = f"refs/tags/{prefix}"
        refs = self._refs(("refs/tags/*",))
        return {n.removeprefix(start): commit for n, commit in refs.items() if n.startswith(start)}

    def fetch(self, ref: str | None, *, filtered: bool = False, after: str | None = None) -> Path:
        """A ref's entry in the store. With `after`, this also does `require_same_owner`."""
        filtered = filtered and self.transport.can_filter
        guarded = after if after and self._is_guarded else None
        key = "objects", self.url, ref, filtered
        objects = self.workspace.once(key, partial(self._objects, ref, filtered, guarded))
        if guarded and guarded != objects.stem:
            self.require_same_owner(guarded)
        return objects

    def check_out(
        self, ref: str | None, folders: Sequence[str] = (), *, is_cone: bool = False
    ) -> Checkout:
        """A new folder with all of a ref's files, or with those of `folders`."""
        selection = Selection.of(folders, is_cone=is_cone)
        objects = self.fetch(ref, filtered=bool(selection.paths))
        try:
            return self._write(objects, selection)
        except GitError as error:
            if error.cause != "other" or self.workspace.offline:
                raise
            remove_tree(objects)  # the store is only a cache, and this entry may be damaged
            want = Want(objects.stem, store.is_filtered(objects))
            return self._write(self._reach(partial(self._download, want, None))[0], selection)

    def check_out_linked(self, ref: str | None, folders: Sequence[str]) -> Checkout:
        """`folders`, and whatever their links lead to."""
        checkout = self.check_out(ref, folders)
        for _ in range(_MAX_LINK_ROUNDS):
            wider = checkout.selection.with_link_targets(checkout.folder)
            if wider == checkout.selection:
                break
            checkout = self.check_out(ref, wider.paths)
        return checkout

    def leads_to(self, ref: str | None, commit: str) -> bool:
        """Whether a ref is at a commit, or has been."""

        def history(route: Route) -> set[str]:
            return self.transport.history(route, tip, empty_git_dir(self.workspace.new_path(), tip))

        tip = self.tip(ref)
        key = "history", self.url, tip
        return commit == tip or commit in self.workspace.once(key, partial(self._reach, history))

    def history_of(self, ref: str | None, paths: Sequence[str]) -> "History":
        from marketplace.fetch.history import read_history  # loads dulwich

        def fetch(route: Route) -> tuple[Route, Path]:
            git_dir = empty_git_dir(self.workspace.new_path(), tip)
            self.transport.fetch_trees(route, tip, git_dir)
            return route, git_dir

        tip = self.tip(ref)
        route, git_dir = self.workspace.once(("trees", self.url, tip), partial(self._reach, fetch))
        return read_history(
            git_dir, tip, paths, partial(self.transport.fetch_blobs, route, git_dir)
        )

    def still_has(self, commit: str) -> bool:
        """Asked of the server, since the store may have what that has lost."""

        def probe() -> None:
            filtered = self.transport.can_filter
            base = self.shelf.find(commit, filtered=filtered)
            self._fetch(Want(commit, filtered), base or self.shelf.base(None, filtered=filtered))

        try:
            self.workspace.once(("owner", self.url, commit), probe)
        except GitError as error:
            if error.cause != "no-ref":
                raise
            return False
        return True

    def require_same_owner(self, commit: str) -> None:
        """A github.com name can pass to a stranger, whose repository lacks our commit."""
        if self._is_guarded and not self.still_has(commit):
            raise MktError(
                "error_unknown",
                f"{self} no longer has commit {commit[:12]}: this GitHub address may belong to "
                "somebody else now. If you trust it, run `mkt marketplace set-source`.",
                reason="takeover",
            )

    @property
    def transport(self) -> Transport:
        def choose() -> Transport:
            from marketplace.fetch.git_program import GitProgram

            if program := GitProgram.find(self.workspace):
                return program
            from marketplace.fetch.git_library import GitLibrary

            return GitLibrary(self.workspace)

        return self.workspace.once("transport", choose)

    @property
    def _is_guarded(self) -> bool:
        if self.workspace.offline:
            return False
        rewrite = partial(self.transport.rewritten, self.url)
        address = parse_address(self.workspace.once(("rewritten", self.url), rewrite))
        return address is not None and address.folded_host == "github.com"

    def _refs(self, names: tuple[str, ...]) -> dict[str, str]:
        ask = partial(self._reach, lambda route: self.transport.refs(route, names))
        return self.workspace.once(("refs", self.url, names), ask)

    def _ask_for_tip(self, ref: str | None) -> str:
        names = _full_names(ref)
        refs = self._refs(tuple(names))
        if not (commit := next((refs[name] for name in names if name in refs), None)):
            raise GitError("no-ref", Route(self.url), ref or "HEAD")
        return commit

    def _objects(self, ref: str | None, filtered: bool, guarded: str | None) -> Path:
        # On top of an entry a fetch is about as cheap as asking, so nothing is asked first.
        is_known = is_commit(ref) or self.workspace.knows(("tip", self.url, ref))
        is_known = is_known or bool(self.workspace.offline and self.shelf.commit_of(ref))
        stored = self.shelf.find(self.tip(ref), filtered=filtered) if is_known else None
        objects, name = (stored, None) if stored else self._fetch_ref(ref, filtered, guarded)
        if not is_commit(ref) and not self.workspace.offline:
            self.workspace.once(("tip", self.url, ref), lambda: objects.stem)
            self.shelf.remember(ref, objects.stem, name)
        return objects

    def _fetch_ref(self, ref: str | None, filtered: bool, guarded: str | None) -> tuple[Path, str]:
        base, missing = self.shelf.base(ref, filtered=filtered), []
        for name in _full_names(ref):
            try:
                fetched = self._fetch(Want(name, filtered, guarded), base)
            except GitError as error:
                if error.cause != "no-ref":
                    raise
                missing.append(error)
            else:
                self.workspace.once(("owner", self.url, guarded), lambda: None)
                return fetched
        if guarded:
            self.require_same_owner(guarded)
        raise missing[-1]

    def _fetch(self, want: Want, base: Path | None) -> tuple[Path, str]:
        try:
            return self._reach(partial(self._download, want, base))
        except GitError as error:
            if not base or error.cause != "other":
                raise
        return self._reach(partial(self._download, want, None))  # the base may be damaged

    def _download(self, want: Want, base: Path | None, route: Route) -> tuple[Path, str]:
        """The entry, and the full name of the ref."""
        with self.workspace.beside(self.shelf.home) as git_dir:
            objects = git_dir / "objects"
            crowded = self._start_from(base, git_dir, filtered=want.filtered)
            if is_commit(want.name) and is_sha256(want.name):
                use_sha256(git_dir)
            commit, name = self.transport.fetch(route, want, git_dir)
            if crowded and not self.shelf.find(commit, filtered=want.filtered):
                set_head(git_dir, commit)
                packs = (pack.name for pack in store.packs_of(objects))
                self.transport.repack(git_dir, [pack for pack in packs if pack not in crowded])
            return self.shelf.add(objects, commit, filtered=want.filtered), name

    def _start_from(self, base: Path | None, git_dir: Path, *, filtered: bool) -> list[str]:
        """Returns the packs that are due to be merged."""
        make_git_dir(git_dir)
        try:
            if not base or not all(map(store.is_intact, store.packs_of(base))):
                return []
            crowded = [pack.name for pack in store.packs_to_merge(base)]
            if crowded and store.is_filtered(base):  # trees alone are quickly fetched again
                return []
            store.share_objects(base, git_dir / "objects")
        except OSError:  # cut short, or trimmed away meanwhile
            return []
        set_head(git_dir, base.stem)
        return [] if filtered else crowded

    def _write(self, objects: Path, selection: Selection) -> Checkout:
        def write(route: Route | None) -> Checkout:
            checkout = Checkout(
                self.workspace.new_folder(), objects, self.workspace.new_path(), selection
            )
            self.transport.check_out(
                route, objects, checkout.folder, checkout.index_file, selection
            )
            modes.note_commit(checkout.folder, objects, objects.stem)
            return checkout

        if not store.is_filtered(objects):
            return write(None)
        try:
            return write(None) if self.workspace.offline else self._reach(write)
        except GitError:
            with self.workspace.fetching(str(self)):
                raise

    def _reach(self, request: Callable[[Route], R]) -> R:
        return reach(self.workspace, routes_to(self.workspace, self._source), request)


def _full_names(ref: str | None) -> list[str]:
    """A branch wins over a tag of the same name, as in `git clone --branch`."""
    if ref and not is_ref_name(ref):
        raise MktError("error_not_found", f'"{ref}" is not the name of a branch, tag or commit.')
    if not ref or ref == "HEAD" or is_commit(ref) or ref.startswith("refs/"):
        return [ref or "HEAD"]
    return [f"refs/heads/{ref}", f"refs/tags/{ref}"]


def is_ref_name(text: str) -> bool:
    return not re.search(r"[\x00-\x20\x7f~^:?*[\\]|\.\.", text)
