"""`list`. It writes nothing and uses no network."""

from collections.abc import Iterable

from marketplace.content.catalog import Entry
from marketplace.diagnose.files import lock_problems, state_problems
from marketplace.diagnose.loading import plugins_here, warn_of_namesakes
from marketplace.diagnose.marketplaces import offered, suggest_migration
from marketplace.diagnose.plugins import Inspector, PluginState
from marketplace.model.ids import PluginId
from marketplace.resolve.selection import not_installed, pick
from marketplace.state.installation import Installation
from marketplace.system import files


def list_plugins(installation: Installation) -> list[PluginState]:
    """One for each record, then those that have none."""
    records, inspector = installation.records.all(), Inspector(installation)
    installation.registry.require_readable()
    states = plugins_here(installation, inspector)
    elsewhere = (record for record in records if not installation.applies(record))
    states += (inspector.state(installation, record.plugin, record) for record in elsewhere)
    for name in dict.fromkeys(record.plugin.marketplace for record in records):
        if stored := inspector.marketplace(name).stored:
            suggest_migration(installation, stored)
    locks = (p for layer in installation.layers for p in lock_problems(installation, layer))
    for problem in (*state_problems(installation), *locks):
        installation.warn(problem.message)
    warn_of_namesakes(installation, installation.mentioned_plugins())
    order = {id(record): position for position, record in enumerate(records)}
    installed = sorted(
        (s for s in states if s.record), key=lambda s: (str(s.id), order[id(s.record)])
    )
    return installed + [state for state in states if not state.record]


def list_available(installation: Installation) -> dict[PluginId, Entry]:
    return {
        p: entry for p, entry in offered(installation).items() if not installation.records.of(p)
    }


def data_sizes(
    installation: Installation, plugins: Iterable[PluginId], only: str
) -> dict[PluginId, int]:
    """In bytes, for one plugin, or for all if `only` is empty."""
    chosen = list(plugins)
    if only:
        if not (plugin := pick(only, chosen)):
            raise not_installed(installation, only, chosen)
        chosen = [plugin]
    return {plugin: files.size(installation.places.data(plugin).resolve()) for plugin in chosen}


def token_costs(states: Iterable[PluginState]) -> dict[PluginId, int]:
    """Of the plugins that load here."""
    from marketplace.content import tokens

    return {s.id: tokens.estimate(s.plugin) for s in states if s.loads and s.plugin}
