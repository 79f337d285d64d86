"""The playbooks, run by ansible-core against local hosts that each have a scratch home."""

import json
import os
import re
import shutil
import sys

import pytest

from tests.support.stories import deny, edit_json
from tests.support.world import CHECKOUT, WHEELS, Script, github, plugin, read, skip_without, write

SETTINGS = {
    "extraKnownMarketplaces": {"tools": {"source": github("acme/tools")}},
    "enabledPlugins": {"lint@tools": True},
}


class Fleet:
    def __init__(self, world, wheel):
        self.world = world
        self.hosts = {name: world.another(name) for name in ("alpha", "beta", "gamma")}
        variables = {}
        for name, host in self.hosts.items():
            logs_in = f"[ \"$HOME\" = '{world.home}' ] && HOME='{host.home}'"
            python = Script(f"#!/bin/sh\n{logs_in}\nexec '{sys.executable}' \"$@\"\n")
            variables[name] = {
                "ansible_python_interpreter": str(write(host.root, {"python": python}) / "python"),
                "mkt_project": str(host.project),
            }
        shared = {
            "ansible_connection": "local",
            "mkt_package": str(wheel),
            "mkt_python": sys.executable,
            "mkt_report_dir": str(world.root / "audit"),
        }
        write(world.root, {"hosts.json": {"all": {"hosts": variables, "vars": shared}}})

    def hand_out(self, *names):
        """Copy the project's settings and lock to these hosts."""
        for name in names:
            target = self.hosts[name].project / ".claude"
            shutil.copytree(self.world.project / ".claude", target, dirs_exist_ok=True)

    def play(self, playbook, *options, status=0):
        env = {
            "ANSIBLE_INVENTORY": self.world.root / "hosts.json",
            "ANSIBLE_REMOTE_TEMP": self.world.root / "remote",
            "ANSIBLE_PIPELINING": "1",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": WHEELS,
            "PIP_COMPILE": "0",
        }
        path = CHECKOUT / "examples/ansible" / playbook
        return self.world.run("ansible-playbook", path, *options, env=env, status=status).out

    def provision(self, *options):
        """The hosts that report a change."""
        recap = re.findall(r"(\w+) +: ok=\d+ +changed=(\d+)", self.play("provision.yml", *options))
        assert [name for name, _ in recap] == list(self.hosts)
        return [name for name, changes in recap if int(changes)]

    def installed(self):
        return [host.installed().get("lint@tools") for host in self.hosts.values()]


@pytest.fixture
def fleet(world):
    wheels = sorted(WHEELS.glob("mkt_marketplace-*.whl"))
    skip_without("wheels in MKT_TEST_WHEELS", wheels)
    skip_without("ansible-core", shutil.which("ansible-playbook", path=world.env["PATH"]))
    world.publish_tools()
    write(world.project, {".claude/settings.json": SETTINGS})
    world.mkt("lock")
    fleet = Fleet(world, wheels[-1])
    fleet.hand_out(*fleet.hosts)
    return fleet


def test_a_fleet_is_provisioned_kept_in_step_and_audited(world, fleet):
    """One story, since three virtual environments are slow to make."""
    everyone = list(fleet.hosts)
    world.publish("acme/tools", plugin("lint", "2.0.0"))

    assert fleet.provision("--check") == everyone
    assert [list(host.home.iterdir()) for host in fleet.hosts.values()] == [[], [], []]
    assert fleet.provision() == everyone
    assert fleet.installed() == ["1.0.0", "1.0.0", "1.0.0"]
    assert fleet.provision() == []

    world.mkt("lock", "--upgrade")
    fleet.hand_out("beta")
    assert fleet.provision("--check") == ["beta"]
    assert fleet.installed() == ["1.0.0", "1.0.0", "1.0.0"]
    assert fleet.provision() == ["beta"]
    assert fleet.installed() == ["1.0.0", "2.0.0", "1.0.0"]

    fleet.hosts["gamma"].lock.unlink()
    assert "lock_missing" in fleet.play("provision.yml", "--limit", "gamma", status=2)

    fleet.play("audit.yml")
    assert [read(world.root / f"audit/{name}.json")["host"] for name in everyone] == everyone
    page = (world.root / "audit/report.html").read_text()
    assert [text for text in (*everyone, "lint", "1.0.0", "2.0.0") if text not in page] == []
    assert fleet.hosts["beta"].claude_loads() == {"lint@tools": "2.0.0"}


def test_a_package_name_is_refused(fleet):
    shown = fleet.play("provision.yml", "--extra-vars", "mkt_package=mkt", status=2)

    assert "an absolute path or a URL" in shown
    assert not list(fleet.hosts["alpha"].home.iterdir())


def test_every_user_of_a_machine_gets_the_policy_and_is_verified_and_audited(world, fleet):
    users = [world.another(f"users/{name}") for name in ("ann", "bob")]
    for user in users:
        user.home.rmdir()
        user.home = world.new_project(f"homes/{user.root.name}")
        user.env["HOME"] = str(user.home)
    ann, bob = users
    bob.mkt("install", "format", "--marketplace", "acme/tools")
    world.set_policy(**SETTINGS)
    deny(world, plugin="format")
    edit_json(world.root / "hosts.json", lambda i: i["all"]["hosts"]["alpha"].pop("mkt_project"))
    given = {"mkt_homes": f"{world.root}/homes/*", "mkt_venv": str(world.root / "opt")}
    options = "--limit", "alpha", "--extra-vars", json.dumps(given)

    fleet.play("provision.yml", *options)

    for user in users:
        user.set_policy(**SETTINGS)
        assert list(user.start_claude().plugins) == ["lint@tools"]
    write(ann.home / ".claude/plugins/cache/tools/lint/1.0.0", {"added.sh": "x"})
    assert "content_modified" in fleet.play("provision.yml", *options, status=2)
    fleet.play("audit.yml", *options)
    reports = [read(world.root / f"audit/alpha-{name}.json") for name in ("ann", "bob")]
    assert [report["summary"]["errors"] for report in reports] == [1, 0]
    assert "alpha-bob" in (world.root / "audit/report.html").read_text()
