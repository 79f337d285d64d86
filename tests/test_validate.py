"""`mkt validate`, judged by `claude plugin validate`, and the schema that install shares."""

import json
import os
import shutil

import pytest

from tests.support.world import Link, catalog, github, plugin, write

MANIFEST, CATALOG = ".claude-plugin/plugin.json", ".claude-plugin/marketplace.json"
COMPLETE = {"name": "lint", "version": "1.0.0", "description": "Lints", "author": {"name": "acme"}}
RUN = {"type": "command", "command": "true"}
OPTION = {"type": "string", "title": "Token", "description": "A token"}
LSP = {"command": "lsp", "extensionToLanguage": {".a": "a"}}
ARCHIVE = {"source": "archive", "url": "https://example.com/a.zip"}
TOKEN = "Bearer 0123456789abcdefghijklmnop"


def a_plugin(files=None, **fields):
    return {MANIFEST: COMPLETE | fields} | (files or {})


def a_catalog(*entries, files=None, name="tools", **fields):
    listed = [{"name": f"p{n}", "source": github("acme/p")} | e for n, e in enumerate(entries)]
    return catalog(name, *listed, **{"description": "Tools"} | fields) | (files or {})


def on(event, *hooks):
    return {event: [{"hooks": list(hooks)}]}


def skills(*headers):
    return {f"skills/{n}/SKILL.md": f"---\n{text}\n---\nDo it.\n" for n, text in enumerate(headers)}


def findings(result, folder):
    """Those that Claude Code gives too, as `level path`, after the file if it is not the first."""
    found = set()
    for report in filter(None, [result["manifest"], *result["contents"]]):
        file = "" if report is result["manifest"] else f"{os.path.relpath(report['file'], folder)} "
        for level in ("errors", "warnings"):
            found |= {
                f"{file}{level[0].upper()} {f['path']}" for f in report[level] if not f["code"]
            }
    return found


def extras(result):
    reports = [result["manifest"], *result["contents"]]
    return {f["path"]: f["code"] for report in reports for f in report["warnings"] if f["code"]}


