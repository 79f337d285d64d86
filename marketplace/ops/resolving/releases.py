"""Picking the newest release of a plugin that fits the ranges asked of it, and Claude Code."""

import re
from collections.abc import Callable
from pathlib import Path

from marketplace.model.errors import MktError
from marketplace.ops.resolving.package import Listed, Package, Ranges, Revision, describe_ranges
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.system import process

_MAX_TAGS_TRIED = 20


def best(
    config: Configuration,
    session: Session,
    listed: Listed,
    asked: Ranges,
    fetch: Callable[[Revision], Package],
) -> Package:
    """With ranges a tag comes first; without, the catalog's choice does."""
    problem = None
    if not asked:
        package = fetch(Revision())
        if not (problem := _engine_problem(config, session, package)):
            return package
    from marketplace.model import ranges

    for dependent, text in asked:
        if not ranges.is_range(text):
            raise MktError(
                "dependency_version_conflict",
                f'{dependent} asks for "{text}", which is not a range.',
            )
    remote = listed.repository(session)
    tags = remote.tags(ranges.tag_prefix(listed.id.name)) if remote else {}
    for version in ranges.newest_first(tags, (text for _, text in asked))[:_MAX_TAGS_TRIED]:
        package = fetch(Revision(tags[version], version))
        if not (unfit := _engine_problem(config, session, package)):
            return package
        problem = problem or unfit
    if not problem:
        package = fetch(Revision())
        if not package.fits(asked):
            raise MktError(
                "dependency_version_conflict",
                f"{describe_ranges(asked)}, but it is at {package.release}, "
                f"and no {ranges.tag_prefix(listed.id.name)} tag fits.",
            )
        if not (problem := _engine_problem(config, session, package)):
            return package
    raise MktError("engine_range", problem)


def require_engine(config: Configuration, session: Session, package: Package) -> None:
    if problem := _engine_problem(config, session, package):
        raise MktError("engine_range", problem)


def _engine_problem(config: Configuration, session: Session, package: Package) -> str | None:
    for wanted in package.plugin.engine_ranges:
        from marketplace.model import ranges

        running = session.workspace.once("claude", _claude_version)
        if not ranges.is_range(wanted):
            config.warn(
                f'{package.listed.id} asks for Claude Code "{wanted}", which is not a range.'
            )
        elif not running:
            config.warn(
                f"{package.listed.id} needs Claude Code {wanted}; no `claude` on PATH to ask."
            )
        elif not ranges.satisfies(running, wanted):
            return f"It needs Claude Code {wanted}, and this is {running}."
    return None


def _claude_version() -> str | None:
    program = process.which("claude")
    done = program and process.run([program, "--version"], cwd=Path.cwd(), timeout=20)
    found = re.search(r"\d+\.\d+\.\d+", done.output) if done and done.ok else None
    return found[0] if found else None
