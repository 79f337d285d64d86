"""Whether an install is what its pin says, laid out so that it stays that way."""

from collections.abc import Iterator

from marketplace.content.marketplace import Marketplace
from marketplace.diagnose.problems import Effect, Problem, of_plugin
from marketplace.model.ids import MANAGED
from marketplace.model.lockfile import PluginPin
from marketplace.model.policy import Policy
from marketplace.model.sources import Remote
from marketplace.state.fingerprints import source_hashes
from marketplace.state.places import Places
from marketplace.state.receipts import has_hash, has_own_folder, receipt_of
from marketplace.state.records import Record

OVERRIDDEN = (
    "Managed settings name its marketplace, so Claude Code takes its entry from that one's copy, "
    "and on a reload its files. They differ from its pin."
)
REALIGN = "Run `mkt sync`; if no one state of the copy serves every pin, upgrade the older ones."


def is_at_pin(places: Places, record: Record, pin: PluginPin) -> bool:
    receipt = receipt_of(places, record)
    if not receipt or record.damage or not record.folder.is_dir():
        return False
    is_same = (receipt.hash, record.version, record.commit) == (pin.hash, pin.version, pin.commit)
    # Each start takes a new snapshot for a managed install, so only its copy can hold that one.
    survives_reload = record.survives_reload or record.slot == MANAGED
    is_held = has_own_folder(places, record, receipt) and survives_reload
    return is_same and is_held and pin.entry in (None, receipt.declares)


def pin_problems(places: Places, record: Record, pin: PluginPin) -> Iterator[Problem]:
    if not has_hash(record.folder, receipt_of(places, record), pin.hash):
        other = "other content" if record.version == pin.version else pin.version
        cause = f"The {record.slot} has {record.version}, but the pin in force here is {other}."
        found = of_plugin(
            record.plugin, "pin-not-in-effect", record.folder, cause, "Run `mkt sync`."
        )
        yield found._replace(effect=Effect.IMPAIRS)


def overrides_pin(policy: Policy, copy: Marketplace, name: str, pin: PluginPin) -> bool:
    if not isinstance(copy.source, Remote) or not policy.vouches_for(copy.name, copy.source):
        return False
    entry, folder = copy.catalog.entries.get(name), copy.folder_of(name)
    if entry and pin.entry not in (None, entry.declares):
        return True
    if not folder or not folder.is_dir() or pin.commit == copy.commit:
        return False
    return pin.hash not in source_hashes(folder, copy.root)
