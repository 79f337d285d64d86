"""A secret by every route that takes one, then every command, then a search for each."""

import json
import re
import shutil

from tests.support.stories import OPTIONS, entry, inline_of, serve_catalog
from tests.support.world import Script, catalog, plugin, tree, write

SECRET = re.compile(r"hush-\w+")
COMMANDS = """
    list --available; marketplace list; search lint; details lint@tools --versions; details far@m
    configure lint; disable lint; enable lint; outdated; update --all --yes; marketplace update
    pin far@m; unpin far@m; lock --yes; lock --scope user --yes; sync --yes; verify --yes; doctor
    seed ../seed --yes; seed ../own-seed --scope user --yes; migrate --yes; policy suggest
    audit; doctor --fix
    policy check acme/tools; validate kit; tag kit/plugins/own --dry-run; prune --yes
    marketplace rename line row; marketplace set-source tools acme/tools#main
    uninstall lint --dry-run; uninstall lint; undo --list; undo --yes
    marketplace remove m --dry-run; marketplace remove m; undo --yes; clean
"""


def plant(world, mkt):
    world.publish("acme/tools", catalog("tools", "lint") | plugin("lint", userConfig=OPTIONS))
    for name in ("far", "db"):
        world.publish(f"acme/{name}", plugin(name, at=""))
    write(world.home, {".netrc": "machine files.example.com login me password hush-netrc\n"})
    mkt("marketplace", "add", "https://me:hush-password@github.com/acme/tools.git")
    mkt("install", "lint@tools", "--config", "token=hush-config")
    mkt("configure", "lint", "token=hush-argument")
    mkt("configure", "lint", "--values-stdin", stdin='{"token": "hush-stdin"}')
    headers = {"headers": {"Authorization": "Bearer hush-header"}}
    mkt("marketplace", "add", json.dumps(serve_catalog(world, entry("far")) | headers))
    mkt("install", "far@m")
    mkt("marketplace", "add", json.dumps(inline_of("line", entry("db") | headers)))
    mkt("install", "db@line")
    write(world.project / "kit", catalog("kit", "own") | plugin("own"))
    write(world.project, {".gitignore": ".env\n", "kit/plugins/own/.env": "hush-ignored"})
    mkt("install", "own", "--marketplace", "./kit", "-s", "project")
    mkt("install", "lint@tools", "-s", "project")


def spy_on_arguments(world):
    log = world.root / "arguments"
    for name in filter(shutil.which, ("git", "npm", "sh")):
        text = f'#!/bin/sh\necho "$@" >> "{log}"\nexec "{shutil.which(name)}" "$@"\n'
        write(world.root / "spies", {name: Script(text)})
    return log, f"{world.root / 'spies'}:{world.env['PATH']}"


def staged(world, folder):
    world.git("add", "--all", cwd=folder)
    return world.git("diff", "--cached", "--text", cwd=folder)


def test_no_secret_reaches_any_output_argument_report_seed_lock_or_commit(world):
    log, path = spy_on_arguments(world)
    said, env = [], {"PATH": path, "GH_TOKEN": "hush-variable"}
    world.git("init", "--quiet")
    (world.root / "reports").mkdir()

    def mkt(*words, **options):
        said.append(world.mkt(*words, env=env, **options))

    plant(world, mkt)
    for words in map(str.split, re.split("[;\n]", COMMANDS.strip())):
        for form in ([], ["--json"]):
            mkt(*words, *form, status=None)
            assert said[-1].status != 2, said[-1]

    for kind in ("html", "sarif", "csv", "json"):
        mkt("audit", "--fail-on", "never", "-o", f"../reports/audit.{kind}")

    # Claude Code itself reads secrets and headers from these, so their owner keeps them out.
    holding = ".credentials.json", "/settings.json", "known_marketplaces.json", "marketplaces/"
    write(world.config, {".gitignore": "\n".join(holding)})
    world.git("init", "--quiet", cwd=world.config)
    places = {
        "output": said,
        "arguments": log.read_text(),
        "project": staged(world, world.project),
        "configuration": staged(world, world.config),
        **{name: tree(world.root / name) for name in ("reports", "seed", "own-seed")},
    }
    assert all(places.values()) and world.lock.exists()
    assert set(SECRET.findall(world.credentials.read_text())) == {"hush-stdin"}
    leaks = {name: set(SECRET.findall(str(content))) for name, content in places.items()}
    assert leaks == {name: set() for name in places}
