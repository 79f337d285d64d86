"""`marketplace add`."""

from functools import partial

import click

from marketplace.cli import changing, options
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, succeeded
from marketplace.ops import marketplace_add as op
from marketplace.resolve.admission import typed_source


@click.command()
@click.argument("source")
@options.scope("user")
@options.sparse
@options.shared(changes=True, fetches=True)
def add(call: Call, source: str, scope: str, sparse: tuple[str, ...]) -> int:
    """Add a marketplace from owner/repo, a URL or a path.

    \b
    Examples:
      mkt marketplace add acme/tools#v2
      mkt marketplace add git@git.example.com:team/tools.git --scope project
      mkt marketplace add acme/monorepo --sparse .claude-plugin plugins
    """

    def word(added: op.Added, is_done: bool) -> Wording:
        name, where = added.marketplace.name, f"declared in {scope} settings"
        line = succeeded(is_done, "add", f"marketplace: {name} ({where})")
        if added.was_there:
            line = f"Marketplace '{name}' already on disk — {where}"
        fields = {"marketplace": name, "scope": scope, "source": added.marketplace.source.to_json()}
        return Wording([line], fields)

    return changing.run(
        call, partial(op.add, source=typed_source(source, sparse), scope=scope), word
    )
