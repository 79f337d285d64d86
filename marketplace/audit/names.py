"""What only the whole fleet shows: one name for several sources, and names that look alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from shlex import quote

from marketplace.audit.findings import Breach, Findings
from marketplace.audit.inventory import MarketplaceUse, SharedSource, Site
from marketplace.model.names import readings
from marketplace.model.sources import Local, place

_BY_POLICY = 1 << 40  # what a policy declares outweighs any number of users


def compare_names(sites: Iterable[Site], findings: Findings) -> None:
    """The most used source of a name, and the most used of similar names, count as genuine."""
    uses: dict[str, list[tuple[str, MarketplaceUse]]] = defaultdict(list)
    weights: dict[str, Counter[str]] = defaultdict(Counter)
    examples: dict[str, SharedSource] = {}
    for site in sites:
        for row in site.marketplaces:
            is_unpublished = row.scope == "catalog" and isinstance(row.source.value, Local)
            if row.fault != "refused" and not is_unpublished:
                origin = _origin(row.source)
                uses[row.name].append((site.host, row))
                weights[row.name][origin] += _BY_POLICY if row.scope == "managed" else 1
                examples.setdefault(origin, row.source)
    genuine: dict[str, str] = {}
    for name in sorted(weights, key=lambda name: (-weights[name].total(), name)):
        model = genuine.setdefault(_skeleton(name), name)
        ranked = weights[name].most_common(2)
        is_tied = len(ranked) == 2 and ranked[0][1] == ranked[1][1]
        is_imitation = model != name and weights[name].total() < _BY_POLICY
        if len(ranked) == 1 and not is_imitation:
            continue
        for host, row in uses[name]:
            origin = _origin(row.source)
            if origin != ranked[0][0] or is_tied:
                other = examples[next(rival for rival, _ in ranked if rival != origin)]
                findings.add(_conflict(name, row.source, other), row.file, row.line, host)
            if is_imitation and origin not in weights[model]:
                findings.add(_lookalike(name, row.source, model), row.file, row.line, host)


@cache
def _origin(source: SharedSource) -> str:
    """Refs of one repository are one origin. So are folders: every clone has its own path."""
    return "local" if isinstance(source.value, Local) else place(source.value).location


def _skeleton(name: str) -> str:
    letters = re.sub("[^a-z0-9]", "", min(readings(name[:200])))
    return letters.replace("i", "l").replace("rn", "m").replace("vv", "w")


@cache
def _conflict(name: str, source: SharedSource, other: SharedSource) -> Breach:
    message = f'"{name}" is {source.label} here, and {other.label} elsewhere.'
    fix = f"Agree on one source, and run `mkt marketplace set-source {quote(name)} SOURCE`."
    return Breach.of("name-conflict", name, message, fix)


@cache
def _lookalike(name: str, source: SharedSource, model: str) -> Breach:
    message = f'"{name}" looks like "{model}", but comes from {source.label}.'
    fix = f"Check who publishes it, or run `mkt marketplace remove {quote(name)}`."
    return Breach.of("name-lookalike", name, message, fix)