# fmt: off
PLANTED = {
    "a sound plugin": (a_plugin(skills("description: Lints")), []),
    "a sound catalog": (a_catalog({}), []),
    "nothing to check": ({"README.md": "Hello"}, ["E directory"]),
    "broken JSON": ({MANIFEST: "{"}, ["E json"]),
    "not an object": ({CATALOG: []}, ["E root"]),
    "a bare manifest": ({MANIFEST: {"name": "lint"}}, ["W version", "W description", "W author"]),
    "wrong types": (
        a_plugin(author="acme", keywords=["a", 1], homepage="here", version=1),
        ["E author", "E keywords.1", "E homepage", "E version"],
    ),
    "misplaced fields": (
        a_plugin(licence="MIT", category="a", monitors=[], metadata=1, experimental={"a": 1}),
        ["W licence", "W category", "W monitors", "W metadata", "W experimental.a"],
    ),
    "a reserved name": (a_plugin(name="Claude_lint"), ["E name", "W name"]),
    "a name that hints": (a_plugin(name="lint-for-claude"), ["W name"]),
    "component paths": (
        a_plugin({"a.md": ""}, skills="./a.md", commands=["./../a"], agents="./b", themes="./c"),
        ["E skills[0]", "E commands[0]", "E agents", "E agents[0]", "E themes", "W themes"],
    ),
    "a command map": (
        a_plugin(commands={"a": {}, "b": {"source": "./b.md"}}),
        ["E commands.a", "E commands.b.source"],
    ),
    "options": (
        a_plugin(userConfig={
            "1": OPTION, "a": OPTION | {"b": 1}, "c": OPTION | {"options": ["d"]},
        }),
        ["E userConfig.1", "E userConfig.a", "E userConfig.c.default"],
    ),
    "needs": (
        a_plugin(dependencies=["a b", "a@b@^1"], engines={"claude-code": "new"}, binaries={"a": 1}),
        ["E dependencies.0", "E engines.claude-code", "W binaries.a"],
    ),
    "a language server": (
        a_plugin(lspServers={"a": LSP | {"command": "a b"}}), ["E lspServers.a.command"],
    ),
    "an unknown event": (a_plugin(hooks=on("Never", RUN)), ["W hooks"]),
    "a broken guard": (a_plugin(hooks=on("PreToolUse", {"type": "command"})), ["E hooks"]),
    "hook files": (
        a_plugin(
            {
                "hooks/hooks.json": {"hooks": {
                    **on("Stop", RUN | {"command": "${CLAUDE_PLUGIN_ROOT}/a"}),
                    **on("Setup", RUN | {"command": '"${CLAUDE_PLUGIN_ROOT}/a"'}),
                }},
                "bare.json": on("Stop", RUN),
                "mod.json": {"modules": ["./a.js"]},
            },
            hooks=["./bare.json", "./mod.json"],
        ),
        ["hooks/hooks.json W hooks.Stop", "bare.json E root", "mod.json E modules../a.js"],
    ),
    "MCP servers": (
        a_plugin({".mcp.json": {
            "a": {"url": "https://example.com"},
            "b": {"command": "b", "args": ["${user_config.key}"]},
            "c": {"type": "http", "url": "http://example.com", "headers": {"Authorization": TOKEN}},
            "d": {"type": "http", "url": "http://localhost", "headers": {"X-Key": "${KEY}"}},
        }}),
        [
            ".mcp.json E a.type", ".mcp.json E b.args[0]",
            ".mcp.json W c.url", ".mcp.json W c.headers.Authorization",
        ],
    ),
    "faulty front matter": (
        a_plugin(skills(
            "name: a", "description: [a]", 'description: "a', "- a", 'description: "a\nb"',
            "description: a\nallowed-tools: 1\nshell: fish\nmetadata: a", "description: a: b\n  c",
        ) | {"agents/deep/a.md": "Hello", "CLAUDE.md": "Hello"}),
        [
            "skills/0/SKILL.md W description", "skills/1/SKILL.md E description",
            *(f"skills/{n}/SKILL.md E frontmatter" for n in (2, 3, 4, 6)),
            *(f"skills/5/SKILL.md {f}" for f in ("E allowed-tools", "E shell", "W metadata")),
            "agents/deep/a.md W frontmatter", "CLAUDE.md W root",
        ],
    ),
    "loose front matter": (
        a_plugin(skills(
            "description: Use when: asked", "description: a\nargument-hint: [a] [b]",
            "description: a\ndescription: b", "description: >\n  a: b\nday: 2020-13-45",
            "description: a\nallowed-tools:\n\t- Read", "description: a\ntags: [\n  a\n]",
        )),
        [],
    ),
    "names that only look like numbers": (
        a_plugin(skills(*(
            f"name: {name}\ndescription: a" for name in ("1_0", "1_0.5", "0b11", "10", "0x1F")
        ))),
        ["skills/3/SKILL.md E name", "skills/4/SKILL.md E name"],
    ),
    "a linked skill": (
        a_plugin({"a/SKILL.md": "Hello", "skills/a": Link("../a")}), ["skills W directory"],
    ),
    "components alone": (
        {".claude/commands/a.md": "Hello"}, [".claude/commands/a.md W frontmatter"],
    ),
    "an empty catalog": (catalog("tools"), ["W plugins", "W description"]),
    "catalog fields": (
        a_catalog({}, name="claude-plugins-2", owner={}, home="a", metadata={"a": 1}),
        ["E name", "E owner.name", "W home", "W metadata.a"],
    ),
    "entry names": (
        a_catalog({"name": "a"}, {"name": "a"}, {"name": "a@b"}, {"name": "claude-a"}),
        [*(f"E plugins[{n}].name" for n in range(4)), "W plugins[2].name"],
    ),
    "Anthropic's own names": (a_catalog({"name": "claude-a"}, name="agent-skills"), []),
    "Anthropic's own name at the root": (
        a_catalog({"source": "./"}, name="agent-skills", files=a_plugin(name="claude-a")), [],
    ),
    "a reserved name at the root": (
        a_catalog({}, files=a_plugin(name="claude-a")), [f"{MANIFEST} E name"],
    ),
    "sources": (
        a_catalog(
            {"source": "a"}, {"source": "./a/../b"}, {"source": {"source": "pip"}},
            {"source": github("a/b", sha="abc")},
            {"source": ARCHIVE | {"url": "http://example.com"}},
        ),
        [
            "E plugins[0].source", "E plugins.0.source", "E plugins[1].source",
            "E plugins.2.source", "E plugins.3.source.sha", "E plugins.4.source.url",
        ],
    ),
    "headers": (
        a_catalog(
            {"headers": {}}, {"source": ARCHIVE, "headersHelper": "a", "headers": {"Host": "a"}},
        ),
        [
            "W plugins[0].headers", "E plugins[1].headersHelper",
            "W plugins[1].source.sha256", "W plugins[1].headers.Host",
        ],
    ),
    "renames": (
        a_catalog({}, renames={"a": "a", "b": "gone", "c": "d", "d": "p0", "e": None}),
        ["E renames.a", "E renames.b"],
    ),
    "a type error hides later rules": (
        a_catalog({"name": "a", "tags": "b"}, {"name": "a"}, description=""), ["E plugins.0.tags"],
    ),
    "listed plugins": (
        a_catalog(
            {"source": "a", "version": "2.0.0", "strict": False, "commands": []},
            metadata={"pluginRoot": "./in"},
            files={f"in/a/{MANIFEST}": COMPLETE | {"b": 1}, "in/a/hooks/hooks.json": "{",
                   "in/a/agents/unread.md": "Hello"},
        ),
        [
            "W plugins[0].version", "E plugins[0].commands", "W plugins[0] plugin.json → b",
            "in/a/hooks/hooks.json E json",
        ],
    ),
    "a catalog that is also a plugin": (
        a_catalog({"source": "./"}, files=a_plugin({"agents/a.md": "Hello"})),
        ["agents/a.md W frontmatter"],
    ),
}

