"""`policy check`."""

from pathlib import Path

import click

from marketplace.cli import options
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, report
from marketplace.model.jsontext import present
from marketplace.ops.policy_check import policy_check
from marketplace.state import managed
from marketplace.state.installation import Installation
from marketplace.state.places import Places


@click.command()
@click.argument("source")
@click.option("--name", help="Also judge this marketplace name.")
@click.option(
    "--policy",
    type=click.Path(exists=True, path_type=Path),
    help="Judge by this file, not the machine's policy.",
)
@options.shared(checks=True)
def check(call: Call, source: str, name: str | None, policy: Path | None) -> int:
    """Say, offline, whether a marketplace would be accepted.

    SOURCE is typed as for `marketplace add`, or is a source object in JSON.

    \b
    Example:
      mkt policy check acme/tools --name tools --policy next.json
    """
    documents = managed.documents_at(policy) if policy else None
    installation = Installation(Places.from_environment(), Path.cwd(), managed_documents=documents)
    typed, refusal = policy_check(installation, source, name)
    fields = present(source=typed.to_json() if typed else None, allowed=not refusal)
    wording = Wording([f"{typed} is allowed."], fields)
    if refusal:
        fields |= {"reason": refusal.code} | refusal.fields
        wording = Wording([refusal.message], fields, failure=refusal.code)
    return report(call, wording, installation.warnings)
