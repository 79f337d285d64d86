"""What mkt keeps or copies is seen by nobody who could not see the original."""

import json

import pytest

from tests.support.disks import kill_at
from tests.support.stories import SECRET, configured_lint, edit_json, holders, serve_catalog
from tests.support.world import Link, catalog, plugin, tree, write


def staged_secrets(world):
    world.git("init", "--quiet", cwd=world.config)
    write(world.config, {".gitignore": ".credentials.json\n"})
    world.git("add", "--all", cwd=world.config)
    search = "git", "grep", "--cached", "--name-only", SECRET
    return world.run(*search, cwd=world.config, status=None).out.split()


@pytest.mark.parametrize("line", ["disable lint", "uninstall lint", "clean"])
def test_git_stages_no_secret_from_a_configuration_kept_in_a_repository(world, line):
    configured_lint(world)
    (world.config / ".mkt-secrets/.gitignore").unlink()  # as 0.1.0 left it

    world.mkt(*line.split())

    assert holders(world.config / ".mkt-secrets", SECRET)
    assert staged_secrets(world) == []


def test_git_stages_no_secret_after_a_kill(world):
    configured_lint(world)
    kill_at(world, ".credentials.json", "configure", "lint", f"token={SECRET}-2")
    assert staged_secrets(world) == []


@pytest.mark.parametrize("token", [SECRET, f"{SECRET}=="])
def test_a_typed_header_is_neither_listed_nor_kept_in_the_plain_journal(world, token):
    source = serve_catalog(world) | {"headers": {"Authorization": f"Bearer {token}"}}

    world.mkt("marketplace", "add", json.dumps(source))

    assert holders(world.plugins / "mkt", SECRET) == []
    assert world.json("undo", "--list")["history"][0]["command"] == "mkt marketplace add {…}"


def test_a_header_in_a_journal_of_the_first_release_is_not_shown(world):
    world.mkt("marketplace", "add", serve_catalog(world)["url"])
    [journal] = world.plugins.glob("mkt/history/*/journal.json")
    typed = "mkt marketplace add " + json.dumps({"headers": {"Key": SECRET}})
    edit_json(journal, lambda data: data.update(command=typed))

    assert SECRET not in str([world.mkt("undo", "--list"), world.mkt("undo", "--yes")])


def test_a_copy_is_no_more_readable_than_its_original_and_has_the_same_hash(world):
    modes = {".env": 0o600, "run": 0o700, "own/notes": 0o644, "own": 0o700, "team": 0o640}
    files = {f"plugins/p/{name}": "x" for name in modes if name != "own"}
    folder = write(world.root / "m", catalog("m", "p") | plugin("p") | files)
    (folder / "plugins/p/run").chmod(0o755)
    (open_to_all := world.another()).mkt("install", "p", "--marketplace", folder)
    for name, mode in modes.items():
        (folder / "plugins/p" / name).chmod(mode)

    world.mkt("install", "p", "--marketplace", folder, umask=0o022)

    assert {name: (world.cached("p@m") / name).stat().st_mode & 0o777 for name in modes} == modes
    receipts = (m.plugins / "mkt/receipts/m/p/1.0.0.json" for m in (world, open_to_all))
    assert len({json.loads(path.read_text())["hash"] for path in receipts}) == 1


def test_a_plugin_that_holds_the_configuration_is_copied_without_plugins_or_secrets(world):
    configured_lint(world)
    files = catalog("m", {"name": "p", "source": "./"}) | plugin("p", at="")
    write(world.home, files | {"way-in": Link(".claude/plugins")})

    world.mkt("install", "p", "--marketplace", world.home)

    copied = tree(world.cached("p@m"))
    assert [name for name in copied if name.startswith(".claude/")] == [".claude/settings.json"]
    assert "way-in" not in copied


def test_what_git_ignores_in_a_folder_marketplace_reaches_no_lock_or_seed(world):
    kit = write(world.project / "kit", catalog("kit", "p") | plugin("p"))
    write(world.project, {".gitignore": ".env\nlocal/\n*.md\n"})
    world.git("init", "--quiet")
    world.git("add", "--force", "kit")
    world.mkt("install", "p", "--marketplace", "./kit", "--scope", "project")
    world.mkt("lock")
    secrets = {"plugins/p/.env": SECRET, "plugins/p/local/key": SECRET, ".env": SECRET}
    write(kit, secrets | {"plugins/p/linked": Link("../../.env")})

    world.mkt("lock", "--upgrade", "--check")
    world.mkt("seed", world.root / "seed")

    assert holders(world.root / "seed", SECRET) == []
    assert holders(world.root / "seed", "Do p.") == ["cache/kit/p/1.0.0/skills/p/SKILL.md"]


def test_uninstall_says_that_a_secret_is_kept_and_how_to_drop_it(world):
    configured_lint(world)

    assert "mkt clean --all" in world.mkt("uninstall", "lint").err

    world.mkt("clean", "--all")
    assert holders(world.home, SECRET) == []


@pytest.mark.parametrize(
    "line",
    [
        "update-index --split-index",
        "sparse-checkout set --cone --sparse-index plugins .claude-plugin",
        "config extensions.preciousObjects true",
    ],
)
def test_what_git_ignores_is_known_in_checkouts_that_dulwich_cannot_open(world, line):
    world.publish("acme/kit", catalog("kit", "p") | plugin("p") | {"other/file": ""})
    kit = write(world.upstream("acme/kit"), {".git/info/exclude": ".env\n*.md\n"})
    world.git("config", "core.repositoryformatversion", "1", cwd=kit)
    world.git(*line.split(), cwd=kit)
    write(kit, {"plugins/p/.env": SECRET})

    world.mkt("install", "p", "--marketplace", kit)

    assert tree(world.cached("p@kit")).keys() == {".claude-plugin/plugin.json", "skills/p/SKILL.md"}
