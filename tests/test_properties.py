"""Seeded property tests: the JSON editor, the source parser, and random command sequences."""

import json
import shutil
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from marketplace.model.errors import MktError
from marketplace.model.jsonedit import JsonEditor
from marketplace.model.sources import Local, parse_source, place, storable
from marketplace.model.text import redact_json
from marketplace.model.typed import parse_typed
from tests.support.stories import timeless
from tests.support.world import World, catalog, plugin, read

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
SPACE = st.sampled_from(["", " ", "\n  ", "\r\n\t", " \n"])
KEYS = st.sampled_from(["a", "b", "é", 'q"', "", "{"])
SCALARS = st.sampled_from(
    ["1.0", "12345678901234567890", "null", '"}, \\u00e9\\""', "[ 1,{}]", "true"]
)


def objects(values):
    member = st.tuples(SPACE, KEYS.map(json.dumps), SPACE, st.just(":"), SPACE, values, SPACE).map(
        "".join
    )
    return st.tuples(st.lists(member, max_size=4), SPACE).map(
        lambda parts: "{" + (",".join(parts[0]) or parts[1]) + "}"
    )


@SEEDED
@given(
    objects(SCALARS | objects(SCALARS)),
    SPACE,
    st.lists(KEYS, min_size=1, max_size=2),
    st.sampled_from(["set", "delete", "copy"]),
)
def test_an_edit_changes_one_key_and_restoring_it_returns_every_byte(body, space, path, edit):
    text = space + body + space
    expected = parent = json.loads(text)
    if len(path) == 2 and not isinstance(parent := parent.get(path[0]), dict):
        parent, path = expected, path[:1]
    editor, siblings = JsonEditor(text), [key for key in parent if key != path[-1]]
    edited = [*path[:-1], "copy"] if edit == "copy" and path[-1] in parent else path
    snapshot = editor.excerpt(edited)

    if edited is not path:
        editor.copy(path, "copy")
        parent["copy"] = parent[path[-1]]
    elif edit == "delete":
        editor.delete(path)
        parent.pop(path[-1], None)
    else:
        editor.set(path, {"new": [1]})
        parent[path[-1]] = {"new": [1]}
    reread = JsonEditor(str(editor))

    assert json.loads(str(editor)) == expected
    for key in siblings:
        assert reread.get([*path[:-1], key]) == JsonEditor(text).get([*path[:-1], key])
    reread.restore(edited, snapshot)
    assert str(reread) == text


PIECES = [
    "https://",
    "ssh://",
    "file://",
    "git@",
    "github.com",
    "gitlab.com",
    "/",
    ":",
    "@",
    "#",
    "?",
    ".git",
    "..",
    "a",
    "tree",
    "me:hunter2@",
    "[",
    "%",
    "\\",
    " ",
    "\n",
    "-",
    "{",
    "é",
]


@SEEDED
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
@example("https://me:hunter2@github.com/a/a?#")
def test_any_text_gives_a_clear_error_or_a_source_that_can_be_stored_and_shown(text):
    try:
        source = parse_typed(text, Local)
    except MktError as error:
        assert error.code == "invalid_source"
        return
    assert parse_source(source.to_json()).to_json() == source.to_json()
    assert place(storable(source)).location == place(source).location
    if text.startswith("https://me:hunter2@") and text.count("hunter2") == 1:
        assert "hunter2" not in f"{source} {redact_json(source.to_json())} {storable(source).url}"


PLUGINS = st.sampled_from(["a", "b"])
SCOPES = st.sampled_from(["user", "project", "local"])


class Commands(RuleBasedStateMachine):
    """The model: each install's version and switch, by plugin and scope."""

    def __init__(self):
        super().__init__()
        self.world = World(Path(tempfile.mkdtemp()).resolve())
        self.upstream, self.copy, self.installs, self.history = 0, None, {}, []
        self.publish()

    def teardown(self):
        self.world.host.close()
        shutil.rmtree(self.world.root)

    def change(self, *words):
        """A dry run predicts the real run, and a repeat changes nothing."""
        before = self.world.snapshot(), timeless(self.world)
        preview = self.world.json(*words, "--dry-run")
        assert self.world.snapshot() == before[0]
        real = self.world.json(*words)
        assert [(a["action"], a["path"], a.get("key")) for a in preview["actions"]] == [
            (a["action"], a["path"], a.get("key")) for a in real["actions"]
        ]
        after = self.world.snapshot()
        assert self.world.json(*words, status=None)["changed"] is False
        assert self.world.snapshot() == after
        if real["changed"]:
            self.history.append((before[1], self.copy, dict(self.installs)))

    @rule()
    def publish(self):
        self.upstream += 1
        self.world.publish(
            "acme/m",
            catalog("m", "a", "b")
            | plugin("a", str(self.upstream))
            | plugin("b", str(self.upstream)),
        )

    @rule(name=PLUGINS, scope=SCOPES)
    def install(self, name, scope):
        self.change("install", name, "--marketplace", "acme/m", "--scope", scope)
        self.copy = self.copy or self.upstream
        self.installs[name, scope] = self.installs.get((name, scope), (self.copy,))[0], True

    @precondition(lambda self: self.installs)
    @rule(data=st.data(), verb=st.sampled_from(["uninstall", "disable", "enable"]))
    def switch_or_uninstall(self, data, verb):
        name, scope = slot = data.draw(st.sampled_from(sorted(self.installs)))
        self.change(verb, f"{name}@m", "--scope", scope)
        version, _ = self.installs.pop(slot)
        if verb != "uninstall":
            self.installs[slot] = version, verb == "enable"

    @precondition(lambda self: self.installs)
    @rule()
    def update(self):
        self.change("update", "--all")
        self.copy = self.upstream
        self.installs = {slot: (self.copy, on) for slot, (_, on) in self.installs.items()}

    @precondition(lambda self: self.copy)
    @rule()
    def remove_marketplace(self):
        self.change("marketplace", "remove", "m")
        self.copy, self.installs = None, {}

    @precondition(lambda self: self.history)
    @rule()
    def undo(self):
        self.world.mkt("undo", "--yes")
        files, self.copy, self.installs = self.history.pop()
        assert timeless(self.world) == files

    @invariant()
    def the_files_agree_with_the_model_and_nothing_dangles(self):
        world, found = self.world, {}
        files = {
            "user": world.settings,
            "project": world.project_settings,
            "local": world.local_settings,
        }
        switches = {
            (k[0], scope): on
            for scope, f in files.items()
            if f.exists()
            for k, on in read(f).get("enabledPlugins", {}).items()
        }
        for row in world.json("list"):
            assert "errors" not in row
            assert not Path(row["installPath"], ".orphaned_at").exists()
            slot = row["id"][0], row["scope"]
            found[slot] = int(row["version"]), switches.pop(slot)
        assert (found, switches) == (self.installs, {})


TestCommands = Commands.TestCase
TestCommands.settings = settings(
    SEEDED, max_examples=4, stateful_step_count=14, phases=[Phase.generate]
)
