"""`policy check`: the verdict that `marketplace add` would reach, as far as it needs no fetch."""

from typing import NamedTuple

from marketplace.content.marketplace import read_catalog
from marketplace.model.errors import MktError
from marketplace.model.policy import misspellings
from marketplace.model.sources import Inline, Local, Source, storable
from marketplace.resolve.admission import admit_name, admit_typed, typed_source
from marketplace.state.installation import Installation


class Verdict(NamedTuple):
    source: Source | None  # None if what was typed is none
    refusal: MktError | None


def policy_check(installation: Installation, text: str, name: str | None) -> Verdict:
    # A policy that cannot be read is no verdict, so this stays outside the `try`.
    for path, document in installation.managed_documents.items():
        for key, meant in misspellings(document).items():
            installation.warn(f'"{key}" in {path} has no effect. Did you mean {meant}?')
    typed = None
    try:
        source, registered_as = admit_typed(installation, typed := typed_source(text))
        if name is None and isinstance(source, Local) and not registered_as:
            name = read_catalog(source, source.root).name
        elif name is None and isinstance(source, Inline):
            name = source.name
        if name is not None and name != registered_as:
            admit_name(installation, name, storable(source))
    except MktError as error:
        return Verdict(typed, error)
    return Verdict(typed, None)
