"""Shell completion, with the names of plugins and marketplaces."""

from collections.abc import Callable, Iterable
from pathlib import Path

import click

from marketplace.model.errors import MktError
from marketplace.state import variables
from marketplace.state.installation import Installation
from marketplace.state.places import Places

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completer(names: Callable[[Installation], Iterable[object]]) -> Completer:
    def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
        variables.adopt()
        try:
            found = set(map(str, names(Installation(Places.from_environment(), Path.cwd()))))
        except (MktError, OSError):
            return []
        # A shell would expand what a hostile name holds.
        plain = (n for n in found if all(c.isalnum() or c in "@._-" for c in n))
        return sorted(name for name in plain if name.startswith(incomplete))

    return complete


def _offered(installation: Installation) -> Iterable[object]:
    from marketplace.diagnose.marketplaces import offered  # nearly every command loads this module

    return offered(installation)


AVAILABLE = _completer(_offered)
INSTALLED = _completer(lambda here: [*here.records.plugins, *here.mentioned_plugins()])
MARKETPLACES = _completer(Installation.marketplace_names)
