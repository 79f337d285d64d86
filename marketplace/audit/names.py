"""What only the whole fleet shows: one name for several sources, and names that look alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from shlex import quote

from marketplace.audit.findings import Fault, Findings
from marketplace.audit.sites import MarketplaceUse, Site, label
from marketplace.model.names import readings
from marketplace.model.sources import Source

_Origin = tuple[object, ...]
_BY_POLICY = 1 << 40  # what a policy declares outweighs any number of users


def compare_names(sites: Iterable[Site], findings: Findings) -> None:
    """The most used source of a name, and the most used of similar names, count as genuine."""
    uses: dict[str, list[tuple[str, MarketplaceUse]]] = defaultdict(list)
    weights: dict[str, Counter[_Origin]] = defaultdict(Counter)
    examples: dict[_Origin, Source] = {}
    for site in sites:
        for row in site.marketplaces:
            is_unpublished = row.scope == "catalog" and row.source.is_local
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
                other = examples[ranked[origin == ranked[0][0]][0]]
                findings.add(_conflict(name, row.source, other), row.file, row.line, host)
            if is_imitation and origin not in weights[model]:
                findings.add(_lookalike(name, row.source, model), row.file, row.line, host)


@cache
def _origin(source: Source) -> _Origin:
    """Refs of one repository are one origin. So are folders: every clone has its own path."""
    return ("local",) if source.is_local else source.place[:3]


def _skeleton(name: str) -> str:
    letters = re.sub("[^a-z0-9]", "", min(readings(name[:200])))
    return letters.replace("i", "l").replace("rn", "m").replace("vv", "w")


@cache
def _conflict(name: str, source: Source, other: Source) -> Fault:
    message = f'"{name}" is {label(source)} here, and {label(other)} elsewhere.'
    fix = f"Agree on one source, and run `mkt marketplace set-source {quote(name)} SOURCE`."
    return Fault.of("name-conflict", name, message, fix)


@cache
def _lookalike(name: str, source: Source, model: str) -> Fault:
    message = f'"{name}" looks like "{model}", but comes from {label(source)}.'
    fix = f"Check who publishes it, or run `mkt marketplace remove {quote(name)}`."
    return Fault.of("name-lookalike", name, message, fix)
