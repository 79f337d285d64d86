"""Where policy names a marketplace, its copy must also have each plugin as it is pinned."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from marketplace.content.marketplace import Marketplace
from marketplace.diagnose.pins import OVERRIDDEN, REALIGN, overrides_pin
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import PluginPin
from marketplace.resolve.package import Package
from marketplace.state.installation import Installation
from marketplace.state.records import Record


def overriding_fewest(
    installation: Installation,
    present: Marketplace,
    states: Iterable[Marketplace],
    ours: Sequence[Package],
) -> Marketplace:
    """The packages' pins come before others'. `states` is read only if a pin is at stake."""
    policy = installation.policy
    placed = {package.id for package in ours}
    pins = [(package.id, package.pin) for package in ours if package.pin]
    others = [(r.plugin, pin) for r, pin in _pins_at_stake(installation, present)]
    others = [(plugin, pin) for plugin, pin in others if plugin not in placed]

    def overridden(copy: Marketplace, among: list[tuple[PluginId, PluginPin]]) -> list[PluginId]:
        return [plugin for plugin, pin in among if overrides_pin(policy, copy, plugin.name, pin)]

    def losses(copy: Marketplace) -> tuple[int, int]:
        return len(overridden(copy, pins)), len(overridden(copy, others))

    if not (threatened := overridden(present, pins + others)):
        return present
    best = min(states, key=losses)
    if present.is_staged and not best.is_staged and not overridden(present, pins):
        installation.warn(
            f'The copy of "{best.name}" stays as it is, so that the pin of {threatened[0]} holds. '
            "A reload of Claude Code takes the other plugins from it too."
        )
    return best


def warn_of_overridden_pins(
    installation: Installation, copy: Marketplace, ours: Sequence[Package] = ()
) -> None:
    placed = {package.id for package in ours}
    pins = {str(package.id): (package.id, package.pin) for package in ours if package.pin}
    for record, pin in _pins_at_stake(installation, copy) if copy.is_staged else ():
        if record.plugin not in placed or not installation.applying([record]):
            pins[f"{record.plugin} of the {record.slot}"] = record.plugin, pin
    for subject, (plugin, pin) in pins.items():
        if overrides_pin(installation.policy, copy, plugin.name, pin):
            installation.warn(f"The pin of {subject} does not hold. {OVERRIDDEN} {REALIGN}")


def _pins_at_stake(
    installation: Installation, copy: Marketplace
) -> Iterator[tuple[Record, PluginPin]]:
    if installation.policy.vouches_for(copy.name, copy.source):
        for record in installation.records.of_marketplace(copy.name):
            with suppress(MktError):  # a damaged lock is its own project's problem
                if pin := installation.pins(record.slot).plugins.get(record.plugin):
                    yield record, pin
