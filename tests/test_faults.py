"""Kills, write errors, full disks, Ctrl-C and races."""

import itertools
import json
import random
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.disks import (
    PENDING,
    SABOTEUR,
    age_locks,
    mount,
    processes_in,
    unmount,
    with_own_mounts,
)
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

SAMPLES = 8  # steps of each command, where striking at all of them would take too long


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
    "undo -y": then("clean --all", new_content, "update --all"),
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


def some_steps(world, line, fault, count, **env):
    """Runs the command undisturbed, and picks among its steps, always the same ones."""
    ran = world.mkt(*line.split(), env={"PYTHONPATH": SABOTEUR, "FAULT": f"{fault}:0"} | env)
    steps = range(1, ran.err.count("STEP\n") + 1)
    return sorted(random.Random(line + fault).sample(steps, min(count, len(steps))))


def strike(world, line, fault, step, **env):
    env |= {"PYTHONPATH": SABOTEUR, "FAULT": f"{fault}:{step}"}
    struck = world.mkt(*line.split(), status=None, env=env)
    assert "STRUCK" in struck.err, step
    return struck


@pytest.mark.parametrize(
    "line",
    [
        "uninstall app",
        "update --all",
        "marketplace remove m",
        f"marketplace rename {REFUSED} acme",
        "verify --repair",
        "undo --yes",
    ],
)
@with_own_mounts
def test_faults_lose_nothing_on_an_image_layer_with_data_on_a_volume(world, tmp_path, line):
    def reset():
        unmount(world.home)
        for folder in projects:
            shutil.rmtree(folder)
            shutil.copytree(tmp_path / folder.name, folder)
        upper, work = (Path(tempfile.mkdtemp(dir=tmp_path)) for _ in range(2))
        mount("overlay", world.home, f"lowerdir={image},upperdir={upper},workdir={work},userxattr")
        mount("tmpfs", world.plugins / "data")
        shutil.copytree(image / ".claude/plugins/data", world.plugins / "data", dirs_exist_ok=True)

    CHANGES[line](world)
    for data in world.plugins.glob("data/*"):
        write(data, {"more/rows": "precious too"})
    projects = [path for path in world.root.iterdir() if path.name in ("project", "other")]
    for folder in (world.home, *projects):
        shutil.copytree(folder, tmp_path / folder.name)
    image, before = tmp_path / "home", world.snapshot()

    for fault in ("kill", "error", "interrupt"):
        reset()
        steps = some_steps(world, line, fault, SAMPLES, FAULT_IN_FOLDERS=1)
        expected = timeless(world)
        for step in steps:
            reset()
            struck = strike(world, line, fault, step, FAULT_IN_FOLDERS=1)
            if fault != "kill" and struck.status:
                assert world.snapshot() == before or timeless(world) == expected, (fault, step)
            was_undone = line.startswith("undo") and not (world.plugins / PENDING).exists()
            if not (was_undone and timeless(world) == expected):
                rerun = world.json(*line.split(), status=None)
                assert rerun.get("failureCode") in (None, "not_installed", "not_configured"), step
            assert timeless(world) == expected, (fault, step)


# What mkt is killed in, and what the user then does with Claude Code.
SEQUELS = {
    "install near --marketplace acme/team": (
        then(team_project, lambda w: w.project_settings.unlink()),
        ["install near --marketplace acme/team", "install far@team"],
    ),
    "update --all": (then(new_content), ["marketplace update m", "update lib@m"]),
    "uninstall app": (then(), ["uninstall app@m"]),
    "marketplace remove m": (then(), ["marketplace remove m"]),
}


@pytest.mark.parametrize("line", SEQUELS)
def test_recovery_keeps_what_claude_code_did_after_the_kill(world, tmp_path, line):
    def reset():
        shutil.rmtree(world.home)
        shutil.copytree(tmp_path / "home", world.home)

    def shown():
        rows = world.claude_list()
        return {row["id"]: (row["version"], row["enabled"], row.get("errors")) for row in rows}

    prepare, sequel = SEQUELS[line]
    prepare(world)
    shutil.copytree(world.home, tmp_path / "home")

    for step in some_steps(world, line, "kill", SAMPLES):
        reset()
        strike(world, line, "kill", step)
        age_locks(world)
        succeeded = [not world.claude(*words.split(), status=None).status for words in sequel]
        theirs, was_pending = shown(), (world.plugins / PENDING).exists()

        ran = world.mkt("install", "format@tools")

        assert ("had been interrupted" in ran.err) == was_pending, step
        if all(succeeded):
            assert shown() == theirs | {"format@tools": ("1.0.0", True, None)}, step
        else:
            assert world.claude_loads()["format@tools"] == "1.0.0", step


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


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_an_interrupt_ends_the_run_at_once_and_leaves_nothing(world, number):
    team_project(world)
    world.mkt("marketplace", "add", "acme/team")
    before = world.snapshot()
    world.host.requests.clear()
    world.host.fault = "stall"

    with world.start(
        MKT, "sync", "--json", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as running:
        while not world.host.requests and running.poll() is None:
            time.sleep(0.01)
        running.send_signal(number)
        out, _ = running.communicate(timeout=20)

    assert (running.returncode, json.loads(out)["failureCode"]) == (130, "interrupted")
    assert world.snapshot() == before
    assert not any((world.plugins / "mkt/staging").iterdir())
    assert not processes_in(world.home)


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
