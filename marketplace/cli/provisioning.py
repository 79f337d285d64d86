"""What `sync`, `lock` and `seed` share."""

import click

from marketplace.cli import options
from marketplace.cli.options import Call
from marketplace.model.lockfile import Lock
from marketplace.model.text import plural

BASELINE = click.option(
    "--from", "baseline", type=options.FILE, help="A settings-shaped file, for user scope."
)
LEAN = click.option(
    "--lean", is_flag=True, help="Fetch only the catalogs and these plugins, for CI and images."
)
LOCKABLE = options.scope(
    None, choices=("project", "user", "managed"), help="Whose settings.  [default: project]"
)


def require_one_scope(call: Call, scope: str | None) -> None:
    if call.baseline and scope not in (None, "user"):
        raise options.usage("--from applies to user scope.")


def counts(lock: Lock) -> str:
    return (
        f"{plural(len(lock.plugins), 'plugin')} and {plural(len(lock.marketplaces), 'marketplace')}"
    )
