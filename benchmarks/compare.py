"""mkt beside `claude plugin`, in turn, in one run: python -m benchmarks.compare"""

import tempfile
from pathlib import Path

from benchmarks.harness import (
    Machine,
    declare,
    measure,
    parser_for,
    prose,
    publish,
    publish_team,
    release_three,
    serve_real,
)
from tests.support.stories import OPTIONS
from tests.support.world import World, catalog, plugin, write

SHAPES = {"small": (1, 18, 4000), "medium": (38, 10, 19000), "large": (100, 23, 8000)}


class Comparison:
    def __init__(self, world, options):
        self.world, self.options, self.count = world, options, 0

    def pair(self):
        self.count += 1
        tools = {"mkt": self.options.program, "claude": "claude"}
        return [Machine(self.world, f"{name}{self.count}", tool) for name, tool in tools.items()]

    def row(self, title, machines, ours, theirs=None, delay=0):
        if not self.options.only.search(title):
            return
        for machine in machines:
            machine.save()
        self.world.host.delay = delay / 1000
        mkt, claude = measure(self.options.runs, (machines[0], ours), (machines[1], theirs or ours))
        self.world.host.delay = 0
        print(
            f"| {title} | {delay} | **{claude.seconds / mkt.seconds:.1f}x** | {mkt} | {claude} |",
            flush=True,
        )
        for machine in machines:
            machine.restore()


def floors(comparison):
    """What no command of mkt can undercut, beside the quickest of `claude plugin`."""
    machines = comparison.pair()
    machines[0].program = [comparison.options.program.with_name("python")]
    for modules in ("os", "os, json, pathlib, click", "os, json, pathlib, click, filelock"):
        line = f"-c 'import {modules}; os._exit(0)'"
        comparison.row(f"Python alone, with {modules}", machines, [line], ["marketplace list"])


def cold_installs(comparison):
    world, folder, choices = comparison.world, comparison.options.repos, {}
    for repo, found in serve_real(world, folder).items() if folder else ():
        inside = [entry["name"] for entry in found["plugins"] if isinstance(entry["source"], str)]
        if inside:
            choices[repo] = "code-review" if "code-review" in inside else inside[0]
    for shape, (plugins, pages, size) in () if folder else SHAPES.items():
        files = catalog(shape, *(f"p{n}" for n in range(plugins)))
        for n in range(plugins):
            files |= plugin(f"p{n}") | prose(f"plugins/p{n}/", pages, size)
        publish(world, f"generated/{shape}", files)
        choices[f"generated/{shape}"] = "p0"
    for repo, name in choices.items():
        count = len(world.git("ls-tree", "-r", "HEAD", cwd=world.upstream(repo)).splitlines())
        machines = comparison.pair()
        for machine in machines:  # npm's time is neither tool's
            write(machine.world.home, {".npmrc": "offline=true\n"})
        for delay in (0, 40):
            line = f"install {name} --marketplace {repo} --scope project --json"
            comparison.row(f"cold install, {repo} ({count:,} files)", machines, [line], delay=delay)


def provisioning(comparison):
    settings = publish_team(comparison.world, "m", 4)
    machines = mkt, claude = comparison.pair()
    names, plugins = settings["extraKnownMarketplaces"], settings["enabledPlugins"]
    script = [f"marketplace add team/{name} --scope project" for name in names]
    script += [f"install {each} --scope project" for each in plugins]
    declare(mkt, settings)
    for delay in (0, 40):
        comparison.row("`sync`, 24 plugins", machines, ["sync --json"], script, delay)
    shell = Machine(comparison.world, "shell", "sh")
    waves = names, [f"{name}-p{position}" for name in names for position in range(2)]
    clone = "git clone --quiet --depth 1 https://github.com/team/{} &"
    clones = "; ".join(f"{' '.join(map(clone.format, wave))} wait" for wave in waves)
    title = "git alone: the 4 marketplaces at once, then the 8 plugins"
    comparison.row(title, [shell, claude], [f"-c '{clones}'"], script, 40)
    mkt.run(["sync", "lock"])
    claude.run(script)
    comparison.row("its repeat, `sync --locked`", machines, ["sync --locked --json"], script, 40)
    mkt.world.lock.unlink()
    shared_commands(comparison, machines)
    release_three(comparison.world, "m")
    script = [f"marketplace update {name}" for name in names] + [
        f"update {each}" for each in plugins
    ]
    for delay in (0, 40):
        comparison.row(
            "`update --all`, 3 of 24 changed", machines, ["update --all --json"], script, delay
        )
    for line in ("marketplace update m0", "update m2-p0@m2"):
        comparison.row(f"`{line}`, changed", machines, [line])


def shared_commands(comparison, machines):
    world = comparison.world
    publish(
        world,
        "team/extra",
        catalog("extra", "tuned", "spare") | plugin("tuned", userConfig=OPTIONS) | plugin("spare"),
    )
    publish(world, "team/new", catalog("new", "p") | plugin("p"))
    author = write(world.root / "author", plugin("p", at="", description="d", author={"name": "a"}))
    for words in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Start"]):
        world.git(*words, cwd=author)
    for machine in machines:
        machine.run(["install tuned --marketplace team/extra", "disable tuned"])
    both = ["list", "marketplace list", "enable tuned@extra", "disable m0-p3@m0"]
    both += ["install spare@extra", "uninstall tuned@extra", "configure tuned@extra"]
    both += ["update m0-p0@m0", "marketplace add team/new", "marketplace update m0"]
    both += ["marketplace remove extra", f"validate {author}"]
    text_only = ["details m0-p3@m0", "prune --yes", f"tag {author} --dry-run"]
    for line in [*(line + flag for line in both for flag in ("", " --json")), *text_only]:
        comparison.row(f"`{line.replace(str(author), 'DIR')}`", machines, [line])
    for machine in machines:
        machine.run(["marketplace remove extra"])


def main():
    parts = {"floors": floors, "cold": cold_installs, "team": provisioning}
    parser = parser_for(__doc__, parts, runs=7)
    parser.add_argument(
        "--repos", type=Path, help="a folder of real repositories, as OWNER/REPO.git"
    )
    options = parser.parse_args()
    columns = ("ms", "requests", "kB", "MB peak")
    print(
        "| Work | Round trip, ms | Ratio |",
        *(f"{t} {c} |" for t in ("mkt", "claude") for c in columns),
    )
    print("|---" * 11 + "|")
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(World(Path(folder).resolve()), options)
        for part in options.parts:
            parts[part](comparison)


if __name__ == "__main__":
    main()
