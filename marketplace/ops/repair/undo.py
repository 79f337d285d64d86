"""`undo`: the last change's journal, applied as a change of its own."""

from collections.abc import Iterator

from marketplace.model import clock
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.ops.change import Result
from marketplace.ops.editing.removing import require_optional
from marketplace.state.configuration import Configuration
from marketplace.state.leases import is_in_use
from marketplace.state.places import Places
from marketplace.transaction import journal
from marketplace.transaction.rehearsal import Rehearsal
from marketplace.transaction.since import Since
from marketplace.transaction.steps import Move, Step, WriteFile


def history(places: Places) -> list[JsonObject]:
    return [
        {key: entry.header[key] for key in ("id", "time", "command")}
        for entry in journal.undoable(places)
    ]


def undo(config: Configuration) -> Result:
    places = config.places
    if config.rolled_back and not config.rolled_back.startswith("mkt undo"):
        return Result(["The last change had been interrupted, and is now rolled back."], {})
    entries = journal.undoable(places)
    if not entries:
        return Result(["Nothing to undo."], {})
    last = entries[0]
    config.text(last.change.journal)  # so that two undos at once cannot both take it
    steps = _reachable(config, last.inverse())
    since = Since(last, steps)
    if problems := since.obstacles():
        message = f"Cannot undo `{last.command}`: {'; '.join(problems)} since."
        raise MktError("conflict", f"{message} Nothing was changed.")
    after = _state_after(places, since.rehearsal)
    _require_allowed(config, after)
    config.midway += [
        *_sparing_loaded_folders(config, steps),
        *_data_made_since(config, after, steps),
    ]
    config.midway.append(Move(last.change.journal, last.change.folder / "undone.json"))
    return Result(
        [f"Undid `{last.command}`.", *_effects(config, after)],
        {"undone": last.command},
        "Undo it?",
        undoable=False,
    )


def _reachable(config: Configuration, steps: list[Step]) -> list[Step]:
    kept = []
    for step in steps:
        folder = step.file.parent
        if folder.name == ".claude" and not folder.parent.is_dir():
            config.warn(f"The project {folder.parent} is gone, so its settings are not restored.")
        elif step.file.name == ".orphaned_at" and not folder.is_dir():
            config.warn(f"{folder} has been cleaned away. `mkt doctor --fix` fetches it again.")
        else:
            kept.append(step)
    return kept


def _state_after(places: Places, rehearsal: Rehearsal) -> Configuration:
    after = Configuration(places)
    written = {op.file: op.text for op in rehearsal.operations if isinstance(op, WriteFile)}
    for document in (after.registry, after.records):
        if document.path in written:
            try:
                document.rebuild(written[document.path] or document.blank)
            except MktError as damage:  # undoing a repair brings it back, as asked
                document.problem = damage
    return after


def _require_allowed(config: Configuration, after: Configuration) -> None:
    if any(d.problem for c in (config, after) for d in (c.registry, c.records)):
        return
    now, later = config.registry.labels(), after.registry.labels()
    for name, source in after.registry.sources().items():
        if later[name] != now.get(name):
            config.policy.check(source)
    for record in config.records.all():
        if not after.records.has(record.plugin):
            require_optional(config, record.plugin)


def _effects(config: Configuration, after: Configuration) -> list[str]:
    if config.records.problem or after.records.problem:
        return []
    now, later = (
        {f"{r.plugin} {r.version} ({r.scope})" for r in c.records.all()} for c in (config, after)
    )
    return [f"  - {gone}" for gone in sorted(now - later)] + [
        f"  + {back}" for back in sorted(later - now)
    ]


def _sparing_loaded_folders(config: Configuration, steps: list[Step]) -> Iterator[Step]:
    refilled = {step.target for step in steps if isinstance(step, Move)}
    for step in steps:
        in_cache = isinstance(step, Move) and config.places.cache in step.file.parents
        if in_cache and step.file not in refilled and is_in_use(step.file):
            yield WriteFile(
                step.file / ".orphaned_at", clock.epoch_milliseconds(), None, optional=True
            )
        else:
            yield step


def _data_made_since(
    config: Configuration, after: Configuration, steps: list[Step]
) -> Iterator[Step]:
    """A renamed plugin may have made its first data under the new name."""
    if config.records.problem or after.records.problem:
        return
    returning = {r.plugin for r in after.records.all() if not config.records.has(r.plugin)}
    leaving = {r.plugin for r in config.records.all() if not after.records.has(r.plugin)}
    for new in leaving:
        namesakes = [old for old in returning if old.name == new.name] or list(returning)
        data = config.places.data(new)
        if namesakes and data.exists() and all(step.file != data for step in steps):
            if len(namesakes) > 1:
                config.warn(f"{new} has made data since the rename. It stays in {data}.")
            else:
                yield Move(data, config.places.data(namesakes[0]))
