"""Install from real marketplaces with both tools, and compare every installed file.

python -m benchmarks.same_files FOLDER, where FOLDER holds repositories as OWNER/REPO.git
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Machine, serve_real
from tests.support.world import World, tree, write

PLUGINS_EACH = 8


def outcome(machine, repo, names):
    world = machine.world
    write(world.home, {".npmrc": "offline=true\n"})
    statuses = [
        world.run(*machine.program, "install", name, "--marketplace", repo, status=None).status
        for name in names
    ]
    # Only the recorded folders: Claude Code leaves a spare copy where two versions are declared.
    files = {
        (plugin, path): content
        for plugin in world.installed()
        for path, content in tree(world.folder_of(plugin), [".in_use", ".git"]).items()
    }
    return (
        statuses,
        [(row["id"], row["version"], row.get("errors")) for row in world.claude_list()],
        files,
    )


def main():
    differing = 0
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        catalogs = serve_real(world, Path(sys.argv[1]))
        for repo, found in catalogs.items():
            reachable = [
                e["name"]
                for e in found["plugins"]
                if isinstance(e["source"], str)
                or any(f"/{r}." in str(e["source"]) for r in catalogs)
            ]
            names = reachable[:: 1 + len(reachable) // PLUGINS_EACH]
            ours, theirs = (
                outcome(Machine(world, f"{repo}/{tool}", tool), repo, names)
                for tool in ("mkt", "claude")
            )
            differing += ours != theirs
            verdict = "same" if ours == theirs else "DIFFERENT"
            print(f"{verdict}: {repo}, {len(ours[1])} plugins, {len(ours[2])} files", flush=True)
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
