"""Installs whose links Claude Code has replaced, so that only their source gives their hash."""

from marketplace.diagnose.compliance import Ban, Banned
from marketplace.model.errors import MktError
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.restore import as_installed
from marketplace.resolve.session import Session
from marketplace.resolve.staging import require_not_denied
from marketplace.state.fingerprints import has_lost_links
from marketplace.state.installation import Installation
from marketplace.state.receipts import receipt_of


def denied_at_source(
    installation: Installation, session: Session
) -> tuple[list[Banned], list[MktError]]:
    """Those that mkt.toml denies, and why others could not be judged."""
    if not installation.rules or not any(each.hash for each in installation.rules.denials):
        return [], []
    marketplaces, denied, unjudged = Marketplaces(installation, session), [], []
    for record in installation.records.all():
        if not has_lost_links(record.folder) or receipt_of(installation.places, record):
            continue
        try:
            require_not_denied(installation, as_installed(marketplaces, record))
        except MktError as error:
            if error.code == "plugin_denied":
                denied.append(Banned(record, error.message, Ban.CONTENT))
            else:
                unjudged.append(error.about(f"Cannot tell whether {record.plugin} is denied"))
    return denied, unjudged
