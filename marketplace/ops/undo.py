"""`undo`: the last change's journal, applied as a change of its own."""

from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, salvage
from marketplace.model.steps import Move, WriteFile
from marketplace.ops.change import Result
from marketplace.state import journal
from marketplace.state.configuration import Configuration
from marketplace.state.journal import Change
from marketplace.state.places import Places
from marketplace.state.rehearsal import Rehearsal


def history(places: Places) -> list[JsonObject]:
    return [
        {key: entry.header[key] for key in ("id", "time", "command")}
        for entry in journal.undoable(places)
    ]


def undo(config: Configuration) -> Result:
    places = config.places
    if config.recovered and "mkt undo" not in config.recovered:
        return Result(["The last change had been interrupted, and is now rolled back."], {})
    entries = journal.undoable(places)
    if not entries:
        return Result(["Nothing to undo."], {})
    last = entries[0]
    config.text(last.change.journal)  # so that two undos at once cannot both take it
    steps = last.inverse()
    rehearsal = Rehearsal(Change.new(places), steps)
    if problems := rehearsal.conflicts or _stranded(config, rehearsal, last.header["time"]):
        listed = "; ".join(problems)
        raise MktError(
            "conflict", f"Cannot undo `{last.command}`: {listed} since. Nothing was changed."
        )
    config.midway += [*steps, Move(last.change.journal, last.change.folder / "undone.json")]
    for step in steps:
        if (
            isinstance(step, WriteFile)
            and step.file.name == ".orphaned_at"
            and not step.file.parent.is_dir()
        ):
            config.warn(
                f"{step.file.parent} has been cleaned away. `mkt doctor --fix` fetches it again."
            )
    line = f"Undid `{last.command}` of {last.header['time']}."
    return Result([line], {"undone": last.command}, "Undo it?", undoable=False)


def _stranded(config: Configuration, rehearsal: Rehearsal, since: str) -> list[str]:
    """Plugins that Claude Code has since installed from a marketplace which would now go."""
    written = {op.file: op.text for op in rehearsal.operations if isinstance(op, WriteFile)}
    if config.registry.path not in written or config.records.problem:
        return []
    leaving = config.registry.view.keys() - salvage(written[config.registry.path] or "").keys()
    return [
        f"{record.plugin} has been installed"
        for record in config.records.all()
        if record.plugin.marketplace in leaving
        and str(record.fields.get("installedAt", "")) > since
    ]
