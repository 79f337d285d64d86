"""Telling a credential from an example of one, by its shape alone."""

import re
from collections.abc import Iterator
from itertools import pairwise

from marketplace.model.text import MASK

OFTEN_PUBLIC = "a Google API key"  # web pages and apps carry them by design
# Each starts with plain letters, which makes the search for it fast.
_SHAPES = {
    "a GitHub token": r"gh[pousr]_([A-Za-z0-9]{36})\b",
    "a fine-grained GitHub token": r"github_pat_(\w{82})\b",
    "a GitLab token": r"glpat-([\w-]{20,200})",
    "an AWS access key": r"AKIA([A-Z2-7]{16})\b",
    "an Anthropic or OpenAI key": r"sk-(?:ant-[a-z]{3,5}\d\d|proj|svcacct)-([\w-]{80,200})",
    "a Slack token": r"xox[bpas]-(?:\d{10,13}-){2,3}([A-Za-z0-9]{24,32})\b",
    "a Stripe key": r"k_live_([A-Za-z0-9]{24,200})",
    "an npm token": r"npm_([A-Za-z0-9]{36})\b",
    OFTEN_PUBLIC: r"AIza([\w-]{35})(?![\w-])",
    "a private key": r"PRIVATE KEY-----(?:\s|\\[rn]){1,40}+([\w+/]{64})[\w+/]{0,12}+"
    r"(?:\s|\\[rn]){1,40}+[\w+/]{40}",
}
_PLACEHOLDER = r"(?i)example|sample|dummy|fake|your|here|change|replace|placeholder|redacted|xxxx"
_KEY_LINE = r"[A-Za-z0-9][A-Za-z0-9+/]{59,}"
_URL_PASSWORD = r"(://[\w.%-]{1,100}:)[\w.%~+=-]{1,200}(?=@)"


def tokens(text: str) -> Iterator[tuple[int, str]]:
    """The position and the kind of each credential whose issuer gives it a known shape."""
    for kind, shape in _SHAPES.items():
        if re.split(r"[(\[]", shape)[0] not in text:  # spares compiling it
            continue
        for match in re.finditer(shape, text, re.ASCII):
            if _looks_random(match[1]):
                yield match.start(), kind


def without_tokens(text: str) -> str:
    """Masks only plain runs of letters and digits, so that no code can hide behind the mask."""

    def masked(match: re.Match[str]) -> str:
        return match[0].replace(match[1], MASK) if _looks_random(match[1]) else match[0]

    if "PRIVATE KEY-----" in text:
        text = re.sub(_KEY_LINE, MASK, text)
    for shape in _SHAPES.values():
        text = re.sub(shape, masked, text, flags=re.ASCII)
    return re.sub(_URL_PASSWORD, rf"\1{MASK}", text)


def is_literal_secret(value: str) -> bool:
    """For the value of a header or a variable that is named like a credential."""
    value = value.removeprefix("Bearer ").removeprefix("Basic ")
    is_one_word = re.fullmatch(r"[\w+=-][\w+/=.-]{19,2000}", value)
    return bool(is_one_word and re.search(r"\d", value)) and _looks_random(value)


def _looks_random(text: str) -> bool:
    """People who make up a key count, repeat themselves or write words."""
    steps = [ord(second) - ord(first) for first, second in pairwise(text.lower())]
    is_typed = sum(step in (0, 1) for step in steps) > len(steps) / 3
    return not is_typed and len(set(text)) >= 10 and not re.search(_PLACEHOLDER, text)
