"""The .git folder of a marketplace's copy: a shallow clone, in which git's own commands work."""

import json
import os
import re

from marketplace.fetch import store
from marketplace.fetch.git import Checkout, Repository, is_ref_name
from marketplace.fetch.recipes import Recipe
from marketplace.model.content import is_commit, is_sha256
from marketplace.model.sources import Git, public
from marketplace.system import native, trees
from marketplace.system.checkouts import COPY_NOTE


def make_clone(remote: Repository, checkout: Checkout, recipe: Recipe) -> None:
    """Its packs are hard links to the store's, so it takes no room and outlives the store."""
    git_dir, commit, selection = checkout.folder / ".git", checkout.commit, checkout.selection
    ref = _followed(remote, recipe.source.ref)
    texts = {
        "shallow": commit,
        "config": _config(checkout, recipe.source, ref),
        "info/attributes": "* -filter",
        # Claude Code's next refresh fills a copy whose list differs from its source's.
        "claude-code-sparse-paths.json": json.dumps(
            {"sparsePaths": recipe.source.sparse_paths or selection.paths}
        ),
        "HEAD": commit,
    }
    if branch := _branch(ref):
        texts |= {"HEAD": f"ref: refs/heads/{branch}", f"refs/heads/{branch}": commit}
        texts[_tracking(ref)] = commit
    if selection.paths:
        texts["info/sparse-checkout"] = os.fsdecode(selection.patterns()).strip()
    trees.make_folders(git_dir / "refs")
    store.share_objects(checkout.objects, git_dir / "objects")
    for name, text in texts.items():
        trees.make_folders((git_dir / name).parent)
        (git_dir / name).write_bytes(os.fsencode(f"{text}\n"))
    checkout.index_file.rename(git_dir / "index")
    (checkout.folder / COPY_NOTE).write_bytes(str(recipe).encode())


def _followed(remote: Repository, ref: str | None) -> str | None:
    """The full name of what `git pull` fetches, or a commit. None for the server's HEAD."""
    name = remote.shelf.name_of(ref) or ref
    if not name or name == "HEAD" or not is_ref_name(name):
        return None
    return name if is_commit(name) or name.startswith("refs/") else f"refs/heads/{name}"


def _branch(ref: str | None) -> str | None:
    """A fetch by commit does not learn the default branch's name; any will do to follow HEAD."""
    if ref is None:
        return "main"
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None


def _tracking(ref: str | None) -> str:
    return f"refs/remotes/origin/{_branch(ref)}"


def _config(checkout: Checkout, source: Git, ref: str | None) -> str:
    is_posix = native.HAS_MODES_AND_LINKS
    core: dict[str, object] = {"repositoryformatversion": 0, "bare": False, "autocrlf": False}
    # Files reach the copy by a rename, which changes their ctime.
    core |= {"filemode": is_posix, "symlinks": is_posix, "trustctime": False}
    origin: dict[str, object] = {"url": _public_url(source), "tagOpt": "--no-tags"}
    sections = {"core": core, 'remote "origin"': origin}
    if branch := _branch(ref):
        origin["fetch"] = f"+{ref or 'HEAD'}:{_tracking(ref)}"
        sections[f"branch {_quoted(branch)}"] = {"remote": "origin", "merge": ref or "HEAD"}
    else:
        origin["fetch"] = ref
    if is_sha256(checkout.commit):
        core["repositoryformatversion"], sections["extensions"] = 1, {"objectformat": "sha256"}
    if checkout.selection.paths:
        core["sparseCheckout"] = True
    if store.is_filtered(checkout.objects):
        origin |= {"promisor": True, "partialclonefilter": "blob:none"}
    lines = []
    for section, values in sections.items():
        lines += [f"[{section}]", *(f"\t{key} = {_value(value)}" for key, value in values.items())]
    return "\n".join(lines)


def _public_url(source: Git) -> str:
    stored = public(source)
    assert isinstance(stored, Git)
    return stored.url


def _value(value: object) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    return _quoted(value) if re.search(r'[\s"\\;#]', value) else value


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'
