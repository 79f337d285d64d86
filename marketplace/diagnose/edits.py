"""Installs whose files are no longer those that mkt put there. Finding out reads every file."""

from collections.abc import Iterable, Iterator

from marketplace.diagnose.plugins import PluginState, has_files
from marketplace.diagnose.problems import Effect, Problem, of_plugin
from marketplace.model.content import compare, is_within
from marketplace.model.manifest import KINDS, MANIFEST
from marketplace.model.text import abridged
from marketplace.state.fingerprints import fingerprint_leniently
from marketplace.state.places import Places
from marketplace.state.receipts import receipt_of

_LOADED_UNASKED = (MANIFEST, "bin", *(kind.default for kind in KINDS))


def edit_problems(places: Places, states: Iterable[PluginState]) -> Iterator[Problem]:
    """What a plugin has written beside its own files counts only where it would be loaded."""
    for state in states:
        record = state.record
        if not record or not state.is_chosen or state.is_in_place or not has_files(record.folder):
            continue
        if not (receipt := receipt_of(places, record)):
            continue
        found = compare(receipt.files, fingerprint_leniently(record.folder, receipt.files))
        added = [p for p in found.added if any(is_within(p, place) for place in _LOADED_UNASKED)]
        if edited := [*found.changed, *found.missing, *added]:
            cause = f"Its files are not as installed: {abridged(edited, 1)}."
            remedy = "Run `mkt verify --repair`."
            problem = of_plugin(state.id, "content-modified", record.folder, cause, remedy)
            yield problem._replace(effect=Effect.IMPAIRS, target=record)
