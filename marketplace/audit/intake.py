"""Reading each kind of place into the inventory, once a scan has found it."""

from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from marketplace.audit.catalogs import read_repository
from marketplace.audit.checkouts import read_checkout
from marketplace.audit.configurations import Configuration
from marketplace.audit.findings import UNREADABLE, Findings
from marketplace.audit.gaps import policy_site
from marketplace.audit.inventory import Pointer, Site
from marketplace.audit.seeds import seeded_rows
from marketplace.model.text import plural
from marketplace.state.devices import Documents
from marketplace.state.managed import documents_at
from marketplace.state.places import Places


class Intake:
    def __init__(self, findings: Findings, policy: Documents, *, verifies: bool) -> None:
        self.findings = findings
        self.policy = policy
        self.sites: list[Site] = []
        self.pointers: list[Pointer] = []
        self.plugin_folders: set[Path] = set()  # that catalogs list
        self._verifies = verifies
        self._open: list[Configuration] = []
        self._closed: list[Configuration] = []

    def configuration(self, places: Places, *, is_live: bool = False) -> Configuration:
        """Its site comes when it is closed, with the installs that no checkout has taken."""
        found = Configuration(
            places, self.policy, self.findings, is_live=is_live, verifies=self._verifies
        )
        self._open.append(found)
        return found

    def checkout(self, project: str, names: Collection[str], owner: Configuration | None) -> None:
        """`names` are those in its .claude folder."""
        try:
            self.add_checkout(read_checkout(project, names, owner, self.findings), project)
        except UNREADABLE as error:
            self.findings.unreadable(f"{project}/.claude", error)

    def add_checkout(self, site: Site, project: str) -> None:
        self.sites.append(site)
        locked = (row for row in site.plugins if row.locked and not row.installed)
        self.pointers += (Pointer(row, site, Path(project)) for row in locked)

    def seed(self, folder: Path) -> None:
        places = Places(folder, folder)
        read = Configuration(places, self.policy, self.findings, is_live=False, verifies=False)
        plugins = list(seeded_rows(places, self.findings, verifies=self._verifies))
        self.sites.append(replace(read.site(), kind="seed", plugins=plugins))

    def catalog(self, path: Path) -> None:
        if site := read_repository(path, self.findings):
            self.sites.append(site)
            own = (row.source or "" for row in site.plugins if row.hash)
            self.plugin_folders |= {path.parent.parent / source for source in own}
            self.pointers += (Pointer(row, site, path) for row in site.plugins if not row.hash)

    def kept_policy(self, path: Path) -> None:
        """One that is kept here, as in the repository from which it is delivered."""
        try:
            documents = documents_at(path)
        except UNREADABLE as error:
            self.findings.unreadable(path, error)
            return
        if documents.keys() != self.policy.keys():  # the one in force is judged later
            self.sites.append(policy_site(documents, self.findings))

    def close_configurations(self, position: int) -> None:
        """Once all their checkouts are read. Their sites go in at `position`."""
        self.sites[position:position] = [owner.site() for owner in self._open]
        self._closed += self._open
        self._open = []

    def finish(self) -> None:
        self.close_configurations(0)
        if absent := sum(owner.absent for owner in self._closed):
            message = f"{plural(absent, 'installed plugin')} could not be read: no files are there."
            self.findings.warnings.append(message)
        if unverified := sum(owner.unverified for owner in self._closed):
            self.findings.warnings.append(
                f"{plural(unverified, 'install')} could not be verified offline, for lack of "
                "a receipt or lock from mkt. `mkt verify` asks the source."
            )
