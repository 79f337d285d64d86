"""`list`, `details`, `doctor`, `verify`, `audit` and a real start give one account of a plugin."""

from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import states as s
from tests.support.world import github

PLUGINS = "home/.claude/plugins"
CACHED = f"{PLUGINS}/cache/m/p/1.0.0"
NEWER = f"{PLUGINS}/cache/m/p/2.0.0"
COPY = f"{PLUGINS}/marketplaces/m"
SKILLS = "home/.claude/skills/p"
PROJECT_SKILLS = "project/.claude/skills/p"
NO_COMMAND = [{"hooks": [{"type": "command"}]}]


class Account(NamedTuple):
    folder: str | None  # where the plugin loads from, as a pattern; None if it does not load
    version: str | None = None
    faulty: bool = False  # something is wrong with the plugin
    damaged: str | None = None  # something is wrong with this file, an attribute of the world
    plugin: str = "p@m"
    untidy: bool = False  # it works, and only `doctor` has something to mend


def loads(folder=CACHED, version="1.0.0", **rest):
    return Account(folder, version, **rest)


def of_skills(account):
    return account._replace(plugin="p@skills-dir")


def hooks(content):
    return s.relative(files={"hooks/hooks.json": content})


def manifest(**fields):
    return s.files(CACHED, {s.MANIFEST: {"name": "p", "version": "1.0.0"} | fields})


PINNED = f"{CACHED}-????????????"
LOADS = loads()
LIMPS = loads(faulty=True)
OFF = Account(None)
FAILS = Account(None, faulty=True)
USER = s.relative()
PROJECT = s.relative("project")
NEEDS_LIB = s.relative(dependencies=["lib"])

