"""When each host was audited and under which policy, so that a rollout can be followed."""

import time
from collections import Counter
from collections.abc import Sequence

from marketplace.audit.findings import Breach, Findings
from marketplace.audit.inventory import Host, Site
from marketplace.audit.masking import inert
from marketplace.model import clock
from marketplace.model.content import text_hash
from marketplace.model.jsontext import canonical
from marketplace.model.policy import Policy
from marketplace.model.rulebook import Rulebook
from marketplace.state.devices import Documents

STALE_DAYS = 7


def this_host(name: str, now: str, documents: Documents, rules: Rulebook) -> Host:
    """The digest is of what the policy says, however its files are named and laid out."""
    policy, digest = Policy(documents.values()), None
    if any(documents.values()) or rules.denials:
        digest = text_hash(
            canonical([list(documents.values()), sorted(map(str, rules.denials))]), 16
        )
    return Host(name, now, digest, bans=bans_of(policy, rules))


def bans_of(policy: Policy, rules: Rulebook) -> list[str]:
    bans = [f"turn off {plugin}" for plugin, is_on in policy.switches.items() if not is_on]
    bans += (f"block {rule}" for rule in policy.blocklist)
    bans += (f"deny {denial}" for denial in rules.denials)
    return sorted(set(map(inert, bans)))


def compare_hosts(
    hosts: Sequence[Host], sites: Sequence[Site], expected: set[str], findings: Findings
) -> None:
    """Bans are `expected` only of hosts that have users."""
    homes = {site.host: site for site in reversed(sites) if site.kind == "configuration"}
    digests = Counter(host.policy for host in hosts if host.name in homes and host.bans is not None)
    usual = next((digest for digest, _ in digests.most_common(1)), None)
    oldest = clock.timestamp(time.time() - STALE_DAYS * 24 * 3600)
    for host in hosts:
        host.stale = host.created_at < oldest
        home = homes.get(host.name)
        host.other_policy = bool(home) and host.bans is not None and host.policy != usual
        host.lacks = sorted(expected.difference(host.bans or ())) if home else []
        for breach in _breaches(host):
            findings.add(breach, home.path if home else host.name, None, host.name)


def _breaches(host: Host) -> list[Breach]:
    found = []
    if host.stale:
        message = f"Its snapshot is from {host.created_at[:10]}, more than {STALE_DAYS} days ago."
        found.append(Breach.of("host-stale", host.name, message, "Take a new snapshot there."))
    for ban in host.lacks:
        if host.bans is None:
            message, fix = "Its snapshot does not say which bans it has.", "Upgrade mkt there."
        else:
            message, fix = "The host's policy lacks this ban.", "Deliver the policy, then sync."
        found.append(Breach.of("ban-missing", ban, message, fix))
    return found