# A field, and whether Claude Code installs a plugin that has it in its entry, and in plugin.json.
INSTALLS = [
    ({"author": "acme", "homepage": "", "repository": {"url": "a"}, "keywords": 1}, False, True),
    ({"hooks": on("Never", RUN)}, False, True),
    ({"hooks": on("Stop", {"type": "other"})}, False, True),
    ({"hooks": on("PreToolUse", {"type": "command"})}, False, False),
    ({"version": 1}, False, False),
    ({"mcpServers": {"a": {"url": "https://example.com"}}}, False, False),
    ({"commands": {"a": {}}}, False, False),
    ({"lspServers": {"a": LSP | {"other": 1}}}, False, False),
    ({"userConfig": {"a": OPTION | {"options": ["b"]}}}, False, False),
    ({"dependencies": ["format@>=1"]}, False, False),
    ({"experimental": {"monitors": [{}]}}, False, False),
    ({"metadata": None, "engines": 1, "experimental": 1, "relevance": {}, "other": 1}, True, True),
    ({"hooks": on("PreToolUse", RUN), "skills": ".", "commands": {"a": {"content": "b"}},
      "mcpServers": {"a": {"type": "sse", "url": "${URL}"}}, "lspServers": {"a": LSP}}, True, True),
]
# fmt: on


@pytest.mark.parametrize("case", PLANTED)
def test_planted_faults_are_found_where_claude_code_finds_them(world, case):
    files, expected = PLANTED[case]
    folder = write(world.project, files)
    passes = not any("E" in finding.split() for finding in expected)

    ours = world.json("validate", folder, status=0 if passes else 1)

    assert (findings(ours, folder), ours["success"]) == (set(expected), passes)
    theirs = world.claude("validate", folder, "--json", status=0 if passes else 1).json
    assert (findings(theirs, folder), theirs["target"]) == (set(expected), ours["target"])


def test_real_catalogs_get_claude_codes_verdicts(world, corpus):
    verdicts = list(map(json.loads, (corpus / "verdicts.jsonl").read_text().splitlines()))
    assert verdicts
    (world.project / ".claude-plugin").mkdir()
    for verdict in verdicts:
        source = corpus / verdict["repo"].replace("/", "__") / "marketplace.json"
        shutil.copyfile(source, world.project / CATALOG)

        report = world.json("validate", status=min(verdict["validate_errors"], 1))["manifest"]

        for level in ("error", "warning"):
            paths = sorted(found["path"] for found in report[f"{level}s"] if not found["code"])
            assert paths == sorted(verdict[f"validate_{level}_paths"]), verdict["repo"]