# Each state: the account, then the steps that lead to it.
STATES = {
    # Sources
    "relative": (LOADS, USER),
    "external": (LOADS, s.external),
    "folder marketplace": (loads("folder/plugins/p"), s.in_place),
    "inline marketplace": (LOADS, s.inline),
    "command": (loads(f"{CACHED}-*"), s.by_command),
    "seed": (loads("seed/cache/m/p/1.0.0"), USER, s.seeded),
    # Scopes and worktrees
    "project scope": (LOADS, PROJECT),
    "local scope": (LOADS, s.relative("local")),
    "disabled": (OFF, USER, s.mkt("disable", "p")),
    "off in a higher scope": (OFF, USER, s.setting("local", enabledPlugins={"p@m": False})),
    "in no settings": (OFF, USER, s.setting("user", enabledPlugins={})),
    "project install, in a worktree": (LOADS, s.repository, PROJECT, s.in_worktree),
    "local install, in a worktree": (LOADS, s.repository, s.relative("local"), s.in_worktree),
    "project install, in a subfolder": (OFF, s.repository, PROJECT, s.in_folder("project/web")),
    "a sibling's install": (
        LOADS,
        s.repository,
        s.relative("project", cwd="project/web"),
        s.in_folder("project/api", enabling=True),
    ),
    "another project's install": (FAILS, PROJECT, s.in_folder("other", enabling=True)),
    # Records
    "project record first": (
        loads(NEWER, "2.0.0"),
        USER,
        s.newer_in_project,
        s.first_record("project"),
    ),
    "user record first": (LOADS, USER, s.newer_in_project, s.first_record("user")),
    "another project's record first": (
        LOADS,
        USER,
        s.newer_in_project,
        s.first_record("project"),
        s.in_folder("other"),
    ),
    "no record": (FAILS, PROJECT, s.records(dict.clear)),
    "recorded elsewhere": (loads("elsewhere"), USER, s.recorded_at("elsewhere", move=True)),
    "recorded where nothing is": (FAILS, USER, s.recorded_at("elsewhere")),
    "moved home": (loads(untidy=True), USER, s.moved_home),
    "files gone": (FAILS, s.external, s.removed(CACHED)),
    "folder marketplace, no cache": (
        loads("folder/plugins/p"),
        s.in_place,
        s.removed(f"{PLUGINS}/cache"),
    ),
    # The plugin's files
    "hooks are not JSON": (LIMPS, hooks("{ [")),
    "guard hook without a command": (FAILS, hooks({"hooks": {"PreToolUse": NO_COMMAND}})),
    "declared path is missing": (LIMPS, s.relative(commands="./nowhere")),
    "manifest is not JSON": (FAILS, USER, s.files(CACHED, {s.MANIFEST: "{ ["})),
    "manifest has a wrong type": (FAILS, USER, manifest(commands=5)),
    "needs a newer Claude Code": (FAILS, USER, manifest(engines={"claude-code": ">=99"})),
    # Dependencies
    "dependency met": (LOADS, NEEDS_LIB),
    "dependency absent": (FAILS, USER, manifest(dependencies=["lib"])),
    "dependency off": (FAILS, NEEDS_LIB, s.setting("local", enabledPlugins={"lib@m": False})),
    "dependency too old": (
        FAILS,
        NEEDS_LIB,
        manifest(dependencies=[{"name": "lib", "version": "^2"}]),
    ),
    "dependency fails": (
        FAILS,
        NEEDS_LIB,
        s.files(f"{PLUGINS}/cache/m/lib/1.0.0", {s.MANIFEST: "{ ["}),
    ),
    # The marketplace
    "catalog is ahead": (LOADS, USER, s.upstream_moves(version="2.0.0")),
    "entry gains a dependency": (LOADS, USER, s.upstream_moves(entry={"dependencies": ["lib"]})),
    "entry gone": (FAILS, USER, s.entry_dropped),
    "copy gone": (FAILS, USER, s.removed(COPY)),
    "dead location": (FAILS, s.in_place, s.dead_location),
    "not registered": (FAILS, USER, s.registry(dict.clear)),
    "declared with another source": (
        FAILS,
        USER,
        s.setting("user", extraKnownMarketplaces={"m": {"source": github("acme/other")}}),
    ),
    # Policy
    "blocked": (FAILS, USER, s.policy(blockedMarketplaces=[github("acme/m")])),
    "on the allowlist": (LOADS, USER, s.policy(strictKnownMarketplaces=[github("acme/m")])),
    "not on the allowlist": (FAILS, USER, s.policy(strictKnownMarketplaces=[github("acme/x")])),
    "turned off by policy": (FAILS, USER, s.policy(enabledPlugins={"p@m": False})),
    "turned on by policy": (
        LOADS,
        USER,
        s.mkt("disable", "p"),
        s.policy(enabledPlugins={"p@m": True}),
    ),
    "commands forbidden": (FAILS, s.by_command, s.policy(disableCommandPluginSources=True)),
    # Skills folders
    "skills folder": (of_skills(loads(SKILLS)), s.skills_folder(SKILLS)),
    "skills folder of another name": (
        of_skills(loads(f"{SKILLS}-draft")),
        s.skills_folder(f"{SKILLS}-draft"),
    ),
    "skills folder turned off": (
        of_skills(OFF),
        s.skills_folder(SKILLS),
        s.setting("user", enabledPlugins={"p@skills-dir": False}),
    ),
    "skills folder off by default": (of_skills(OFF), s.skills_folder(SKILLS, defaultEnabled=False)),
    "skills folder of a trusted project": (
        of_skills(loads(PROJECT_SKILLS)),
        s.skills_folder(PROJECT_SKILLS),
        s.trusted,
    ),
    "skills folder under an allowlist": (
        of_skills(FAILS),
        s.skills_folder(SKILLS),
        s.policy(strictKnownMarketplaces=[]),
    ),
    # Damaged files
    "locked": (loads(PINNED), PROJECT, s.mkt("lock")),
    "lock is not TOML": (loads(PINNED, damaged="lock"), PROJECT, s.mkt("lock"), s.garbled("lock")),
    "lock has a wrong type": (
        loads(PINNED, damaged="lock"),
        PROJECT,
        s.mkt("lock"),
        s.files("project/.claude", {"mkt.lock": "version = 1\nplugins = 5\n"}),
    ),
    "records are not JSON": (Account(None, damaged="records"), USER, s.garbled("records")),
    "another plugin's record is damaged": (
        Account(None, damaged="records"),
        USER,
        s.records(lambda plugins: plugins.update({"q@m": [{"scope": "user"}]})),
    ),
    "registry is not JSON": (Account(None, damaged="registry"), USER, s.garbled("registry")),
    "settings have a wrong type": (
        Account(None, damaged="settings"),
        USER,
        s.setting("user", pluginConfigs={"p@m": "x"}),
    ),
}


# A command that gives up has said that nothing loads, and that something is wrong.
REFUSAL = {"folders": [], "versions": [], "faulty": True}
_NO_STATE = {"list": REFUSAL, "details": REFUSAL, "verify": {"folders": [], "passes": False}}
WITH_DAMAGE_TO = {
    "lock": {"verify": {"status": 2}},
    "records": _NO_STATE,
    "registry": _NO_STATE,
    # Claude Code ignores the file, so the plugin is merely off.
    "settings": {name: {"folders": []} for name in ("list", "details", "verify")},
}


