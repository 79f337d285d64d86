"""mkt's own commands on a real marketplace, as text and as JSON: python -m benchmarks.commands REPO

REPO is a bare repository, as OWNER/REPO.git, with more than 30 valid plugins in it.
It is left as it is.
"""

import tempfile
from pathlib import Path

from benchmarks.harness import Machine, declare, measure, parser_for
from benchmarks.network import RATE, ROUND_TRIP
from tests.support.world import World, github, read, write

USUAL = 3


def is_plain(machine, folder):
    """Whether it validates and has no link, so that every command takes it."""
    is_valid = not machine.world.run(*machine.program, "validate", folder, status=None).status
    return is_valid and not any(path.is_symlink() for path in folder.rglob("*"))


def rows(world, repository, count, program):
    """A locked project with `count` of the plugins. A line of each is then changed upstream."""
    machine, repo = Machine(world, f"machine{count}", program), f"real/x{count}"
    upstream = world.upstream(repo)
    world.git("clone", "--quiet", repository, upstream)
    found = read(upstream / ".claude-plugin/marketplace.json")
    inside = [entry for entry in found["plugins"] if isinstance(entry["source"], str)]
    inside = [entry for entry in inside if "claude" not in entry["name"]]  # a catalog refuses it
    inside = [entry for entry in inside if is_plain(machine, upstream / entry["source"])]
    name, ours, spare = found["name"], inside[:count], inside[count]["name"]
    names, first = " ".join(entry["name"] for entry in ours), ours[0]["name"]
    commit = world.git("rev-parse", "HEAD", cwd=upstream)
    write(machine.world.home, {".npmrc": "offline=true\n"})  # npm's time is not mkt's
    enabled = {f"{entry['name']}@{name}": True for entry in ours}
    declared = {name: {"source": github(repo)}}
    declare(machine, {"extraKnownMarketplaces": declared, "enabledPlugins": enabled})

    yield "Cold `search --marketplace`", machine, f"search review --marketplace {repo}"
    yield "Cold `details --marketplace`", machine, f"details {first} --marketplace {repo}"
    yield "Cold `install REPO`, to see the choices", machine, f"install {repo}!"
    yield "Cold `catalog add`", machine, f"catalog add {names} --marketplace {repo} --name own"
    yield "Cold `lock`", machine, "lock"
    yield "Cold `sync`", machine, "sync"
    yield "Cold `sync --lean`", machine, "sync --lean"

    machine.run(["lock", "sync", f"catalog add {names} --marketplace {repo} --name own"])
    for words in (["init"], ["add", "."], ["commit", "--message=Lock"]):
        machine.world.git(*words)
    for line in (
        *("list", "list --tokens", "search review", f"details {first}", f"details {spare}"),
        *(f"details {first} --versions", f"install {spare}", f"install {spare} --at {commit}"),
        *(f"pin {first}", f"unpin {first}", f"uninstall {first}", "lock --check"),
        *("sync --locked", "sync --locked --check", "verify", "doctor", "seed ../seed"),
        *("audit --fail-on never", "migrate --check", "clean", "undo --yes"),
        *(f"marketplace set-source {name} {repo}#{commit}", f"marketplace remove {name}"),
        "validate . --fetch",
    ):
        title = line.replace(commit, "COMMIT").replace(repo, "REPO").replace(f" {name}", " NAME")
        title = title.replace(f" {first}", " INSTALLED").replace(f" {spare}", " OTHER")
        yield f"`{title}`", machine, line

    for entry in ours:
        with min((upstream / entry["source"]).rglob("*.md")).open("a") as page:
            page.write("\nOne more line.\n")
    world.git("commit", "--quiet", "--all", "--message=Change", cwd=upstream)
    yield "`diff INSTALLED`, after the change", machine, f"diff {first}"
    for line in ("outdated!", "update --all", "lock --upgrade", "catalog update"):
        yield f"`{line.removesuffix('!')}`, after the change", machine, line
    machine.run(["lock --upgrade"])
    yield "`diff --lock HEAD`, after that upgrade", machine, "diff --lock HEAD"
    yield "`sync --locked`, after that upgrade", machine, "sync --locked"


def milliseconds(machine, line, runs):
    words, failing, _ = line.partition("!")
    host = machine.world.host
    machine.save()
    host.delay, host.rate = ROUND_TRIP, RATE
    text, data = measure(runs, (machine, [line]), (machine, [f"{words} --json{failing}"]))
    host.delay, host.rate = 0, None
    machine.restore()
    return f"{text.seconds * 1000:,.0f} / {data.seconds * 1000:,.0f} | {text.requests}"


def main():
    parser = parser_for(__doc__, {}, runs=3)
    parser.add_argument("repository", type=Path)
    options = parser.parse_args()
    sizes = USUAL, 10 * USUAL
    print("| Work |", *(f"{size} plugins, ms | Requests |" for size in sizes))
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        each = (rows(world, options.repository.resolve(), n, options.program) for n in sizes)
        for pair in zip(*each, strict=True):
            if options.only.search(title := pair[0][0]):
                cells = (f"{milliseconds(m, line, options.runs)} |" for _, m, line in pair)
                print(f"| {title} |", *cells, flush=True)


if __name__ == "__main__":
    main()
