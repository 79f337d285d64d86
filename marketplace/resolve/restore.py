"""Fetching an installed plugin again, at the revision that its record names."""

import re

from marketplace.model.errors import MktError, attempt
from marketplace.resolve import versions
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.package import Package
from marketplace.state.receipts import receipt_of
from marketplace.state.records import Record


def as_installed(marketplaces: Marketplaces, record: Record) -> Package:
    """Some versions of Claude Code update a plugin and leave its first commit in the record."""
    plugin, receipt = record.plugin, receipt_of(marketplaces.installation.places, record)
    revision = record.revision
    if receipt:
        revision = receipt.revision._replace(commit=revision.commit)
    package = versions.package_at(marketplaces, plugin, revision)
    is_vouched = receipt and (revision.download or (revision.commit and package.offer.repository))
    if is_vouched or package.version == record.version or revision.release:
        return package._replace(version=record.version)
    if revision.commit and package.offer.repository:
        if not (package.plugin.own and package.plugin.own.version) and _is_own(record):
            return package._replace(version=record.version)
        found = attempt(lambda: versions.package_for(marketplaces, plugin, record.version))
        if isinstance(found, Package):
            return found._replace(version=record.version)
    message = f"Its source now gives {package.version}, not {record.version}."
    raise MktError("source_changed", f"{message} Run `mkt update {plugin}`.")


def _is_own(record: Record) -> bool:
    """Whether a version is not of some other commit, as far as its spelling shows."""
    return not re.match("[0-9a-f]{12}", record.version) or record.version[:12] in (
        record.commit or ""
    )
