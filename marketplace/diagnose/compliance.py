"""Where an installation lags behind its organization's policy and rules."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from marketplace.diagnose.plugins import Inspector
from marketplace.model.sources import Inline, Source, is_same_marketplace, place
from marketplace.state.installation import Installation
from marketplace.state.records import Record


class Ban(Enum):
    CONTENT = auto()  # by mkt.toml or by where it comes from, which Claude Code does not heed
    PLUGIN = auto()
    MARKETPLACE = auto()


class Banned(NamedTuple):
    record: Record
    cause: str
    ban: Ban


class PolicyMove(NamedTuple):
    """A registered marketplace to which managed settings give another source or name."""

    former: str
    name: str
    source: Source


def banned_installs(installation: Installation) -> list[Banned]:
    """In every project."""
    policy, rules, found = installation.policy, installation.rules, []
    inspector = Inspector(installation, lambda: None)
    sources = installation.registry.sources()
    sources |= {move.former: move.source for move in moves_by_policy(installation)}
    blocked = {name: source for name, source in sources.items() if policy.refusal(source)}
    for record in installation.records.all():
        plugin = record.plugin
        problems = inspector.state(installation, plugin, record).problems if rules else []
        if denied := next((p for p in problems if p.code == "plugin-denied"), None):
            found.append(Banned(record, denied.cause, Ban.CONTENT))
        elif cause := policy.objection(plugin, from_command=bool(record.command)):
            found.append(Banned(record, cause, Ban.PLUGIN))
        elif source := blocked.get(plugin.marketplace):
            cause = f"Managed settings do not allow its marketplace, {source}."
            found.append(Banned(record, cause, Ban.MARKETPLACE))
        elif cause := inspector.origin_objection(plugin):
            found.append(Banned(record, cause, Ban.CONTENT))
    return found


def moves_by_policy(installation: Installation) -> Iterator[PolicyMove]:
    policy = installation.policy
    for name in policy.declarations:
        source, flaw = installation.declarations(name)[0][-2:]
        if not source or flaw or policy.refusal(source):
            continue
        if known := installation.registry.find(name):
            if known.source and place(known.source) != place(source):
                yield PolicyMove(name, name, source)
        elif former := _former_name(installation, source):
            yield PolicyMove(former, name, source)


def _former_name(installation: Installation, source: Source) -> str | None:
    """An inline marketplace has no address, so only one that policy had declared can be meant."""
    for known in installation.registry.all():
        if not known.source or known.name in installation.policy.declarations:
            continue
        if isinstance(source, Inline) and not (source.offers and known.was_managed):
            continue
        if is_same_marketplace(known.source, source):
            return known.name
    return None
