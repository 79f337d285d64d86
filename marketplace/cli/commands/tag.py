"""`tag`."""

from pathlib import Path

import click

from marketplace.authoring import tag as op
from marketplace.cli import options
from marketplace.cli.options import Call
from marketplace.cli.reporting import Wording, report
from marketplace.model.jsontext import present


@click.command()
@click.argument(
    "path", type=click.Path(exists=True, resolve_path=True, path_type=Path), default="."
)
@click.option("-f", "--force", is_flag=True, help="Ignore uncommitted changes; move the tag.")
@click.option("-m", "--message", help="The tag's message; %s stands for the version.")
@click.option("--push", is_flag=True, help="Push the tag.")
@click.option("--remote", default="origin", show_default=True, help="Where to push it.")
@options.shared(changes=True)
def tag(call: Call, path: Path, force: bool, message: str | None, push: bool, remote: str) -> int:
    """Tag a plugin's release as NAME--vVERSION.

    \b
    Examples:
      mkt tag plugins/lint --dry-run
      mkt tag --push -m "Release %s"
    """
    release = op.prepare(path, message, force=force)
    if not call.dry_run:
        op.create(release, remote if push else None, force=force)
    label, commit = release.tag, release.commit
    created, pushed = ("Would create", "Would push") if call.dry_run else ("Created", "Pushed")
    lines = [f"{created} tag {label} at {commit[:12]}."]
    actions = [{"action": "tag", "tag": label, "commit": commit, "message": release.message}]
    if push:
        lines.append(f"{pushed} it to {remote}.")
        actions.append({"action": "push", "tag": label, "remote": remote})
    else:
        lines.append(
            f"To publish it: git push {'--force ' if force else ''}{remote} refs/tags/{label}"
        )
    fields = present(plugin=release.plugin, version=release.version, tag=label, commit=commit)
    fields |= present(
        catalog=release.catalog and str(release.catalog), changed=True, actions=actions
    )
    return report(call, Wording(lines, fields), release.warnings)
