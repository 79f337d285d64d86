"""Tagging a plugin's release, so that version ranges can find it."""

import os
from pathlib import Path
from typing import NamedTuple

from marketplace.authoring.validate.catalog import listed_entries
from marketplace.authoring.validate.run import validate
from marketplace.model import ranges
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, as_text, present
from marketplace.model.sources import CATALOG_PATH
from marketplace.ops.change import Outcome, Result
from marketplace.state.plugin import MANIFEST, Plugin
from marketplace.system import files, process

_TIMEOUT = 120


class Request(NamedTuple):
    path: Path  # a plugin's folder, or its plugin.json
    force: bool
    message: str | None
    push: bool
    remote: str
    dry_run: bool


class _Repository:
    def __init__(self, folder: Path) -> None:
        if not (program := process.which("git")):
            raise MktError("git_missing", "`mkt tag` needs the git program on PATH.")
        self._program, self._folder = program, folder

    def run(self, *words: str) -> process.Finished:
        env = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        return process.run([self._program, *words], cwd=self._folder, timeout=_TIMEOUT, env=env)

    def output(self, *words: str) -> str:
        if not (done := self.run(*words)).ok:
            raise MktError("git_failed", f"`git {words[0]}` failed: {done.errors.strip()}")
        return done.output.rstrip("\n")

    def resolve(self, ref: str) -> str:
        """Empty if there is no such ref."""
        return self.run("rev-parse", "--quiet", "--verify", ref).output.strip()


def tag(request: Request) -> Outcome:
    folder = request.path.parents[1] if request.path.match(MANIFEST) else request.path
    warnings = _validation_warnings(folder)
    git = _Repository(folder)
    top = Path(git.output("rev-parse", "--show-toplevel"))
    if not (commit := git.resolve("HEAD")):
        raise MktError("no_commit", f"The repository at {top} has no commit to tag.")
    name = as_object(Plugin(folder, {}).own_manifest)["name"]
    catalog, entry = _find_entry(folder, top)
    version = _version(Plugin(folder, entry), catalog)
    if (listed := entry.get("name", name)) != name:
        warnings.append(f'The catalog calls it "{listed}", so ranges will not find this tag.')
    label = ranges.tag_prefix(name) + version
    if label.startswith("-") or not git.run("check-ref-format", f"refs/tags/{label}").ok:
        raise MktError("error_validation", f'Git allows no tag "{label}". Rename the plugin.')
    if not request.force:
        _require_committed(git, folder, *filter(None, [catalog]))
        if git.resolve(f"refs/tags/{label}"):
            advice = "Raise the version, or pass --force to move the tag."
            raise MktError("tag_exists", f"The tag {label} exists. {advice}")
    message = (request.message or "").replace("%s", version) or f"{name} {version}"
    if not request.dry_run:
        _create(git, request, label, message)
    actions = [{"action": "tag", "tag": label, "commit": commit, "message": message}]
    actions += [{"action": "push", "tag": label, "remote": request.remote}] * request.push
    fields = present(plugin=name, version=version, tag=label, commit=commit)
    fields |= present(catalog=catalog and str(catalog), changed=True, actions=actions)
    return Outcome(Result(_lines(request, label, commit), fields), [], warnings)


def _validation_warnings(folder: Path) -> list[str]:
    if not (folder / MANIFEST).exists():
        raise MktError("not_found", f"{folder} has no {MANIFEST}. Name a plugin's folder.")
    verdict = validate(folder / MANIFEST)
    if not verdict.success:
        lines = [line for report in verdict.reports if report.errors for line in report.lines()]
        raise MktError("error_validation", "\n".join(["The plugin is not valid.", *lines]))
    return [
        f"{os.path.relpath(report.file, folder)}: {found.path}: {found.message}"
        for report in verdict.reports
        for found in report.warnings
    ]


def _find_entry(folder: Path, top: Path) -> tuple[Path | None, JsonObject]:
    """The nearest catalog of the repository that lists this folder, and that entry."""
    for root in (parent for parent in (folder, *folder.parents) if parent.is_relative_to(top)):
        data = files.read_object(root / CATALOG_PATH, "manifest_invalid") or {}
        for entry in map(as_object, listed_entries(data)):
            source = as_text(entry.get("source"))
            if source and Path(os.path.normpath(root / source)) == folder:
                return root / CATALOG_PATH, entry
    return None, {}


def _version(plugin: Plugin, catalog: Path | None) -> str:
    version, listed = plugin.version, as_text(plugin.entry.get("version"))
    if not version:
        raise MktError("version_missing", f'Set "version" in {plugin.folder / MANIFEST}.')
    if listed and listed != version:
        message = f"plugin.json says {version}, but {catalog} says {listed}. Make them agree."
        raise MktError("version_mismatch", message)
    if not ranges.is_version(version):
        message = f'"{version}" is not a semantic version, so no range could select its tag.'
        raise MktError("version_invalid", message)
    return version


def _require_committed(git: _Repository, *paths: Path) -> None:
    pathspecs = (f":(literal){path}" for path in paths)
    if changes := git.output("status", "--porcelain", "--untracked-files=normal", "--", *pathspecs):
        advice = "The tag would miss these changes. Commit them, or pass --force."
        raise MktError("uncommitted_changes", f"{advice}\n{changes}")


def _create(git: _Repository, request: Request, label: str, message: str) -> None:
    """A failed push takes the tag back, so that the same command can be run again."""
    ref, force = f"refs/tags/{label}", ["--force"] * request.force
    previous = git.resolve(ref)
    git.output("tag", "--annotate", *force, f"--message={message}", "--", label, "HEAD")
    try:
        if request.push:
            git.output("push", *force, "--no-follow-tags", "--", request.remote, ref)
    except BaseException:
        git.output("update-ref", *([ref, previous] if previous else ["-d", ref]))
        raise


def _lines(request: Request, label: str, commit: str) -> list[str]:
    created, pushed = ("Would create", "Would push") if request.dry_run else ("Created", "Pushed")
    by_hand = f"git push {'--force ' * request.force}{request.remote} refs/tags/{label}"
    return [
        f"{created} tag {label} at {commit[:12]}.",
        f"{pushed} it to {request.remote}." if request.push else f"To publish it: {by_hand}",
    ]
