"""`marketplace list`."""

import click

from marketplace.cli import options, output
from marketplace.cli.options import Call
from marketplace.cli.problems import marketplace_status
from marketplace.cli.reporting import installation_for
from marketplace.diagnose.marketplaces import MarketplaceState
from marketplace.diagnose.problems import Effect
from marketplace.model.jsontext import JsonObject, present
from marketplace.ops import marketplace_list as op
from marketplace.state.installation import Installation
from marketplace.system.checkouts import head_commit

_SOURCE_FIELDS = ("source", "repo", "url", "path", "package", "ref", "sparsePaths")


@click.command("list")
@options.shared()
def list_marketplaces(call: Call) -> None:
    """List marketplaces, and those declared but not fetched."""
    installation = installation_for(call)
    rows = [_row(installation, state) for state in op.list_marketplaces(installation)]
    if call.json:
        output.say_json(rows)
    elif rows:
        cells = [
            [r["name"], ",".join(r["scopes"]) or "-", r.get("commit", "-")[:7], r.get("label", "?")]
            for r in rows
        ]
        notes = [[f"! {row['reason']}"] if "reason" in row else [] for row in rows]
        output.table(["MARKETPLACE", "DECLARED", "COMMIT", "SOURCE"], cells, notes)
    else:
        output.say(["No marketplaces are added. Try `mkt marketplace add OWNER/REPO`."])
    output.warn(installation.warnings)


def _row(installation: Installation, state: MarketplaceState) -> JsonObject:
    row: JsonObject = {"name": state.name, "source": "unknown"}
    if state.source:
        row |= {
            key: value for key, value in state.source.to_json().items() if key in _SOURCE_FIELDS
        }
        row["label"] = str(state.source)
    if known := state.registration:
        row |= present(installLocation=str(known.location), commit=head_commit(known.location))
        row |= present(lastUpdated=known.last_updated)
    scopes = dict.fromkeys(declared.scope for declared in installation.declarations(state.name))
    row |= {"registered": bool(known), "scopes": list(scopes), "status": "ok"}
    if problem := next((p for p in state.problems if p.effect is not Effect.NONE), None):
        row |= {"status": marketplace_status(problem), "reason": problem.message}
    return row
