"""A review as a pull request comment. Other people's text stands only inside code fences."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from marketplace.cli import output, patches
from marketplace.model.secrets import without_tokens
from marketplace.model.text import plural
from marketplace.resolve.review import Review

MAX_BYTES = 65_000  # GitHub takes 65,536 characters
_CLOSING_BYTES = 200
_SUMMARY_BYTES = 40_000
_LONGEST_RUN = 40  # GitHub's parser counts a fence only up to 255


class _Block(NamedTuple):
    rank: int  # the lowest gets its place first
    text: str


def comment(heading: Sequence[str], reviews: Sequence[Review], command: str) -> str:
    """`command` is the one that shows what there is no room for."""
    lines = [*heading, *(line for review in reviews for line in patches.summary(review))]
    head = "### Plugin changes\n\n" + _fenced("text", _within(_SUMMARY_BYTES, lines))
    blocks = [block for review in reviews for block in _blocks(review)]
    advice = f"`{patches.visible(command).replace('`', '?')}` shows all."
    room, chosen = MAX_BYTES - _CLOSING_BYTES - _size(advice) - _size(head), set()
    for number in sorted(range(len(blocks)), key=lambda number: blocks[number].rank):
        if (size := _size(blocks[number].text)) <= room:
            room -= size
            chosen.add(number)
    parts = [head, *(blocks[number].text for number in sorted(chosen))]
    if left_out := [block for number, block in enumerate(blocks) if number not in chosen]:
        count, code = plural(len(left_out), "file"), sum(not block.rank for block in left_out)
        parts.append(f"**No room for {count}, {code} of them code.** {advice}")
    return "\n\n".join(parts)


def _blocks(review: Review) -> list[_Block]:
    plugin, found = patches.visible(str(review.comparison.package.id)), []
    for patch in review.patches:
        lines = [f"# {plugin}: {patches.HEADINGS[patch.group].lower()}", *patches.unified(patch)]
        found.append(_Block(patch.group, _fenced("diff", lines)))
    return found


def _within(room: int, lines: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for line in (_tamed(patches.visible(output.clean(line))) for line in lines):
        if (room := room - _size(line)) < 0:
            return [*kept, f"… and {plural(len(lines) - len(kept), 'more line')}"]
        kept.append(line)
    return kept


def _fenced(language: str, lines: Sequence[str]) -> str:
    text = _tamed(without_tokens("\n".join(lines)))
    fence = "`" * (max(map(len, re.findall("`{3,}", text)), default=2) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _tamed(text: str) -> str:
    return re.sub(f"`{{{_LONGEST_RUN},}}", lambda run: f"[{len(run[0])} backticks]", text)


def _size(text: str) -> int:
    return len(text.encode()) + len("\n\n")
