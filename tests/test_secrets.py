"""Passwords and tokens in sources stay out of messages, shared files and seeds."""

import pytest

from tests.support.stories import (
    SECRET,
    codes,
    declare,
    entry,
    holders,
    inline_of,
    serve_catalog,
    teammate,
)
from tests.support.world import plugin, write

WITH_PASSWORD = {
    "name": "db",
    "source": {"source": "url", "url": f"https://me:{SECRET}@github.com/acme/db.git"},
}
HEADERS = {"headers": {"Authorization": f"Bearer {SECRET}"}}


@pytest.mark.parametrize("secret", [WITH_PASSWORD, entry("db") | HEADERS], ids=["url", "header"])
def test_a_secret_in_an_inline_entry_never_reaches_the_shared_file(world, secret):
    world.publish("acme/db", plugin("db", at=""))
    declare(world.settings, "team", inline_of("team", secret))

    result = world.refused("install", "db@team", "-s", "project", "--marketplace-scope", "project")

    assert result["failureCode"] == "secret_in_source"
    assert SECRET not in str(result)


@pytest.mark.parametrize("kind", ["inline", "url"])
def test_lock_copies_no_secret_into_the_project(world, kind):
    world.publish("acme/db", plugin("db", at=""))
    source = (
        inline_of("m", WITH_PASSWORD)
        if kind == "inline"
        else serve_catalog(world, entry("db")) | HEADERS
    )
    declare(world.settings, "m", source)
    write(world.project, {".claude/settings.json": {"enabledPlugins": {"db@m": True}}})

    assert world.refused("lock")["failureCode"] == "secret_in_source"


def test_doctor_finds_a_password_in_an_inline_entry(world):
    declare(world.settings, "team", inline_of("team", WITH_PASSWORD))
    assert codes(world.refused("doctor")) == ["password-stored"]


@pytest.mark.parametrize(
    "start",
    [
        "https://me:hush@hush",
        "https://me:hush hush",
        'https://me:hush"hush',
        "ssh://me:hush",
        "ssh://me:hush hush",
        'ssh://me:hush"hush',
    ],
)
def test_an_odd_password_is_neither_shown_nor_stored(world, start):
    world.publish_tools()

    ran = world.mkt("marketplace", "add", f"{start}@git.example.com/acme/tools.git", "--json")

    assert "hush" not in str(ran)
    assert holders(world.home, "hush") == []


@pytest.mark.parametrize(
    "start",
    [
        "https://me:hush/hush+x=",
        "https://me:hush#hush",
        "https://me:hush?hush",
        "https://me:hush# ",
        'ssh://me:hush#"',
    ],
)
def test_a_password_that_breaks_its_url_is_not_shown_in_the_error(world, start):
    result = world.refused("marketplace", "add", f"{start}@git.example.com/acme/tools.git")
    assert result["failureCode"] == "invalid_source"
    assert "hush" not in str(result)


def test_a_header_with_a_line_end_is_refused_and_not_shown(world):
    headers = {"headers": {"Authorization": f"Bearer {SECRET}\n"}}
    declare(world.settings, "m", serve_catalog(world) | headers)

    result = world.refused("sync")

    assert result["failureCode"] == "error_validation"
    assert SECRET not in str(result)


@pytest.mark.parametrize(
    "line", ["doctor --fix", "marketplace remove tools", "marketplace set-source tools acme/tools"]
)
def test_a_password_that_claude_code_stored_is_not_kept_for_undo(world, line):
    world.publish_tools()
    world.claude("marketplace", "add", f"https://me:{SECRET}@github.com/acme/tools.git")
    world.mkt(*line.split())
    assert holders(world.plugins, SECRET) == []


def test_a_seed_serves_a_catalog_url_without_holding_its_token(world):
    world.publish("acme/db", plugin("db", at=""))
    source = serve_catalog(world, entry("db"))
    source["url"] += f"?token={SECRET}"
    declare(world.project_settings, "m", source, "db")

    world.mkt("seed", seed := world.root / "seed")

    assert holders(seed, SECRET) == []
    teammate(world).mkt("sync", "--offline", "--seed", seed)


def test_a_seed_holds_no_secret_of_an_inline_marketplace(world):
    world.publish("acme/p", plugin("p", at=""))
    declare(world.settings, "m", inline_of("m", entry("p") | HEADERS, WITH_PASSWORD), "p")
    world.mkt("seed", seed := world.root / "seed", "--scope", "user")
    assert holders(seed, SECRET) == []


@pytest.mark.parametrize(
    "start", ["ssh://me:hush\n", "https://me:hush\n#", "http://me:hush\nhttp://"]
)
def test_a_password_with_a_line_end_is_not_shown_in_the_error(world, start):
    result = world.refused("marketplace", "add", f"{start}@git.example.com/acme/tools.git")
    assert "hush" not in str(result)
