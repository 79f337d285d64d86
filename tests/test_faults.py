"""Kills, write errors, full disks, Ctrl-C and races."""

import itertools
import json
import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.support.stories import (
    OPTIONS,
    REFUSED,
    SECRET,
    refused_inline_marketplace,
    team_project,
    timeless,
)
from tests.support.world import (
    MKT,
    UNSHARE,
    can_mount,
    catalog,
    plugin,
    read,
    skip_without,
    tree,
    write,
)

SABOTEUR = Path(__file__).parent / "support/saboteur"


def busy_machine(world):
    world.publish(
        "acme/m",
        catalog("m", "app", "lib", "bystander")
        | plugin("app", dependencies=["lib"], userConfig=OPTIONS)
        | plugin("lib")
        | plugin("bystander"),
    )
    write(world.config, {"settings.json": {"model": "mine"}})
    world.mkt("install", "app", "--marketplace", "acme/m", "--config", f"token={SECRET}")
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    write(world.plugins, {"data/app-m/db": "precious"})


def then(*lines):
    def prepare(world):
        busy_machine(world)
        for line in lines:
            line(world) if callable(line) else world.mkt(*line.split())

    return prepare


def new_content(world):
    world.publish("acme/m", {"plugins/app/new": "new"} | plugin("lib", "2.0.0"))


CHANGES = {
    "install near far --marketplace acme/team -s local": then(team_project),
    "uninstall app": then(),
    "enable app": then("disable app lib"),
    "disable --all": then("install app -s project"),
    "configure app port=3 token=new": then(),
    "prune --yes": then("uninstall app"),
    "update --all": then(new_content),
    "marketplace add acme/team": then(team_project),
    "marketplace update": then(new_content),
    "marketplace remove m": then(),
    "marketplace set-source m acme/m#main": then(),
    f"marketplace rename {REFUSED} acme": refused_inline_marketplace,
    "migrate --yes": then(
        lambda w: w.publish(
            "acme/m",
            catalog("m", "lib", {"name": "new", "source": "./plugins/app"}, renames={"app": "new"}),
        )
    ),
    "sync --locked": then(team_project, "lock"),
    "lock": then(team_project),
    "seed seeded": then(team_project),
    "verify --repair": then(lambda w: write(w.cached("app@m"), {"extra": ""})),
    "doctor --fix": then(
        lambda w: shutil.rmtree(w.cached("app@m")), lambda w: w.registry.write_text("")
    ),
    "undo --yes": then("clean --all", "marketplace remove m"),
    "clean --all": then("uninstall app"),
}


def content(folder):
    return {
        path: data for path, data in tree(folder).items() if not path.startswith(".orphaned_at")
    }


def assert_nothing_is_torn(world, versions):
    """Whatever was readable still is, and every folder in the cache is some whole version."""
    for path, (data, _) in world.snapshot().items():
        if path.endswith(".json") and data:
            json.loads(data)
    for folder in world.plugins.glob("cache/*/*/*"):
        assert content(folder) in versions
    if world.upstream("acme/tools").exists():
        assert read(world.settings)["model"] == "mine"
        assert world.installed()["lint@tools"] == "1.0.0"


@pytest.mark.parametrize("fault", ["kill", "error"])
@pytest.mark.parametrize("line", CHANGES)
def test_after_a_fault_at_any_step_a_plain_rerun_ends_as_an_undisturbed_run(
    world, tmp_path, line, fault
):
    def cached():
        return [content(folder) for folder in world.plugins.glob("cache/*/*/*")]

    def reset():
        for folder in folders:
            shutil.rmtree(folder)
            shutil.copytree(tmp_path / folder.name, folder)

    CHANGES[line](world)
    folders = [path for path in world.root.iterdir() if path.name in ("home", "project", "other")]
    for folder in folders:
        shutil.copytree(folder, tmp_path / folder.name)
    before, versions = world.snapshot(), cached()
    world.mkt(*line.split())
    expected, versions = timeless(world), versions + cached()

    for step in itertools.count(1):
        reset()
        struck = world.mkt(
            *line.split(), status=None, env={"PYTHONPATH": SABOTEUR, "FAULT": f"{fault}:{step}"}
        )
        if "STRUCK" not in struck.err:
            break
        assert_nothing_is_torn(world, versions)
        if fault == "error":
            assert "No space left on device" in struck.err
            assert line.startswith("clean") or world.snapshot() == before, step
        rerun = world.json(*line.split(), status=None)
        assert rerun.get("failureCode") in (None, "not_installed", "not_configured"), step
        assert timeless(world) == expected, step
        assert not [*world.config.glob("*.lock"), *world.plugins.glob("*.lock")], step
    assert step > 1


