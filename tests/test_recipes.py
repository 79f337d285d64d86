"""The recipes for GitHub Actions, Docker and seeds. No image is built."""

import re
import shutil

import pytest
from ruamel.yaml import YAML

from tests.support.fleet import checkout, declaring
from tests.support.stories import BOTH, locked_project, release, team_project, teammate
from tests.support.world import CHECKOUT, Script, github, plugin, read, skip_without, write

EXAMPLES = CHECKOUT / "examples"
SKILLS = {"near:near", "far:far"}


@pytest.mark.parametrize("workflow", sorted(path.name for path in EXAMPLES.glob("github-*.yml")))
def test_actionlint_accepts_the_workflow(world, workflow):
    skip_without("actionlint", shutil.which("actionlint"))

    assert world.run("actionlint", EXAMPLES / workflow).out == ""


def sync_of(recipe):
    """The command with which a recipe installs a project's plugins."""
    text = (EXAMPLES / recipe).read_text()
    [flags] = re.findall(r"(?:mkt sync|/mkt', 'sync',) ('?--locked.*?)(?:\]|$)", text, re.MULTILINE)
    return ["sync", *re.findall(r"--\w+", flags)]


@pytest.mark.parametrize("recipe", ["Dockerfile", "github-actions.yml", "ansible/provision.yml"])
def test_the_first_start_after_a_recipe_has_every_component_without_cache_or_network(world, recipe):
    team_project(world)
    world.mkt("lock")
    machine = teammate(world)

    machine.mkt(*sync_of(recipe), env={"MKT_CACHE_DIR": machine.root / "cache"})
    shutil.rmtree(machine.root / "cache")
    world.host.fault = "down"

    assert machine.start_claude().commands == SKILLS
    assert machine.claude_loads() == BOTH


@pytest.fixture
def seeded(world):
    """The variable that shows Claude Code a seed of the team's project. The host is then down."""
    team_project(world)
    world.mkt("lock")
    world.mkt("seed", world.root / "seed")
    world.host.fault = "down"
    return {"CLAUDE_CODE_PLUGIN_SEED_DIR": world.root / "seed"}


def test_a_bare_seed_has_no_components_until_the_second_start(world, seeded):
    machine = teammate(world)

    assert machine.start_claude(env=seeded).commands == set()
    assert machine.start_claude(env=seeded).commands == SKILLS


def test_claude_code_can_be_told_to_wait_for_a_bare_seed(world, seeded):
    waiting = seeded | {"CLAUDE_CODE_SYNC_PLUGIN_INSTALL": "1"}

    assert teammate(world).start_claude(env=waiting).commands == SKILLS


@pytest.mark.parametrize("keeps_seed", [True, False])
def test_the_first_start_after_a_sync_from_a_seed_has_every_component(world, seeded, keeps_seed):
    machine = teammate(world)

    machine.mkt("sync", "--locked", "--offline", "--seed", world.root / "seed")
    if not keeps_seed:
        shutil.rmtree(world.root / "seed")

    assert machine.start_claude(env=seeded if keeps_seed else {}).commands == SKILLS
    machine.mkt("sync", "--locked", "--offline", "--check")


def as_on_github(runner, body):
    """Variables for a job, whose `gh pr create` only saves the body."""
    gh = f'#!/bin/sh\nfor last; do :; done\n[ "$2" != create ] || cp "$last" {body}\n'
    write(runner.root, {"bin/gh": Script(gh)})
    return {
        "RUNNER_TEMP": runner.home,
        "GITHUB_STEP_SUMMARY": runner.home / "summary",
        "PATH": f"{runner.root / 'bin'}:{runner.env['PATH']}",
    }


def test_the_weekly_upgrade_proposes_a_change_with_its_text_and_only_then(world):
    steps = YAML(typ="safe").load(EXAMPLES / "github-upgrade.yml")["jobs"]["upgrade"]["steps"]
    release(world, "a", "1.0.0", "a1")
    locked_project(world, world.project, "a")
    runner, body = world.another(), world.root / "body"
    runner.git("clone", "--quiet", world.project, ".")
    env = as_on_github(runner, body)

    runner.run("bash", "-ec", steps[-1]["run"], env=env)
    assert not body.exists()
    release(world, "a", "2.0.0", "a2")
    runner.run("bash", "-ec", steps[-1]["run"], env=env)

    assert "+description: MARK-a2" in body.read_text()
    assert 'version = "2.0.0"' in world.git("show", "mkt-upgrade:.claude/mkt.lock")


def test_the_audit_gate_fails_only_on_what_a_pull_request_adds_and_uploads_no_waived_finding(world):
    skip_without("jq", shutil.which("jq"))
    steps = YAML(typ="safe").load(EXAMPLES / "github-audit.yml")["jobs"]["audit"]["steps"]
    *_, base, gate, sift, upload = steps
    world.git("init", "--quiet", "--initial-branch=main")

    def commit(refused, *, waived=False):
        checkout(world, refused, declaring(f"claude-plugins-{refused}", github("acme/m")))
        if waived:
            waiver = f'[[waive]]\nrule = "name-refused"\npath = "{refused}"\n'
            write(world.project, {".github/mkt.toml": waiver})
        world.git("add", "--all")
        world.git("commit", "--quiet", "--message=Change")

    def play(event):
        """The gate's exit status, and the folders that get an alert."""
        env = {"RUNNER_TEMP": world.home, "GITHUB_EVENT_NAME": event}
        world.run("bash", "-ec", base["run"], env=env)
        status = world.run("bash", "-ec", gate["run"], env=env, status=None).status
        world.run("bash", "-ec", sift["run"], env=env)
        [run] = read(world.home / upload["with"]["sarif_file"].removeprefix("${{ runner.temp }}/"))[
            "runs"
        ]
        places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
        return status, [place["artifactLocation"]["uri"].partition("/")[0] for place in places]

    commit("old")
    assert play("push") == (0, ["old"])
    commit("excused", waived=True)
    assert play("push") == (0, ["old"])
    main = world.git("rev-parse", "HEAD")
    commit("new", waived=True)
    proposed = world.git("rev-parse", "HEAD")
    world.git("switch", "--quiet", "--detach", main)
    world.git("merge", "--quiet", "--no-ff", "--message=Merge", proposed)
    assert play("pull_request") == (1, ["new", "old"])


def test_the_weekly_catalog_update_proposes_what_can_move_and_fails_for_the_rest(world):
    steps = YAML(typ="safe").load(EXAMPLES / "github-catalog.yml")["jobs"]["update"]["steps"]
    for name in ("a", "b"):
        world.publish(f"acme/{name}", plugin(name, at=""))
    world.mkt("catalog", "add", "acme/a", "acme/b", "--vendor", "--name", "ok")
    for words in (["init"], ["add", "--all"], ["commit", "--message=Curate"]):
        world.git(*words)
    runner, body = world.another(), world.root / "body"
    runner.git("clone", "--quiet", world.project, ".")
    env = as_on_github(runner, body)

    runner.run("bash", "-ec", steps[-1]["run"], env=env)
    assert not body.exists()
    world.publish("acme/a", {".gitignore": "built", "built": "By upstream"})
    shutil.rmtree(world.upstream("acme/b"))
    runner.run("bash", "-ec", steps[-1]["run"], env=env, status=1)

    assert "+By upstream" in body.read_text() and "b is held back" in body.read_text()
    assert world.git("show", "mkt-catalog:vendored/a/plugin/built") == "By upstream"
