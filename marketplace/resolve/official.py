"""The marketplace that serves a machine which has none."""

import os

from marketplace.content.marketplace import Marketplace
from marketplace.model.errors import MktError
from marketplace.model.names import OFFICIAL
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.state.installation import Installation


def falls_back(installation: Installation) -> bool:
    is_unwanted = os.environ.get("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL")
    return not is_unwanted and not installation.marketplace_names()


def try_load(marketplaces: Marketplaces) -> Marketplace | MktError:
    loaded = marketplaces.try_load(OFFICIAL)
    if isinstance(loaded, MktError):
        return loaded.about("No marketplace is added, and the official one cannot be used")
    return loaded
