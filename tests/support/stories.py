"""Set-ups that several features' tests start from."""

import json
import re

import tomli_w

from tests.support.world import catalog, github, plugin, read, tree, write

BOTH = {"near@team": "1.0.0", "far@team": "1.0.0"}
REFUSED = "claude-plugins-acme"
SECRET = "hush-hush"
OPTIONS = {
    "port": {"type": "number", "title": "Port", "description": "Port", "min": 1},
    "token": {"type": "string", "title": "Token", "description": "Token", "sensitive": True},
}


def inline(name):
    plugins = [
        {"name": "db", "source": github("acme/db")},
        {"name": "app", "source": github("acme/app"), "dependencies": [f"db@{name}"]},
    ]
    return {"source": "settings", "name": name, "plugins": plugins}


def refused_inline_marketplace(world):
    """Installed in two projects with options, a secret and data, before its name was refused."""
    if not world.upstream("acme/db").exists():
        world.publish("acme/db", plugin("db", at="", userConfig=OPTIONS))
        world.publish("acme/app", plugin("app", at=""))
    other = world.new_project("other")
    declared = {"first": 1, "extraKnownMarketplaces": {"earlier": {"source": inline("earlier")}}}
    for folder in (world.config, other / ".claude"):
        write(folder, {"settings.json": json.dumps(declared, indent="\t")})
    write(world.config, {".credentials.json": '{"login":"my-login"}'})
    world.mkt(
        "install", "db@earlier", "-s", "local", "--config", "port=5", "--config", f"token={SECRET}"
    )
    world.mkt("install", "app@earlier", "-s", "project", cwd=other)
    world.mkt("clean", "--all")
    write(world.plugins, {"data/db-earlier/rows": "precious"})
    for path in sorted(
        [*world.config.rglob("*"), *world.root.glob("*/.claude/settings*")], reverse=True
    ):
        if path.suffix == ".json" and path.exists():
            path.write_text(path.read_text().replace("earlier", REFUSED))
        if "earlier" in path.name:
            path.rename(path.with_name(path.name.replace("earlier", REFUSED)))
    return other


def team_project(world):
    """Committed settings that declare `team`: `near` lies in it, `far` has its own repository."""
    world.publish("acme/far", plugin("far", at=""))
    world.publish(
        "acme/team",
        catalog("team", "near", {"name": "far", "source": github("acme/far")}) | plugin("near"),
    )
    declared = {"team": {"source": github("acme/team")}}
    settings = {
        "extraKnownMarketplaces": declared,
        "enabledPlugins": {"near@team": True, "far@team": True},
    }
    write(world.project, {".claude/settings.json": settings})


def teammate(world, name="teammate"):
    """An empty machine with a checkout of the same project."""
    machine = world.another(name)
    committed = (path for path in (world.project_settings, world.lock) if path.exists())
    write(machine.project / ".claude", {path.name: path.read_bytes() for path in committed})
    return machine


def timeless(world):
    """The snapshot, less the times and the machine's own path."""

    def neutral(content):
        text = repr(content).replace(str(world.root), "ROOT")
        return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d{13}\b", "TIME", text)

    return {neutral(path): neutral(content) for path, content in world.snapshot().items()}


def codes(result):
    return sorted(problem["code"] for problem in result["problems"])


def edit_json(path, change):
    data = read(path)
    change(data)
    write(path.parent, {path.name: data})


def install_lint(world, *words, **options):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools", *words, **options)


def entry(name, **fields):
    """A catalog entry for the plugin in the repository acme/NAME."""
    return {"name": name, "source": github(f"acme/{name}", **fields)}


def inline_of(name, *entries):
    return {"source": "settings", "name": name, "plugins": list(entries)}


def declare(file, name, source, *plugins):
    """Replaces a settings file with one that declares a marketplace and enables these plugins."""
    settings = {
        "extraKnownMarketplaces": {name: {"source": source}},
        "enabledPlugins": {f"{each}@{name}": True for each in plugins},
    }
    write(file.parent, {file.name: settings})


def serve_catalog(world, *entries, **fields):
    """The marketplace `m` as a plain download. Returns its source."""
    [data] = catalog("m", *entries, **fields).values()
    write(world.host.root, {"marketplace.json": data})
    return {"source": "url", "url": "https://files.example.com/marketplace.json"}


def stop_hook(command):
    return {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}


def holders(folder, text):
    return [name for name, content in tree(folder).items() if text in repr(content)]


def move_upstream(world, version="2.0.0"):
    world.publish("acme/far", plugin("far", version, at="") | {"new": version})
    world.publish("acme/team", plugin("near", version) | {"plugins/near/new": version})


def assert_whole(world, plugin_id):
    assert world.claude("configure", plugin_id, "--json").json["unconfigured"] == []
    assert (world.plugins / "data" / plugin_id.replace("@", "-") / "rows").read_text() == "precious"


def configured_lint(world):
    """lint@tools from acme/tools, with an option, a secret and data."""
    world.publish("acme/tools", catalog("tools", "lint") | plugin("lint", userConfig=OPTIONS))
    options = "--config", "port=5", "--config", f"token={SECRET}"
    world.mkt("install", "lint", "--marketplace", "acme/tools", *options)
    write(world.plugins, {"data/lint-tools/rows": "precious"})


def lint_and_format(world):
    world.publish_tools()
    world.mkt("install", "lint", "format", "--marketplace", "acme/tools")


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def release(world, name, version, mark, listed=None):
    """Push a state of NAME to acme/tools. A start that loads it shows MARK-<mark>."""
    folder = world.upstream("acme/tools") / "plugins"
    names = sorted({name, *(path.name for path in folder.glob("*"))})
    skill = {f"plugins/{name}/skills/{name}/SKILL.md": f"---\ndescription: MARK-{mark}\n---\nGo.\n"}
    listed = listed or catalog("tools", *names)
    return world.publish("acme/tools", listed | plugin(name, version) | skill)


def runs(world, cwd=None):
    """The marks of what a real start loads, in order. Nothing may fail to load."""
    start = world.start_claude(cwd=cwd)
    assert start.errors == []
    return sorted(mark.removeprefix("MARK-") for mark in start.marks)


def locked_project(world, folder, *names):
    """A repository whose committed lock pins these plugins of acme/tools, in step."""
    folder.mkdir(parents=True, exist_ok=True)
    world.git("init", "--quiet", "--initial-branch=main", cwd=folder)
    declare(folder / ".claude/settings.json", "tools", github("acme/tools"), *names)
    world.mkt("lock", "--upgrade", cwd=folder)
    world.mkt("sync", "--locked", cwd=folder)
    commit_all(world, folder)
    return folder


def deny(world, **keys):
    """Gives the machine an mkt.toml with this one denial."""
    write(world.managed, {"mkt.toml": tomli_w.dumps({"deny": [keys]})})


def commit_all(world, folder=None):
    world.git("add", "--all", cwd=folder)
    world.git("commit", "--quiet", "--allow-empty", "--message=Change", cwd=folder)
