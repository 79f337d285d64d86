"""How each registered marketplace stands, judged from the disk alone."""

from typing import NamedTuple

from marketplace.model import names
from marketplace.model.catalog import Catalog
from marketplace.model.errors import MktError, from_os_error
from marketplace.model.ids import PluginId
from marketplace.model.jsontext import JsonObject
from marketplace.model.sources import Source
from marketplace.state.configuration import Configuration
from marketplace.state.registry import Registration, read_catalog
from marketplace.state.settings import Declaration


class Standing(NamedTuple):
    catalog: Catalog | None
    status: str  # ok, damaged, blocked, hidden, refused or missing
    reason: str | None = None


def standing(config: Configuration, known: Registration) -> Standing:
    name, source = known.name, known.source
    if not source:
        return Standing(None, "damaged", f"{known.problem} Run `mkt doctor`.")
    try:
        catalog, unreadable = read_catalog(source, known.location), None
    except (MktError, OSError) as error:
        cause = error if isinstance(error, MktError) else from_os_error(error)
        catalog, unreadable = None, f"{cause.message} Run `mkt marketplace update {name}`."
    if reason := refusal(config, name, catalog.name if catalog else name, source):
        return Standing(catalog, *reason)
    if declared := hiding_declaration(config, known):
        message = f"Claude Code ignores it: {declared.file} declares {declared.source} instead."
        return Standing(catalog, "hidden", f"{message} Run `mkt doctor`.")
    if known.problem:
        return Standing(
            catalog, "damaged", f"Its registration is damaged. {known.problem} Run `mkt doctor`."
        )
    return Standing(catalog, "missing" if unreadable else "ok", unreadable)


def refusal(
    config: Configuration, name: str, catalog_name: str, source: Source
) -> tuple[str, str] | None:
    try:
        config.policy.check(source)
    except MktError as error:
        return "blocked", error.message
    refused = names.load_refusal(name, catalog_name, source)
    return ("refused", refused.error(source).message) if refused else None


def hiding_declaration(config: Configuration, known: Registration) -> Declaration | None:
    personal = (d for d in config.declarations(known.name) if d.scope in ("managed", "user"))
    declared = next((d for d in personal if not d.problem), None)
    if declared and declared.source and known.source and known.source.is_fetched:
        return None if known.source.matches(declared.source) else declared
    return None


def offered(config: Configuration) -> dict[PluginId, JsonObject]:
    """The entries of every stored catalog that can be installed from."""
    entries: dict[PluginId, JsonObject] = {}
    for known in config.registry.all():
        catalog, status, reason = standing(config, known)
        if catalog and status not in ("blocked", "refused"):
            entries |= {PluginId(name, known.name): e for name, e in catalog.entries.items()}
        else:
            config.warn(f'"{known.name}" is left out. {reason}')
    return entries


def suggest_migration(config: Configuration, name: str, catalog: Catalog) -> None:
    if catalog.name != name:
        config.warn(f'The publisher has renamed "{name}" to "{catalog.name}". Run `mkt migrate`.')
    for plugin in map(PluginId.parse, config.records.section("plugins")):
        if plugin.marketplace == name and catalog.successor(plugin.name) != plugin.name:
            config.warn(f"The publisher has renamed or withdrawn {plugin}. Run `mkt migrate`.")
