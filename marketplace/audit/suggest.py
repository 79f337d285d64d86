"""The tightest allowlist that admits what a fleet uses."""

from collections.abc import Iterator

from marketplace.audit.masking import masked_json
from marketplace.audit.report import Report
from marketplace.model import names
from marketplace.model.jsontext import JsonObject, canonical
from marketplace.model.policy import ALLOWLIST, NO_SIDELOADING
from marketplace.model.rules import admits, parse_rule
from marketplace.model.sources import Git, Source
from marketplace.model.text import MASK

_COMPARED = ("source", "repo", "url", "ref", "path", "name", "plugins")
_DOUBTS = ("name-lookalike", "name-conflict", "insecure-transport")


def suggest(report: Report) -> tuple[JsonObject, list[str]]:
    """The policy, and warnings of what it leaves out or had better not admit."""
    in_use = [site for site in report.sites if site.kind != "catalog"]
    rows = {(m.name, m.source, m.fault): None for site in in_use for m in site.marketplaces}
    entries: dict[str, JsonObject] = {}
    admitted, warnings = set(), list(report.warnings)
    for name, shared, fault in rows:
        source = shared.value
        entry = _entry(source)
        if fault == "refused" or names.refusal(name, source):
            warnings.append(f'Left out "{name}" ({shared.label}): its name is refused.')
        elif not entry:
            warnings.append(f'Left out "{name}" ({shared.label}): its entry would hold a secret.')
        elif fault != "invalid":
            folded = entry | {"repo": entry.get("repo", "").lower()}
            entries.setdefault(canonical(folded), entry)
            admitted.add(name)
    if any(plugin.marketplace == "skills-dir" for site in in_use for plugin in site.plugins):
        entries["~"] = {"source": "skills-dir"}
    warnings += _doubts(report, admitted)
    warnings.insert(
        0, f'No allowlist covers --plugin-dir. "{NO_SIDELOADING}": true turns that off.'
    )
    return {ALLOWLIST: [entries[key] for key in sorted(entries)]}, list(dict.fromkeys(warnings))


def _doubts(report: Report, admitted: set[str]) -> Iterator[str]:
    for finding in report.findings:
        if finding.rule in _DOUBTS and finding.subject in admitted:
            yield f"Admitted, but check it: {finding.message}"
        elif finding.rule == "settings-unreadable":
            yield f"Not covered: {finding.file}: {finding.message}"
        elif finding.rule == "marketplace-undeclared" and finding.subject not in admitted:
            yield f'Not covered: "{finding.subject}", as nothing says where it is.'


def _entry(source: Source) -> JsonObject | None:
    """None where only an entry with the secret would match. A git URL's login is not compared."""
    fields = masked_json({k: v for k, v in source.to_json().items() if k in _COMPARED and v != ""})
    if isinstance(source, Git) and not source.is_shorthand:
        fields["url"] = fields.get("url", "").replace(f"{MASK}@", "", 1)
    rule = parse_rule(fields)
    return fields if rule and MASK not in canonical(fields) and admits(rule, source) else None
