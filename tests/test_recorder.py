"""`scripts/record-verdicts`, on a sample of the rows."""

import json
import shutil
import sys

from tests.support.world import CHECKOUT, can_mount, skip_without, write

SAMPLE = 4
WRONG = {
    "sources.jsonl": {"error": "wrong"},
    "names.jsonl": {"accepted": False, "reason": "wrong"},
    "policy.jsonl": {"allowed": "wrong"},
}


def test_recording_puts_back_the_verdicts_of_a_sample_and_changes_nothing_else(world):
    skip_without("`claude` on PATH", shutil.which("claude"))
    skip_without("mount namespaces, to stand in for /etc/claude-code", can_mount())
    recorded = {name: (CHECKOUT / "fixtures/cases" / name).read_text() for name in WRONG}
    for name, text in recorded.items():
        first, rest = text.split("\n", 1)
        write(world.project, {name: f"{json.dumps(json.loads(first) | WRONG[name])}\n{rest}"})
    words = "claude", "--sample", SAMPLE, "--cases", world.project

    ran = world.run(sys.executable, "-m", "tests.support.recorder", *words, cwd=CHECKOUT)

    assert ran.out.splitlines() == [f"{name}: 1 of {SAMPLE} verdicts changed" for name in WRONG]
    assert {name: (world.project / name).read_text() for name in WRONG} == recorded
