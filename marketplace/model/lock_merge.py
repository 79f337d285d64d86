"""Resolving the conflict markers that git has left in a lock."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from marketplace.model.ids import PluginId
from marketplace.model.lockfile import Lock, PluginPin, parse_lock

Side = Literal["ours", "theirs"]
_HUNK = (
    r"(?ms)^<{7}[^\n]*\n(?P<ours>.*?)(?:^\|{7}[^\n]*\n.*?)?^={7}\r?\n(?P<theirs>.*?)^>{7}[^\n]*\n?"
)


class Merge(NamedTuple):
    ours: Lock
    theirs: Lock

    @property
    def disputed(self) -> dict[PluginId, tuple[PluginPin, PluginPin]]:
        """The plugins that the two sides have moved to different content."""
        both = {p: (pin, self.theirs.plugins.get(p, pin)) for p, pin in self.ours.plugins.items()}
        return {
            plugin: (ours, theirs)
            for plugin, (ours, theirs) in both.items()
            if (ours.hash, ours.entry, ours.held) != (theirs.hash, theirs.entry, theirs.held)
        }

    def settled(self, chosen: Mapping[PluginId, Side]) -> Lock:
        """Both sides' pins. Ours wins, except where theirs is chosen."""
        yielded = [plugin for plugin, side in chosen.items() if side == "theirs"]
        return self.theirs.with_pins(self.ours.without_plugins(yielded))


def parse_merge(text: str, origin: object) -> Merge:
    return Merge(
        *(parse_lock(re.sub(_HUNK, rf"\g<{side}>", text), origin) for side in Merge._fields)
    )
