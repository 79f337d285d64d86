"""What 0.1.0 stored opens whole: its lock, receipts, journal, store, seed and audit snapshot."""

import pytest

from tests.support.samples import unpack
from tests.support.stories import assert_whole, deny, release, runs, teammate
from tests.support.world import catalog, github, plugin, write

PINNED = ["far1", "near1"]


@pytest.fixture(autouse=True)
def sample(world):
    unpack(world, "0.1.0")
    assert "version = 1\n" in world.lock.read_text()


def move_on(world):
    listed = catalog("tools", "near", {"name": "far", "source": github("acme/far")})
    release(world, "near", "1.0.0", "near2", listed)
    world.publish("acme/far", plugin("far", "2.0.0", at=""))


def test_the_first_sync_moves_installs_to_folders_of_their_own_offline(world):
    lock = world.lock.read_bytes()
    write(world.cached("far@tools"), {"notes.db": "precious"})
    world.host.fault = "down"
    world.mkt("sync", "--locked", "--check", "--offline", status=1)

    world.mkt("sync", "--locked", "--offline")

    assert world.lock.read_bytes() == lock
    assert world.folder_of("near@tools").name.startswith("1.0.0-")
    assert (world.folder_of("far@tools") / "notes.db").read_text() == "precious"
    assert runs(world) == PINNED
    assert world.json("sync", "--locked")["changed"] is False


def test_its_lock_provisions_a_new_machine_after_upstream_has_moved(world):
    move_on(world)
    machine = teammate(world)

    machine.mkt("sync", "--locked")

    assert runs(machine) == PINNED
    machine.mkt("verify")


def test_locking_again_keeps_every_pin_and_turns_auto_update_off(world):
    move_on(world)

    assert "auto-update off" in world.mkt("lock").out

    machine = teammate(world)
    machine.mkt("sync", "--locked")
    assert runs(machine) == PINNED
    machine.mkt("lock", "--check")


def test_an_update_moves_one_plugin_of_its_lock(world):
    move_on(world)

    world.mkt("update", "far", "--yes")

    machine = teammate(world)
    machine.mkt("sync", "--locked")
    assert machine.installed()["far@tools"] == "2.0.0"
    assert runs(machine) == ["near1"]


def test_its_receipts_still_find_an_edit(world):
    write(world.cached("far@tools"), {"skills/far/SKILL.md": "edited"})

    results = world.refused("verify", "--offline")["results"]

    changed = [row["files"]["changed"] for row in results if row["status"] == "modified"]
    assert changed == [["skills/far/SKILL.md"]]


def test_its_seed_provisions_a_machine_with_no_network(world):
    world.host.fault = "down"
    machine = teammate(world)

    machine.mkt("sync", "--locked", "--offline", "--seed", world.root / "seed")

    assert runs(machine) == PINNED


def test_its_store_provisions_a_machine_with_no_network(world):
    world.host.fault = "down"
    machine, store = teammate(world), {"MKT_CACHE_DIR": world.plugins / "mkt"}

    machine.mkt("sync", "--locked", "--offline", env=store)

    assert runs(machine) == PINNED


def test_its_journal_undoes_an_uninstall_with_data_options_and_secrets(world):
    world.mkt("undo", "--yes")

    assert_whole(world, "db@tools")


def test_its_audit_snapshot_is_read(world):
    report = world.json("audit", "audit.json", status=None)

    assert report["summary"]["plugins"] == 2


def test_its_audit_snapshot_has_no_hashes_and_so_does_not_pass_for_clean(world):
    deny(world, hash=f"sha256:{'a' * 64}")

    report = world.json("audit", "audit.json", status=1)

    assert {"not-checked", "ban-missing"} <= {finding["rule"] for finding in report["findings"]}
