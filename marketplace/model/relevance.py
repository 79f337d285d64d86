"""How well a plugin's texts answer a query."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

_WHOLE, _PREFIX, _INSIDE = 4, 2, 1
_WEIGHTS = (12, 5, 3, 2)  # of the fields of Texts
_SHORTEST_TYPO = 4
_LIKENESS = 0.75  # that of a word of four letters with one of them wrong


class Texts(NamedTuple):
    """All case-folded."""

    name: str
    keywords: str
    components: str
    description: str


class Relevance(NamedTuple):
    """The greater, the better."""

    is_name: bool
    whole_words: int
    points: int


def relevance(texts: Texts, words: Sequence[str]) -> Relevance | None:
    """None unless every word occurs."""
    if not all(_occurs(word, texts) for word in words):
        return None
    fits = [[_fit(word, text) for text in texts] for word in words]
    points = sum(fit * weight for row in fits for fit, weight in zip(row, _WEIGHTS, strict=True))
    return Relevance(texts.name == "-".join(words), sum(_WHOLE in row for row in fits), points)


def _occurs(word: str, texts: Texts) -> bool:
    return any(word in text for text in texts)


def respelled(word: str, every: Collection[Texts]) -> str:
    """The word itself, unless it occurs nowhere and a very similar one does."""
    if len(word) < _SHORTEST_TYPO or any(_occurs(word, texts) for texts in every):
        return word
    import difflib

    known = Counter(re.findall(r"[^\W_]+", " ".join(text for texts in every for text in texts)))
    known.update(texts.name for texts in every)
    close = difflib.get_close_matches(word, known, 5, _LIKENESS)

    def likelihood(other: str) -> tuple[bool, float, int]:
        is_transposed = sorted(other) == sorted(word)
        return is_transposed, difflib.SequenceMatcher(None, other, word).ratio(), known[other]

    return max(close, key=likelihood, default=word)


def _fit(word: str, text: str) -> int:
    if word not in text:
        return 0
    start = rf"(?<![^\W_]){re.escape(word)}"
    if re.search(rf"{start}(?![^\W_])", text):
        return _WHOLE
    return _PREFIX if re.search(start, text) else _INSIDE
