"""Managed settings, on a machine that has them."""

import pytest

from tests.support.world import catalog, github, plugin, write


@pytest.mark.parametrize("words", [["marketplace", "add"], ["install", "lint", "--marketplace"]])
@pytest.mark.parametrize(
    "managed", [{"strictKnownMarketplaces": []}, {"blockedMarketplaces": [github("acme/*")]}]
)
def test_a_refused_source_is_never_contacted(world, words, managed):
    world.publish_tools()
    world.set_policy(**managed)

    assert world.refused(*words, "acme/tools")["failureCode"] == "source_blocked_by_policy"
    assert world.host.requests == []
    assert (
        world.claude(*words, "acme/tools", "--json", status=1).json["failureCode"]
        == "source_blocked_by_policy"
    )


def test_drop_ins_widen_an_allowlist_and_odd_names_are_skipped(world):
    world.set_policy(strictKnownMarketplaces=[])
    allowed = {"10.json": "acme/tools", ".hidden.json": "acme/hidden", "UP.JSON": "acme/upper"}
    write(
        world.managed / "managed-settings.d",
        {name: {"allowedMarketplaces": [github(repo)]} for name, repo in allowed.items()},
    )

    verdicts = [
        world.json("policy", "check", repo, status=None)["allowed"] for repo in allowed.values()
    ]

    assert verdicts == [True, False, False]


def test_an_unreadable_policy_stops_everything(world):
    write(world.managed, {"managed-settings.json": "{ // no\n}"})
    assert "comments" in world.refused("marketplace", "add", "acme/tools")["message"]
    world.refused("policy", "check", "acme/tools", status=2)


def test_a_later_block_stops_installs_and_shows_in_listings(world):
    world.publish_tools()
    world.mkt("install", "lint", "--marketplace", "acme/tools")
    world.set_policy(
        blockedMarketplaces=[{"source": "hostPattern", "hostPattern": "^github\\.com$"}]
    )

    assert world.refused("install", "format@tools")["failureCode"] == "marketplace_policy_blocked"
    assert world.refused("update", "lint")["failureCode"] == "marketplace_policy_blocked"
    assert (
        world.refused("marketplace", "update", "tools")["failureCode"] == "source_blocked_by_policy"
    )
    assert world.json("list")[0]["errorDetails"][0]["type"] == "marketplace-blocked-by-policy"
    assert world.json("marketplace", "list")[0]["status"] == "blocked"
    world.mkt("marketplace", "remove", "tools")


def test_the_blocklist_covers_where_a_plugin_comes_from(world):
    world.publish("evil/p", plugin("p", at=""))
    world.publish("acme/m", catalog("m", {"name": "p", "source": github("evil/p")}))
    world.set_policy(blockedMarketplaces=[github("evil/*")])

    assert (
        world.refused("install", "p", "--marketplace", "acme/m")["failureCode"]
        == "plugin_policy_blocked"
    )
    assert not [request for request in world.host.requests if "evil" in request.path]


def test_a_url_that_turns_out_to_be_git_is_judged_again(world):
    world.publish_tools()
    world.set_policy(
        strictKnownMarketplaces=[{"source": "url", "url": "https://git.example.com/acme/tools"}]
    )
    assert (
        world.refused("marketplace", "add", "https://git.example.com/acme/tools")["failureCode"]
        == "source_blocked_by_policy"
    )


def test_what_managed_settings_require_cannot_be_taken_away(world):
    world.publish_tools()
    world.publish("evil/tools", catalog("tools"))
    world.set_policy(
        extraKnownMarketplaces={"tools": {"source": github("acme/tools")}},
        enabledPlugins={"lint@tools": True, "format@tools": False},
    )
    assert world.refused("marketplace", "add", "evil/tools")["failureCode"] == "declared"
    world.mkt("sync")

    for words in (
        ["disable", "lint"],
        ["uninstall", "lint"],
        ["uninstall", "lint", "-s", "managed"],
        ["marketplace", "remove", "tools"],
    ):
        assert world.refused(*words)["failureCode"] == "managed_settings_override"
    for command in ("install", "enable"):
        assert world.refused(command, "format@tools")["failureCode"] == "plugin_policy_blocked"
    assert (
        world.refused("marketplace", "set-source", "tools", "evil/tools")["failureCode"]
        == "declared"
    )
    assert world.claude_loads() == {"lint@tools": "1.0.0"}


def test_signs_of_policy_that_mkt_cannot_read_are_named(world):
    write(world.config, {"remote-settings.json": {"strictKnownMarketplaces": []}})
    assert "server-managed" in world.json("policy", "check", "acme/tools")["warnings"][0]


def test_a_misspelt_list_is_pointed_out(world):
    policy = write(world.root, {"next.json": {"strictKnownMarketplace": []}}) / "next.json"
    [warning] = world.json("policy", "check", "acme/tools", "--policy", policy)["warnings"]
    [finding] = world.json("audit", world.project, "--policy", policy)["findings"]
    assert "strictKnownMarketplaces" in warning
    assert (finding["rule"], finding["fix"]) == ("policy-gap", "Write strictKnownMarketplaces.")
