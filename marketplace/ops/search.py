"""`search`: ranking the entries of the stored catalogs."""

from collections.abc import Sequence

from marketplace.content.catalog import Entry
from marketplace.diagnose.marketplaces import offered
from marketplace.model.ids import PluginId
from marketplace.state.installation import Installation


def search(installation: Installation, query: Sequence[str]) -> dict[PluginId, Entry]:
    """Every word must occur. The best hit comes first."""
    words, entries = " ".join(query).casefold().split(), offered(installation)
    if not installation.registry.names:
        installation.warn("No marketplace is added. Try `mkt marketplace add OWNER/REPO`.")
    ranked = []
    for plugin, entry in entries.items():
        name, description = plugin.name.casefold(), (entry.description or "").casefold()
        keywords = " ".join([plugin.marketplace, *entry.keywords]).casefold()
        scores = [_score(word, name, keywords, description) for word in words]
        if all(scores):
            ranked.append((name != "-".join(words), -sum(scores), len(name), plugin))
    return {plugin: entries[plugin] for *_, plugin in sorted(ranked)}


def _score(word: str, name: str, keywords: str, description: str) -> int:
    """A hit in the name outweighs a keyword, and that the description."""
    hits = (
        (12, word in name),
        (8, word in name.split("-")),
        (6, word in keywords),
        (1, word in description),
        (1, f" {word} " in description),
    )
    return sum(points for points, is_hit in hits if is_hit)
