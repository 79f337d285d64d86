"""What a plugin adds to every conversation: the names and descriptions that the model is told."""

import re

from marketplace.content import front_matter
from marketplace.content.inventory import components
from marketplace.content.plugin import Plugin
from marketplace.system import files

_CHARACTERS_PER_TOKEN = 4
_TOLD = "skill", "command", "agent"
_DESCRIPTION = r"(?m)^(?:description|when_to_use):(.*\n(?:(?![\w-]+:).*\n)*)"
_ONLY_BY_HAND = r"(?m)^disable-model-invocation: *true"


def estimate(plugin: Plugin) -> int:
    """MCP tools and what hooks print are known only once they run, and are not counted."""
    characters = 0
    for part in (part for part in components(plugin) if part.kind in _TOLD and part.files):
        file = plugin.inside(part.files[0])
        text = files.read_text(file) if file and file.is_file() else None
        fields = (front_matter.block_of(text or "") or "") + "\n"
        if not re.search(_ONLY_BY_HAND, fields):
            words = " ".join(re.findall(_DESCRIPTION, fields)).split()
            characters += len(f"{plugin.manifest.name}:{part.name}: {' '.join(words)}")
    return round(characters / _CHARACTERS_PER_TOKEN)
