"""`marketplace remove`."""

from collections.abc import Iterator

import click

from marketplace.cli import changing, options
from marketplace.cli.completion import MARKETPLACES
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, did, succeeded
from marketplace.model.jsontext import present
from marketplace.ops import marketplace_remove as op
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


@click.command()
@click.argument("name", shell_complete=MARKETPLACES)
@options.scope(None, help="Only this declaration, if another remains.")
@click.option("--keep-data", is_flag=True, help="Keep its plugins' data, options and secrets.")
@options.projects("Also edit this project's committed settings and lock. Repeatable.")
@click.option("--everywhere", is_flag=True, help="Edit those of every known project.")
@options.shared(changes=True, subject=options.marketplace_name)
def remove(call: Call, name: str, scope: str | None, keep_data: bool, everywhere: bool) -> int:
    """Remove a marketplace and its installs, in every project."""

    def word(result: op.Removed | op.Undeclared, is_done: bool) -> Wording:
        fields = {"marketplace": name, "keptData": keep_data}
        if isinstance(result, op.Undeclared):
            holders = ", ".join(map(str, result.still_in)) or "the machine"
            line = f"{did(is_done, 'remove')} {name} from {scope} settings."
            line += f" It stays, as {holders} still has it."
            return Wording([line], fields | {"scope": scope, "uninstalled": [], "leftAlone": []})
        uninstalled = [
            present(pluginId=str(plugin), scope=at, projectPath=project and str(project))
            for plugin, (at, project), _ in result.removals
        ]
        is_lossy = result.was_inline or any(removal.saved for removal in result.removals)
        return Wording(
            [succeeded(is_done, "remove", f"marketplace: {name}"), *_what_goes(result)],
            fields | {"uninstalled": uninstalled, "leftAlone": list(map(str, result.left_alone))},
            f"Remove {name}?" if is_lossy else None,
        )

    def plan(draft: Draft, _: Session) -> op.Removed | op.Undeclared:
        return op.remove(draft, name, scope, keep_data=keep_data, edits_all=everywhere)

    return changing.run(call, plan, word)


def _what_goes(removed: op.Removed) -> Iterator[str]:
    if removed.was_inline:
        yield "  its catalog, which only the settings hold"
    for plugin, slot, saved in removed.removals:
        yield f"  {plugin} ({slot})" + (f", with its {', '.join(saved)}" if saved else "")
    yield from (f"  its declaration in {path}" for path in removed.declared_in)
    if removed.left_alone:
        yield "Other projects still name it. `--project DIR` or `--everywhere` edits these too:"
        yield from (f"  {path}" for path in removed.left_alone)
