"""A source, as typed after --marketplace."""

from marketplace.cli.options import Call
from marketplace.cli.reporting import installation_for
from marketplace.model.errors import MktError
from marketplace.model.sources import Source
from marketplace.model.typed import as_typed, is_source
from marketplace.resolve.admission import typed_source


def marketplace_source(call: Call, text: str | None) -> Source | None:
    """People also try the name of one that they have."""
    if text is None:
        return None
    if not is_source(text) and (known := installation_for(call).known_source(text)):
        advice = f"For {text}, type `--marketplace {as_typed(known)}`."
        raise MktError("invalid_source", f"--marketplace takes a source, not a name. {advice}")
    return typed_source(text)
