"""A marketplace.json. Entries are judged one by one, so a bad one fails only itself."""

import json
from typing import Any

from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.model.sources import Source

# Path, type, and whether the field is required once its parent is there.
_FIELDS = (
    ("name", str, True),
    ("owner", dict, True),
    ("owner.name", str, True),
    ("owner.email", str, False),
    ("owner.url", str, False),
    ("plugins", list, True),
    ("$schema", str, False),
    ("description", str, False),
    ("version", str, False),
    ("metadata", dict, False),
    ("metadata.description", str, False),
    ("metadata.version", str, False),
    ("metadata.pluginRoot", str, False),
    ("forceRemoveDeletedPlugins", bool, False),
    ("allowCrossMarketplaceDependenciesOn", list, False),
)
_JSON_NAMES = {str: "a string", list: "an array", dict: "an object", bool: "true or false"}


def catalog_problems(data: JsonObject) -> list[tuple[str, str]]:
    """The faults that fail a whole catalog, each as a path and a message."""
    problems = []
    for path, expected, required in _FIELDS:
        parent_key, _, key = path.rpartition(".")
        parent: Any = data.get(parent_key) if parent_key else data
        if not isinstance(parent, dict) or (key not in parent and not required):
            continue
        if not isinstance(parent.get(key), expected):
            verb = "must be" if key in parent else "is required, as"
            problems.append((path, f"{verb} {_JSON_NAMES[expected]}"))
        elif path == "owner.name" and not parent[key]:
            problems.append((path, "cannot be empty"))
        elif key.startswith("allowCross") and not all(isinstance(x, str) for x in parent[key]):
            problems.append((path, "must hold strings"))
    return problems


def inline_catalog(source: Source) -> JsonObject:
    owner = source.fields.get("owner", {"name": "settings"})
    return {"name": source.fields["name"], "owner": owner, "plugins": source.fields["plugins"]}


class Catalog:
    def __init__(self, data: JsonObject, origin: object) -> None:
        if problems := catalog_problems(data):
            causes = "; ".join(f'"{path}" {message}' for path, message in problems)
            raise MktError("manifest_invalid", f"The catalog of {origin} is invalid: {causes}.")
        self.data = data
        self.name: str = data["name"]
        self.plugin_root = as_text(data.get("metadata", {}).get("pluginRoot"))
        self.removes_deleted_plugins: bool = data.get("forceRemoveDeletedPlugins", False)
        self.may_depend_on: list[str] = data.get("allowCrossMarketplaceDependenciesOn", [])
        self.entries: dict[str, JsonObject] = {}
        for entry in data["plugins"]:
            if name := as_text(as_object(entry).get("name")):
                self.entries.setdefault(name, entry)

    @property
    def text(self) -> str:
        return json.dumps(self.data, indent=2, ensure_ascii=False)

    def entry(self, name: str, marketplace: str) -> JsonObject:
        if name in self.entries:
            return self.entries[name]
        successor = self.successor(name)
        if successor == name:
            advice = did_you_mean(name, self.entries) or f" Try `mkt search {name}`."
        elif successor:
            advice = f" It is now called {successor}; `mkt migrate` moves an installed one."
        else:
            advice = " Its publisher has withdrawn it."
        message = f'Plugin "{name}" not found in marketplace "{marketplace}".{advice}'
        raise MktError("not_found", message)

    def successor(self, name: str) -> str | None:
        """Follow `renames`: the listed name, None if withdrawn, or `name` if it leads nowhere."""
        renames, current, seen = as_object(self.data.get("renames")), name, set()
        while current not in self.entries:
            if current in seen or not isinstance(renames.get(current, 0), str | None):
                return name
            if renames[current] is None:
                return None
            seen.add(current)
            current = renames[current]
        return current
