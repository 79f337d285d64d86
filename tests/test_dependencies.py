"""Dependencies, version ranges and engines."""

import pytest

from tests.support.world import Script, catalog, github, plugin, read, write


def needs(*dependencies):
    return {"dependencies": list(dependencies)}


def ranged(text, name="lib"):
    return {"name": name, "version": text}


@pytest.fixture
def released(world):
    """`lib` has its own repository, tagged at three versions."""
    for version in ("1.0.0", "1.4.0", "2.0.0"):
        world.publish("acme/lib", plugin("lib", version, at=""), tag=f"lib--v{version}")
    return {"name": "lib", "source": github("acme/lib")}


def test_dependencies_install_as_auto_and_prune_takes_them_when_unneeded(world):
    files = (
        plugin("app", **needs("mid@m"))
        | plugin("mid", **needs({"name": "base"}))
        | plugin("base", defaultEnabled=False)
    )
    world.publish("acme/m", catalog("m", "app", "mid", "base") | files)

    assert world.json("install", "app", "--marketplace", "acme/m")["dependencies"] == [
        "mid@m",
        "base@m",
    ]
    assert world.claude_loads().keys() == {"app@m", "mid@m", "base@m"}
    assert world.refused("disable", "mid")["disableFirst"] == ["app@m"]
    world.mkt("disable", "app", "mid", "base")
    world.mkt("enable", "app")
    assert len(world.claude_loads()) == 3
    world.mkt("install", "base")
    assert "mkt prune" in world.mkt("uninstall", "app").out
    world.mkt("prune")
    assert "mid@m" in world.installed()
    world.mkt("prune", "--yes")

    assert world.installed() == {"base@m": "1.0.0"}


def test_a_range_picks_the_same_tag_as_claude_code(world, released):
    world.publish("acme/m", catalog("m", "app", released) | plugin("app", **needs(ranged("^1"))))
    theirs = world.another()

    world.mkt("install", "app", "--marketplace", "acme/m")
    theirs.claude("install", "app", "--marketplace", "acme/m")

    assert world.claude_loads() == theirs.claude_loads()
    assert read(world.records)["plugins"]["lib@m"][0]["resolvedVersion"] == "1.4.0"
    world.publish("acme/lib", plugin("lib", "1.5.0", at=""), tag="lib--v1.5.0")
    world.publish("acme/lib", plugin("lib", "3.0.0", at=""))
    assert world.json("update", "lib")["newVersion"].startswith("1.5.0-")
    world.mkt("uninstall", "app")
    assert world.json("update", "lib")["newVersion"] == "3.0.0"


def test_the_ranges_of_all_dependents_are_intersected(world, released):
    files = (
        plugin("a", **needs("lib@^1.0"))
        | plugin("b", **needs(ranged("<1.2")))
        | plugin("c", **needs(ranged("2")))
    )
    world.publish("acme/m", catalog("m", "a", "b", "c", released) | files)

    assert (
        world.refused("install", "a", "c", "--marketplace", "acme/m")["failureCode"]
        == "dependency_version_conflict"
    )
    world.mkt("install", "a", "b", "--marketplace", "acme/m")

    assert world.claude_loads()["lib@m"].startswith("1.0.0-")
    assert world.refused("install", "c")["failureCode"] == "dependency_version_conflict"


def test_a_relative_dependency_comes_from_the_marketplaces_tag(world):
    world.publish(
        "acme/m",
        catalog("m", "app", "lib") | plugin("app", **needs(ranged("~1.0"))) | plugin("lib"),
        tag="lib--v1.0.0",
    )
    world.publish("acme/m", plugin("lib", "2.0.0"))
    world.mkt("install", "app", "--marketplace", "acme/m")
    assert world.claude_loads()["lib@m"].startswith("1.0.0-")


