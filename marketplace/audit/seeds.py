"""A seed: the plugins that an image or an offline machine gets from it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from marketplace.audit import contents
from marketplace.audit.findings import UNREADABLE, Findings
from marketplace.audit.inventory import PluginUse
from marketplace.audit.masking import inert
from marketplace.content.catalog import NO_ENTRY, Entry
from marketplace.content.marketplace import read_marketplace
from marketplace.diagnose.contents import read_contents
from marketplace.model.errors import MktError
from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock, PluginPin
from marketplace.state.fingerprints import has_lost_links, possible_hashes
from marketplace.state.installation import read_lock
from marketplace.state.places import Places
from marketplace.state.receipts import read_receipt
from marketplace.state.registry import Registry
from marketplace.state.seeds import INDEX
from marketplace.system import files


def seeded_rows(seed: Places, findings: Findings, *, verifies: bool) -> Iterator[PluginUse]:
    """Claude Code goes by the folders, so one that the index lacks counts too."""
    try:
        index = read_lock(seed.root / INDEX) or Lock()
    except UNREADABLE as error:
        findings.unreadable(seed.root / INDEX, error)
        index = Lock()
    indexed = {seed.plugin(name, pin.version): (name, pin) for name, pin in index.plugins.items()}
    entries = _entries(seed)
    for folder in dict.fromkeys([*indexed, *_folders(seed)]):
        name, pin = indexed.get(folder) or (PluginId(folder.parts[-2], folder.parts[-3]), None)
        row = PluginUse(inert(str(name)), "seed", inert(str(folder)), None, None, installed=True)
        try:
            _describe(row, seed, folder, pin, entries.get(name, NO_ENTRY), findings)
            if verifies and pin:
                contents.verify(row.id, folder, read_receipt(seed, folder), pin, findings)
        except UNREADABLE as error:
            findings.unreadable(folder, error, row.id)
        yield row


def _folders(seed: Places) -> Iterator[Path]:
    for marketplace in files.children(seed.cache):
        for plugin in files.children(marketplace):
            yield from filter(Path.is_dir, files.children(plugin))


def _entries(seed: Places) -> dict[PluginId, Entry]:
    """What cannot be read is reported with the seed's marketplaces."""
    found, registry = dict[PluginId, Entry](), Registry(seed)
    for name, source in {} if registry.fault else registry.sources().items():
        with suppress(MktError):
            listed = read_marketplace(source, seed.marketplace(name)).catalog.entries
            found |= {PluginId(key, name): entry for key, entry in listed.items()}
    return found


def _describe(
    row: PluginUse,
    seed: Places,
    folder: Path,
    pin: PluginPin | None,
    entry: Entry,
    findings: Findings,
) -> None:
    receipt = read_receipt(seed, folder)
    if receipt and receipt.listing:
        entry = Entry(receipt.listing)
    row.version, row.commit = inert(pin.version if pin else folder.name), pin and pin.commit
    possible = [*([pin.hash] if pin else []), *possible_hashes(folder)]
    row.set_hashes(possible, is_known=bool(pin) or not has_lost_links(folder))
    if entry is not NO_ENTRY:
        contents.describe_entry(row, entry)
    read = read_contents(PluginId.parse(row.id), folder, entry, lambda: None)
    contents.inspect(row, *read, findings)
