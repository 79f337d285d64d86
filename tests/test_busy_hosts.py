"""Hosts that push back or want a user name, and a `git` that is none."""

import pytest

from tests.support.stories import serve_catalog
from tests.support.world import Script, catalog, plugin, read, write

TOKEN = "s3cr3t-t0ken"


@pytest.fixture(params=["git", "dulwich", "download"])
def add(world, request):
    world.publish_tools()
    serve_catalog(world)
    typed = "https://example.com/marketplace.json" if request.param == "download" else "acme/tools"
    env = world.without_git() if request.param == "dulwich" else {}
    return lambda status=0: world.json("marketplace", "add", typed, env=env, status=status)


def test_a_passing_failure_is_tried_again(world, add):
    world.host.refusals = [(429, "0"), (502, "soon")]

    assert add()["changed"] is True


def test_a_lasting_failure_is_tried_only_a_few_times(world, add):
    world.host.refusals = [(503, "0")] * 20

    assert add(status=1)["failureCode"] == "error_network"
    assert len(world.host.requests) == 4


@pytest.mark.parametrize("retry_after", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_server_that_asks_for_a_long_pause_is_not_asked_again(world, add, retry_after):
    world.host.refusals = [(429, retry_after)]

    assert add(status=1)["failureCode"] == "error_network"
    assert len(world.host.requests) == 1


def test_fewer_than_ten_ssh_connections_are_open_at_once(world):
    names = [f"p{number}" for number in range(14)]
    for name in names:
        world.publish(f"acme/{name}", plugin(name, at=""))
    sources = {n: {"source": "url", "url": f"ssh://git@example.com/acme/{n}.git"} for n in names}
    world.publish("acme/m", catalog("m", *({"name": n, "source": sources[n]} for n in names)))
    (door := world.root / "door").mkdir()
    counting = (
        f"touch '{door}'/$$; ls '{door}' | wc -l >>'{door}.log'; sleep 0.5; rm '{door}'/$$\ncd "
    )
    write(world.root, {"ssh": Script((world.root / "ssh").read_text().replace("cd ", counting))})

    world.mkt("install", *names, "--marketplace", "acme/m")

    assert 1 < max(map(int, (world.root / "door.log").read_text().split())) < 10


@pytest.mark.parametrize(
    ("user", "is_stored"), [("contoso-platform-engineering2", True), ("x7" * 13, False)]
)
def test_a_long_user_name_gets_its_password_from_the_credential_helper(world, user, is_stored):
    world.publish_tools()
    world.host.token = TOKEN
    world.git("config", "--global", "credential.helper", f"!f() {{ echo password={TOKEN}; }}; f")

    world.mkt("marketplace", "add", f"https://{user}@git.example.com/acme/tools.git")

    assert (user in read(world.registry)["tools"]["source"]["url"]) == is_stored


def test_a_git_that_only_prints_a_note_is_passed_over(world):
    world.publish_tools()
    env = world.without_git()
    write(env["PATH"], {"git": Script("#!/bin/sh\necho 'No developer tools found' >&2\nexit 1\n")})

    world.mkt("install", "lint", "--marketplace", "acme/tools", env=env)

    assert world.installed() == {"lint@tools": "1.0.0"}
