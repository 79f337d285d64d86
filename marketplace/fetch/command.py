"""Commands that a catalog or settings name. The caller has the user's consent."""

import json
import os
import re
from pathlib import Path

from marketplace.fetch.folders import Copy, looks_like_plugin
from marketplace.model import jsontext
from marketplace.model.content import LINK_MARKER, MARKERS
from marketplace.model.errors import MktError
from marketplace.model.text import CREDENTIAL_NAME, command_problem
from marketplace.system import native, process

MAX_BYTES = 256 << 20
MAX_ENTRIES = 20_000
_HELPER_SECONDS = 10


def produce(command: str, timeout: float) -> Path:
    """The plugin folder that a `command` source prints."""
    done = process.run(command, cwd=Path.home(), timeout=timeout)
    lines = done.output.strip().splitlines()
    if not done.ok:
        raise _failed(command, f"failed: {done.errors.strip()[-300:] or 'no message'}")
    if len(lines) != 1 or not os.path.isabs(lines[0]) or lines[0].startswith(("//", "\\\\")):
        raise _failed(command, "must print one absolute, local path")
    folder = Path(os.path.realpath(lines[0]))
    if Path.cwd().is_relative_to(folder):
        raise _failed(command, "printed the working directory or a parent of it")
    if not looks_like_plugin(folder):
        raise _failed(command, f"printed {folder}, which holds no plugin")
    return folder


def link_plugin(source: Path, target: Path) -> Copy:
    """Link mode: one absolute link for each entry at the top of the folder."""
    if not native.HAS_MODES_AND_LINKS:
        raise MktError("error_unknown", "Link mode does not work on Windows.")
    import hashlib

    target.mkdir()
    files = {}
    for entry in source.iterdir():
        if not Path(os.path.realpath(entry)).is_relative_to(source):
            raise MktError("error_unknown", f"The link {entry} leads out of the plugin.")
        if entry.name not in (*MARKERS, LINK_MARKER):
            (target / entry.name).symlink_to(entry)
            files[entry.name] = f"link:{entry}"
    marker = json.dumps({"target": str(source)}).encode()
    (target / LINK_MARKER).write_bytes(marker)
    files[LINK_MARKER] = f"file:{hashlib.sha256(marker).hexdigest()}"
    return Copy(target, files, [])


def helper_headers(
    command: str, config: Path, variables: dict[str, str], *, trusted: bool
) -> dict[str, str]:
    """What a `headersHelper` prints. One that the user did not write sees no credentials."""
    if problem := command_problem(command):
        raise MktError("error_validation", f"Its headersHelper is invalid: {problem}.")
    env = {k: v for k, v in os.environ.items() if trusted or not re.search(CREDENTIAL_NAME, k)}
    folder = config if config.is_dir() else Path.home()
    done = process.run(command, cwd=folder, timeout=_HELPER_SECONDS, env=env | variables)
    if not done.ok:  # what it printed may hold a secret, so it is not repeated
        raise _failed(command, "failed")
    headers = jsontext.parse_object(done.output, f"The output of `{command}`", "error_unknown")
    if not all(isinstance(value, str) for value in headers.values()):
        raise _failed(command, "must print a JSON object of strings")
    return headers


def _failed(command: str, cause: str) -> MktError:
    return MktError("error_unknown", f"The command `{command}` {cause}.", commandFailed=True)
