"""Where a plugin comes from. Each kind is one module, which parses, describes and fetches it."""

from marketplace.model import shapes
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.origins import archive, command, git, npm, relative
from marketplace.origins.base import INVALID_ENTRY, Origin, SourceType

# By the "source" field of an entry's source object.
_TYPES: dict[str, SourceType] = {
    "github": git.GITHUB,
    "url": git.URL,
    "git-subdir": git.SUBFOLDER,
    "npm": npm.TYPE,
    "archive": archive.TYPE,
    "command": command.TYPE,
}
_OBJECT = shapes.tagged("source", {tag: known.shape for tag, known in _TYPES.items()})
SHAPE = shapes.either(_OBJECT, relative.SHAPE)


def parse_origin(entry: JsonObject, plugin_root: str | None) -> Origin:
    source = entry.get("source")
    if isinstance(source, str):
        return relative.parse(source, plugin_root)
    tag = as_text(as_object(source).get("source"))
    if tag and tag not in _TYPES:
        message = f'its source type "{tag}" is not one of {", ".join(_TYPES)}.'
        raise MktError("error_unknown", message)
    faults = [shapes.under("source", fault) for fault in _OBJECT(source)]
    shapes.require(faults, "error_validation", INVALID_ENTRY)
    return _TYPES[entry["source"]["source"]].parse(entry["source"], entry)
