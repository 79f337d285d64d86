"""Other people's text on its way into a report: short, printable and without secrets."""

import re
from typing import Any

from marketplace.model.content import COMMIT
from marketplace.model.text import MASK, is_secret_userinfo, printable, redact, redact_json

_LONGEST = 2000
_SECRET_NAME = (
    r"(?:token|key|secret|pass(?![a-z])|passw|passphrase|pwd|auth|bearer|credential|cookie|jwt"
    r"|(?<![a-z])pat(?![a-z]))[\w-]{0,40}"
)
_VALUE = r"""(?:(?:Bearer|Basic|token) +)?(?!["']?\$)(?:"[^"]*"|'[^']*'|[^\s"']+)"""
_NAMED_SECRET = re.compile(
    rf"""(?i)({_SECRET_NAME}["']?(?:=|: *)|(?<!\S)-[\w-]{{0,40}}{_SECRET_NAME} +(?!-)|"""
    rf"(?<!\S)(?:-u|--user) +(?=[^\s+]+:)|Bearer +){_VALUE}"
)
_URL = r"""((?:git:)?\b[a-z+]{2,12}://[^/\s"']*)(/[^\s"']*)"""
_WORD = r"[\w-]{16,}"
_UUID = r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TOKEN_PREFIX = r"gh[pousr]_|github_pat_|gl[a-z]{2,4}-(?=.*\d)|xox[a-z]-|sk[-_](?=.*\d)|AKIA"
_BEFORE_A_COMMIT = (
    r"(?:/(?:archive|blob|commit|raw|tarball|tree|zipball|tar\.gz|zip)/|[@#]|ref=|sha256[:=]"
    r"|//(?:raw|gist)\.githubusercontent\.com/.*/)$"
)


def inert(text: str) -> str:
    """Control characters, invisible ones and lone surrogates are spelled out."""
    text = redact(text)
    text = f"{text[:_LONGEST]}…" if len(text) > _LONGEST else text
    return printable(re.sub(_URL, _masked_path, text) if "://" in text else text, spared="")


def masked_command(command: str) -> str:
    """Also masks values that are named like secrets, and words that look like tokens."""
    command = _NAMED_SECRET.sub(rf"\1{MASK}", redact(command)[: _LONGEST + 1])
    return inert(re.sub(_WORD, _masked_word, command))


def _masked_word(word: re.Match[str]) -> str:
    is_digest = re.fullmatch(COMMIT, word[0])
    return MASK if not is_digest and _looks_like_token(word[0]) else word[0]


def _masked_path(url: re.Match[str]) -> str:
    """Some servers take their secret as a part of the path. A repository's path is its name."""
    origin, path = url.groups()
    if origin.startswith(("git", "ssh", "file")) or re.search(r"\.git\b|/_git/", path):
        return url[0]

    def masked(word: re.Match[str]) -> str:
        is_revision = re.search(_BEFORE_A_COMMIT, origin + path[: word.start()])
        if is_revision and re.fullmatch(COMMIT, word[0]):
            return word[0]
        return MASK if _looks_like_token(word[0]) else word[0]

    return origin + re.sub(_WORD, masked, path)


def _looks_like_token(word: str) -> bool:
    """A name is made of words. A token changes between cases and digits every few characters."""
    if re.match(_TOKEN_PREFIX, word) or re.fullmatch(_UUID, word):
        return True
    for part in (part for part in re.split("[-_]", word) if len(part) >= 16):
        runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", part)
        if len(part) < 3.2 * len(runs) or is_secret_userinfo(part):
            return True
    return False


def masked_json(value: Any) -> Any:
    """For a source object. An inline marketplace holds whole plugin entries."""
    return _masked(redact_json(value), "")


def _masked(value: Any, key: str) -> Any:
    if key == "headersHelper":  # its job is to print a secret
        return MASK
    if isinstance(value, dict):
        if key in ("env", "userConfig"):
            return dict.fromkeys(map(inert, value), MASK)
        return {inert(name): _masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [MASK] * len(value) if key == "args" else [_masked(item, key) for item in value]
    if isinstance(value, str):
        return masked_command(value) if key == "command" else inert(value)
    return value
