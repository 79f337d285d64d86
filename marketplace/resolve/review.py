"""A comparison as a reviewer needs it: with its text, and the risks that it brings."""

from typing import NamedTuple

from marketplace.content.patch import FilePatch, Side, patches
from marketplace.content.risks import risks_of
from marketplace.model.risks import Risk
from marketplace.resolve.comparison import Comparison, files_of
from marketplace.system import threads


class Review(NamedTuple):
    comparison: Comparison
    risks: list[Risk]  # those that the old state did not have
    patches: list[FilePatch]


@threads.in_turn()
def review(comparison: Comparison) -> Review:
    if comparison.status == "unchanged":
        return Review(comparison, [], [])
    before, package = comparison.before, comparison.package
    old = Side(before.plugin, before.files) if before else Side(None, {})
    known = {risk._replace(line=None) for risk in (risks_of(old.plugin) if old.plugin else ())}
    risks = [risk for risk in risks_of(package.plugin) if risk._replace(line=None) not in known]
    return Review(comparison, risks, patches(old, Side(package.plugin, files_of(package))))
