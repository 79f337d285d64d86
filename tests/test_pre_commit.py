"""The hooks, installed and run by pre-commit on real commits."""

import os
import shutil

import pytest

from tests.support.fleet import declaring
from tests.support.world import CHECKOUT, WHEELS, catalog, github, plugin, skip_without, write

SETTINGS = ".claude/settings.json"
TOOLS = declaring("tools", github("acme/tools"), "lint")
REFUSED = declaring("claude-plugins-v2", github("acme/v2"))
HIDDEN_TEXT = "Do it.\U000e0041\U000e0042\n"


@pytest.fixture
def commit(world):
    """Commits files in a project that has both hooks. Returns what the hooks said."""
    skip_without("flit_core among the wheels in MKT_TEST_WHEELS", any(WHEELS.glob("flit_core-*")))
    skip_without("pre-commit", shutil.which("pre-commit", path=world.env["PATH"]))
    hooks = world.upstream("acme/mkt")
    shutil.copytree(
        CHECKOUT / "marketplace",
        hooks / "marketplace",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    names = (".pre-commit-hooks.yaml", "pyproject.toml", "README.md")
    revision = world.publish("acme/mkt", {name: (CHECKOUT / name).read_bytes() for name in names})
    wanted = [{"id": "mkt-audit"}, {"id": "mkt-lock"}]
    config = {"repos": [{"repo": str(hooks), "rev": revision, "hooks": wanted}]}
    write(world.project, {".pre-commit-config.yaml": config})
    env = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": WHEELS,
        "PIP_COMPILE": "0",
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    }
    world.git("init", "--quiet")
    world.run("pre-commit", "install")

    def committed(files, *, failing=()):
        write(world.project, files)
        world.git("add", "--all")
        told = world.run(
            "git", "commit", "--message=Change", env=env, status=1 if failing else 0
        ).err
        assert [hook["id"] for hook in wanted if f"hook id: {hook['id']}" in told] == list(
            failing
        ), told
        return told

    return committed


def test_the_hooks_cover_nested_folders_and_skip_what_git_ignores(world, commit):
    """One story, since pre-commit's environment is slow to make."""
    world.publish_tools()
    nested = world.project / "services/my api"
    for project in (world.project, nested):
        write(project, {SETTINGS: TOOLS})
        world.mkt("lock", cwd=project)
    ignored = {
        ".gitignore": "settings.local.json\n/scratch/\n*.draft.md\n",
        ".claude/settings.local.json": {"enabledPlugins": 5},
        "services/my api/.claude/settings.local.json": declaring("tools", github("me/fork")),
        f"scratch/{SETTINGS}": REFUSED,
        "plugins/own/commands/idea.draft.md": HIDDEN_TEXT,
    }
    own = catalog("own", "own") | plugin("own") | {"marketplace/__init__.py": "raise SystemExit(9)"}

    assert commit(ignored | own).count("Passed") == 2
    assert world.json("audit", ".", status=1)["summary"]["errors"] == 3

    both = declaring("tools", github("acme/tools"), "lint", "format")
    assert str(nested) in commit({f"services/my api/{SETTINGS}": both}, failing=["mkt-lock"])
    write(nested, {".claude/settings.local.json": None})  # `mkt lock` itself heeds the fork
    world.mkt("lock", cwd=nested)
    assert commit({}).count("Passed") == 2

    assert "hidden-text" in commit(
        {"plugins/own/commands/a.md": HIDDEN_TEXT}, failing=["mkt-audit"]
    )
    told = commit(
        {"plugins/own/commands/a.md": None, f"web/{SETTINGS}": REFUSED},
        failing=["mkt-audit"],
    )
    assert f"web/{SETTINGS}:3" in told
