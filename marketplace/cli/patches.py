"""A review as lines for a terminal, and as JSON."""

import re
from collections.abc import Iterator, Sequence

import click

from marketplace.cli import comparisons, output
from marketplace.content.patch import FilePatch, Group
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.text import plural, printable
from marketplace.resolve.review import Review

HEADINGS = {
    Group.CODE: "What runs code",
    Group.INSTRUCTIONS: "Skills, commands and agents",
    Group.OTHER: "Other files",
}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
# Python calls these printable, but they show as nothing. One selector may style an emoji.
_BLANK = (
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0\ufe00-\ufe0e"
    "\U000e0100-\U000e01ef]|\ufe0f{2,}"
)


def visible(text: str) -> str:
    """Nothing is masked here, since a mask could hide what the reader is looking for."""
    shown = printable(text.expandtabs(4), spared="")
    if shown.isascii():
        return shown
    return re.sub(_BLANK, lambda found: found[0].encode("unicode_escape").decode(), shown)


def summary(review: Review) -> list[str]:
    comparison, risks, patches = review
    lines = [comparisons.headline(comparison), *comparisons.code_lines(comparison)]
    lines += comparisons.risk_lines(risks)
    if patches:
        added, removed = sum(p.added for p in patches), sum(p.removed for p in patches)
        lines.append(f"    {plural(len(patches), 'file')}, +{added:,} -{removed:,} lines")
    return lines


def stat(patch: FilePatch) -> str:
    mark = {"changed": "~", "added": "+", "removed": "-"}[patch.how]
    counts = f"+{patch.added} -{patch.removed}" if patch.hunks else None
    return f"{mark} {patch.path}  {', '.join(filter(None, [counts, patch.note]))}".rstrip()


def unified(patch: FilePatch) -> list[str]:
    old = "/dev/null" if patch.how == "added" else f"a/{patch.path}"
    new = "/dev/null" if patch.how == "removed" else f"b/{patch.path}"
    note = [f"({patch.note})"] if patch.note else []
    return list(map(visible, [f"--- {old}", f"+++ {new}", *note, *patch.hunks]))


def show(heading: Sequence[str], reviews: Sequence[Review], *, only_stat: bool = False) -> None:
    """Through a pager, at a terminal."""
    lines = [*map(output.shown, heading)]
    lines += (output.shown(line) for review in reviews for line in summary(review))
    for review in reviews:
        lines += _files(review, is_named=len(reviews) > 1, only_stat=only_stat)
    output.page(lines)


def _files(review: Review, *, is_named: bool, only_stat: bool) -> Iterator[str]:
    for group, heading in HEADINGS.items():
        if not (patches := [patch for patch in review.patches if patch.group is group]):
            continue
        title = f"{review.comparison.package.id}: {heading}" if is_named else heading
        yield from ("", output.styled(visible(title), bold=True, underline=True))
        for patch in patches:
            yield from [f"  {visible(stat(patch))}"] if only_stat else _coloured(unified(patch))


def _coloured(lines: list[str]) -> list[str]:
    if not output.has_colour():
        return ["", *lines]
    names = (click.style(line, bold=True) for line in lines[:2])
    return ["", *names, *(click.style(line, fg=_COLOURS.get(line[0])) for line in lines[2:])]


def to_json(review: Review, *, only_stat: bool) -> JsonObject:
    rows = [
        present(
            path=patch.path,
            change=patch.how,
            group=patch.group.name.lower(),
            added=patch.added,
            removed=patch.removed,
            note=patch.note,
            diff=None if only_stat else "\n".join(patch.hunks),
        )
        for patch in review.patches
    ]
    risks = list(map(comparisons.risk_json, review.risks))
    return comparisons.to_json(review.comparison) | {"risks": risks, "patches": rows}
