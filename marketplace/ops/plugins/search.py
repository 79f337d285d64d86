"""`search`: ranking the entries of the stored catalogs."""

from collections.abc import Sequence

from marketplace.model.jsontext import JsonObject, as_list, as_text, present
from marketplace.ops.lookup.health import offered
from marketplace.state.configuration import Configuration


def search(config: Configuration, query: Sequence[str]) -> list[JsonObject]:
    """Every word must occur. A hit in the name outweighs a keyword, and that the description."""
    words = " ".join(query).casefold().split()
    ranked = []
    if not config.registry.all():
        config.warn("No marketplace is added. Try `mkt marketplace add OWNER/REPO`.")
    for plugin, entry in offered(config).items():
        name, description = plugin.name.casefold(), as_text(entry.get("description")) or ""
        labels = [entry.get("category"), entry.get("displayName"), plugin.marketplace]
        labels += as_list(entry.get("keywords")) + as_list(entry.get("tags"))
        keywords = " ".join(label for label in labels if isinstance(label, str)).casefold()
        scores = [_score(word, name, keywords, description.casefold()) for word in words]
        if all(scores):
            exact = name == "-".join(words)
            ranked.append((-sum(scores) - 100 * exact, len(name), plugin, entry))
    return [
        present(
            pluginId=str(plugin),
            name=plugin.name,
            marketplaceName=plugin.marketplace,
            description=as_text(entry.get("description")),
            version=as_text(entry.get("version")),
            installed=bool(config.records.of(plugin)),
        )
        for _, _, plugin, entry in sorted(ranked, key=lambda hit: hit[:3])
    ]


def _score(word: str, name: str, keywords: str, description: str) -> int:
    in_name = 0 if word not in name else 20 if word in name.split("-") else 12
    return in_name + 6 * (word in keywords) + (word in description) + (f" {word} " in description)
