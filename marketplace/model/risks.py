"""What a reviewer of a plugin should look at first. Finding nothing proves nothing."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from marketplace.model import secrets, shell
from marketplace.model.address import parse_address
from marketplace.model.grants import shell_grants
from marketplace.model.jsontext import JsonObject, as_list, as_object
from marketplace.model.text import CREDENTIAL_NAME, printable, redact

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Rule(NamedTuple):
    severity: Severity  # the highest that it reports
    summary: str


RISKS = {
    "hidden-text": Rule(
        "error", "A plugin or a .claude folder holds characters that a reviewer cannot see."
    ),
    "secret-in-plugin": Rule("warning", "A plugin holds a token or a private key."),
    "download-to-shell": Rule("warning", "A plugin pipes a download to a shell."),
    "insecure-server": Rule("warning", "A plugin contacts a server without encryption."),
    "unpinned-package": Rule("warning", "A plugin runs a package with no exact version."),
    "unrestricted-bash": Rule("warning", "A skill or command may run anything without asking."),
    "not-searched": Rule("note", "A plugin, or part of one, was not searched for risks."),
}


class Risk(NamedTuple):
    rule: str
    severity: Severity
    path: str  # relative to the plugin; empty for its catalog entry
    line: int | None
    message: str


class Sign(NamedTuple):
    """A risk in some text, whose file the rules do not know."""

    rule: str
    message: str
    position: int = 0
    lowered: Severity | None = None

    def at(self, path: str, line: int | None) -> Risk:
        return Risk(self.rule, self.lowered or RISKS[self.rule].severity, path, line, self.message)


# Joiners, direction marks and variation selectors have honest uses beside emoji and in other
# scripts, so they count only between ASCII characters, or in a run.
_DUAL_USE = "\u00ad\u200c-\u200f\ufe00-\ufe0d\U000e0100-\U000e01ef"
# Stripped emoji leave selectors behind, and zero-width spaces escape Markdown or come with a paste.
_HARMLESS_ALONE = f"{_DUAL_USE}\ufe0e\ufe0f\u200b"
_INVISIBLE = "\u180e\u202a-\u202c\u2060-\u2064\u2066-\u2069\ufeff"
# The one honest use of tag characters.
_FLAGS = [
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in f"gb{region}\x7f")
    for region in ("eng", "sct", "wls")
]
_DECEPTIVE = {
    "[\U000e0000-\U000e007f]": "tag characters, which Claude reads and a reviewer cannot see",
    "[\u202d\u202e]": "a bidirectional override, which shows text in another order than it is read",
}
_HIDDEN = (
    f"[{_INVISIBLE}]|[{_HARMLESS_ALONE}]{{3}}|(?<=[ -~])[{_DUAL_USE}]{{1,2}}(?=[ -~])"
    "|(?<=[A-Za-z])\u200b{1,2}(?=[A-Za-z])"
)
_SUSPECT = f"[{_INVISIBLE}{_HARMLESS_ALONE}\u202d\u202e\U000e0000-\U000e007f]"
_LOOPBACK = r"(?:.*\.)?localhost|127\.[\d.]+|::1|0\.0\.0\.0|host\.docker\.internal"


def in_any_text(text: str, *, is_prose: bool) -> Iterator[Sign]:
    """Code and data have honest uses for invisible characters that prose has not."""
    yield from hidden_text(text, is_prose=is_prose)
    for position, kind in secrets.tokens(text):
        lowered: Severity | None = "note" if kind == secrets.OFTEN_PUBLIC else None
        yield Sign("secret-in-plugin", f"It holds what looks like {kind}.", position, lowered)


def in_commands(script: str) -> Iterator[Sign]:
    """For a command line or a shell script that runs without a question."""
    code = shell.without_prose(script)
    for position in shell.piped_downloads(code):
        message = "It pipes a download to a shell, so that server decides what runs."
        yield Sign("download-to-shell", message, position)
    for position, runner, package in shell.unpinned_packages(code):
        message = f"It runs {redact(package)} through {runner} with no exact version."
        yield Sign("unpinned-package", message, position)


def in_instructions(text: str) -> Iterator[Sign]:
    for position in shell.piped_downloads(text):
        yield Sign(
            "download-to-shell", "It mentions piping a download to a shell.", position, "note"
        )


def in_grants(allowed_tools: str) -> Iterator[Sign]:
    for grant in shell_grants(allowed_tools):
        if grant.is_unrestricted:
            message = f"It grants {grant}, so Claude may run any command without asking."
            yield Sign("unrestricted-bash", message)


def in_definition(definition: JsonObject) -> Iterator[Sign]:
    """For the configuration of a server or a hook."""
    arguments = list(map(str, as_list(definition.get("args"))))
    is_proxy = any(word.startswith(("mcp-remote", "mcp-proxy")) for word in arguments)
    for url in (str(definition.get("url")), *(arguments if is_proxy else ())):
        if host := _unencrypted_host(url):
            yield Sign("insecure-server", f"It contacts {host} without encryption.")
    for name, value in (
        as_object(definition.get("env")) | as_object(definition.get("headers"))
    ).items():
        is_secret = re.search(CREDENTIAL_NAME, name) and secrets.is_literal_secret(str(value))
        if is_secret and not any(secrets.tokens(str(value))):  # those are found in the file
            message = f"It gives {printable(name[:80])} what looks like a credential."
            yield Sign("secret-in-plugin", message)


def hidden_text(text: str, *, is_prose: bool) -> Iterator[Sign]:
    if text.isascii() or not re.search(_SUSPECT, text):
        return
    for flag in _FLAGS:
        text = text.replace(flag, "\U0001f3f4" * len(flag))
    for pattern, what in _DECEPTIVE.items():
        if found := re.search(pattern, text):
            yield Sign("hidden-text", f"It holds {what}.", found.start())
    if is_prose and (found := re.compile(_HIDDEN).search(text, text.startswith("\ufeff"))):
        message = f"It holds invisible characters, starting with U+{ord(found[0][0]):04X}."
        yield Sign("hidden-text", message, found.start(), "warning")


def _unencrypted_host(url: str) -> str | None:
    """None also where a variable names the host, since the user then chooses it."""
    url = re.sub(r"^\$\{\w+:-", "", url[:2000]).partition("$")[0].partition("}")[0]
    address = parse_address(url)
    if not address or address.scheme not in ("http", "ws"):
        return None
    return None if re.fullmatch(_LOOPBACK, address.host) else address.host
