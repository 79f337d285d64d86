"""A plugin that is an npm package."""

import re
from typing import Any

from marketplace.fetch import http, npm
from marketplace.fetch.folders import copy_plugin
from marketplace.fetch.workspace import Workspace
from marketplace.model.content import Revision
from marketplace.model.jsontext import JsonObject
from marketplace.model.shapes import STRING, TEXT, Fault, matching, record
from marketplace.model.sources import Url
from marketplace.origins.base import Delivery, Order, Origin, SourceType, invalid


class NpmOrigin(Origin):
    def __init__(self, fields: JsonObject, entry: JsonObject) -> None:
        self._package: str = fields["package"]
        self._registry: str | None = fields.get("registry")
        self.asked = fields.get("version") or None
        if not re.fullmatch(r"(@[\w.~-]+/)?\w[\w.~-]*", self._package):
            raise invalid(f'"{self._package}" is not an npm package name')
        if re.search("[:/]|^[.-]", self.asked or ""):
            raise invalid('"version" must be a version, a range or a tag')

    def __str__(self) -> str:
        return f"npm:{self._package}"

    @property
    def server(self) -> Url | None:
        return Url(self._registry) if self._registry else None

    @property
    def missing_pin(self) -> str | None:
        return None if re.fullmatch(r"\d+\.\d+\.\d+\S*", self.asked or "") else "version"

    def published_versions(self, workspace: Workspace) -> list[str]:
        return npm.versions(workspace, self._package, self._registry)[::-1]

    def fetch(self, order: Order) -> Delivery:
        from marketplace.fetch.archive import untar  # loads the compression libraries

        workspace, release = order.workspace, order.revision.release
        if not (file := http.stored(workspace, order.revision.download)):
            version = release or self.asked or "latest"
            file, release = npm.pack(workspace, self._package, version, self._registry)
        folder = untar(file, workspace.new_folder())
        copy = copy_plugin(folder, folder, workspace.new_path())
        return Delivery(copy, Revision(None, release, file.name), "unknown")


def _package(name: Any) -> list[Fault]:
    if isinstance(name, str) and ".." in name:
        return [Fault((), 'cannot hold ".."', wrong_type=True)]
    return list(TEXT(name))


_FIELDS = {"version": STRING, "registry": matching("https?://.+", "must be an http or https URL")}
TYPE = SourceType(record(_FIELDS | {"package": _package}, "package"), NpmOrigin)
