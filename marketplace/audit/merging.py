"""Taking in the snapshots of other hosts."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from marketplace.audit.findings import Finding, Findings
from marketplace.audit.inventory import Host, Site
from marketplace.audit.judge import JUDGED_RULES
from marketplace.audit.snapshots import Snapshot

# What only the whole fleet shows is worked out anew.
_OF_A_FLEET = ("name-conflict", "ban-missing", "host-stale", "waiver-unused")


def merge(
    snapshots: Sequence[Snapshot], findings: Findings, *, new_policy: bool, new_rules: bool
) -> tuple[list[Site], list[Host]]:
    """A snapshot keeps its own host's verdicts and waivers, unless others are named."""
    sites: list[Site] = []
    for snapshot in snapshots:
        sites += [site for site in snapshot.sites if not (new_policy and site.kind == "policy")]
        findings.warnings += snapshot.warnings
        for plugin in (plugin for site in snapshot.sites for plugin in site.plugins if new_policy):
            plugin.loads = None  # which only that machine's files could tell
        is_stale = _verdict_test(snapshot.sites) if new_policy else None
        for finding in snapshot.findings:
            if finding.rule not in _OF_A_FLEET and not (is_stale and is_stale(finding)):
                findings.found[replace(finding, waiver=None) if new_rules else finding] = None
    return sites, [host for snapshot in snapshots for host in snapshot.hosts]


def _verdict_test(sites: list[Site]) -> Callable[[Finding], bool]:
    """Whether a finding came of judging these sites, and not of scanning them."""
    policies = {(site.host, file) for site in sites for file in site.files}
    plugins = {plugin.id for site in sites for plugin in site.plugins}

    def is_verdict(finding: Finding) -> bool:
        is_of_plugin = finding.subject in plugins
        return (
            finding.rule in JUDGED_RULES
            or (finding.host, finding.file) in policies
            or (finding.rule == "policy-gap" and is_of_plugin)
            or (finding.rule == "unpinned" and not is_of_plugin)
        )

    return is_verdict
