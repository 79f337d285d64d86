"""`marketplace add`: a typed source becomes a registered, declared marketplace."""

from typing import NamedTuple

from marketplace.content.marketplace import Marketplace
from marketplace.edit import registering
from marketplace.model.sources import Source
from marketplace.resolve.marketplaces import Marketplaces, Terms
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


class Added(NamedTuple):
    marketplace: Marketplace
    was_there: bool


def add(draft: Draft, session: Session, source: Source, scope: str) -> Added:
    marketplace = Marketplaces(draft, session, Terms(heeds_project=True)).load_typed(source)
    was_there = marketplace.name in draft.registry.names
    registering.register(draft, marketplace)
    registering.ensure_declared(draft, draft.settings(scope), marketplace.name, marketplace.source)
    return Added(marketplace, was_there)
