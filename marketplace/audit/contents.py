"""What is inside a plugin: the code that it runs, its risks, and changed files."""

from collections.abc import Iterable
from pathlib import Path
from shlex import quote

from marketplace.audit.findings import UNREADABLE, Breach, Findings
from marketplace.audit.inventory import Code, PluginUse, shared
from marketplace.audit.masking import inert, masked_command
from marketplace.content.catalog import NO_ENTRY, Entry
from marketplace.content.inventory import Component, components
from marketplace.content.plugin import Plugin
from marketplace.content.risks import risks_among
from marketplace.diagnose.contents import read_contents
from marketplace.diagnose.loading import skills_folder_plugins
from marketplace.diagnose.plugins import PluginState
from marketplace.diagnose.problems import Problem
from marketplace.model.content import compare
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import PluginPin
from marketplace.model.manifest import MANIFEST
from marketplace.model.sources import Git
from marketplace.model.text import MASK, abridged, plural
from marketplace.origins.base import Origin
from marketplace.state.fingerprints import fingerprint_leniently, source_hashes
from marketplace.state.receipts import Receipt, has_hash
from marketplace.system import native


def describe_entry(row: PluginUse, entry: Entry) -> None:
    """Fill in what the catalog says, which is all there is of a plugin that is not on disk."""
    row.description = inert(entry.description or "") or None
    row.version = row.version or inert(entry.version or "") or None
    row.license = inert(entry.manifest.license or "") or None
    if entry.has_headers_helper:
        row.code += (Code("headers-helper", "headersHelper", MASK),)
    if not isinstance(origin := entry.origin, Origin):
        return
    row.source = inert(origin.label)
    if origin.program and origin.program.remembered:
        row.source = "command"
        row.code += (Code("command-source", "source", masked_command(origin.program.command)),)
    if origin.repository:
        row.repository = shared(Git(origin.repository.url, ref=origin.repository.ref))


def inspect(
    row: PluginUse, plugin: Plugin | None, problems: Iterable[Problem], findings: Findings
) -> None:
    """Fill in what the plugin's files say, and report on them and on its code."""
    for problem in problems:
        if problem.code.endswith("-unreadable"):  # and so missing from the inventory
            findings.add_problem(problem)
    try:
        if plugin:
            _read_files(row, plugin, findings)
    except UNREADABLE as error:
        findings.unreadable(plugin.folder if plugin else row.file, error, row.id)
    if kinds := [code.kind for code in row.code]:
        counts = ", ".join(plural(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
        fix = f"Review it with `mkt details {quote(row.id)}`."
        findings.add(Breach.of("runs-code", row.id, f"It has {counts}.", fix), row.file, row.line)


def inspect_folder(
    row: PluginUse, folder: Path, root: Path, entry: Entry, findings: Findings
) -> None:
    """For a plugin's source. Its links may lead anywhere in `root`."""
    try:
        row.set_hashes(source_hashes(folder, root))
    except UNREADABLE as error:
        findings.unreadable(folder, error, row.id)
    inspect(row, *read_contents(PluginId.parse(row.id), folder, entry, lambda: None), findings)


def _read_files(row: PluginUse, plugin: Plugin, findings: Findings) -> None:
    parts = components(plugin)
    row.code += tuple(_code(part) for part in parts if part.command is not None)
    row.version = row.version or inert(plugin.manifest.version or "") or None
    row.description = inert(plugin.manifest.description or "") or None
    row.license = inert(plugin.manifest.license or "") or None
    for risk in risks_among(plugin, parts):
        file, line = (plugin.folder / risk.path, risk.line) if risk.path else (row.file, row.line)
        findings.add_risk(risk, row.id, file, line, fix_for_risk(row))


def fix_for_risk(row: PluginUse) -> str:
    """`mkt disable` has nothing to turn off in a catalog or a seed."""
    if row.scope in ("catalog", "seed"):
        return f"Read it there, then tell its publisher or take it out of the {row.scope}."
    return f"Read it there, then tell its publisher or run `mkt disable {quote(row.id)}`."


def verify(
    plugin: str, folder: Path, receipt: Receipt | None, pin: PluginPin | None, findings: Findings
) -> None:
    """Against mkt's receipt, which can name the files, and against the lock's hash."""
    actual = fingerprint_leniently(folder, receipt.files) if receipt else {}
    if receipt and (difference := compare(receipt.files, actual)):
        message = "Since it was installed: " + "; ".join(
            f"{how} {abridged(paths, 5)}" for how, paths in difference._asdict().items() if paths
        )
    elif not pin or has_hash(folder, receipt, pin.hash):
        return
    elif receipt or native.HAS_MODES_AND_LINKS:
        message = "Its files are not the ones that the lock pins"
    else:
        cause = "this disk holds no run bits or links, which the lock's hash covers"
        findings.warnings.append(f"{plugin} could not be verified: {cause}. Run `mkt verify`.")
        return
    fix = f"Run `mkt verify --repair {quote(plugin)}`."
    findings.add(Breach.of("content-modified", plugin, f"{message}.", fix), folder, None)


def skills_row(state: PluginState, findings: Findings) -> PluginUse:
    file = inert(f"{state.folder}/{MANIFEST}")
    row = PluginUse(inert(str(state.id)), state.slot.scope, file, 1, state.is_enabled, True)
    inspect(row, state.plugin, state.problems, findings)
    return row


def with_skills(plugins: list[PluginUse], project: Path, findings: Findings) -> list[PluginUse]:
    """For a checkout with no known user. Such plugins are on unless the settings turn them off."""
    rows = {row.id: row for row in plugins}
    for name, folder in skills_folder_plugins(project / ".claude/skills"):
        row = PluginUse(inert(str(name)), "project", inert(str(folder / MANIFEST)), 1, True, True)
        row.setting = rows.pop(row.id, row).setting
        inspect_folder(row, folder, folder, NO_ENTRY, findings)
        rows[row.id] = row
    return list(rows.values())


def _code(part: Component) -> Code:
    command = MASK if part.name.endswith(" (headers)") else masked_command(part.command or "")
    return Code(part.kind, inert(part.name), command)