class Witnesses:
    """Asks each program about one plugin. An answer holds only what that program tells."""

    def __init__(self, world, plugin, options):
        self.world, self.plugin, self.options = world, plugin, options

    def ask(self, *words):
        ran = self.world.mkt(*words, "--json", status=None, **self.options)
        return ran.status, ran.json

    def list(self):
        status, rows = self.ask("list")
        if status:
            return REFUSAL | {"status": status}
        rows = [row for row in rows if row["id"] == self.plugin]
        loaded = [row for row in rows if row["loads"]]
        return {
            "status": status,
            "folders": [Path(row.get("readFromFolder") or row["installPath"]) for row in loaded],
            "versions": [row["version"] for row in loaded],
            "faulty": any("errors" in row for row in rows),
        }

    def details(self):
        status, result = self.ask("details", self.plugin)
        if status:
            return REFUSAL | {"status": status}
        return {
            "status": status,
            "folders": [Path(result["path"])] if result["loads"] else [],
            "versions": [result["version"]] if result["loads"] else [],
            "faulty": "errors" in result,
        }

    def doctor(self):
        status, result = self.ask("doctor")
        faulty = any(self.plugin in problem["plugins"] for problem in result["problems"])
        return {"faulty": faulty, "passes": status == 0}

    def verify(self):
        status, result = self.ask("verify")
        rows = [row for row in result.get("results", []) if row.get("pluginId") == self.plugin]
        return {
            "status": status,
            "folders": [Path(row["path"]) for row in rows if row["loads"]],
            "faulty": any("errors" in row for row in rows),
            "passes": status == 0,
        }

    def audit(self):
        _, report = self.ask("audit")
        rows = {
            Path(site["path"]): [row for row in site["plugins"] if row["id"] == self.plugin]
            for site in report["sites"]
        }
        here = rows.get(self.options.get("cwd", self.world.project)) or rows.get(self.world.config)
        findings = [each for each in report["findings"] if each["severity"] != "note"]
        subjects = self.plugin, self.plugin.partition("@")[2]
        return {
            "versions": [row["version"] for row in here or [] if row["loads"]],
            "faulty": any(each["subject"] in subjects for each in findings),
            "damaged": {Path(f["file"]) for f in findings if f["rule"] == "settings-unreadable"},
        }

    def start(self):
        start = self.world.start_claude(**self.options)
        loaded = [copy for plugin, copy in start.plugins.items() if plugin == self.plugin]
        return {
            "folders": [copy.path for copy in loaded],
            "versions": [copy.version for copy in loaded],
            "marks": start.marks,
        }


def expected_answers(world, account):
    """What each witness must say, at the least. The start is last, since it may write."""
    folders = [*world.root.glob(account.folder)] if account.folder else []
    assert len(folders) == bool(account.folder)
    versions = [account.version] if account.folder else []
    copy, faulty = {"folders": folders, "versions": versions}, account.faulty
    mendable = faulty or account.untidy
    answers = {
        "list": copy | {"faulty": faulty, "status": 0},
        "details": copy | {"faulty": faulty, "status": 0},
        "doctor": {"faulty": mendable, "passes": not mendable},
        "verify": {"folders": folders, "faulty": faulty, "passes": not faulty},
        "audit": {"versions": versions, "faulty": faulty},
        "start": copy | {"marks": {f"MARK-{version}" for version in versions}},
    }
    if account.folder == f"{CACHED}-*":
        # A command's plugin is recorded under its manifest's version and a hash.
        for name in ("list", "details", "audit"):
            answers[name]["versions"] = [folders[0].name]
    if account.damaged:
        answers |= WITH_DAMAGE_TO[account.damaged]
        answers["doctor"] = {"passes": False}
        answers["audit"] = {"versions": versions, "damaged": {getattr(world, account.damaged)}}
    return answers


@pytest.mark.parametrize("state", STATES)
def test_every_command_gives_the_account_of_a_real_start(world, state):
    account, *steps = STATES[state]
    options = {}
    for step in steps:
        options |= step(world) or {}
    expected = expected_answers(world, account)
    witnesses = Witnesses(world, account.plugin, options)

    answers = {name: getattr(witnesses, name)() for name in expected}

    assert answers == {name: answers[name] | expected[name] for name in expected}
