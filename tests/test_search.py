"""Finding a plugin, also on a machine that has no marketplace."""

import pytest

from tests.support.world import Link, catalog, github, plugin, write

OFFICIAL = "claude-plugins-official"


def offer(world, *entries, files=None):
    listed = ({"source": "./absent"} | entry for entry in entries)
    world.mkt("marketplace", "add", write(world.root / "m", catalog("m", *listed) | (files or {})))


def found(world, *words):
    return [hit["name"] for hit in world.json("search", *words)["results"]]


def publish_official(world):
    world.publish(
        f"anthropics/{OFFICIAL}", catalog(OFFICIAL, "code-review") | plugin("code-review")
    )


def test_names_rank_over_keywords_over_descriptions(world):
    offer(
        world,
        {"name": "mentions", "description": "Does a code review"},
        {"name": "tagged", "keywords": ["review"]},
        {"name": "review-helper"},
        {"name": "review"},
        {"name": "unrelated"},
    )

    assert found(world, "Review") == ["review", "review-helper", "tagged", "mentions"]
    assert found(world, "code", "review") == ["mentions"]


def test_whole_words_come_first(world):
    offer(
        world,
        {"name": "mongodb", "description": "MongoDB", "keywords": ["mongo"]},
        {"name": "google", "description": "Google", "keywords": ["google"]},
        {"name": "gopls-lsp", "description": "A language server (Go)."},
        {"name": "clangd", "description": "For C++, and C"},
    )

    assert found(world, "go") == ["gopls-lsp", "google", "mongodb"]
    assert found(world, "c++") == ["clangd"]


def test_skills_and_commands_count_where_their_files_are_at_hand(world):
    world.publish("acme/far", plugin("far", at="") | {"skills/triage/SKILL.md": "Triage."})
    offer(
        world,
        {"name": "kit", "source": "./kit"},
        {"name": "part", "source": "./", "skills": ["./shared/deploy"]},
        {"name": "broken", "source": "./broken"},
        {"name": "far", "source": github("acme/far")},
        files={
            "kit/skills/brainstorm/SKILL.md": "Think.",
            "kit/commands/git/squash.md": "Squash.",
            "shared/deploy/SKILL.md": "Deploy.",
            "skills/foreign/SKILL.md": "Of another plugin in the same folder.",
            "broken/.claude-plugin/plugin.json": "{",
        },
    )

    assert found(world, "brainstorm", "squash") == ["kit"]
    assert (found(world, "deploy"), found(world, "foreign")) == (["part"], [])
    assert "kit@m   [squash]" in world.mkt("search", "squash").out
    assert found(world, "triage") == []
    world.mkt("install", "far")
    [hit] = world.json("search", "triage")["results"]
    assert (hit["name"], hit["installed"], hit["matchedComponents"]) == ("far", True, ["triage"])


def test_a_typo_is_forgiven_and_said(world):
    offer(world, {"name": "code-review"}, {"name": "lint"}, {"name": "unit"}, {"name": "hint"})

    result = world.json("search", "code", "reveiw")

    assert [hit["name"] for hit in result["results"]] == ["code-review"]
    assert result["corrections"] == {"reveiw": "review"}
    assert '"review" was searched for' in world.mkt("search", "reveiw").err
    assert (found(world, "lnit"), found(world, "lint")) == (["lint"], ["lint"])
    assert found(world, "kubernetes") == []


def test_a_source_is_searched_without_being_added(world):
    world.publish_tools()
    before = world.snapshot()

    assert found(world, "lint", "--marketplace", "acme/tools") == ["lint"]
    assert found(world, "--marketplace", "acme/tools") == ["format", "lint"]
    assert "Only the catalog" in world.mkt("search", "lint", "--marketplace", "acme/tools").err
    assert world.snapshot() == before
    assert world.refused("search", status=2)["failureCode"] == "usage"


def test_a_searched_catalog_may_be_a_link(world):
    [(path, written)] = catalog("linked", "lint").items()
    world.publish("acme/linked", {"meta/all.json": written, path: Link("../meta/all.json")})

    assert found(world, "--marketplace", "acme/linked") == ["lint"]


def test_a_source_may_share_its_name_with_one_that_is_added(world):
    world.publish_tools()
    world.publish("fork/tools", catalog("tools", "lint") | plugin("lint"))
    world.mkt("install", "lint", "--marketplace", "acme/tools")

    [ours] = world.json("search", "lint", "--marketplace", "acme/tools")["results"]
    [theirs] = world.json("search", "lint", "--marketplace", "fork/tools")["results"]

    assert (ours["installed"], theirs["installed"]) == (True, False)


def test_a_searched_source_is_held_to_policy_and_the_name_rules(world):
    world.publish("acme/fake", catalog(OFFICIAL, "lint"))
    assert world.refused("search", "--marketplace", "acme/fake")["reason"] == "reserved"

    world.set_policy(blockedMarketplaces=[github("acme/fake")])
    world.host.requests.clear()
    failure = world.refused("search", "--marketplace", "acme/fake")
    assert (failure["failureCode"], world.host.requests) == ("source_blocked_by_policy", [])


def test_with_no_marketplace_the_official_one_serves(world):
    publish_official(world)
    before = world.snapshot()

    assert found(world, "review") == found(world, "review", "--offline") == ["code-review"]
    assert world.json("details", "code-review")["pluginId"] == f"code-review@{OFFICIAL}"
    assert "Did you mean code-review?" in world.refused("install", "code-reveiw")["message"]
    assert world.snapshot() == before

    assert world.json("install", "code-review")["warnings"] == []
    assert list(world.start_claude().plugins) == [f"code-review@{OFFICIAL}"]


def test_with_a_marketplace_the_official_one_is_not_asked(world):
    publish_official(world)
    offer(world, {"name": "lint"})

    assert found(world, "review") == []
    assert world.refused("install", "code-review")["failureCode"] == "not_found"
    assert world.host.requests == []


@pytest.mark.parametrize(
    ("bar", "cause"),
    [("policy", "enterprise policy"), ("offline", "--offline"), ("variable", "marketplace")],
)
def test_the_official_one_can_be_barred(world, bar, cause):
    publish_official(world)
    if bar == "policy":
        world.set_policy(strictKnownMarketplaces=[github("acme/tools")])
    flags = ["--offline"] if bar == "offline" else []
    env = {"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": bar == "variable" or None}

    searched = world.json("search", "review", *flags, env=env)
    failure = world.refused("install", "code-review", *flags, env=env)

    assert (searched["results"], failure["failureCode"]) == ([], "not_found")
    assert cause in searched["warnings"][0]
    assert cause in failure["message"]
    assert world.host.requests == []


def test_the_official_one_needs_no_declaration_for_teammates(world):
    publish_official(world)
    words = f"install code-review --marketplace anthropics/{OFFICIAL} --scope project"
    assert world.mkt(*words.split()).err == ""
    teammate = world.another()
    write(teammate.project, {".claude/settings.json": world.project_settings.read_text()})

    teammate.mkt("sync")

    assert list(teammate.start_claude().plugins) == [f"code-review@{OFFICIAL}"]
