"""Steps that bring a machine into a healthy or a broken state, for the plugin p@m.

A step takes the world. One that moves to another folder, or sets a variable, returns that as
options for `World.run`. Each release of p has MARK-VERSION in its skill's description.
"""

import shutil

from tests.support.stories import declare, edit_json
from tests.support.world import catalog, github, plugin, write

MANIFEST = ".claude-plugin/plugin.json"


def marked(version="1.0.0", at="", **manifest):
    skill = f"---\ndescription: MARK-{version}\n---\nDo it.\n"
    return plugin("p", version, at, **manifest) | {f"{at}skills/p/SKILL.md": skill}


def _marketplace(version="1.0.0", files=None, entry=None, **manifest):
    """`m`, with p and `lib` in its own folders."""
    extra = {f"plugins/p/{name}": content for name, content in (files or {}).items()}
    listing = catalog("m", {"name": "p", "source": "./plugins/p"} | (entry or {}), "lib")
    return listing | plugin("lib") | marked(version, "plugins/p/", **manifest) | extra


# Installing


def relative(scope="user", cwd="project", **release):
    def step(world):
        world.publish("acme/m", _marketplace(**release))
        where = "--scope", scope, "--marketplace-scope", scope
        world.mkt("install", "p", "--marketplace", "acme/m", *where, cwd=world.root / cwd)

    return step


def external(world):
    world.publish("acme/p", marked())
    relative(entry={"source": github("acme/p")})(world)


def in_place(world):
    world.mkt("install", "p", "--marketplace", write(world.root / "folder", _marketplace()))


def inline(world):
    world.publish("acme/p", marked())
    source = {
        "source": "settings",
        "name": "m",
        "plugins": [{"name": "p", "source": github("acme/p")}],
    }
    setting("user", extraKnownMarketplaces={"m": {"source": source}})(world)
    world.mkt("install", "p@m")


def by_command(world):
    source = {"source": "command", "command": f"echo {write(world.root / 'made', marked())}"}
    world.publish("acme/m", catalog("m", {"name": "p", "source": source}))
    world.mkt("install", "p", "--marketplace", "acme/m", "--yes")


def newer_in_project(world):
    """Beside the user's 1.0.0."""
    world.mkt("marketplace", "add", "acme/m", "-s", "project")
    world.mkt("install", "p@m", "-s", "project")
    upstream_moves(version="2.0.0")(world)
    world.mkt("update", "p@m", "-s", "project")


def upstream_moves(**release):
    """This machine's copy of the marketplace follows. The installed plugin does not."""

    def step(world):
        world.publish("acme/m", _marketplace(**release))
        world.mkt("marketplace", "update", "m")

    return step


def entry_dropped(world):
    world.publish("acme/m", catalog("m", "lib"))
    world.mkt("marketplace", "update", "m")


def skills_folder(folder, version="1.0.0", **manifest):
    return files(folder, marked(version, **manifest))


def seeded(world):
    """Claude Code takes a seed in over two starts."""
    world.mkt("seed", world.root / "seed", "--scope", "user")
    shutil.rmtree(world.plugins)
    options = {"env": {"CLAUDE_CODE_PLUGIN_SEED_DIR": world.root / "seed"}}
    for _ in range(2):
        world.start_claude(**options)
    return options


def mkt(*words):
    def step(world):
        world.mkt(*words)

    return step


# Places. Paths start at the world's root


def repository(world):
    world.git("init", "--quiet")
    world.git("commit", "--quiet", "--allow-empty", "--message=Start")
    world.new_project("project/web")


def in_worktree(world):
    world.git("add", "--all")
    world.git("commit", "--quiet", "--allow-empty", "--message=Plugins")
    world.git("worktree", "add", "--quiet", world.root / "worktree")
    return {"cwd": world.root / "worktree"}


def in_folder(folder, enabling=False):
    def step(world):
        (world.root / folder).mkdir(exist_ok=True)
        if enabling:
            declare(world.root / folder / ".claude/settings.json", "m", github("acme/m"), "p")
        return {"cwd": world.root / folder}

    return step


def trusted(world):
    projects = {str(world.project): {"hasTrustDialogAccepted": True}}
    write(world.home, {".claude.json": {"projects": projects}})


def moved_home(world):
    for file in (world.records, world.registry):
        file.write_text(file.read_text().replace(str(world.home), str(world.root / "old-home")))


# Editing


def files(folder, contents):
    def step(world):
        write(world.root / folder, contents)

    return step


def removed(folder):
    return lambda world: shutil.rmtree(world.root / folder)


def garbled(file):
    """`file` names an attribute of the world."""

    def step(world):
        getattr(world, file).write_text("{ [")

    return step


def setting(scope, **values):
    def step(world):
        file = world.settings if scope == "user" else getattr(world, f"{scope}_settings")
        if not file.exists():
            write(file.parent, {file.name: {}})
        edit_json(file, lambda settings: settings.update(values))

    return step


def policy(**managed):
    return lambda world: world.set_policy(**managed)


def records(change):
    return lambda world: edit_json(world.records, lambda data: change(data["plugins"]))


def first_record(scope):
    return records(lambda plugins: plugins["p@m"].sort(key=lambda each: each["scope"] != scope))


def recorded_at(folder, move=False):
    def step(world):
        if move:
            world.cached("p@m").rename(world.root / folder)
        place = str(world.root / folder)
        records(lambda plugins: plugins["p@m"][0].update(installPath=place))(world)

    return step


def registry(change):
    return lambda world: edit_json(world.registry, change)


def dead_location(world):
    place = str(world.root / "nowhere")
    edit_json(world.registry, lambda known: known["m"].update(installLocation=place))
