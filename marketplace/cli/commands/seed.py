"""`seed`."""

from functools import partial
from pathlib import Path

import click

from marketplace.cli import changing, options, provisioning
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording
from marketplace.model.lockfile import Lock
from marketplace.ops import seed as op


@click.command()
@click.argument("folder", type=click.Path(resolve_path=True, path_type=Path))
@provisioning.LOCKABLE
@provisioning.BASELINE
@provisioning.LEAN
@options.shared(changes=True, fetches=True, seeks_lock=True)
def seed(call: Call, folder: Path, scope: str | None) -> int:
    """Build a folder that provisions machines with no network."""
    provisioning.require_one_scope(call, scope)

    def word(index: Lock, is_done: bool) -> Wording:
        plugins, marketplaces = sorted(map(str, index.plugins)), sorted(index.marketplaces)
        fields = {"seed": str(folder), "plugins": plugins, "marketplaces": marketplaces}
        verb = "holds" if is_done else "would hold"
        return Wording([f"{folder} {verb} {provisioning.counts(index)}."], fields)

    return changing.run(call, partial(op.seed, target=folder, scope=scope or "project"), word)