@pytest.mark.parametrize(("fields", "as_entry", "as_manifest"), INSTALLS)
def test_install_accepts_what_claude_code_installs(world, fields, as_entry, as_manifest):
    entry = {"name": "listed", "source": "./plugins/listed"} | fields
    files = catalog("tools", entry, "own") | plugin("listed") | plugin("own", **fields)
    folder = write(world.root / "tools", files)
    expected = [None if passes else "error_validation" for passes in (as_entry, as_manifest)]

    for run in (world.mkt, world.another().claude):
        run("marketplace", "add", folder)
        results = [run("install", f"{p}@tools", "--json", status=None) for p in ("listed", "own")]
        assert [result.json.get("failureCode") for result in results] == expected


def test_what_claude_code_lets_through_is_a_warning_with_a_code(world):
    entries = (
        {"source": "./missing"},
        {"source": github("no-owner")},
        {"source": {"source": "url", "url": "https://example.com/a.git", "path": "a"}},
        {"dependencies": [{"name": "p0", "version": "newest"}], "version": "1.0"},
        {"source": "./", "skills": ["./gone"]},
    )
    write(world.project, a_catalog(*entries, name="c1aude-plugins"))
    write(world.project, a_plugin({".lsp.json": "{", "agents/a.md": Link("../.lsp.json")}))

    assert extras(world.json("validate")) == {
        "name": "name_refused",
        "plugins[0].source": "source_missing",
        "plugins[1].source": "source_refused",
        "plugins[2].source.path": "path_ignored",
        "plugins[3].dependencies[0].version": "range_invalid",
        "plugins[3].version": "version_invalid",
        "plugins[4].skills[0]": "component_missing",
        "json": "component_invalid",
        "directory": "link_skipped",
    }
    assert findings(world.claude("validate", ".", "--json").json, world.project) == set()


def test_strict_fails_on_a_warning(world):
    write(world.project, a_plugin(licence="MIT"))

    assert world.mkt("validate").out.splitlines() == [
        ".claude-plugin/plugin.json (plugin)",
        "  warning: licence: Claude Code ignores this unknown field. Did you mean license?",
        "",
        "Validation passed with warnings.",
    ]
    result = world.refused("validate", "--strict")
    assert (result["success"], result["strict"], result["outcome"]) == (False, True, "failed")


@pytest.mark.parametrize(
    ("files", "kind"), [(a_plugin(), "plugin"), (a_catalog({}), "marketplace")]
)
def test_a_file_of_any_name_is_told_by_its_content(world, files, kind):
    write(world.project, {"draft.json": next(iter(files.values()))})

    assert world.json("validate", "draft.json", "--strict")["manifest"]["type"] == kind


@pytest.mark.parametrize(
    ("files", "finding"),
    [
        ({}, "E file"),
        ({f"p/{MANIFEST}/a": ""}, "E file"),
        ({f"p/{MANIFEST}": b"\xff\xfe{"}, "E json"),
        ({f"p/{MANIFEST}": "[" * 100_000}, "E json"),
        ({f"p/{MANIFEST}": "null"}, "E root"),
        ({f"p/{MANIFEST}": COMPLETE | {"skills": "./a\0"}}, "E skills[0]"),
        ({"p/agents/a.md": f"---\na:\n  {'[' * 5000}\n---\n"}, "agents/a.md E frontmatter"),
    ],
)
def test_bad_input_is_a_finding(world, files, finding):
    write(world.project, files)

    assert findings(world.json("validate", "p", status=1), world.project / "p") == {finding}


def test_the_report_shows_no_credential_and_no_control_character(world):
    server = {"type": "http", "url": "https://example.com", "headers": {"Authorization": TOKEN}}
    write(world.project, a_plugin(mcpServers={"a": server}, **{"\x1b[2J": 1}))

    shown = world.mkt("validate").out

    assert "looks like a credential" in shown
    assert TOKEN not in shown
    assert "\\x1b[2J" in shown


def test_the_text_names_the_entry_that_a_remark_is_about(world):
    write(world.project, catalog("tools", "lint", "gone") | plugin("lint"))

    assert "warning: plugins[1].source (gone): There is no folder" in world.mkt("validate").out
