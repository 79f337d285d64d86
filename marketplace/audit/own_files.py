"""Hidden text in a repository's own commands, agents, skills and hooks."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from marketplace.audit.findings import Findings
from marketplace.content.risks import hidden_text_in
from marketplace.model.manifest import MANIFEST

_NOT_ITS_OWN = ("worktrees", "node_modules", ".git")
_FIX = "Open it in an editor that shows such characters, and take them out."


def search_hidden_text(project: Path, names: Collection[str], findings: Findings) -> None:
    """`names` are in its .claude folder."""
    folder = project / ".claude"
    for path in _files(project, [f"{folder}/{name}" for name in names], findings):
        relative = os.path.relpath(path, project).replace(os.sep, "/")
        for risk in hidden_text_in(project, relative):
            findings.add_risk(risk, relative, project / relative, risk.line, _FIX)


def _files(project: Path, pending: list[str], findings: Findings) -> Iterator[str]:
    """Links are followed within the project. A plugin among the skills is searched as a plugin."""
    inside, seen = os.path.join(os.path.realpath(project), ""), set()
    for path in pending:
        real = os.path.realpath(path)
        if real in seen or not real.startswith(inside) or os.path.basename(path) in _NOT_ITS_OWN:
            continue
        seen.add(real)
        is_skill = Path(path).parent == project / ".claude/skills"
        if os.path.isfile(path):
            yield path
        elif os.path.isdir(path) and not (is_skill and os.path.exists(f"{path}/{MANIFEST}")):
            try:
                pending += (f"{path}/{name}" for name in sorted(os.listdir(path)))
            except OSError as error:
                findings.unreadable(path, error)