def test_a_really_full_disk_changes_nothing_and_says_so(world):
    skip_without("mount namespaces, for a small disk", can_mount())
    world.publish("acme/m", catalog("m", "p") | plugin("p") | {"plugins/p/big": "x" * 100_000})
    script = """
        mount -t tmpfs -o size=$1k tmpfs "$HOME"
        mkdir ~/.claude && echo '{"a": 1}' > ~/.claude/settings.json
        mkt install p --marketplace acme/m >&2 && exit 0
        cd ~/.claude && cat settings.json && find . -type f ! -path '*/mkt/*' && exit 1
    """
    runs = [
        world.run(*UNSHARE, "sh", "-c", script, "sh", size, status=None)
        for size in range(16, 330, 12)
    ]

    failures = [ran for ran in runs if ran.status]
    assert 0 < len(failures) < len(runs)
    assert {ran.out for ran in failures} == {'{"a": 1}\n./settings.json\n'}
    assert [ran.err for ran in failures if "space" not in ran.err] == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_run_at_once_and_leaves_nothing(world, number):
    team_project(world)
    world.mkt("marketplace", "add", "acme/team")
    before = world.snapshot()
    world.host.requests.clear()
    world.host.fault = "stall"

    with world.start(
        MKT, "sync", "--json", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as running:
        while not world.host.requests and running.poll() is None:
            time.sleep(0.01)
        running.send_signal(number)
        out, _ = running.communicate(timeout=20)

    assert (running.returncode, json.loads(out)["failureCode"]) == (130, "interrupted")
    assert world.snapshot() == before
    assert not any((world.plugins / "mkt/staging").iterdir())


def finish(processes):
    for process in processes:
        with process:
            out, err = process.communicate(timeout=120)
            assert process.returncode == 0, out + err


def test_sixteen_installs_at_once_lose_nothing(world):
    names = [f"p{number}" for number in range(16)]
    world.publish(
        "acme/m", catalog("m", *names) | {k: v for name in names for k, v in plugin(name).items()}
    )

    finish([world.start(MKT, "install", name, "--marketplace", "acme/m") for name in names])

    assert world.claude_loads() == {f"{name}@m": "1.0.0" for name in names}
    assert world.json("doctor")["problems"] == []


def test_mixed_commands_race_each_other_and_claude_code(world):
    names = [f"p{number}" for number in range(22)]
    world.publish(
        "acme/m", catalog("m", *names) | {k: v for name in names for k, v in plugin(name).items()}
    )
    world.mkt("install", *names[:3], "--marketplace", "acme/m")
    world.claude_list()
    world.publish("acme/m", plugin("p2", "2.0.0"))
    ours = [
        ["uninstall", "p0"],
        ["disable", "p1"],
        ["update", "p2"],
        ["clean"],
        *(["install", f"{n}@m"] for n in names[3:19]),
    ]
    commands = [[MKT, *words] for words in ours]
    for position, name in enumerate(names[19:]):
        commands.insert(6 * position, ["claude", "plugin", "install", f"{name}@m"])

    finish([world.start(*command) for command in commands])

    assert world.claude_loads() == {f"{name}@m": "1.0.0" for name in names[3:]} | {"p2@m": "2.0.0"}


def test_claude_codes_lock_is_waited_for_and_its_edit_survives(world):
    world.publish_tools()
    world.mkt("marketplace", "add", "acme/tools")
    lock = Path(f"{world.settings}.lock")
    lock.mkdir()

    running = world.start(MKT, "install", "lint")
    while not Path(f"{world.records}.lock").exists() and running.poll() is None:
        time.sleep(0.01)
    write(world.config, {"settings.json": read(world.settings) | {"model": "theirs"}})
    lock.rmdir()
    finish([running])

    assert read(world.settings).keys() == {"extraKnownMarketplaces", "model", "enabledPlugins"}
