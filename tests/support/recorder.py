"""Asks a Claude Code program about each row of fixtures/cases, and writes its verdicts back.

Every row gets a scratch machine of its own, whose host gives the same marketplace for every name
and path. So a verdict depends on the row alone, and nothing leaves this machine.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.host import _Handler
from tests.support.world import CHECKOUT, Link, Script, World, can_mount, catalog, read, write

# A row's word for each refusal, by a piece of its message. The first that is found counts.
ERRORS = {
    "Invalid marketplace source format": "bad-format",
    "is not a valid GitHub owner/repo shorthand": "bad-shorthand",
    "its URL can't be read": "bad-url",
    "Path does not exist": "path-missing",
    "File path must point to a .json file": "not-json",
    "Marketplace file not found at": "no-catalog",
}
REASONS = {
    "must have a name": "empty",
    "cannot contain spaces": "space",
    "control or bidirectional-formatting": "control",
    "path separators": "path",
    "impersonates an official": "impersonation",
    "is reserved for official Anthropic marketplaces": "reserved",
    "reserved for the built-in Anthropic Directory": "directory",
    "is another spelling of": "spelling",
    "is a reserved marketplace name": "spelling",
    'names starting with "claudeai-" are reserved': "claudeai",
    "is reserved for": "internal",
    "cannot install plugins from a marketplace with this name": "charset",
    "reserves this name": "js-member",
}
_FOLDERS = (".", "..", "../sib", "../home", "../home/m", "m", "m2", "m/sub", "acme/local")
_ODD_FOLDERS = ("with space", "d.json", "r.git", "m#v1")
_REFS = ("v1", "dev", "feat/x")
_SSH = """#!/bin/sh
[ "$1" = -G ] || exec git upload-pack '{repository}'
"""


class _SameForEveryPath(_Handler):
    def do_GET(self):
        path = urlsplit(self.path)
        if path.path.endswith("/git-upload-pack") or path.query.endswith("/git-upload-pack"):
            self.path = "/any.git/git-upload-pack"
        elif "service=git-upload-pack" in path.query:
            self.path = "/any.git/info/refs"
        else:
            self.path = "/any.git/alt.json"
        super().do_GET()

    do_POST = do_GET


class Machine:
    """A scratch home on which every source leads to a marketplace of the given name."""

    def __init__(self, world, claude, name):
        self.world, self.claude = world, claude
        self.places = {
            "{project}": world.project,
            "{home}": world.home,
            "{repo}": world.upstream("any"),
            "{parent}": world.root,
            "{port}": world.host.server_port,
        }
        files = catalog(name)
        [content] = files.values()
        for folder in _FOLDERS + _ODD_FOLDERS:
            write(world.project / folder, files)
        write(world.project, dict.fromkeys(("cat.json", "cat.txt", "UP.JSON"), content))
        write(world.project, {"link": Link("m"), "empty/.keep": ""})
        commit = world.publish("any", files | {"alt.json": content})
        write(world.upstream("any") / ".git/refs/heads", dict.fromkeys(_REFS, commit))
        write(world.root, {"ssh": Script(_SSH.format(repository=world.upstream("any")))})
        world.host.RequestHandlerClass = _SameForEveryPath

    def placed(self, value):
        text = json.dumps(value)
        for placeholder, place in self.places.items():
            text = text.replace(placeholder, str(place))
        return json.loads(text)

    def unplaced(self, value):
        text = json.dumps(value).replace(f":{self.places['{port}']}/", ":{port}/")
        for placeholder, place in self.places.items():
            if isinstance(place, Path):
                text = text.replace(str(place), placeholder)
        return json.loads(text)

    def marketplace(self, verb, subject):
        """The JSON result of `claude plugin marketplace VERB SUBJECT`."""
        words = "plugin", "marketplace", verb, self.placed(subject), "--json"
        ran = self.world.run(self.claude, *words, status=None)
        results = [line for line in ran.out.splitlines() if line.startswith("{")]
        assert results, f"`claude plugin marketplace {verb}` gave no result for {subject}: {ran}"
        return json.loads(results[-1])

    def refusal(self, result, words):
        """A message that is not known is kept whole, so that it shows in the diff."""
        message = self.unplaced(result["message"])
        return next((word for piece, word in words.items() if piece in message), message)


@contextmanager
def scratch_machine(claude, name="m"):
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        try:
            yield Machine(world, claude, name)
        finally:
            world.host.close()


def source_verdict(claude, row):
    with scratch_machine(claude) as machine:
        result = machine.marketplace("add", row["typed"])
        if result["outcome"] == "ok":
            verdict = {"source": machine.unplaced(read(machine.world.registry)["m"]["source"])}
        else:
            verdict = {"error": machine.refusal(result, ERRORS)}
    remarks = {key: row[key] for key in row if key not in ("typed", "source", "error")}
    return {"typed": row["typed"]} | verdict | remarks


def name_verdict(claude, row):
    source = row["source"]
    typed = source.get("repo") or source.get("url") or source["path"]
    if "ref" in source:
        typed += f"#{source['ref']}"
    with scratch_machine(claude, row["name"]) as machine:
        result = machine.marketplace("add", typed)
        reason = None if result["outcome"] == "ok" else machine.refusal(result, REASONS)
    return row | {"accepted": reason is None, "reason": reason}


def policy_verdict(claude, row):
    with scratch_machine(claude) as machine:
        machine.world.set_policy(**machine.placed(row["managed"]))
        if "typed" in row:
            result = machine.marketplace("add", row["typed"])
        else:
            _register(machine.world, machine.placed(row["source"]))
            result = machine.marketplace("update", "m")
        if result["outcome"] == "ok":
            return row | {"allowed": True}
        if result.get("failureCode") == "source_blocked_by_policy":
            return row | {"allowed": False}
        return row | {"allowed": machine.unplaced(result["message"])}


def _register(world, source):
    registration = {
        "source": source,
        "installLocation": str(world.plugins / "marketplaces/m"),
        "lastUpdated": "2026-01-01T00:00:00.000Z",
    }
    write(world.plugins, {world.registry.name: {"m": registration}})
    write(world.config, {"settings.json": {"extraKnownMarketplaces": {"m": {"source": source}}}})


VERDICTS = {"sources": source_verdict, "names": name_verdict, "policy": policy_verdict}


def record(file, verdict, sample):
    """Rewrites the file. Returns how many rows were asked about, and how many changed."""
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    count = min(sample or len(rows), len(rows))
    chosen = [step * len(rows) // count for step in range(count)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = dict(zip(chosen, pool.map(verdict, (rows[i] for i in chosen)), strict=True))
    file.write_text("".join(json.dumps(answers.get(i, row)) + "\n" for i, row in enumerate(rows)))
    return count, sum(answer != rows[i] for i, answer in answers.items())


def main():
    parser = argparse.ArgumentParser(prog="scripts/record-verdicts", description=__doc__)
    parser.add_argument("claude", metavar="PATH-TO-CLAUDE")
    parser.add_argument("--sample", type=int, metavar="N", help="only N rows spread over each file")
    parser.add_argument("--only", choices=VERDICTS, action="append", help="only this file")
    parser.add_argument(
        "--cases", type=Path, default=CHECKOUT / "fixtures/cases", help="the files' folder"
    )
    options = parser.parse_args()
    names = options.only or VERDICTS
    claude = shutil.which(options.claude)
    if not claude:
        parser.error(f"{options.claude} is not a program")
    if options.sample is not None and options.sample < 1:
        parser.error("--sample must be at least 1")
    if "policy" in names and not can_mount():
        parser.error("the policy rows need mount namespaces; choose the other files with --only")
    for name in names:
        file = options.cases / f"{name}.jsonl"
        verdict = partial(VERDICTS[name], os.path.abspath(claude))
        asked, changed = record(file, verdict, options.sample)
        sys.stdout.write(f"{file.name}: {changed} of {asked} verdicts changed\n")


if __name__ == "__main__":
    main()
