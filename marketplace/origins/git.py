"""A plugin that is a git repository of its own, or one folder of one."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from marketplace.fetch.folders import copy_plugin
from marketplace.model.address import REPO, is_git_address
from marketplace.model.content import is_commit, text_hash
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.shapes import STRING, TEXT, matching, record
from marketplace.model.sources import Git
from marketplace.model.text import redact
from marketplace.origins.base import (
    Delivery,
    Order,
    Origin,
    SourceType,
    folder_in,
    inside_path,
    invalid,
)

if TYPE_CHECKING:
    from marketplace.fetch.git import Checkout


class GitOrigin(Origin):
    repository: Git

    def __init__(self, fields: JsonObject, entry: JsonObject) -> None:
        tag = fields["source"]
        location = fields["repo" if tag == "github" else "url"]
        is_shorthand = tag != "url" and bool(re.fullmatch(REPO, location))
        if tag == "github" and not is_shorthand:
            raise invalid('"repo" must be owner/repo')
        self.asked = fields.get("sha") or fields.get("ref") or None
        self.repository = Git(location, is_shorthand, self.asked)
        if not is_git_address(self.repository.url):
            raise invalid(f"{location} is not an https, http, ssh or file address")
        self.subfolder = inside_path(fields["path"]) if tag == "git-subdir" else None
        self.has_ignored_path = "path" in fields and not self.subfolder

    def __str__(self) -> str:
        whole = redact(f"git:{self.repository.url}")
        return f"{whole} ({self.subfolder})" if self.subfolder else whole

    @property
    def server(self) -> Git:
        return self.repository

    @property
    def missing_pin(self) -> str | None:
        return None if is_commit(self.asked) else "sha"

    def fetch(self, order: Order) -> Delivery:
        path = self.subfolder or "."
        folders = self._folders_with(order.others) if self.subfolder else (".",)
        checkout, private = check_out(order, self.repository, folders, follows_links=False)
        absent = MktError("error_not_found", f"There is no folder {path} in {self.repository.url}.")
        folder = folder_in(checkout.folder, path, absent)
        copy = copy_plugin(folder, folder, order.workspace.new_path())
        version = checkout.commit[:12]
        if self.subfolder:
            version += f"-{text_hash(self.subfolder, 8)}"
        revision = order.revision._replace(commit=checkout.commit)
        return Delivery(copy, revision, version, caveat=caveat_of(order, path, private))

    def _folders_with(self, others: Sequence[Origin]) -> tuple[str, ...]:
        """One checkout serves all the plugins of a repository."""
        folders = {
            other.subfolder
            for other in (self, *others)
            if isinstance(other, GitOrigin) and other.repository == self.repository
        }
        return tuple(sorted(filter(None, folders)))


def check_out(
    order: Order, source: Git, folders: tuple[str, ...], *, follows_links: bool
) -> tuple["Checkout", dict[str, MktError]]:
    """These folders of the ordered revision, and which of their submodules are out of reach."""
    from marketplace.fetch import submodules  # every command that reads a catalog loads this module
    from marketplace.fetch.git import Repository

    remote, ref = Repository(order.workspace, source), order.revision.commit or source.ref

    def fetch() -> tuple["Checkout", dict[str, MktError]]:
        checkout = (remote.check_out_linked if follows_links else remote.check_out)(ref, folders)
        return checkout, submodules.fill(remote, checkout, folders, order.policy.check_repository)

    return order.workspace.once(("checkout", remote.url, ref, folders, follows_links), fetch)


def caveat_of(order: Order, folder: str, private: dict[str, MktError]) -> str | None:
    from marketplace.fetch import submodules

    lacking = [
        f"{order.plugin} lacks the submodule {path}. {error.message}"
        for path, error in private.items()
        if submodules.is_related(path, [folder])
    ]
    return " ".join(lacking) or None


_REF = {"ref": STRING, "sha": matching("[0-9a-f]{40}", "must be 40 lower-case hex digits")}
GITHUB = SourceType(record(_REF | {"repo": STRING}, "repo"), GitOrigin)
URL = SourceType(record(_REF | {"url": STRING}, "url"), GitOrigin)
SUBFOLDER = SourceType(record(_REF | {"url": STRING, "path": TEXT}, "url", "path"), GitOrigin)
