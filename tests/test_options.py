"""Plugin options and secrets."""

import json

import pytest

from tests.support.stories import OPTIONS, SECRET
from tests.support.world import catalog, plugin, read, tree, write

INSTALL = "install", "p", "--marketplace", "acme/m"
MORE = {
    "debug": {"type": "boolean", "title": "Debug", "description": "Debug"},
    "region": {
        "type": "string",
        "title": "Region",
        "description": "Region",
        "options": ["eu", "us"],
        "required": True,
    },
}


@pytest.fixture(autouse=True)
def offered(world):
    world.publish("acme/m", catalog("m", "p") | plugin("p", userConfig=OPTIONS | MORE))


def test_options_go_to_user_settings_and_secrets_to_the_credentials(world):
    write(world.config, {".credentials.json": '{"login":"mine"}'})

    ran = world.mkt(
        *INSTALL,
        "-s",
        "project",
        "--config",
        "port=8.0",
        "--config",
        "debug=on",
        "--config",
        f"token={SECRET}",
        "--json",
    )

    assert (ran.json["configApplied"], ran.json["unsetOptionCount"]) == (True, 1)
    assert read(world.settings)["pluginConfigs"] == {"p@m": {"options": {"port": 8, "debug": True}}}
    assert (
        world.credentials.read_text()
        == f'{{"login":"mine","pluginSecrets":{{"p@m":{{"token":"{SECRET}"}}}}}}'
    )
    assert world.credentials.stat().st_mode & 0o777 == 0o600
    shown = [
        ran,
        world.mkt("configure", "p"),
        world.mkt("configure", "p", "token=other-hush", "--dry-run", "--json"),
        world.mkt("undo", "--list"),
    ]
    assert "hush" not in str(shown) + str(tree(world.plugins)) + str(tree(world.project))
    assert world.claude("configure", "p@m", "--json").json["unconfigured"] == ["region"]


@pytest.mark.parametrize(
    "setting",
    [
        "prot=1",
        "port=many",
        "port=0",
        "port=1,5",
        "port=1e999",
        "port=",
        "debug=maybe",
        "region=asia",
    ],
)
def test_a_bad_key_or_value_fails_before_anything_changes(world, setting):
    assert (
        world.refused(*INSTALL, "--config", setting)["refused"]["option"]
        == setting.partition("=")[0]
    )


def test_values_from_stdin_merge_and_a_blank_unsets_all_but_a_secret(world):
    world.mkt(*INSTALL, "--config", "port=8", "--config", "debug=no", "--config", f"token={SECRET}")
    values = json.dumps({"port": "", "token": "", "region": "eu"})

    result = world.json("configure", "p@m", "--values-stdin", stdin=values)

    assert result["unconfigured"] == ["port"]
    assert read(world.settings)["pluginConfigs"]["p@m"]["options"] == {
        "debug": False,
        "region": "eu",
    }
    for bad in ('{"region": ""}', '{"port": 8}', "port=8"):
        assert (
            world.refused("configure", "p", "--values-stdin", stdin=bad)["failureCode"]
            == "invalid_option"
        )
