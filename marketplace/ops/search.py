"""`search`. It adds nothing to the configuration."""

from collections.abc import Sequence
from typing import NamedTuple

from marketplace.content.catalog import Entry
from marketplace.content.marketplace import Marketplace
from marketplace.content.outline import skill_and_command_names
from marketplace.diagnose.marketplaces import usable_marketplaces
from marketplace.model import names
from marketplace.model.ids import PluginId
from marketplace.model.relevance import Texts, relevance, respelled
from marketplace.model.sources import Git, Source
from marketplace.resolve import fetching, official
from marketplace.resolve.admission import admit_typed
from marketplace.resolve.marketplaces import Marketplaces
from marketplace.resolve.session import Extent, Session
from marketplace.state.installation import Installation


class Hit(NamedTuple):
    plugin: PluginId
    entry: Entry
    is_installed: bool
    components: list[str]  # the names of its skills and commands that have a word of the query


class Result(NamedTuple):
    hits: list[Hit]  # the best first
    corrections: dict[str, str]


def search(
    installation: Installation, session: Session, query: Sequence[str], source: Source | None
) -> Result:
    """Every word must occur."""
    marketplaces = _searched(Marketplaces(installation, session), source)
    fetched = marketplaces[0] if source and query else None
    if fetched and isinstance(fetched.source, Git) and not _is_added(installation, fetched):
        installation.warn(
            f"Only the catalog of {source} was searched. The names of its skills and commands "
            "count once it is added."
        )
    offers = [hit for each in marketplaces for hit in _offers(installation, each)]
    texts = list(map(_texts, offers))
    typed = " ".join(query).casefold().split()
    words = [respelled(word, texts) for word in typed]
    scored = [
        (score, _narrowed(hit, words))
        for hit, text in zip(offers, texts, strict=True)
        if (score := relevance(text, words))
    ]
    scored.sort(key=lambda pair: (len(pair[1].plugin.name) if words else 0, pair[1].plugin))
    scored.sort(key=lambda pair: pair[0], reverse=True)
    corrections = {old: new for old, new in zip(typed, words, strict=True) if old != new}
    return Result([hit for _, hit in scored], corrections)


def _searched(marketplaces: Marketplaces, typed: Source | None) -> list[Marketplace]:
    installation = marketplaces.installation
    if typed:
        source, name = admit_typed(installation, typed)
        if name:
            return [marketplaces.load(name)]
        # It is not added, so it may share its name with one that is.
        reading = marketplaces.session._replace(extent=Extent.READ)
        marketplace = fetching.fetch_typed(installation, reading, source)
        names.check(marketplace.name, marketplace.source)
        return [marketplace]
    if official.falls_back(installation):
        if isinstance(loaded := official.try_load(marketplaces), Marketplace):
            return [loaded]
        installation.warn(loaded.message)
        return []
    if not installation.registry.names:
        advice = "sync" if installation.declared_names() else "marketplace add OWNER/REPO"
        installation.warn(f"No marketplace is added. Try `mkt {advice}`.")
    return usable_marketplaces(installation)


def _is_added(installation: Installation, marketplace: Marketplace) -> bool:
    return installation.registry.sources().get(marketplace.name) == marketplace.source


def _offers(installation: Installation, marketplace: Marketplace) -> list[Hit]:
    is_added = _is_added(installation, marketplace)
    offers = []
    for name, entry in marketplace.catalog.entries.items():
        plugin = PluginId(name, marketplace.name)
        records = installation.records.of(plugin) if is_added else []
        folder = marketplace.folder_of(name) or (records[0].folder if records else None)
        components = skill_and_command_names(folder, entry) if folder else []
        offers.append(Hit(plugin, entry, bool(records), components))
    return offers


def _texts(offer: Hit) -> Texts:
    plugin, entry, _, components = offer
    keywords = " ".join([plugin.marketplace, *entry.keywords])
    texts = plugin.name, keywords, " ".join(components), entry.description or ""
    return Texts(*map(str.casefold, texts))


def _narrowed(offer: Hit, words: Sequence[str]) -> Hit:
    named = [name for name in offer.components if any(word in name.casefold() for word in words)]
    return offer._replace(components=named)
