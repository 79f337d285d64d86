"""A generated organization: many healthy checkouts, and a known fault in some of them."""

import json
import random

from marketplace.model.lockfile import Lock, MarketplacePin, PluginPin, render_lock
from tests.support.world import github, write

SECRET = "hunter2-do-not-print"
TEAMS = ("platform", "web", "data", "mobile", "security", "payments", "search", "infra", "docs")
PLUGINS = ("lint", "review", "deploy", "test", "format", "release", "migrate", "triage")
POLICY = {
    "strictKnownMarketplaces": [
        github("acme/*"),
        github("anthropics/claude-plugins-official"),
        {"source": "hostPattern", "hostPattern": r"^git\.acme\.example$"},
    ],
    "enabledPlugins": {"telemetry@platform-tools": False},
    "disableSideloadFlags": True,
}


def declaring(name, source, *plugins):
    return {
        "extraKnownMarketplaces": {name: {"source": source}},
        "enabledPlugins": {f"{plugin}@{name}": True for plugin in plugins},
    }


def git(url):
    return {"source": "git", "url": url}


# Each rule, the subject that it must name, and settings that break that rule alone.
FAULTS = [
    ("marketplace-blocked", "freebies", declaring("freebies", github("stranger/freebies"), "a")),
    ("plugin-blocked", "telemetry@platform-tools",
     declaring("platform-tools", github("acme/platform-tools"), "telemetry")),
    ("name-refused", "claude-plugins-v2", declaring("claude-plugins-v2", github("acme/v2"), "a")),
    ("secret-in-source", "private",
     declaring("private", git(f"https://ci:{SECRET}@git.acme.example/private.git"), "a")),
    ("settings-unreadable", None, None),
    ("name-lookalike", "p1atform-tools", declaring("p1atform-tools", github("acme/sandbox"), "a")),
    ("name-conflict", "web-tools", declaring("web-tools", github("acme/web-tools-fork"), "lint")),
    ("marketplace-undeclared", "lost", {"enabledPlugins": {"a@lost": True}}),
    ("insecure-transport", "legacy", declaring("legacy", git("http://git.acme.example/l"), "a")),
]  # fmt: skip


def generate(root, count, fault_every=20):
    """Returns the errors and warnings that POLICY must give, as (rule, file, subject)."""
    chance, planted = random.Random(0), set()
    for number in range(count):
        folder = root / TEAMS[number % len(TEAMS)] / f"service-{number:05}"
        file = folder / ".claude/settings.json"
        files = {".git/HEAD": "ref: refs/heads/main\n", "src/main.py": "", "README.md": ""}
        if number % fault_every == fault_every - 1:
            rule, subject, settings = FAULTS[number // fault_every % len(FAULTS)]
            files[".claude/settings.json"] = settings or '{\n  "enabledPlugins": {},\n}\n'
            planted.add((rule, str(file), subject or str(file)))
        else:
            files |= _healthy(chance, number)
        write(folder, files)
    return planted


def _healthy(chance, number):
    settings = {
        "permissions": {"allow": [f"Bash(make {target}-{number}:*)" for target in PLUGINS]},
        "extraKnownMarketplaces": {},
        "enabledPlugins": {},
    }
    teams = chance.choices(TEAMS, weights=[1 / rank for rank in range(1, len(TEAMS) + 1)], k=2)
    for name in (f"{team}-tools" for team in teams):
        part = declaring(name, github(f"acme/{name}"), *chance.sample(PLUGINS, 2))
        for key, table in part.items():
            settings[key] |= table
    files = {}
    if number % 10 == 0:
        files[".claude/mkt.lock"] = _lock(settings)
    elif number % 3 == 0:
        settings["enabledPlugins"]["code-review@claude-plugins-official"] = True
    if number % 7 == 0:
        files[".claude/settings.local.json"] = {"enabledPlugins": {"lint@platform-tools": False}}
    if number % 25 == 0:  # a dependency's settings are not the checkout's
        files["node_modules/left-pad/.claude/settings.json"] = "{"
    return files | {".claude/settings.json": json.dumps(settings, indent=2)}


def _lock(settings):
    commit, digest = "1" * 40, f"sha256:{'2' * 64}"
    marketplaces = {
        name: MarketplacePin(f"github:acme/{name}", commit)
        for name in settings["extraKnownMarketplaces"]
    }
    plugins = {
        key: PluginPin(f"./plugins/{key.partition('@')[0]}", "1.0.0", digest, commit)
        for key in settings["enabledPlugins"]
    }
    return render_lock(Lock(marketplaces, plugins))


def checkout(world, name, settings):
    """A checkout in the project folder, which is where the tests run `mkt audit .`."""
    return write(world.project / name, {".claude/settings.json": settings})


def policy_file(world, policy, name="policy.json"):
    """Sideloading is off, unless the policy says otherwise, so that it is no gap."""
    return write(world.root, {name: {"disableSideloadFlags": True} | policy}) / name


def audit(world, *words, **options):
    return world.json("audit", *words, **{"status": None} | options)


def found(report, *rules):
    """Each finding's rule and subject: those of `rules`, or else all errors and warnings."""
    return sorted(
        (finding["rule"], finding["subject"])
        for finding in report["findings"]
        if (finding["rule"] in rules if rules else finding["severity"] != "note")
    )


def plugin_rows(report):
    return {row["id"]: row for site in report["sites"] for row in site["plugins"]}