def test_an_update_brings_new_dependencies_and_moves_old_ones(world, released):
    world.publish(
        "acme/m",
        catalog("m", "app", "extra", released)
        | plugin("app", **needs(ranged("^1")))
        | plugin("extra"),
    )
    world.mkt("install", "app", "--marketplace", "acme/m")
    world.publish("acme/m", plugin("app", "2.0.0", **needs(ranged("^2"), "extra")))

    world.mkt("update", "app")

    assert {key: version[:5] for key, version in world.claude_loads().items()} == {
        "app@m": "2.0.0",
        "lib@m": "2.0.0",
        "extra@m": "1.0.0",
    }


@pytest.mark.parametrize(
    ("last", "code", "chain"),
    [
        ("nothing", "dependency_resolution_failed", "app@m → mid@m → nothing@m"),
        ("far@other", "dependency_resolution_failed", "app@m → mid@m → far@other"),
        (ranged("not a range"), "dependency_version_conflict", "app@m → mid@m → lib@m"),
        (ranged("^9"), "dependency_version_conflict", "app@m → mid@m → lib@m"),
        ("app", "dependency_resolution_failed", "app@m → mid@m → app@m"),
    ],
)
def test_a_failure_installs_nothing_and_shows_the_chain(world, released, last, code, chain):
    world.publish("acme/other", catalog("other", "far") | plugin("far"))
    world.mkt("marketplace", "add", "acme/other")
    entries = [
        {"name": name, "source": f"./plugins/{name}"} | needs(needed)
        for name, needed in (("app", "mid"), ("mid", last))
    ]
    world.publish("acme/m", catalog("m", *entries, released) | plugin("app") | plugin("mid"))

    result = world.refused("install", "app", "--marketplace", "acme/m")

    assert result["failureCode"] == code
    assert chain in result["message"]


def test_another_marketplace_may_be_allowed(world):
    world.publish("acme/other", catalog("other", "far") | plugin("far"))
    world.mkt("marketplace", "add", "acme/other")
    world.publish(
        "acme/m",
        catalog("m", "app", allowCrossMarketplaceDependenciesOn=["other"])
        | plugin("app", **needs("far@other")),
    )
    world.mkt("install", "app", "--marketplace", "acme/m")
    assert world.claude_loads().keys() == {"app@m", "far@other"}


def test_engines_are_checked_against_the_claude_on_the_path(world):
    def release(version, wanted):
        world.publish(
            "acme/m",
            catalog("m", "p") | plugin("p", version, engines={"claude-code": wanted}),
            tag=f"p--v{version}",
        )

    write(world.root, {"bin/claude": Script("#!/bin/sh\necho '2.1.0 (Claude Code)'\n")})
    env = {"PATH": f"{world.root}/bin:{world.env['PATH']}"}
    release("2.0.0", ">=3")
    assert (
        world.refused("install", "p", "--marketplace", "acme/m", env=env)["failureCode"]
        == "engine_range"
    )
    assert (
        "no `claude`"
        in world.json(
            "install", "p", "--marketplace", "acme/m", "--dry-run", env=world.without_git()
        )["warnings"][0]
    )
    release("1.0.0", ">=2")
    release("3.0.0", ">=3")

    world.mkt("install", "p", "--marketplace", "acme/m", env=env)

    assert world.claude_loads()["p@m"].startswith("1.0.0-")
    world.git("tag", "--delete", "p--v1.0.0", cwd=world.upstream("acme/m"))
    assert world.json("update", "p", env=env)["skipReason"] == "engine_range"


def test_following_the_advice_on_a_range_conflict_works(world, released):
    world.publish("acme/m", catalog("m", "app", released) | plugin("app", **needs(ranged("^1"))))
    world.mkt("install", "lib", "--marketplace", "acme/m")
    write(world.plugins, {"data/lib-m/rows": "precious"})
    advice = "uninstall lib@m --scope user --keep-data"
    assert f"`mkt {advice}`" in world.refused("install", "app@m")["message"]

    world.mkt(*advice.split())
    world.mkt("install", "app@m")

    assert world.claude_loads()["lib@m"].startswith("1.4.0-")
    assert (world.plugins / "data/lib-m/rows").read_text() == "precious"
