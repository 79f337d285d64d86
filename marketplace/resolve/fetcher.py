"""Staging other people's catalogs and plugins, apart from what this machine has added."""

import copy
from collections.abc import Collection, Iterable

from marketplace.content.marketplace import Marketplace
from marketplace.fetch.git import Repository
from marketplace.model.content import Revision
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.sources import Git, Remote, Url, storable
from marketplace.model.typed import as_git
from marketplace.origins.base import Origin
from marketplace.resolve import fetching, staging, versions, wrappers
from marketplace.resolve.admission import admit_source
from marketplace.resolve.copier import Copier
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Offer, Package
from marketplace.resolve.session import Extent, Session
from marketplace.state.installation import Installation
from marketplace.state.places import Places

# These failures say nothing about a plugin, only about this run.
NO_VERDICT = (
    "error_network", "clone_timed_out", "timed_out", "error_io", "offline",
    "command_source_refused",
)  # fmt: skip


class Fetcher:
    """It has no consent and no records of any, so it runs no command of a catalog's."""

    def __init__(self, installation: Installation, session: Session) -> None:
        self.workspace = session.workspace
        self._session = session._replace(consent=None, extent=Extent.READ)
        empty = self.workspace.new_folder()
        self._blank = Installation(Places(empty, empty), empty)
        self._blank.warnings = installation.warnings
        # An allowlist names the marketplaces that a machine may add, not where their plugins lie.
        self._blank.policy = copy.copy(installation.policy)
        self._blank.policy.allowlist = None
        self._neighbours: dict[Git, list[Origin]] = {}

    def share_checkouts(self, origins: Iterable[Origin | MktError]) -> None:
        """Of plugins that may be fetched, so that one checkout serves those of a repository."""
        for origin in origins:
            if isinstance(origin, Origin) and origin.repository:
                self._neighbours.setdefault(origin.repository, []).append(origin)

    def remote(self, repository: Git) -> Repository:
        self._blank.policy.check_repository(repository.url, repository.ref)
        return Repository(self.workspace, repository)

    def marketplace(self, source: Remote, plugins: Collection[str]) -> Marketplace:
        """With the files of `plugins`. A repository that has no catalog gets a wrapper."""
        admit_source(self._blank.policy, source)
        fetching.use_typed_login(self._session, source)
        return self.workspace.once(
            ("upstream", repr(source), frozenset(plugins)), lambda: self._fetch(source, plugins)
        )

    def package(self, offer: Offer) -> Package:
        staging.require_permission(self._blank, self._session, offer)
        repository = offer.origin.repository
        others = self._neighbours.get(repository, []) if repository else []
        return staging.fetch_package(self._blank, self._session, offer, Revision(), others)

    def package_at(self, marketplace: Marketplace, name: str, typed: str) -> Package:
        """`typed` is a version, a range, a tag or a commit."""
        marketplaces = Marketplaces(self._blank, self._session, given=[marketplace])
        return versions.package_for(marketplaces, PluginId(name, marketplace.name), typed)

    def require_not_denied(self, package: Package) -> None:
        staging.require_not_denied(self._blank, package)

    def _fetch(self, source: Remote, plugins: Collection[str]) -> Marketplace:
        try:
            if isinstance(source, Url):
                return fetching.fetch_typed(self._blank, self._session, source)
            copier = Copier(self.workspace, self._blank.policy, source)
            return copier.lean(source.ref, (), plugins)._replace(source=storable(source))
        except MktError as error:
            if error.code != "manifest_missing":
                raise
        repository = as_git(source) if isinstance(source, Url) else source
        wrapper = wrappers.inline_wrapper(self.workspace, repository)
        return fetching.fetch_marketplace(self._blank, self._session, wrapper)
