"""What is inside a plugin: the code that it runs, hidden text, and changed files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from marketplace.audit.findings import UNREADABLE, Fault, Findings
from marketplace.audit.hygiene import entry_source
from marketplace.audit.masking import inert, masked_command
from marketplace.audit.sites import Code, PluginUse, interned
from marketplace.model.content import compare, content_hash
from marketplace.model.jsontext import JsonObject, as_text
from marketplace.model.lockfile import PluginPin
from marketplace.model.sources import Source
from marketplace.model.text import MASK, plural
from marketplace.state.inventory import Component, components
from marketplace.state.plugin import MANIFEST, Plugin
from marketplace.state.receipts import Receipt, fingerprint_folder
from marketplace.system import files, trees

_INSTRUCTIONS = ("skill", "command", "agent", "output-style")
_CODE_FILES = ("hooks/hooks.json", ".mcp.json", ".lsp.json", "monitors/monitors.json")
# Joiners, direction marks and variation selectors have honest uses beside emoji and other
# scripts, so they count only after ASCII and before it, or in a run. Tags spell regional flags.
_DUAL_USE = "[\u00ad\u200c-\u200f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_FLAG = "\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f"
_HIDDEN = re.compile(
    "[\u180e\u200b\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff\U000e0000-\U000e007f]"
    f"|(?<=[ -~]){_DUAL_USE}(?=[ -~])|{_DUAL_USE}{{3}}"
)


def describe_entry(row: PluginUse, entry: JsonObject, plugin_root: str | None) -> None:
    """Fill in what the catalog says, which is all there is of a plugin that is not on disk."""
    row.description = inert(as_text(entry.get("description")) or "") or None
    row.version = row.version or inert(as_text(entry.get("version")) or "") or None
    if "headersHelper" in entry:
        row.code += (Code("headers-helper", "headersHelper", MASK),)
    if not (source := entry_source(entry, plugin_root)):
        return
    row.source = inert(source.label)
    if source.kind == "command":
        row.source = "command"
        row.code += (Code("command-source", "source", masked_command(source.location)),)
    elif source.is_git:
        fields = {"source": "git", "url": source.location}
        row.repository = interned(Source(fields | ({"ref": source.ref} if source.ref else {})))


def inspect(row: PluginUse, folder: Path, entry: JsonObject, findings: Findings) -> None:
    """Fill in what the plugin's files say, and report on them."""
    try:
        plugin = Plugin(folder, entry)
        parts = components(plugin)
        row.code += tuple(_code(part) for part in parts if part.command is not None)
        row.version = row.version or inert(plugin.version or "") or None
        row.description = inert(as_text(plugin.manifest.get("description")) or "") or None
        for path in _instruction_files(plugin, parts):
            report_hidden_text(row.id, files.read_text(path) or "", path, None, findings)
    except UNREADABLE as error:
        findings.unreadable(folder, error, row.id)
        return
    for name in _CODE_FILES:  # the inventory passes over one that is broken
        try:
            plugin.read_json(name)
        except UNREADABLE as error:
            findings.unreadable(folder / name, error, row.id)
    own_description = as_text((plugin.own_manifest or {}).get("description")) or ""
    report_hidden_text(row.id, own_description, folder / MANIFEST, 1, findings)


def report_code(row: PluginUse, findings: Findings) -> None:
    if row.code:
        kinds = [code.kind for code in row.code]
        counts = ", ".join(plural(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
        fix = f"Review it with `mkt details {quote(row.id)}`."
        findings.add(Fault.of("runs-code", row.id, f"It has {counts}.", fix), row.file, row.line)


def report_hidden_text(
    plugin: str, text: str, file: object, line: int | None, findings: Findings
) -> None:
    """Without `line`, the text is the whole file."""
    if text.isascii():
        return
    text = re.sub(_FLAG, "", text.removeprefix("\ufeff"))
    if first := _HIDDEN.search(text):
        message = (
            f"It holds text that a reviewer cannot see, starting with U+{ord(first[0][0]):04X}."
        )
        fix = f"Have its publisher remove it, or run `mkt disable {quote(plugin)}`."
        line = line or text.count("\n", 0, first.start()) + 1
        findings.add(Fault.of("hidden-text", plugin, message, fix), file, line)


def verify(
    plugin: str, folder: Path, receipt: Receipt | None, pin: PluginPin | None, findings: Findings
) -> None:
    """Against mkt's receipt, which can name the files, and against the lock's hash."""
    actual = fingerprint_folder(folder, receipt.files if receipt else {})
    if receipt and (difference := compare(receipt.files, actual)):
        message = "Since it was installed: " + "; ".join(
            f"{how} {', '.join(paths[:5])}" + f" and {len(paths) - 5} more" * (len(paths) > 5)
            for how, paths in difference._asdict().items()
            if paths
        )
    elif pin and content_hash(actual) != pin.hash:
        message = "Its files are not the ones that the lock pins"
    else:
        return
    fix = f"Run `mkt verify --repair {quote(plugin)}`."
    findings.add(Fault.of("content-modified", plugin, f"{message}.", fix), folder, None)


def skills_folder_plugins(folder: Path, scope: str, findings: Findings) -> Iterator[PluginUse]:
    """Plugins that are kept among the skills. They have no marketplace and no record."""
    try:
        children = [child for child in files.children(folder) if os.path.exists(child / MANIFEST)]
    except OSError as error:
        findings.unreadable(folder, error)
        return
    for child in children:
        plugin, file = inert(f"{child.name}@skills-dir"), inert(str(child / MANIFEST))
        row = PluginUse(plugin, scope, file, 1, setting=True, installed=True)
        inspect(row, child, {}, findings)
        report_code(row, findings)
        yield row


def _code(part: Component) -> Code:
    command = MASK if part.name.endswith(" (headers)") else masked_command(part.command or "")
    return Code(part.kind, inert(part.name), command)


def _instruction_files(plugin: Plugin, parts: list[Component]) -> list[Path]:
    """With the pages beside a skill, which it has Claude read."""
    paths = [path for part in parts if part.kind in _INSTRUCTIONS for path in part.files]
    for folder in [os.path.dirname(path) for path in paths if path.endswith("/SKILL.md")]:
        pages = trees.find(plugin.folder / folder, ".md")
        paths += [os.path.relpath(page, plugin.folder) for page in pages]
    targets = map(plugin.inside, dict.fromkeys(paths))
    return [target for target in targets if target and target.is_file()]
